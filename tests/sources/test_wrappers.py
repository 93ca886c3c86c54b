import json
from itertools import islice

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import SampleClock
from lpiwatch.sources.captures.sigmf_writer import SigmfWriter
from lpiwatch.sources.finite import finite_blocks
from lpiwatch.sources.open import open_joined, open_source
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.wrappers import parts_of
from support import forms
from support.forms import blocks_of, core, signal_of, stretches, write

SIGNAL = forms.radar(6000)
CI16 = forms.encode(SIGNAL, "i16_le")
GAPPED = [core(sample_start=0, datetime=forms.TIME), core(sample_start=2000, global_index=3000)]


@given(st.lists(st.sampled_from([0.5, 0.5, np.nan, np.inf, -3e38]), min_size=2), st.integers(1, 9))
def test_exactly_the_unusable_samples_are_lost(values, size):
    samples = np.array(values[: len(values) // 2 * 2], np.float32).reshape(-1, 2)
    starts = range(0, len(samples), size)
    blocks = list(
        finite_blocks(Block(samples[at : at + size], at, SampleClock(1)) for at in starts)
    )
    kept = [index for block in blocks for index in range(block.start, block.end)]
    assert kept == np.flatnonzero((samples == 0.5).all(axis=1)).tolist()
    assert (blocks[0].start, blocks[-1].end) == (0, len(samples))
    assert {reason for *_, reason in stretches(blocks)} <= {None, "invalid"}


@pytest.mark.parametrize(
    ("start_s", "duration_s", "expected"),
    [
        (0.5e-3, 1e-3, [(500, 1500, 0, None)]),
        (1e-3, 1.5e-3, [(1000, 2000, 0, None), (2500, 2500, 0, "upstream")]),
        (2.5e-3, None, [(2500, 2500, 0, None), (3000, 7000, 0, "upstream")]),
        (6e-3, 9.0, [(6000, 7000, 0, None)]),
    ],
)
def test_a_time_range_keeps_indices_and_counts_its_share_of_a_gap(
    tmp_path, start_s, duration_s, expected
):
    meta = forms.sigmf(tmp_path / "a", CI16, captures=GAPPED)
    blocks = blocks_of(meta, start_s=start_s, duration_s=duration_s, block_samples=333)
    assert stretches(blocks) == expected


def test_a_range_of_real_samples_equals_that_part_of_the_whole(tmp_path):
    meta = forms.sigmf(tmp_path / "a", CI16, "ri16_le")
    part = signal_of(blocks_of(meta, start_s=4.002e-3, block_samples=501))
    np.testing.assert_allclose(part, signal_of(blocks_of(meta))[2001:], atol=1e-6)


def test_a_range_past_the_end_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"ends at 0\.006 s"):
        blocks_of(forms.sigmf(tmp_path / "a", CI16), start_s=1)


def test_each_loop_is_a_segment_and_a_seek_lands_on_the_same_blocks(tmp_path):
    source = open_source(forms.sigmf(tmp_path / "a", CI16), SourceOptions(loop=True, start_s=1e-3))
    blocks = list(islice(source.blocks(), 9))
    assert stretches(blocks)[:2] == [(1000, 6000, 0, None), (6000, 11_000, 1, None)]
    assert {block.clock.time_ns(block.start) for block in blocks} == {forms.TIME_NS + 10**6}
    source.seek(blocks[8].start + 5)
    sought = list(islice(source.blocks(), 2))[-1]
    assert (sought.start, sought.segment, sought.clock) == (41_000, 8, blocks[8].clock)


def test_split_files_join_without_a_seam(tmp_path):
    parts = [write(tmp_path / f"{at}.ci16", CI16[at : at + 10_000]) for at in (0, 10_000, 20_000)]
    blocks = list(open_joined(parts, SourceOptions(rate_hz=1e6)).blocks())
    assert stretches(blocks) == [(0, 6000, 0, None)]
    assert b"".join(block.samples.tobytes() for block in blocks) == CI16
    write(parts[0], CI16[:9999])
    with pytest.raises(BadInput, match="ends inside a sample"):
        open_joined(parts, SourceOptions(rate_hz=1e6))


def test_a_joined_file_that_gives_no_samples_takes_no_room(tmp_path):
    # One real sample is half of a complex one.
    parts = [write(tmp_path / f"{k}.bin", data) for k, data in enumerate([CI16, CI16[:2], CI16])]
    source = open_joined(parts, SourceOptions(rate_hz=1e6, datatype="ri16_le"))
    assert [shift for shift, _ in parts_of(source)] == [0, 6000, 6000]
    assert stretches(source.blocks()) == [(0, 12_000, 0, None)]


def test_stamps_show_what_lies_between_joined_files(tmp_path):
    starts = [("08.100", 1e9), ("08.106", 1e9), ("08.212", 1e9), ("08.218", 2e9), ("01.5", 2e9)]
    parts = [
        forms.sigmf(
            tmp_path / f"p{k}",
            CI16,
            captures=[core(frequency=hz, datetime=f"2024-03-05T06:07:{s}Z")],
        )
        for k, (s, hz) in enumerate(starts)
    ]
    source = open_joined(parts)
    assert [shift for shift, _ in parts_of(source)] == [0, 6000, 112_000, 118_000, 124_000]
    assert stretches(source.blocks()) == [
        (0, 12_000, 0, None),
        (112_000, 118_000, 0, "upstream"),
        (118_000, 124_000, 1, None),
        (124_000, 130_000, 2, None),
    ]


def test_what_the_writer_writes_is_valid_and_replays_the_same(tmp_path):
    captures = [*GAPPED, core(sample_start=4000, frequency=2e9)]
    captures[0] = captures[0] | core(frequency=1e9)
    blocks = blocks_of(forms.sigmf(tmp_path / "a", CI16, captures=captures), block_samples=700)
    with SigmfWriter(tmp_path / "copy.v2") as writer:
        for block in blocks:
            writer.write(block)
        writer.annotate(core(sample_start=writer.file_index(3500), label="late"))
        writer.annotate(core(sample_start=writer.file_index(2500), label="in the gap"))
    sigmf.fromfile(writer.meta_path).validate()
    replayed = blocks_of(tmp_path / "copy.v2", block_samples=700)
    assert stretches(replayed) == stretches(blocks)
    assert replayed[-1].clock.time_ns(6999) == blocks[-1].clock.time_ns(6999)
    assert writer.data_path.read_bytes() == CI16
    notes = json.loads(writer.meta_path.read_text())["annotations"]
    assert [note["core:sample_start"] for note in notes] == [2000, 2500]
