"""The search of one dwell: score every candidate, take out the best, and look again."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lpiwatch.detection.identity import in_separate_bands, pri_ratio
from lpiwatch.detection.measure.signals import measure
from lpiwatch.detection.pacf.series import Series
from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.detection.pacf.trains import best_train
from lpiwatch.detection.pacf.views import GATES, Candidate, Origin, Views
from lpiwatch.detection.results import Measurement

NO_CANDIDATE_SCORE = -30.0
MAX_SIGNALS = 16
SURE = 4.0  # above the threshold
FIRST_ORIGINS: tuple[Origin, ...] = ("complex", "harmonics")
OBVIOUS_EVIDENCE, EVIDENCE_PER_SCORE = 30.0, 5.0
CLEAR_Z = 10.0
NEARLY_SAME = 0.01
# Of each view's period, the best first.
PRECISION = {"complex": 0, "lines": 0, "train": 1, "envelope": 2, "fold": 3, "harmonics": 4}

Scorer = Callable[[Views, list[Candidate]], Floats]


class _Scored(NamedTuple):
    score: float
    candidate: Candidate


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


def search(views: Views, scorer: Scorer, threshold: float, later_threshold: float) -> Outcome:
    """`later_threshold` applies once a signal has been taken out."""
    outcome = Outcome()
    while len(views.removed) < MAX_SIGNALS and (scored := _round(views, scorer, threshold)):
        best = max(scored)
        if not views.removed:
            outcome.best_score, outcome.best_period = best.score, best.candidate.period
        if best.score <= threshold:
            break
        for place, (score, candidate) in enumerate(_in_turn(views, scored, threshold)):
            # A signal is spared another round only if it is beyond doubt, and its own pulses
            # show without those before it.
            if place and score < threshold + SURE:
                break
            measured = measure(views, candidate)
            if place and measured.blanking is None:
                break
            earlier, pacf = [f.measurement for f in outcome.finds], _clearest_pacf(views, candidate)
            outcome.finds += [
                Find(score, signal, measured.period, pacf)
                for signal in measured.signals
                if not any(_is_remnant(signal, known, views.geometry.rate_hz) for known in earlier)
            ]
            views.remove(measured.period, measured.coherent, measured.blanking)
            if measured.blanking is None:
                break
        views.renew()
        threshold = later_threshold
    return outcome


def _round(views: Views, scorer: Scorer, threshold: float) -> list[_Scored]:
    """Score every candidate, unless the obvious ones hold a signal that can be taken out now."""

    def score(candidates: list[Candidate]) -> list[_Scored]:
        scores = scorer(views, candidates).tolist() if candidates else []
        return [
            _Scored(max(s, NO_CANDIDATE_SCORE), c) for s, c in zip(scores, candidates, strict=True)
        ]

    first = views.candidates(FIRST_ORIGINS)
    obvious: list[Candidate] = []
    for each in first if views.envelope.is_calm else ():
        if each.evidence > OBVIOUS_EVIDENCE and not any(_alike(each, c) for c in obvious):
            obvious.append(each)
    scored = score(obvious)
    if scored and max(scored).score > threshold + SURE:
        return scored
    others = views.candidates(origin for origin in GATES if origin not in FIRST_ORIGINS)
    return scored + score([c for c in first if c not in obvious] + others)


def _in_turn(views: Views, scored: list[_Scored], threshold: float) -> list[_Scored]:
    """Return each period that passes once, in the order in which to measure them.

    The strongest pulses go first, since they would spoil the measurement of any others.
    """
    groups: list[list[_Scored]] = []
    for each in sorted((s for s in scored if s.score > threshold), reverse=True):
        alike = (g for g in groups if _alike(each.candidate, g[0].candidate))
        if group := next(alike, None):
            group.append(each)
        else:
            groups.append([each])
    if len(groups) > 1:
        heights = [max(views.pulse_height(g[0].candidate.period), CLEAR_Z) for g in groups]
        heights[0] *= 1.2  # among like pulses, the best score leads
        groups = [groups[n] for n in np.argsort(np.negative(heights), kind="stable")]
    return [_Scored(group[0].score, _most_precise(group, threshold)) for group in groups]


def _alike(a: Candidate, b: Candidate) -> bool:
    return abs(a.period / b.period - 1) < NEARLY_SAME


def _most_precise(group: list[_Scored], threshold: float) -> Candidate:
    def rank(each: _Scored) -> tuple[float, float]:
        merit = each.score + each.candidate.evidence / EVIDENCE_PER_SCORE
        return PRECISION.get(each.candidate.origin, math.inf), -merit

    least = min(group[0].score - 3, threshold + SURE)
    return min((each for each in group if each.score > least), key=rank).candidate


def _is_remnant(signal: Measurement, known: Measurement, rate_hz: float) -> bool:
    return pri_ratio(signal, known) is not None and not in_separate_bands(signal, known, rate_hz)


def _clearest_pacf(views: Views, candidate: Candidate) -> Series:
    if candidate.origin == "lines" and views.complex.lines is not None:
        return views.complex.lines
    if candidate.origin == "complex":
        return views.complex.clipped
    if candidate.origin in ("train", "jitter"):
        return best_train(views.scales, candidate.period).scale.pacf
    coarse_enough = [p for p in views.repeats.pacfs if candidate.period >= 32 * p.unit]
    return (coarse_enough or views.repeats.pacfs[:1])[-1]
