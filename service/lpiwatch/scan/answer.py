"""What a classifier says about one history."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lpiwatch.scan.history import History

OTHER = "other"  # turning, at a period that has no label
STEADY = "steady"
UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Answer:
    label: str
    confidence: float  # the label's probability; for `unknown`, that of the best other label
    probabilities: dict[str, float]
    period_s: float | None = None
    period_error_s: float | None = None  # one standard deviation
    period_confidence: float = 0.0  # that the period is within 2 % of period_s


class Classifier(Protocol):
    """Stateless: an answer depends on the arguments alone."""

    version: str  # of the model
    labels: tuple[str, ...]

    def classify(self, history: History, own_period_s: float | None) -> Answer: ...


def no_answer(labels: tuple[str, ...]) -> Answer:
    return Answer(UNKNOWN, 0.0, {label: float(label == UNKNOWN) for label in labels})


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits.astype(np.float64) - logits.max())
    return odds / odds.sum()


def period_label(period_s: float) -> str:
    return f"{period_s:g}s"
