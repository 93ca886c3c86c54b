"""The sliding buffer: blocks of any size in; dwells and gaps out, covering every index once."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

from lpiwatch.detection.dwell import dwell_samples
from lpiwatch.detection.results import MIN_DWELL_SAMPLES
from lpiwatch.iq.block import Block, LossReason
from lpiwatch.iq.clock import SampleClock
from lpiwatch.iq.samples import Samples
from lpiwatch.pipeline.arena import Gatherer, Place
from lpiwatch.pipeline.wire import portable

MAX_DWELL_SAMPLES = 1 << 25  # 100 ms at 335 MS/s; at higher rates a dwell is shorter
# A live link that loses many packets would otherwise flood the workers with scraps.
SHORTEST_LIVE_SHARE = 0.1


Where = tuple[int, int, SampleClock, float | None, int]  # the fields of a Span


@portable
@dataclass(frozen=True, slots=True)
class Span:
    start: int
    count: int
    clock: SampleClock
    frequency_hz: float | None
    segment: int

    @property
    def end(self) -> int:
        return self.start + self.count

    @property
    def duration_s(self) -> float:
        return self.count / self.clock.rate_hz

    @property
    def tuning(self) -> tuple[float, float | None]:
        return self.clock.rate_hz, self.frequency_hz

    @property
    def where(self) -> Where:
        return self.start, self.count, self.clock, self.frequency_hz, self.segment

    def lost(self, reason: LossReason) -> "Gap":
        return Gap(*self.where, {reason: self.count})


@portable
@dataclass(frozen=True, slots=True)
class Dwell(Span):
    place: Place


@portable
@dataclass(frozen=True, slots=True)
class Gap(Span):
    reasons: dict[LossReason, int]  # adds up to `count`


class SlidingBuffer:
    """Cuts whole dwells from each unbroken stretch of samples, then one from what is left.

    In a replay, a rest too short to analyse joins the dwell before it, so a clean capture loses
    nothing. A live dwell cannot wait to see whether such a rest follows.
    """

    def __init__(
        self, gatherer: Gatherer, dwell_s: float, *, live: bool, position: int | None = None
    ) -> None:
        self._gatherer, self._dwell_s, self._live = gatherer, dwell_s, live
        self._wait_for = 0 if live else MIN_DWELL_SAMPLES
        self._position = position  # the index expected next
        self._given = position or 0  # the end of the last span given out
        self._kind: tuple[int, float | None, float, str] | None = None
        self._length = MIN_DWELL_SAMPLES
        self._clocks: deque[tuple[int, SampleClock]] = deque()  # each with its first index
        self._lost: Counter[LossReason] = Counter()  # neighbouring losses make one gap
        self._rest: list[Samples] = []  # after a full dwell, and not yet enough for the next
        self._rest_count = 0

    @property
    def held(self) -> Span | None:
        """The indices that have been seen and not yet given out."""
        count = self._lost.total() + self._gatherer.count + self._rest_count
        return Span(*self._where(count)) if count else None

    def push(self, block: Block) -> Iterator[Dwell | Gap]:
        if self._position is None:
            self._position = self._given = block.start
        if block.end < self._position or (block.end == self._position and len(block.samples)):
            return  # given out before the source was opened again
        kind = (block.segment, block.frequency_hz, block.clock.rate_hz, block.samples.dtype.str)
        if kind != self._kind:
            yield from self.finish()
            self._kind = kind
            self._length = min(dwell_samples(block.clock.rate_hz, self._dwell_s), MAX_DWELL_SAMPLES)
            self._clocks.clear()
        if block.start > self._position:
            yield from self._end_stretch()
            self._lost[block.gap_reason] += block.start - self._position
        if not self._clocks or self._clocks[-1][1] != block.clock:
            self._clocks.append((block.start, block.clock))
        samples = block.samples[max(0, self._position - block.start) :]
        self._position = block.end
        yield from self._fill(samples)

    def finish(self) -> Iterator[Dwell | Gap]:
        """Give out everything held. More blocks may follow."""
        yield from self._end_stretch()
        yield from self.losses()

    def losses(self) -> Iterator[Gap]:
        """Give out the losses so far, without waiting for the next dwell."""
        if self._lost:
            reasons, self._lost = dict(self._lost), Counter()
            yield Gap(*self._next_span(sum(reasons.values())), reasons)

    def _fill(self, samples: Samples) -> Iterator[Dwell | Gap]:
        while True:
            room = self._length - self._gatherer.count
            if room and len(samples):
                self._gather(samples[:room])
                samples = samples[room:]
            elif not room and self._rest_count + len(samples) >= self._wait_for:
                yield from self._cut()
                self._gather_rest()
            else:
                break
        if len(samples):
            self._rest.append(samples.copy())  # a block is valid only until the next
            self._rest_count += len(samples)

    def _end_stretch(self) -> Iterator[Dwell | Gap]:
        self._gather_rest()
        shortest = max(MIN_DWELL_SAMPLES, self._length * SHORTEST_LIVE_SHARE * self._live)
        if (count := self._gatherer.count) >= shortest:
            yield from self._cut()
        elif count:
            self._gatherer.take()
            self._lost["incomplete"] += count

    def _gather(self, samples: Samples) -> None:
        self._gatherer.append(samples, self._length + self._wait_for)

    def _gather_rest(self) -> None:
        for part in self._rest:
            self._gather(part)
        self._rest, self._rest_count = [], 0

    def _cut(self) -> Iterator[Dwell | Gap]:
        count = self._gatherer.count
        if (place := self._gatherer.take()) is None:
            self._lost["overload"] += count
        else:
            yield from self.losses()
            yield Dwell(*self._next_span(count), place)

    def _next_span(self, count: int) -> Where:
        where = self._where(count)
        self._given += count
        return where

    def _where(self, count: int) -> Where:
        assert self._kind is not None
        while len(self._clocks) > 1 and self._clocks[1][0] <= self._given:
            self._clocks.popleft()
        segment, frequency_hz, *_ = self._kind
        return self._given, count, self._clocks[0][1], frequency_hz, segment
