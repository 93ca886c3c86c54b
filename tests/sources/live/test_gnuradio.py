import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from lpiwatch.errors import BadInput
from lpiwatch.sources.live import gnuradio, open_live
from lpiwatch.sources.live.gnuradio import GnuRadioStream
from lpiwatch.sources.live.gnuradio_tags import parse_tagged
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.refusals import Refused
from lpiwatch.transport.sockets import bind
from support.gnuradio import tagged
from support.live import UNIX_NS, FakeWall, in_place, lost, ramp, read_samples, read_until, total
from support.service import free_port

SYSTEM_PYTHON = "/usr/bin/python3"
FLOWGRAPH = Path(__file__).with_name("flowgraph.py")


def feed(frames, **options):
    stream = GnuRadioStream(SourceOptions(**options), FakeWall())
    return [block for frame in frames for block in stream.accept(frame)]


def test_tags_take_effect_at_their_own_sample():
    blocks = feed(
        [
            tagged(0, 100, (0, "rx_rate", 1e3), (0, "rx_time", (1_800_000_000, 0.25))),
            tagged(100, 100, (130, "rx_freq", 2e9)),
            tagged(250, 100),  # ZeroMQ dropped 50
            tagged(350, 100, (400, "rx_time", (1_800_000_001, 0.0))),  # the radio dropped 350
        ]
    )
    assert [(b.start, b.segment) for b in blocks] == [
        (0, 0), (100, 0), (130, 1), (250, 1), (350, 1), (750, 1),
    ]  # fmt: skip
    assert in_place(blocks[:-1])
    assert blocks[-1].frequency_hz == 2e9
    assert all(b.clock.time_ns(b.start) == UNIX_NS + (250 + b.start) * 10**6 for b in blocks)


def test_the_rate_is_never_guessed_and_flags_win():
    with pytest.raises(BadInput, match="--rate"):
        feed([tagged(0, 10)])
    assert feed([tagged(0, 10, (0, "rx_rate", 1e3))], rate_hz=5e3)[0].clock.rate_hz == 5e3


_VALUES = st.recursive(
    st.text(max_size=5) | st.floats() | st.integers(0, 2**64 - 1),
    lambda inner: st.lists(inner).map(tuple) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


@given(
    st.lists(
        st.tuples(st.integers(0, 12), st.sampled_from(["rx_time", "rx_freq", "x"]), _VALUES),
        max_size=4,
    )
)
def test_the_samples_are_found_after_any_tags(tags):
    blocks = feed([tagged(0, 10, *tags)], rate_hz=1e3)
    assert np.array_equal(np.concatenate([b.samples for b in blocks]), ramp(0, 10))


@pytest.mark.parametrize(
    "value",
    [b"\x0c\0\0\0\x01" * 2000, b"\x08\xff\xff\xff\xff" + bytes(200_000), b"\x0a\x0c", b"\x63"],
    ids=["deep", "long", "subtype", "type"],
)
def test_impossible_tags_are_refused(value):
    with pytest.raises(Refused):
        parse_tagged(tagged(0, 0, (0, "x", value)))


def test_a_long_dictionary_is_not_too_deep():
    assert len(parse_tagged(tagged(0, 3, (0, "x", {str(n): n for n in range(500)})))[2]) == 24


def test_it_reconnects_after_an_oversized_frame(monkeypatch):
    monkeypatch.setattr(gnuradio, "MAX_BLOCK_BYTES", 1000)
    with bind(zmq.PUSH, "tcp://127.0.0.1:0", queue=10) as sink:
        url = f"gnuradio+{sink.last_endpoint.decode()}"
        with closing(open_live(url, SourceOptions(rate_hz=1e3))) as source:
            stream = source.blocks()

            def offer(count):
                if sink.poll(0, zmq.POLLOUT):
                    sink.send(bytes(8 * count))

            read_until(stream, lambda _: source.rejected["cut_or_oversized"] or offer(200))
            assert read_until(stream, lambda blocks: blocks or offer(10))


@contextmanager
def flowgraph(kind, port, tags):
    check = subprocess.run([SYSTEM_PYTHON, "-c", "import gnuradio"], capture_output=True)
    if check.returncode:
        pytest.skip("needs Debian's gnuradio")
    command = [SYSTEM_PYTHON, FLOWGRAPH, kind, f"tcp://127.0.0.1:{port}", str(int(tags))]
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.kill()


def follows_on(blocks):
    """Whether a ramp is unbroken, wherever in it we joined."""
    samples = np.concatenate([block.samples for block in blocks])
    return np.array_equal(samples, ramp(int(samples[0] @ [1, 101]), len(samples)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pub", "push", "rep"])
@pytest.mark.parametrize("tags", [False, True])
def test_real_sinks(kind, tags):
    port = free_port()
    options = SourceOptions(rate_hz=None if tags and kind != "pub" else 1e5)
    with closing(open_live(f"gnuradio+tcp://127.0.0.1:{port}", options)) as source:
        with flowgraph(kind, port, tags):
            blocks = read_samples(source.blocks(), 60_000)
        assert not source.rejected
    assert follows_on(blocks)
    assert lost(blocks) == 0
    if tags:
        last = blocks[-1]
        assert (last.clock.rate_hz, last.frequency_hz) == (1e5, 5.6e9)
        if kind != "pub":  # a subscriber may miss the start, and the time with it
            assert last.clock.time_ns(last.end) == 1_700_000_000_500_000_000 + last.end * 10_000


@pytest.mark.slow
def test_a_real_flowgraph_restarts():
    port = free_port()
    with closing(open_live(f"gnuradio+tcp://127.0.0.1:{port}", SourceOptions(1e5))) as source:
        stream = source.blocks()
        with flowgraph("push", port, tags=False):
            before = read_samples(stream, 1)
        before += read_until(stream, lambda _: source.rejected["cut_or_oversized"])
        with flowgraph("push", port, tags=False):
            after = read_until(stream, lambda blocks: blocks and lost(before + blocks))
    assert total(after) > 0
    assert after[-1].segment == 0
