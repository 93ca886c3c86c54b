"""What an evaluation returns: sections of tables and plots, with intervals."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lpiwatch.detection.tail import Z_95


@dataclass(frozen=True)
class Proportion:
    hits: int
    trials: int

    @classmethod
    def of(cls, outcomes: Iterable[object]) -> "Proportion":
        truths = [bool(outcome) for outcome in outcomes]
        return cls(sum(truths), len(truths))

    @property
    def value(self) -> float:
        return self.hits / self.trials if self.trials else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95 % interval."""
        if not self.trials:
            return 0.0, 1.0
        weight = self.trials + Z_95**2
        centre = (self.hits + Z_95**2 / 2) / weight
        half = Z_95 * math.sqrt(self.hits * (1 - self.value) + Z_95**2 / 4) / weight
        return max(centre - half, 0.0), min(centre + half, 1.0)

    def __str__(self) -> str:
        if not self.trials:
            return "no trials"
        low, high = self.interval
        digits = 1 if high >= 0.01 else 3
        value, bounds = 100 * self.value, f"{100 * low:.{digits}f}-{100 * high:.{digits}f}"
        return f"{value:.{digits}f} % ({bounds}; {self.hits}/{self.trials})"


Cell = Proportion | float | int | bool | str | None


@dataclass(frozen=True)
class Check:
    """A result beside its target."""

    work: str
    result: Cell
    target: str
    met: bool | None  # None: not tried, or no target


def at_least(work: str, result: Proportion, target: float) -> Check:
    return Check(work, result, f">= {100 * target:g} %", result.value >= target)


def at_most(work: str, result: Proportion, target: float) -> Check:
    return Check(work, result, f"<= {100 * target:g} %", result.value <= target)


@dataclass(frozen=True)
class Checks:
    title: str
    rows: Sequence[Check]
    note: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""


@dataclass(frozen=True)
class Curve:
    label: str
    x: Sequence[float]
    y: Sequence[Proportion | float]

    @property
    def values(self) -> list[float]:
        return [point.value if isinstance(point, Proportion) else point for point in self.y]

    def reaches(self, level: float) -> float | None:
        """Return the x from which y stays at `level` or more; None if that is not within x."""
        values = self.values
        below = [at for at, value in enumerate(values) if value < level]
        if not below or below[-1] == len(values) - 1:
            return None
        at = below[-1]
        share = (level - values[at]) / (values[at + 1] - values[at])
        return float(self.x[at] + share * (self.x[at + 1] - self.x[at]))


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    note: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    text: str  # Markdown: the method, and any choice that was open
    items: Sequence[Checks | Table | Plot] = ()
