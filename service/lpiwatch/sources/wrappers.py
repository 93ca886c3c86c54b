"""Sources made from other sources: a time range, a loop, files joined end to end."""

import logging
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.sources.base import Source
from lpiwatch.sources.continuity import UNRELATED, samples_missed
from lpiwatch.sources.finite import finite_blocks
from lpiwatch.sources.options import SourceOptions

log = logging.getLogger(__name__)


class Wrapper(Source):
    def __init__(self, inner: Source) -> None:
        super().__init__(inner.name, inner.sample_count)
        self.inner = inner
        self.live, self.repeatable, self.rejected = inner.live, inner.repeatable, inner.rejected

    def seek(self, index: int) -> None:
        self.inner.seek(index)

    def close(self) -> None:
        self.inner.close()


class Finite(Wrapper):
    def blocks(self) -> Iterator[Block | None]:
        return finite_blocks(self.inner.blocks())


class Excerpt(Wrapper):
    """Seconds count from the first sample, gaps included. Samples keep their indices."""

    def __init__(self, inner: Source, start_s: float, duration_s: float | None) -> None:
        super().__init__(inner)
        self._start_s = start_s
        self._stop_s = math.inf if duration_s is None else start_s + duration_s
        if not 0 <= start_s < self._stop_s or start_s > 1e9:
            raise BadInput("a time range must start at 0 s or later, and last longer than 0 s")
        self.sample_count, self._wanted = None, 0
        if (rate_hz := inner.rate_hz) and inner.sample_count is not None:
            length_s = inner.sample_count / rate_hz
            if start_s >= length_s:
                raise self._past_the_end(length_s)
            self.sample_count = round((min(length_s, self._stop_s) - start_s) * rate_hz)

    def _past_the_end(self, length_s: float) -> BadInput:
        return BadInput(f"{self.name}: it ends at {length_s:g} s, before --start {self._start_s:g}")

    def seek(self, index: int) -> None:
        self._wanted = index

    def blocks(self) -> Iterator[Block | None]:
        anchor, anchor_s, rate_hz, begun, end = 0, 0.0, self.inner.rate_hz or 0.0, False, 0
        if rate_hz:  # otherwise only the first block tells where the range begins
            first = round(self._start_s * rate_hz)
            self.inner.seek(max(first, self._wanted))
            begun = self._wanted > first
        for block in self.inner.blocks():
            if block is None:
                yield None
                continue
            if block.clock.rate_hz != rate_hz:
                anchor_s += (block.start - anchor) / rate_hz if rate_hz else 0.0
                anchor, rate_hz = block.start, block.clock.rate_hz
            first = anchor + round((self._start_s - anchor_s) * rate_hz)
            stop = anchor + round(min((self._stop_s - anchor_s) * rate_hz, 2.0**63))
            end = block.end
            if end <= first:
                continue
            # An empty block marks the edge of the range where that falls in a gap.
            if not begun and block.start > first:
                yield replace(block, samples=block.samples[:0], start=first)
            begun = True
            skip, keep = max(0, first - block.start), max(0, stop - block.start)
            start = min(block.start + skip, stop)
            yield replace(block, samples=block.samples[skip:keep], start=start)
            if end >= stop:
                return
        if not begun:
            raise self._past_the_end(anchor_s + (end - anchor) / (rate_hz or 1))


def _moved(block: Block, shift: int, segments: int) -> Block:
    clock = replace(block.clock, epoch_index=block.clock.epoch_index + shift)
    return replace(block, start=block.start + shift, clock=clock, segment=block.segment + segments)


class Looped(Wrapper):
    """Each pass is a new segment. Indices go on; the time is the recording's own again."""

    def __init__(self, inner: Source) -> None:
        super().__init__(inner)
        self.sample_count, self._wanted = None, 0

    def seek(self, index: int) -> None:
        self._wanted = index

    def blocks(self) -> Iterator[Block | None]:
        first = last = None
        for block in self.inner.blocks():
            first, last = first or block, block or last
            yield block
        if first is None or last is None or last.end == first.start:
            return
        length, segments = last.end - first.start, last.segment + 1 - first.segment
        for number in count(max(1, (self._wanted - first.start) // length)):
            for block in self.inner.blocks():
                yield block and _moved(block, number * length, number * segments)


class Joined(Source):
    """Files end to end. Their stamps may reveal a gap; another tuning starts a segment."""

    def __init__(self, parts: Sequence[Source]) -> None:
        counts = [part.sample_count for part in parts]
        super().__init__(parts[0].name, None if None in counts else sum(filter(None, counts)))
        self.parts = parts
        self.repeatable = all(part.repeatable for part in parts)

    def blocks(self) -> Iterator[Block]:
        last = None
        for part in self.parts:
            for _, block in _spliced(last, part.blocks()):
                if last and block.segment > last.segment:
                    log.warning("%s: a jump in tuning, rate or time; starting afresh", part.name)
                last = block
                yield block
            self.rejected.update(part.rejected)

    def shifts(self) -> list[int]:
        """Return what is added to each part's indices, reading little more than its ends."""
        shifts, last = [], None
        for part in self.parts:
            shift = last.end if last else 0  # stands if the part gives no samples
            if tail := deque(_spliced(last, _ends(part)), maxlen=1):
                shift, last = tail[0]
            shifts.append(shift)
        return shifts

    def close(self) -> None:
        for part in self.parts:
            part.close()


def _ends(source: Source) -> Iterator[Block | None]:
    yield next(source.blocks(), None)
    source.seek((source.sample_count or 1) - 1)
    yield from source.blocks()
    source.seek(0)


def _spliced(last: Block | None, blocks: Iterator[Block | None]) -> Iterator[tuple[int, Block]]:
    """Yield blocks moved to follow `last`, each with the shift of its indices."""
    move = None
    for block in filter(None, blocks):
        move = move or (_joint(last, block) if last else (0, 0))
        moved = _moved(block, *move)
        if (
            last
            and moved.segment == last.segment
            and moved.clock.epoch_ns in (None, last.clock.epoch_ns)
        ):
            moved = replace(moved, clock=last.clock)
        yield move[0], moved


def _joint(last: Block, block: Block) -> tuple[int, int]:
    forms = {(end.clock.rate_hz, end.frequency_hz, end.samples.dtype) for end in (last, block)}
    missed = UNRELATED
    if len(forms) == 1:
        missed = samples_missed(last.clock, last.end, block.clock.time_ns(block.start))
    shift = last.end + max(0, missed) - block.start
    return shift, last.segment + (missed == UNRELATED) - block.segment


def shaped(source: Source, options: SourceOptions) -> Source:
    """Apply the time range and the loop, and cut out unusable samples."""
    if options.start_s or options.duration_s is not None:
        source = Excerpt(source, options.start_s, options.duration_s)
    if options.loop:
        if source.live or not source.repeatable:
            raise BadInput("neither a live receiver nor a pipe can be looped")
        source = Looped(source)
    return Finite(source)


def parts_of(source: Source) -> list[tuple[int, Source]]:
    """Return the files behind a source, each with what is added to its indices."""
    while isinstance(source, Wrapper):
        source = source.inner
    if not isinstance(source, Joined):
        return [(0, source)]
    if not source.repeatable:
        raise BadInput("a joined pipe can be neither annotated nor scored")
    return list(zip(source.shifts(), source.parts, strict=True))
