"""The sliding buffer against a plain model of it, for streams cut at random."""

from collections import Counter
from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import SampleClock
from lpiwatch.pipeline.arena import Arena, Gatherer, Place, first_fit
from lpiwatch.pipeline.buffer import Dwell, Gap, SlidingBuffer
from lpiwatch.sources.open import open_joined, open_source
from lpiwatch.sources.options import SourceOptions

CLOCK = SampleClock(100_000.0, epoch_ns=10**18)
DWELL, SHORTEST = 10_000, 4096
ARENA = Arena()

lengths = st.integers(1, 35_000) | st.sampled_from([4095, 4096, 10_000, 14_095, 14_096, 20_000])
stretches = st.lists(
    st.tuples(lengths, st.sampled_from(["upstream", "invalid", "retune"]), st.integers(1, 50_000)),
    min_size=1,
    max_size=4,
)


def numbered(start, count):
    """Samples that spell their own index."""
    return np.arange(start, start + count, dtype=np.int32).view(np.int16).reshape(-1, 2)


def blocks_of(stretches, sizes):
    start, segment, reason, lost = 777, 0, "upstream", Counter()
    for number, (count, event, gap) in enumerate(stretches):
        if number and event == "retune":
            segment += 1
        elif number:
            start, reason = start + gap, event
            lost[reason] += gap
        edges = {0, count} | {edge for edge in np.cumsum(sizes).tolist() if edge < count}
        for a, b in pairwise(sorted(edges)):
            yield Block(numbered(start + a, b - a), start + a, CLOCK, None, segment, reason), lost
        start += count


def spans_of(blocks, live=False, allocate=lambda size: 0, position=None):
    """Return each span with a copy of its samples."""
    buffer = SlidingBuffer(Gatherer(ARENA, allocate), 0.1, live=live, position=position)

    def spans():
        for block in blocks:
            yield from buffer.push(block)
            if block.samples.flags.writeable:
                block.samples[:] = -1  # a source may reuse a block's memory
        yield from buffer.finish()
        assert buffer.held is None

    return [(s, ARENA.read(s.place).copy() if isinstance(s, Dwell) else None) for s in spans()]


def model_lengths(count, live):
    whole, rest = divmod(count, DWELL)
    if rest >= SHORTEST:
        return [DWELL] * whole + [rest]
    return [DWELL] * whole if live or not whole else [DWELL] * (whole - 1) + [DWELL + rest]


@settings(max_examples=150)
@given(stretches, st.lists(st.integers(1, 12_000), max_size=12), st.booleans())
def test_every_index_is_in_one_dwell_or_counted_as_lost(stretches, sizes, live):
    blocks, losses = zip(*blocks_of(stretches, sizes), strict=True)
    spans = spans_of(blocks, live)

    assert (spans[0][0].start, spans[-1][0].end) == (777, blocks[-1].end)
    assert all(a.end == b.start for (a, _), (b, _) in pairwise(spans))
    dwells = [(span, samples) for span, samples in spans if isinstance(span, Dwell)]
    expected = [n for count, *_ in stretches for n in model_lengths(count, live)]
    assert [dwell.count for dwell, _ in dwells] == expected
    assert all((samples == numbered(d.start, d.count)).all() for d, samples in dwells)
    lost = sum((Counter(span.reasons) for span, _ in spans if isinstance(span, Gap)), Counter())
    incomplete = sum(count for count, *_ in stretches) - sum(expected)
    assert lost == losses[-1] + Counter(incomplete=incomplete)


@settings(max_examples=50)
@given(stretches, st.lists(st.integers(1, 12_000), max_size=12), st.data())
def test_a_replacement_goes_on_from_any_span_as_if_nothing_happened(stretches, sizes, data):
    whole = [span for span, _ in spans_of([block for block, _ in blocks_of(stretches, sizes)])]
    given_out = data.draw(st.integers(1, len(whole)))
    again = [block for block, _ in blocks_of(stretches, sizes[::-1])]
    rest = spans_of(again, position=whole[given_out - 1].end)
    assert [span for span, _ in rest] == whole[given_out:]


def test_without_room_whole_dwells_are_shed():
    offsets = iter([0, None, None, 0])
    block = Block(numbered(0, 4 * DWELL), 0, CLOCK)
    first, shed, last = (span for span, _ in spans_of([block], True, lambda size: next(offsets)))
    assert (first.count, shed.reasons, last.start) == (DWELL, {"overload": 2 * DWELL}, 3 * DWELL)


def test_a_dwell_takes_its_time_from_the_block_that_it_begins_in():
    later = SampleClock(CLOCK.rate_hz, CLOCK.time_ns(11_000) + 5, 11_000)
    blocks = [Block(numbered(0, 11_000), 0, CLOCK), Block(numbered(11_000, 19_000), 11_000, later)]
    assert [span.clock for span, _ in spans_of(blocks)] == [CLOCK, CLOCK, later]


def test_a_capture_is_not_copied_except_across_a_join(tmp_path):
    paths = [tmp_path / "a.ci16", tmp_path / "b.ci16"]
    numbered(0, 25_000).tofile(paths[0])
    numbered(25_000, 15_000).tofile(paths[1])
    options = SourceOptions(rate_hz=CLOCK.rate_hz, block_samples=25_000)

    alone = spans_of(open_source(paths[0], options).blocks(), allocate=pytest.fail)
    joined = spans_of(open_joined(paths, options).blocks())

    assert {span.place.path for span, _ in alone} == {str(paths[0])}
    places = [path for path, _ in groupby(span.place.path for span, _ in joined)]
    assert places == [str(paths[0]), None, str(paths[1])]
    assert (np.concatenate([samples for _, samples in joined]) == numbered(0, 40_000)).all()


@given(st.lists(st.tuples(st.integers(1, 9000), st.booleans()), max_size=30))
def test_places_in_the_arena_never_overlap(requests):
    held = []
    for count, release in requests:
        del held[:release]
        if (offset := first_fit(held, 4 * count, limit=100_000)) is not None:
            held.append(Place(None, offset, "<i2", count))
        edges = sorted((place.offset, place.offset + place.size) for place in held)
        assert all(a[1] <= b[0] for a, b in pairwise([*edges, (100_000, None)]))
