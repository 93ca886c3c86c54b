"""From what a receiver tells us (counters, stamps, or nothing) to indices, times and segments."""

import logging
import math
import time
from dataclasses import dataclass, replace
from typing import Protocol

from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import NS_PER_S, SampleClock
from lpiwatch.iq.samples import Samples
from lpiwatch.sources.shortfall import WINDOW_S, Shortfall

MIN_RATE_HZ, MAX_RATE_HZ = 1.0, 1e10
MAX_FREQUENCY_HZ = 1e13
MAX_GAP_S = 86_400.0  # a counter or stamp that leaps further was reset or is corrupt
_YEAR_2000_NS = 946_684_800 * NS_PER_S  # an earlier stamp counts from power-up
_MAX_STAMP_LEAD_S = 60.0  # live, a stamp further ahead than this is a clock being set
_SLACK_SAMPLES = 1.5  # stamps are rounded
_MAX_SLEW = 1e-3

log = logging.getLogger(__name__)


class Wall(Protocol):
    """The `time` module, or a stand-in."""

    def monotonic(self) -> float: ...
    def time_ns(self) -> int: ...


@dataclass(frozen=True, slots=True)
class Tuning:
    rate_hz: float
    frequency_hz: float | None = None


def is_rate(value: float) -> bool:
    return MIN_RATE_HZ <= value <= MAX_RATE_HZ


def is_frequency(value: float) -> bool:
    return abs(value) <= MAX_FREQUENCY_HZ


class Timeline:
    """Places a receiver's samples in one stream. `wall` is None for a recording.

    `counted` says that the caller's counter shows every loss, so that neither stamps nor the wall
    clock may add any: such a sender need not run in real time.
    """

    def __init__(self, wall: Wall | None = time, counted: bool = False) -> None:
        self._wall = wall
        self._counted = counted
        self._last: Block | None = None
        self._tuning: Tuning | None = None
        self._arrived_s = 0.0
        self._interrupted = self._afresh = False
        self._stamp_ns: int | None = None  # the receiver's own, for sample `_stamp_index`
        self._stamp_index = 0
        self._power_up_ns: int | None = None
        self._shortfall: Shortfall | None = None

    def interrupt(self) -> None:
        """The stream broke off, and the receiver's counters cannot say how much is missing."""
        self._interrupted = True

    def start_afresh(self) -> None:
        """What follows is a new segment, though its tuning may be the same."""
        self._afresh = True

    @property
    def follows_wall(self) -> bool:
        return self._shortfall is not None and self._stamp_ns is None

    def count_hole(self, lag_s: float) -> int:
        """Move the stream on by what a steady lag shows to be missing, and return that count."""
        assert self._last is not None and self._shortfall is not None
        count = round(self._shortfall.settle(self._arrived_s, lag_s) * self._last.clock.rate_hz)
        self._last = replace(self._last, start=self._last.start + count)
        return count

    def finish(self) -> Block | None:
        """End a stream that stopped on purpose. The empty block tells readers not to wait."""
        if self._last is None:
            return None
        last = self._last
        self._afresh, self._interrupted = True, False
        self._last = replace(
            last, samples=last.samples[:0], start=last.end, segment=last.segment + 1
        )
        return self._last

    def place(
        self,
        samples: Samples,
        tuning: Tuning,
        *,
        missing: int = 0,
        stamp_ns: int | None = None,
        stamp_jitters: bool = False,
    ) -> Block:
        """Append `samples`, after `missing` that the receiver's counter shows to be lost.

        `stamp_ns` is the receiver's time of the first sample. If it is later than expected, more
        was lost; but one that jitters is trusted with that only after an interruption.
        """
        now_s = self._wall.monotonic() if self._wall else 0.0
        last, start, segment = self._last, 0, 0
        if last is not None:
            silence_s = max(0.0, now_s - self._arrived_s - len(samples) / tuning.rate_hz)
            exact = not (stamp_jitters or self._counted)
            start = last.end + self._gap(last, missing, stamp_ns, exact, silence_s)
            changed = tuning != self._tuning or samples.dtype != last.samples.dtype
            segment = last.segment + (changed or self._afresh)
        if last is not None and segment == last.segment:
            clock = last.clock
        else:
            self._shortfall = None
            clock = self._new_clock(tuning.rate_hz, start, len(samples))
        if stamp_ns is not None:
            clock = self._follow_stamp(clock, start, stamp_ns)
        elif self._stamp_ns is None and not self._counted and self._wall:
            start, clock = self._follow_wall(self._wall, now_s, clock, start, len(samples))
        self._tuning, self._arrived_s = tuning, now_s
        self._interrupted = self._afresh = False
        self._last = Block(samples, start, clock, tuning.frequency_hz, segment)
        return self._last

    def _gap(
        self, last: Block, missing: int, stamp_ns: int | None, exact: bool, silence_s: float
    ) -> int:
        rate_hz = last.clock.rate_hz
        if missing > (MAX_GAP_S + silence_s) * rate_hz:
            missing, self._interrupted = 0, True
        if self._stamp_ns is not None and stamp_ns is not None:
            since = last.end - self._stamp_index
            late = (stamp_ns - self._stamp_ns) * rate_hz / NS_PER_S - since
            longest_s = silence_s + _MAX_STAMP_LEAD_S if self._wall else MAX_GAP_S
            if -_SLACK_SAMPLES <= late <= longest_s * rate_hz:
                if self._interrupted:
                    return max(0, round(late))
                # A rate is only given to so many digits, and rare stamps make that show.
                shows_more = exact and late > missing + _SLACK_SAMPLES + since * 1e-8
                return round(late) if shows_more else missing
            if self._interrupted or abs(late) > rate_hz:
                log.info("the receiver's clock stepped by %.3f s", late / rate_hz)
                self._power_up_ns = None
                self._afresh |= self._interrupted
        if not self._interrupted:
            return missing
        if self._stamp_ns is not None and stamp_ns is None:  # it came back without its stamps
            self._stamp_ns = self._power_up_ns = None
        self._afresh |= self._wall is None
        return max(1, round(silence_s * rate_hz)) if self._wall else 0

    def _new_clock(self, rate_hz: float, start: int, count: int) -> SampleClock:
        """Carry the time on over a retune; otherwise take it from the arrival."""
        last = self._last
        if last is not None and not self._afresh and (self._stamp_ns is not None or not self._wall):
            if self._stamp_ns is not None:
                since_s = (start - self._stamp_index) / last.clock.rate_hz
                self._stamp_ns += round(since_s * NS_PER_S)
                self._stamp_index = start
            return SampleClock(rate_hz, last.clock.time_ns(start), start)
        self._stamp_ns = self._power_up_ns = None
        if self._wall is None:
            return SampleClock(rate_hz)
        return SampleClock(rate_hz, self._wall.time_ns() - round(count / rate_hz * NS_PER_S), start)

    def _follow_stamp(self, clock: SampleClock, start: int, stamp_ns: int) -> SampleClock:
        self._stamp_ns, self._stamp_index = stamp_ns, start
        if stamp_ns >= _YEAR_2000_NS or self._counted:
            return SampleClock(clock.rate_hz, stamp_ns, start)
        if self._power_up_ns is None:
            if (now_ns := clock.time_ns(start)) is None:
                return clock
            self._power_up_ns = now_ns - stamp_ns
        return SampleClock(clock.rate_hz, self._power_up_ns + stamp_ns, start)

    def _follow_wall(
        self, wall: Wall, now_s: float, clock: SampleClock, start: int, count: int
    ) -> tuple[int, SampleClock]:
        lag_s = now_s - (start + count) / clock.rate_hz
        if self._shortfall is None:
            self._shortfall = Shortfall(now_s, lag_s)
        if (lost_s := self._shortfall.update(now_s, lag_s)) is None:
            return start, clock
        start += round(lost_s * clock.rate_hz)
        # Drift is no loss, but it adds up to seconds a day, so ease the clock towards ours.
        age_s = lag_s - lost_s - self._shortfall.least_lag_s + count / clock.rate_hz
        said_ns = clock.time_ns(start)
        assert said_ns is not None
        error_s = (wall.time_ns() - said_ns) / NS_PER_S - age_s
        step_s = math.copysign(min(abs(error_s), _MAX_SLEW * WINDOW_S), error_s)
        return start, SampleClock(clock.rate_hz, said_ns + round(step_s * NS_PER_S), start)
