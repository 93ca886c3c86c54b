"""From a score to the probability that noise reaches it, and back.

Measured quantiles cover the common scores. Rare ones follow an exponential tail, fitted by
maximum likelihood to the highest scores seen (peaks over a threshold).
"""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field, FiniteFloat, model_validator

MIN_SCORES = 300
MIN_TAIL_SCORES, MAX_TAIL_SCORES = 30, 150  # behind the fit
TAIL_SHARE = 0.02
BODY_POINTS = 24
Z_95 = 1.959964


class Tail(BaseModel):
    """The distribution of the scores of `count` trials without a signal."""

    count: int = Field(gt=0)
    tail_count: int = Field(gt=0)  # scores above the last of `scores`
    scores: list[FiniteFloat] = Field(min_length=2, max_length=BODY_POINTS)  # rising
    scale: FiniteFloat = Field(gt=0)  # the score's rise for each factor e of rarity

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.tail_count >= self.count or self.scores != sorted(self.scores):
            raise ValueError("scores must rise, and the tail must be a part of the count")
        return self

    @classmethod
    def fit(cls, scores: ArrayLike, tail_count: int | None = None) -> "Tail":
        """Fit at least MIN_SCORES scores, with `tail_count` of them in the tail."""
        falling = np.sort(np.asarray(scores, float))[::-1]
        count = len(falling)
        if count < MIN_SCORES:
            raise ValueError(f"a tail needs {MIN_SCORES} scores, not {count}")
        tail_count = tail_count or int(
            np.clip(TAIL_SHARE * count, MIN_TAIL_SCORES, MAX_TAIL_SCORES)
        )
        ranks = np.geomspace(count, tail_count + 1, BODY_POINTS).round().astype(int) - 1
        excess = float(falling[:tail_count].mean() - falling[tail_count])
        return cls(
            count=count,
            tail_count=tail_count,
            scores=falling[ranks].round(4).tolist(),
            scale=max(round(excess, 4), 1e-4),
        )

    def threshold(self, probability: float) -> float:
        """Return the score that noise exceeds with `probability`."""
        rarity, body = -math.log(probability), self._rarities()
        if rarity <= body[-1]:
            return float(np.interp(rarity, body, self.scores))
        return self.scores[-1] + self.scale * float(rarity - body[-1])

    def interval(self, probability: float) -> tuple[float, float]:
        """Return a 95 % interval for the threshold, if the tail is exponential (delta method)."""
        beyond = max(0.0, -math.log(probability) - self._rarities()[-1])
        error = self.scale * math.sqrt((1 + beyond**2) / self.tail_count)
        threshold = self.threshold(probability)
        return threshold - Z_95 * error, threshold + Z_95 * error

    def probability(self, score: float) -> float:
        """Return the probability that noise scores at least `score`."""
        body = self._rarities()
        if score <= self.scores[0]:
            return 1.0
        if score <= self.scores[-1]:
            return math.exp(-np.interp(score, self.scores, body))
        return math.exp(-body[-1] - (score - self.scores[-1]) / self.scale)

    def _rarities(self) -> np.ndarray:
        """Minus the log probability of each of `scores`."""
        step = math.log(self.count / self.tail_count) / (len(self.scores) - 1)
        return np.arange(len(self.scores)) * step
