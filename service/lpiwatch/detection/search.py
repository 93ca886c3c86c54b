"""The search of one dwell: score every candidate, take out the best, and look again."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from lpiwatch.detection.identity import in_separate_bands, pri_ratio
from lpiwatch.detection.measure.signals import measure
from lpiwatch.detection.pacf.front_end import Floats
from lpiwatch.detection.pacf.series import Series
from lpiwatch.detection.pacf.trains import best_train
from lpiwatch.detection.pacf.views import Candidate, Views
from lpiwatch.detection.results import Measurement

NO_CANDIDATE_SCORE = -30.0
MAX_ROUNDS = 16
SURE = 4.0  # above the threshold
CLEAR_Z = 10.0
NEARLY_SAME = 0.01
PRECISION = ("complex", "lines", "train", "envelope", "harmonics", "jitter")  # best first

Scorer = Callable[[Views, list[Candidate]], Floats]


@dataclass(frozen=True, slots=True)
class Find:
    score: float
    measurement: Measurement
    period: float  # in samples
    pacf: Series  # the one in which it shows


@dataclass(slots=True)
class Outcome:
    best_score: float = NO_CANDIDATE_SCORE
    best_period: float | None = None
    finds: list[Find] = field(default_factory=list)


def search(views: Views, scorer: Scorer, threshold: float) -> Outcome:
    outcome = Outcome()
    for _ in range(MAX_ROUNDS):
        if not (candidates := views.candidates()):
            break
        scores = np.maximum(scorer(views, candidates), NO_CANDIDATE_SCORE)
        best = int(scores.argmax())
        if not views.removed:
            outcome.best_score, outcome.best_period = float(scores[best]), candidates[best].period
        if scores[best] <= threshold:
            break
        candidate, score = _next_signal(views, candidates, scores, threshold)
        measured = measure(views, candidate)
        pacf = _clearest_pacf(views, candidate)
        earlier = [find.measurement for find in outcome.finds]
        outcome.finds += [
            Find(score, signal, measured.period, pacf)
            for signal in measured.signals
            if not any(_is_remnant(signal, known, views.geometry.rate_hz) for known in earlier)
        ]
        views.remove(measured.period, measured.coherent, measured.blanking)
    return outcome


def _next_signal(
    views: Views, candidates: list[Candidate], scores: Floats, threshold: float
) -> tuple[Candidate, float]:
    """Choose which of the passing candidates to measure now, and the best estimate of its period.

    The strongest pulses go first, since they would spoil the measurement of any others.
    """
    chosen = int(scores.argmax())
    passing = {
        round(math.log(candidates[n].period) / NEARLY_SAME): n
        for n in np.argsort(scores)
        if scores[n] > threshold
    }
    if len(passing) > 1:
        heights = {n: views.pulse_height(candidates[n].period) for n in passing.values()}
        tallest = max(heights, key=lambda n: heights[n])
        if heights[tallest] > max(1.2 * views.pulse_height(candidates[chosen].period), CLEAR_Z):
            chosen = tallest
    alike = [
        n
        for n in np.flatnonzero(scores > threshold)
        if abs(candidates[n].period / candidates[chosen].period - 1) < NEARLY_SAME
    ]
    top = max(scores[n] for n in alike)
    precise = min(
        (n for n in alike if scores[n] > min(top - 2, threshold + SURE)),
        key=lambda n: (PRECISION.index(candidates[n].origin), -scores[n]),
    )
    return candidates[precise], float(top)


def _is_remnant(signal: Measurement, known: Measurement, rate_hz: float) -> bool:
    return pri_ratio(signal, known) is not None and not in_separate_bands(signal, known, rate_hz)


def _clearest_pacf(views: Views, candidate: Candidate) -> Series:
    if candidate.origin == "lines" and views.complex.lines is not None:
        return views.complex.lines
    if candidate.origin == "complex":
        return views.complex.clipped
    if candidate.origin in ("train", "jitter"):
        return best_train(views.scales, candidate.period).scale.pacf
    coarse_enough = [p for p in views.envelope.pacfs if candidate.period >= 32 * p.unit]
    return (coarse_enough or views.envelope.pacfs[:1])[-1]
