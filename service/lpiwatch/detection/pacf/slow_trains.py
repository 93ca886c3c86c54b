"""Faint trains of long pulses, which show only when the envelope is folded.

A sum of harmonics' powers ignores their phases, and so loses a decibel against a fold. But it is
cheap, and its best trials say where folding is worth while.
"""

import math
from collections.abc import Iterator

from lpiwatch.detection.pacf.fold import fold, tallest_box
from lpiwatch.detection.pacf.geometry import Geometry
from lpiwatch.detection.pacf.pulse_view import Scale
from lpiwatch.detection.pacf.series import Series
from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.jit import kernel

TEETH = (4, 10, 24)
LAST_BIN = 2560  # of the highest harmonic: pulses that fill a thousandth of the dwell, or more
TRIALS = 1e5  # periods, phases and widths that differ: much the same in any dwell
HOPS_PER_TOOTH = 3  # at least, in one period


def slow_trains(
    harmonics: Series, scales: list[Scale], geometry: Geometry
) -> Iterator[tuple[float, float]]:
    """Yield the period that folds best, and its evidence."""
    low, high = harmonics.spacing(geometry.max_period), harmonics.spacing(geometry.min_period)
    best = (0.0, 0.0)
    for count in TEETH:
        trials = harmonics.trials(max(low, 6), min(high, LAST_BIN / count), (count,))
        for spacing in trials[:, 0].tolist():
            period = harmonics.period(spacing)
            octaves = int(math.log2(max(period / (HOPS_PER_TOOTH * count * geometry.cell), 1)))
            scale = scales[min(octaves, len(scales) - 1)]
            z, hops = _best_fold(scale.z, period / scale.hop, 0.5 / (spacing * count))
            best = max(best, (z, hops * scale.hop))
    z, period = best
    if geometry.min_period <= period <= geometry.max_period:
        yield period, z * z / 2 - math.log(TRIALS)


@kernel
def _best_fold(z: Floats, period: float, step: float) -> tuple[float, float]:
    """Climb to the nearby period whose pulse stands out most; return that height, and it."""
    best, centre = 0.0, period
    for move in (0.0, step, -step, step / 2, -step / 2):
        centre = period if move > 0 else centre
        height = tallest_box(fold(z, centre * (1 + move)))[0]
        if height > best:
            best, period = height, centre * (1 + move)
    # Neighbouring values share half of their samples.
    return best * math.sqrt(len(z) / period / 2), period
