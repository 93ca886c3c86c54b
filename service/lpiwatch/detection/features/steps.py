"""The LSTM's time steps: every series, max-pooled at multiples of a period and between them."""

import functools

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.pacf.combs import highest, rarity
from lpiwatch.detection.pacf.series import Series, expanded
from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.jit import kernel

LAST_MULTIPLES = np.array([1, 2, 3, 4, 6, 10, 24, 128])  # of each time step
STEPS = len(LAST_MULTIPLES)
PER_SERIES = 6


def pool(series: Series, period: float, steps: Floats, column: int) -> float:
    """Fill a series' columns of `steps`, and return how rarely noise gives such peaks, in nats."""
    spacing, first = series.spacing(period), column * PER_SERIES
    return _pool(series.values, spacing, series.power, LAST_MULTIPLES, steps, first)


def log_pooled(values: Floats, first: float) -> Floats:
    """Max-pool a whole series into one value per time step, on a logarithmic axis."""
    return np.maximum.reduceat(values, _log_starts(first, len(values)))


@functools.lru_cache(maxsize=8)
def _log_starts(first: float, length: int) -> NDArray[np.int64]:
    return np.geomspace(min(first, length / 2), length, STEPS + 1)[:-1].astype(int)


@kernel
def _pool(
    values: Floats,
    spacing: float,
    power: bool,
    last_multiples: NDArray[np.int64],
    steps: Floats,
    first: int,
) -> float:
    """Per step: 1 if in range; the mean and the highest of the peaks at its multiples; the mean
    just beside them; and the highest and the mean of all that lies between them.
    """
    available = int((len(values) - 2) / spacing) if spacing >= 2 else 0
    guard = int(min(max(2.0, spacing / 50), spacing / 3))
    multiple, teeth, rarest = 1, 0.0, 0.0
    for step in range(len(last_multiples)):
        count = between = 0
        peaks = beside = rest = 0.0
        top, top_between = -3.0, np.float32(-3)
        while multiple <= min(last_multiples[step], available):
            at = multiple * spacing
            below, above = expanded(values[int(at + 0.15)]), expanded(values[int(at + 0.85)])
            peaks, top = peaks + max(below, above), max(top, below, above)
            teeth += below * (1 - at % 1) + above * (at % 1)
            beside += values[int(at + 0.5) - max(1, min(4, int(spacing / 3)))]
            gap = values[int(at - spacing) + guard + 1 : int(at) - guard + 1]
            total = np.float32(0)
            for n in range(len(gap)):
                total += gap[n]
            top_between = highest(gap, top_between)
            rest += float(total)
            between, count, multiple = between + len(gap), count + 1, multiple + 1
        if count:
            rarest = max(rarest, rarity(teeth, multiple - 1, len(values), power))
            row = steps[step, first:]
            row[0], row[1], row[2] = 1, peaks / count, top
            row[3], row[4] = beside / count, expanded(float(top_between))
            row[5] = 3 * rest / max(between, 1)
    return rarest
