"""The time in which no live dwell counts as late: a warm-up, and the catching up after it."""

import math


class Grace:
    """It goes on while the workers gain on the backlog, so an overload soon ends it."""

    def __init__(self, began_at: float) -> None:
        self.ends_at = math.inf
        self._began_at, self._least_lag_s = began_at, 0.0

    @property
    def warm(self) -> bool:
        return self.ends_at < math.inf

    def note_warm(self, now: float) -> None:
        if not self.warm:
            self._renew(now, now - self._began_at)

    def note_done(self, now: float, ready_at: float) -> None:
        if now - ready_at < self._least_lag_s:
            self._renew(now, now - ready_at)

    def _renew(self, now: float, lag_s: float) -> None:
        self.ends_at, self._least_lag_s = now + lag_s, lag_s
