"""From one answer a second to a held period, and to the moments when it changes."""

import math

from lpiwatch.scan.answer import STEADY, Answer

MIN_CHANGE = 0.05  # relative; halfway to the smallest change that must be reported
MIN_PROBABILITY = 0.5
# Successive answers share most of their history, so their evidence is summed with a cap on each.
MAX_ODDS = 100.0
ODDS_TO_ADOPT = 5000.0
SURE = 0.97
SURE_TO_SETTLE = 5  # answers; until then the first period is corrected silently
MIN_DRIFT_WEIGHT = 0.02  # of a sure answer in the settled period


class HeldPeriod:
    """Follows slow drift silently. Anything else must win several answers in a row."""

    def __init__(self) -> None:
        self.answer: Answer | None = None  # the latest that agrees with what is held
        self.previous_period_s: float | None = None
        # A slow mean: just after a change, answers can creep from the old period to the new.
        self._settled_s: float | None = None
        self._sure_count = 0
        self._was_sure = False
        self._rival: Answer | None = None
        self._rival_odds = 1.0

    def update(self, answer: Answer) -> bool:
        """Return True if the radar changed its period, or started or stopped turning."""
        probability = answer.confidence if answer.label == STEADY else answer.period_confidence
        rival, self._rival = self._rival, None
        if probability < MIN_PROBABILITY:
            return False
        if self.answer is not None and _agree(self._settled_s, answer.period_s):
            self._confirm(answer, probability)
            return False
        if rival is None or not _agree(rival.period_s, answer.period_s):
            self._rival_odds = 1.0
        self._rival_odds *= probability / max(1 - probability, 1 / MAX_ODDS)
        if self._rival_odds < ODDS_TO_ADOPT:
            self._rival = answer
            return False
        self._was_sure |= self._sure_count >= SURE_TO_SETTLE
        if self._was_sure:
            self.previous_period_s = self._settled_s
        self.answer, self._settled_s, self._sure_count = answer, answer.period_s, 0
        return self._was_sure

    def _confirm(self, answer: Answer, probability: float) -> None:
        self.answer = answer
        if probability >= SURE:
            self._sure_count += 1
            if self._settled_s is not None and answer.period_s is not None:
                weight = max(1 / self._sure_count, MIN_DRIFT_WEIGHT)
                self._settled_s += weight * (answer.period_s - self._settled_s)


def _agree(one_s: float | None, other_s: float | None) -> bool:
    if one_s is None or other_s is None:
        return one_s is other_s
    return abs(math.log(one_s / other_s)) < MIN_CHANGE
