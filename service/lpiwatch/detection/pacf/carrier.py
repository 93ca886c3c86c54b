"""Whether gated samples share a carrier.

A radar's pulses turn by a steady angle from one sample to the next. A ripple in the receiver's gain
and an impulse raise the envelope too, but add no such turn to that of the noise.
"""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.pacf.front_end import Reduced, bounded
from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.iq.samples import Samples
from lpiwatch.jit import kernel

ENOUGH_Z = 12.0  # more samples are not read than would show a carrier this clearly
MIN_SAMPLES = 4096


def mean_turn(dwell: Reduced) -> complex:
    """Return the whole dwell's correlation at a lag of one sample, over its power."""
    cosine, sine = np.einsum("ij,j", _unit_circle(len(dwell.spectrum)), dwell.spectrum)
    return complex(cosine, sine) / float(dwell.spectrum.sum())


def carrier(
    dwell: Reduced, turn: complex, starts: NDArray[np.float64], width: int, excess: float
) -> tuple[float, float]:
    """Return the gates' carrier, in standard deviations and as a share of their excess power.

    `excess` is the power that the envelope shows in the gates, relative to its mean.
    """
    needed = max(MIN_SAMPLES, (ENOUGH_Z / max(excess, 1e-4)) ** 2)
    read = starts[:: max(1, int(len(starts) * width / needed))].astype(np.int64)
    real, imaginary, power, count = _lag_one(dwell.flat, dwell.levels, read[read >= 0], width)
    if power <= 0:
        return 0.0, 0.0
    added = abs(complex(real, imaginary) - turn * power) / power
    return added * math.sqrt(count), added * (1 + excess) / max(excess, 1e-4)


@functools.lru_cache(maxsize=4)
def _unit_circle(length: int) -> Floats:
    angles = np.arange(length, dtype=np.float32) * np.float32(2 * np.pi / length)
    return np.stack([np.cos(angles), np.sin(angles)])


@kernel
def _lag_one(
    flat: Samples, levels: Floats, starts: NDArray[np.int64], width: int
) -> tuple[float, float, float, int]:
    dc_i, dc_q, scale = levels[0], levels[1], levels[2]
    real = imaginary = power = 0.0
    count = 0
    for start in starts:
        gate = flat[2 * start : 2 * (start + width + 1)]
        re = im = squares = np.float32(0)
        for n in range(len(gate) // 2 - 1):
            i = bounded((np.float32(gate[2 * n]) - dc_i) * scale)
            q = bounded((np.float32(gate[2 * n + 1]) - dc_q) * scale)
            next_i = bounded((np.float32(gate[2 * n + 2]) - dc_i) * scale)
            next_q = bounded((np.float32(gate[2 * n + 3]) - dc_q) * scale)
            re += next_i * i + next_q * q
            im += next_q * i - next_i * q
            squares += i * i + q * q
        real, imaginary, power = real + float(re), imaginary + float(im), power + float(squares)
        count += max(0, len(gate) // 2 - 1)
    return real, imaginary, power, count
