"""What a classifier says about one history."""

from dataclasses import dataclass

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


def period_label(period_s: float) -> str:
    return f"{period_s:g}s"
