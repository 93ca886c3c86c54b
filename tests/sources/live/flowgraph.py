"""A ramp at 100 kS/s into a real GNU Radio sink. Run by the system's Python: KIND ENDPOINT TAGS."""

import sys

import pmt
from gnuradio import blocks, gr, zeromq

kind, endpoint, with_tags = sys.argv[1], sys.argv[2], sys.argv[3] == "1"
ramp = [complex(index % 101, index // 101) for index in range(101 * 103)]


def tag(offset, key, value):
    return gr.tag_utils.python_to_tag((offset, pmt.intern(key), value, pmt.intern("test")))


# One of every kind of value, to be walked past; a repeating source repeats its tags.
others = [
    pmt.PMT_T,
    pmt.PMT_NIL,
    pmt.from_long(-3),
    pmt.from_long(1 << 40),
    pmt.from_complex(1 + 2j),
    pmt.cons(pmt.intern("a"), pmt.from_double(1)),
    pmt.make_vector(2, pmt.PMT_F),
    pmt.to_pmt({"a": 1, "b": {"c": 2.5}}),
    *(
        getattr(pmt, f"init_{name}vector")(3, [1, 2, 3])
        for name in ("u8", "s8", "u16", "s16", "u32", "s32", "f32", "f64", "c32", "c64")
    ),
]
tuning = [tag(0, "rx_rate", pmt.from_double(1e5)), tag(0, "rx_freq", pmt.from_double(5.6e9))]
time = pmt.make_tuple(pmt.from_uint64(1_700_000_000), pmt.from_double(0.5))
first_tags = [*tuning, tag(0, "rx_time", time)]
later_tags = [*tuning, *(tag(7 * n, "other", value) for n, value in enumerate(others))]

graph = gr.top_block()
join = blocks.stream_mux(gr.sizeof_gr_complex, [len(ramp), 1 << 30])
graph.connect(blocks.vector_source_c(ramp, True, 1, first_tags), (join, 0))
graph.connect(blocks.vector_source_c(ramp, True, 1, later_tags), (join, 1))
key = {"key": "iq"} if kind == "pub" else {}
sink = getattr(zeromq, f"{kind}_sink")(gr.sizeof_gr_complex, 1, endpoint, 100, with_tags, -1, **key)
graph.connect(join, blocks.throttle(gr.sizeof_gr_complex, 1e5), sink)
graph.run()
