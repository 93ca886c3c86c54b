"""From one answer a second to a held period, and to the moments when it changes."""

import math

from lpiwatch.scan.answer import STEADY, Answer

MIN_CHANGE = 0.05  # relative; halfway to the smallest change that must be reported
MIN_PROBABILITY = 0.5
# Successive answers share most of their history, so their evidence is summed with a cap on each.
MAX_ODDS = 100.0
ODDS_TO_ADOPT = 5000.0


class HeldPeriod:
    """Follows small drifts at once. Anything else must win several answers in a row."""

    def __init__(self) -> None:
        self.answer: Answer | None = None  # the latest that agrees with what is held
        self.previous_period_s: float | None = None
        self._rival: Answer | None = None
        self._rival_odds = 1.0

    def update(self, answer: Answer) -> bool:
        """Return True if the radar changed its period, or started or stopped turning."""
        probability = answer.confidence if answer.label == STEADY else answer.period_confidence
        rival, self._rival = self._rival, None
        if probability < MIN_PROBABILITY:
            return False
        if self.answer is not None and _agree(self.answer, answer):
            self.answer = answer
            return False
        if rival is None or not _agree(rival, answer):
            self._rival_odds = 1.0
        self._rival_odds *= probability / max(1 - probability, 1 / MAX_ODDS)
        if self._rival_odds < ODDS_TO_ADOPT:
            self._rival = answer
            return False
        held, self.answer = self.answer, answer
        self.previous_period_s = None if held is None else held.period_s
        return held is not None


def _agree(one: Answer, other: Answer) -> bool:
    if one.period_s is None or other.period_s is None:
        return one.period_s is other.period_s
    return abs(math.log(one.period_s / other.period_s)) < MIN_CHANGE
