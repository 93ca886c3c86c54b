"""When each span of a paced replay is due."""

import time
from dataclasses import replace

from lpiwatch.iq.clock import NS_PER_S, SampleClock
from lpiwatch.pipeline.buffer import Dwell, Gap

LONGEST_GAP_S = 1.0  # of wall time, however long a recorder was off


class Pacer:
    """Whole dwells are paced, after they are cut, so block size cannot change their latency."""

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._due_at: float | None = None  # of the last span taken
        self._clock: SampleClock | None = None

    @property
    def started(self) -> bool:
        return self._due_at is not None

    def due_at(self, span: Dwell | Gap) -> float:
        """Return when its last sample is due, by time.monotonic(). It runs from a dwell on."""
        wall_s = span.duration_s / self._speed
        if isinstance(span, Dwell):
            self._due_at = self._due_at or time.monotonic()
            return self._due_at + wall_s
        return self._due_at + min(wall_s, LONGEST_GAP_S) if self._due_at else 0.0

    def take(self, span: Dwell | Gap) -> None:
        self._due_at = self._due_at and self.due_at(span)

    def stamped_now(self, span: Dwell | Gap) -> Dwell | Gap:
        """A scene happens when it is played, not when it was opened or opened again."""
        if self._clock is None:
            epoch_ns = time.time_ns() - round(span.duration_s / self._speed * NS_PER_S)
            self._clock = SampleClock(span.clock.rate_hz, epoch_ns, span.start)
        return replace(span, clock=self._clock)
