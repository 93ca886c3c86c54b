"""Loss that shows only as samples falling behind the wall clock."""

import math

MAX_DRIFT = 200e-6  # between a receiver's clock and ours; crystals are better than this
WINDOW_S = 1.0
JITTER_S = 0.05


class Shortfall:
    """Tells samples that are lost from samples that are only late.

    Lag is wall time less signal time. Buffers and busy processors raise it for a moment; a loss
    raises it for good. So only the least lag of each second counts, and two seconds must agree.
    """

    def __init__(self, now_s: float, lag_s: float) -> None:
        self._in_step_at_s = self._window_start_s = now_s
        self._in_step_lag_s = self.least_lag_s = lag_s  # the latter, of the last whole window
        self._least_so_far_s = math.inf

    def update(self, now_s: float, lag_s: float) -> float | None:
        """Return the seconds of signal newly found missing, or None until a window closes."""
        if self._least_so_far_s == math.inf:
            self._window_start_s = now_s
        self._least_so_far_s = min(self._least_so_far_s, lag_s)
        if now_s - self._window_start_s < WINDOW_S:
            return None
        before_s, least_s = self.least_lag_s, self._least_so_far_s
        self.least_lag_s, self._least_so_far_s = least_s, math.inf
        behind_s = min(before_s, least_s) - self._in_step_lag_s
        allowed_s = MAX_DRIFT * (now_s - self._in_step_at_s)
        if behind_s <= allowed_s:
            self._in_step_lag_s += behind_s
            self._in_step_at_s = now_s
        elif behind_s > allowed_s + JITTER_S and least_s > before_s - JITTER_S:  # no catching up
            self.least_lag_s -= behind_s
            self._in_step_at_s = now_s
            return behind_s
        return 0.0

    def settle(self, now_s: float, lag_s: float) -> float:
        """Return the seconds of signal missing, given a lag that is known to be no backlog."""
        self.least_lag_s, self._least_so_far_s = self._in_step_lag_s, math.inf
        self._in_step_at_s = now_s
        return max(0.0, lag_s - self._in_step_lag_s)
