"""After a silence, a receiver without stamps resumes with its backlog, or with a hole."""

from dataclasses import replace

from lpiwatch.iq.block import Block
from lpiwatch.sources.shortfall import JITTER_S
from lpiwatch.sources.timeline import Timeline

_SILENCE_S = 0.5
_TRIAL_S = 0.5  # of signal


class HoleCheck:
    """Holds the first samples after a silence: a backlog comes faster than real time.

    The timeline would count a hole by itself, but only after seconds of wrong time stamps.
    """

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._held: list[Block] = []
        self._lags_s: list[float] = []
        self._segment: int | None = None
        self._last_lag_s = 0.0

    def add(self, block: Block, now_s: float) -> list[Block]:
        """Return the blocks whose place is now known."""
        lag_s = now_s - block.end / block.clock.rate_hz
        follows = self._timeline.follows_wall and block.segment == self._segment
        after_silence = lag_s - self._last_lag_s > _SILENCE_S
        self._segment, self._last_lag_s = block.segment, lag_s
        if not follows or not (self._held or after_silence):
            return [*self.release(), block]
        self._held.append(block)
        self._lags_s.append(lag_s)
        if block.end - self._held[0].end < _TRIAL_S * block.clock.rate_hz:
            return []
        least_lag_s = min(self._lags_s)
        if least_lag_s < self._lags_s[0] - JITTER_S:
            return self.release()
        hole = self._timeline.count_hole(least_lag_s)
        self._last_lag_s -= hole / block.clock.rate_hz
        return [replace(held, start=held.start + hole) for held in self.release()]

    def release(self) -> list[Block]:
        held, self._held, self._lags_s = self._held, [], []
        return held
