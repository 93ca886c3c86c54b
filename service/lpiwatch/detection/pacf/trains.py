"""Runs of single pulses: at a steady spacing, or at a jittered one."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.median import median
from lpiwatch.detection.pacf.fold import fold
from lpiwatch.detection.pacf.geometry import Geometry
from lpiwatch.detection.pacf.pulse_view import Scale
from lpiwatch.detection.pacf.series import fundamental
from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.jit import kernel

PULSE_Z = 3.0  # the likelihood ratio is for a pulse of this height
MAX_Z, MIN_GAIN, GIVE_UP = 7.0, -4.0, 12.0  # bound one pulse's say, and the misses in a row
MAX_STEPS = 64
MIN_SPACING_HOPS = 6
SEEDS_PER_SCALE = 3
MIN_JITTERED_PULSES = 7
JITTER_SPAN = 0.35  # the furthest that a jittered interval strays from the mean
TOLERANCES = (0.0, 0.03, 0.1, JITTER_SPAN)


class Train(NamedTuple):
    score: float  # log likelihood ratio against noise
    first: int  # in hops
    length: int  # pulses expected from the first to the last
    hits: int
    mean_z: float
    spread_z: float  # relative to the mean
    scale: Scale


def best_train(scales: list[Scale], period: float, steps: int = MAX_STEPS) -> Train:
    """Return the likeliest run of pulses at `period` samples, over all pulse widths."""
    usable = [s for s in scales if period >= MIN_SPACING_HOPS / 2 * s.hop] or scales[:1]
    # Strong pulses saturate the score at several widths; the matched one is the tallest.
    return max(
        (Train(*_best_run(s.z, s.pulses, period / s.hop, steps), s) for s in usable),
        key=lambda train: train.score + math.log1p(max(train.mean_z, 0)),
    )


def companions(train: Train, period: float) -> tuple[float, float]:
    """Return the two highest other pulses that keep step with a train, as a stagger's do.

    They are in standard deviations, from a fold of the time that the train lasts.
    """
    spacing = period / train.scale.hop
    if spacing < 4 * MIN_SPACING_HOPS or not train.length:
        return 0.0, 0.0
    before = int(train.first >= spacing)
    first = round(train.first - before * spacing)
    span = train.scale.z[first : first + round((train.length + before) * spacing)]
    profile = fold(span, spacing)[MIN_SPACING_HOPS // 2 : -MIN_SPACING_HOPS // 2]
    if not len(profile):
        return 0.0, 0.0
    top, gain = int(profile.argmax()), math.sqrt(len(span) / spacing)
    highest = float(profile[top])
    profile[max(0, top - 3) : top + 4] = 0
    return highest * gain, float(profile.max()) * gain


def steady_trains(scales: list[Scale], geometry: Geometry) -> Iterator[tuple[float, float]]:
    """Yield a period and its evidence for the highest peaks of each scale's PACF."""
    for scale in scales:
        low = max(MIN_SPACING_HOPS, geometry.min_period / scale.hop)
        high = min(geometry.max_frame / scale.hop, len(scale.pacf.values) - 4)
        lags = _peaks(scale.pacf.values, math.ceil(low), int(high))
        seeds = (fundamental(scale.pacf.values, float(lag), 1, False) for lag in lags)
        for seed in dict.fromkeys(seeds):
            spacing, score = _fit(scale.z, scale.pulses, seed)
            if low <= spacing <= high:
                yield spacing * scale.hop, score - math.log(len(scale.z) * high)


def jittered_trains(scales: list[Scale], geometry: Geometry) -> Iterator[tuple[float, float]]:
    """Yield a mean period and its evidence wherever clear pulses come at similar intervals."""
    for scale in scales:
        if len(scale.clear) >= MIN_JITTERED_PULSES:
            intervals = scale.intervals
            typical = median(intervals)
            similar = intervals[np.abs(intervals - typical) <= JITTER_SPAN * typical]
            if len(similar) < 0.6 * len(intervals) or typical < MIN_SPACING_HOPS:
                continue
            period = int(similar.sum()) / len(similar) * scale.hop
            steady = np.count_nonzero(np.abs(intervals - typical) <= 1) > 0.8 * len(intervals)
            if not steady and geometry.min_period <= period <= geometry.max_period:
                yield period, 3.0 * len(similar) - 2.0 * len(intervals)


def regularity(scales: list[Scale], period: float) -> tuple[list[float], Scale]:
    """Return the share of clear pulses' intervals within each tolerance of `period`.

    The scale is the one with most such intervals, and then with the tallest pulses.
    """
    best, shares, chosen = 0.0, [0.0] * len(TOLERANCES), scales[0]
    for scale in scales:
        if len(scale.clear) > 1 and period >= MIN_SPACING_HOPS * scale.hop:
            near = _shares_near(scale.intervals, period / scale.hop).tolist()
            merit = near[-1] ** 2 * len(scale.clear) * math.log(scale.clear_z)
            if merit > best:
                best, shares, chosen = merit, near, scale
    return shares, chosen


def is_jittered(scales: list[Scale], period: float) -> bool:
    """Return whether clear pulses follow each other at about `period`, but seldom at exactly it."""
    (exact, *_, similar), scale = regularity(scales, period)
    return len(scale.clear) >= MIN_JITTERED_PULSES and similar >= 0.6 and exact < 0.5 * similar


@kernel
def _shares_near(intervals: NDArray[np.int64], spacing: float) -> NDArray[np.float64]:
    shares = np.zeros(len(TOLERANCES))
    for interval in intervals:
        for n, tolerance in enumerate(TOLERANCES):
            shares[n] += (abs(interval - spacing) - 1 <= tolerance * spacing) / len(intervals)
    return shares


@kernel
def _peaks(values: Floats, low: int, high: int) -> NDArray[np.int64]:
    """Return the lags of the few highest local maxima."""
    lags = np.zeros(SEEDS_PER_SCALE, np.int64)
    heights = np.zeros(SEEDS_PER_SCALE, np.float32)
    count = 0
    for lag in range(low, high):
        value = values[np.uint64(lag)]
        if value > heights[-1] and value > values[lag - 1] and value >= values[lag + 1]:
            rank = SEEDS_PER_SCALE - 1
            while rank > 0 and value > heights[rank - 1]:
                lags[rank], heights[rank] = lags[rank - 1], heights[rank - 1]
                rank -= 1
            lags[rank], heights[rank] = lag, value
            count += 1
    return lags[: min(count, SEEDS_PER_SCALE)]


@kernel
def _fit(z: Floats, pulses: NDArray[np.int64], spacing: float) -> tuple[float, float]:
    """Refine a spacing on ever longer runs, and return it with its score."""
    score, width = 0.0, 0.25
    for steps in (4, 16, MAX_STEPS):
        centre, score, count, tied = spacing, -1.0, 0, 0
        for trial in range(-3, 4):
            run = _follow(z, pulses, centre + trial * width, steps)
            if run[0] > score:
                spacing, score, count, tied = centre + trial * width, run[0], run[2], 1
            elif run[0] == score:  # take the middle of a plateau
                tied += 1
                spacing += (centre + trial * width - spacing) / tied
        if count < steps:
            break
        width /= 4
    return spacing, score


@kernel
def _follow(
    z: Floats, pulses: NDArray[np.int64], spacing: float, steps: int
) -> tuple[float, int, int, int]:
    """Step on from each pulse while the likelihood holds up. Return the best run, as in Train."""
    best = (0.0, 0, 0, 0)
    for first in pulses:
        score = top = 0.0
        hits = 0
        for step in range(min(steps, int((len(z) - 2 - first) / spacing) + 1)):
            height = min(_height(z, first + step * spacing), MAX_Z)
            gain = max(PULSE_Z * height - PULSE_Z**2 / 2 - 0.5, MIN_GAIN)
            score, hits = score + gain, hits + (gain > 0)
            top = max(top, score)
            if step and score > best[0]:
                best = (score, first, step + 1, hits)
            if score <= 0 or score < top - GIVE_UP:
                break
        if best[3] == steps:  # no run can be longer
            break
    return best


@kernel
def _height(z: Floats, at: float) -> float:
    return max(z[np.uint64(np.int64(at + 0.2))], z[np.uint64(np.int64(at + 0.8))])


@kernel
def _best_run(
    z: Floats, pulses: NDArray[np.int64], spacing: float, steps: int
) -> tuple[float, int, int, int, float, float]:
    """Return a Train's fields but its scale."""
    score, first, length, hits = _follow(z, pulses, spacing, steps)
    total = squares = 0.0
    for step in range(length):
        height = _height(z, first + step * spacing)
        total, squares = total + height, squares + height * height
    mean = total / max(length, 1)
    spread = math.sqrt(max(squares / max(length, 1) - mean * mean, 0.0)) / max(mean, 1.0)
    return score, first, length, hits, mean, spread
