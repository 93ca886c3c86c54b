"""The test cases: the scan paper's radar, seen through our antenna turning in 12 s."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from lpiwatch.lab.scan.examples import PERIOD_RANGE_S, draw_antenna
from lpiwatch.lab.scan.histories import Scenario
from lpiwatch.scan.answer import OTHER, STEADY, Answer, period_label
from lpiwatch.sim.antenna import Antenna, Fading

CLASSES_S = (10.0, 12.0, 15.0)
OWN_PERIOD_S = 12.0
SURELY_CLASS_S = 0.3  # this near a class, only its label is right
SURELY_OTHER_S = 0.5  # further than this from every class, only `other` is

Score = Callable[[Answer, float | None], bool]


def draw_scenario(rng: Generator, period_s: float | None, snr_db: float, varied: bool) -> Scenario:
    """`varied` swaps the paper's radar antenna for a random one, and adds fading to half."""
    own = draw_antenna(rng, OWN_PERIOD_S, pattern="receiver")
    seed = int(rng.integers(2**62))
    fading = None
    if varied and rng.random() < 0.5:
        fading = Fading(depth_db=rng.uniform(0.5, 3), time_s=rng.uniform(1, 5))
    if period_s is None:
        return Scenario(Antenna(), own, snr_db, seed, fading)
    shape = {"beamwidth_deg": rng.uniform(1, 10), "sidelobe_db": rng.uniform(-35, -13)}
    radar = draw_antenna(rng, period_s, **(shape if varied else {}))
    return Scenario(radar, own, snr_db, seed, fading)


def right_labels(period_s: float | None) -> set[str]:
    if period_s is None:
        return {STEADY}
    nearest_s = min(CLASSES_S, key=lambda class_s: abs(class_s - period_s))
    apart_s = abs(nearest_s - period_s)
    labels = {period_label(nearest_s)} if apart_s <= SURELY_OTHER_S else set()
    return labels | ({OTHER} if apart_s > SURELY_CLASS_S else set())


def three_way(answer: Answer, period_s: float | None) -> bool:
    """Score the likeliest of the three periods, as the paper does."""
    return period_s == max(CLASSES_S, key=lambda s: answer.probabilities[period_label(s)])


def labelled(answer: Answer, period_s: float | None) -> bool:
    return answer.label in right_labels(period_s)


def measured(answer: Answer, period_s: float | None) -> bool:
    """The label must be right, and the period within 1 %."""
    if answer.period_s is None or period_s is None:
        return False
    return labelled(answer, period_s) and abs(answer.period_s / period_s - 1) <= 0.01


@dataclass(frozen=True, slots=True)
class Case:
    work: str
    score: Score
    target: float
    snr_db: tuple[float, float]
    history_s: float | None  # None: three turns, and at least 20 s
    periods_s: tuple[tuple[float, float] | None, ...]  # ranges, in equal parts; None is steady

    def draw(self, rng: Generator, part: int, varied: bool) -> tuple[Scenario, float]:
        """Return a scenario, and how long after its first detection it is scored."""
        span_s = self.periods_s[part % len(self.periods_s)]
        period_s = None if span_s is None else float(rng.uniform(*span_s))
        scenario = draw_scenario(rng, period_s, rng.uniform(*self.snr_db), varied)
        return scenario, self.history_s or max(20.0, math.ceil(3 * (period_s or 0)))


def draw_change(rng: Generator, period_s: float) -> float:
    """Return another period in range: 10 % away in half of the draws, else up to three times."""
    while True:
        ratio = 1.1 if rng.random() < 0.5 else 1.1 * (3 / 1.1) ** rng.random()
        changed_s = period_s * (ratio if rng.random() < 0.5 else 0.99 / ratio)
        if changed_s == np.clip(changed_s, *PERIOD_RANGE_S):
            return changed_s


_EXACT = tuple((class_s, class_s) for class_s in CLASSES_S)
_NEAR = tuple((class_s - SURELY_CLASS_S, class_s + SURELY_CLASS_S) for class_s in CLASSES_S)
_ANY = (PERIOD_RANGE_S,)
CASES = (
    Case("three-way, 15 s of history, 10 dB", three_way, 0.98, (10, 10), 15, _EXACT),
    Case("three-way, 15 s, 20 dB", three_way, 0.99, (20, 20), 15, _EXACT),
    Case("three-way, 15 s, 20 to 50 dB", three_way, 0.99, (20, 50), 15, _EXACT),
    Case("three-way, 6 s, 20 dB", three_way, 0.97, (20, 20), 6, _EXACT),
    Case("10 / 12 / 15 s, 60 s, 0 dB", labelled, 0.97, (0, 0), 60, _EXACT),
    Case("periods off by up to 0.3 s, 30 s, 20 dB", labelled, 0.97, (20, 20), 30, _NEAR),
    Case("any period within 1 %, 10 dB", measured, 0.95, (10, 10), None, _ANY),
    Case("any period within 1 %, 20 dB", measured, 0.99, (20, 20), None, _ANY),
    Case("a radar that does not turn, 30 s, 0 to 30 dB", labelled, 0.99, (0, 30), 30, (None,)),
)
