"""Sources made from other sources: a time range, a loop, files joined end to end."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.sources.base import Source
from lpiwatch.sources.continuity import UNRELATED, samples_missed
from lpiwatch.sources.finite import finite_blocks

log = logging.getLogger(__name__)


class Wrapper(Source):
    def __init__(self, inner: Source) -> None:
        super().__init__(inner.name, inner.sample_count)
        self.inner = inner
        self.live, self.rejected = inner.live, inner.rejected

    def close(self) -> None:
        self.inner.close()


class Finite(Wrapper):
    def blocks(self) -> Iterator[Block | None]:
        return finite_blocks(self.inner.blocks())


class Excerpt(Wrapper):
    """Seconds count from the first sample, gaps included. Samples keep their indices."""

    def __init__(
        self, inner: Source, start_s: float, duration_s: float | None, rate_hz: float | None
    ) -> None:
        super().__init__(inner)
        self._start_s = start_s
        self._stop_s = math.inf if duration_s is None else start_s + duration_s
        if not 0 <= start_s < self._stop_s or start_s > 1e9:
            raise BadInput("a time range must start at 0 s or later, and last longer than 0 s")
        self.sample_count = None
        if rate_hz and inner.sample_count is not None:
            length_s = inner.sample_count / rate_hz
            if start_s >= length_s:
                raise self._past_the_end(length_s)
            self.sample_count = round((min(length_s, self._stop_s) - start_s) * rate_hz)

    def _past_the_end(self, length_s: float) -> BadInput:
        return BadInput(f"{self.name}: it ends at {length_s:g} s, before --start {self._start_s:g}")

    def blocks(self) -> Iterator[Block | None]:
        anchor, anchor_s, rate_hz, begun, end = 0, 0.0, 0.0, False, 0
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
        self.sample_count = None

    def blocks(self) -> Iterator[Block | None]:
        last = None
        while True:
            move = None
            for block in self.inner.blocks():
                if block is not None:
                    move = move or (
                        (last.end - block.start, last.segment + 1 - block.segment)
                        if last
                        else (0, 0)
                    )
                    block = last = _moved(block, *move)
                yield block
            if move is None:
                return


class Joined(Source):
    """Files end to end. Their stamps may reveal a gap; another tuning starts a segment."""

    def __init__(self, parts: Sequence[Source]) -> None:
        counts = [part.sample_count for part in parts]
        super().__init__(parts[0].name, None if None in counts else sum(filter(None, counts)))
        self.parts = parts
        self.shifts: list[int] = []  # added to each part's indices, known once it is reached

    def blocks(self) -> Iterator[Block]:
        self.shifts.clear()
        last = None
        for part in self.parts:
            move = None
            for block in filter(None, part.blocks()):
                if move is None:
                    move = self._splice(last, block, part.name) if last else (0, 0)
                    self.shifts.append(move[0])
                block = _moved(block, *move)
                if last and block.segment == last.segment and block.clock.epoch_ns is None:
                    block = replace(block, clock=last.clock)
                last = block
                yield block
            self.rejected.update(part.rejected)

    @staticmethod
    def _splice(last: Block, block: Block, name: str) -> tuple[int, int]:
        def form(of: Block) -> tuple:
            return of.clock.rate_hz, of.frequency_hz, of.samples.dtype

        missed = UNRELATED
        if form(last) != form(block):
            log.warning("%s: another rate, frequency or datatype; starting afresh", name)
        else:
            missed = samples_missed(last.clock, last.end, block.clock.time_ns(block.start))
            if missed == UNRELATED:
                log.warning("%s: its time does not follow the file before; starting afresh", name)
        shift = last.end + max(0, missed) - block.start
        return shift, last.segment + (missed == UNRELATED) - block.segment

    def close(self) -> None:
        for part in self.parts:
            part.close()


def innermost(source: Source) -> Source:
    while isinstance(source, Wrapper):
        source = source.inner
    return source
