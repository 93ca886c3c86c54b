"""Points on the unit circle, from phases counted in cycles."""

import numpy as np
from numpy.typing import NDArray

from lpiwatch.jit import kernel

Signal = NDArray[np.complex64]
_F = np.float32


@kernel
def cos_sin(cycles: np.float32) -> tuple[np.float32, np.float32]:
    """For a phase within half a cycle of zero, to 1e-6. Unlike libm's, this vectorises."""
    half = _F(np.pi) * cycles  # Taylor series of the half angle, which is then doubled
    x = half * half
    sin = _F(1 / 362880) - x * _F(1 / 39916800)
    sin = half * (_F(1) + x * (_F(-1 / 6) + x * (_F(1 / 120) + x * (_F(-1 / 5040) + x * sin))))
    cos = _F(1 / 40320) + x * (_F(-1 / 3628800) + x * _F(1 / 479001600))
    cos = _F(1) + x * (_F(-1 / 2) + x * (_F(1 / 24) + x * (_F(-1 / 720) + x * cos)))
    return cos * cos - sin * sin, _F(2) * sin * cos


@kernel
def turn(cycles: float) -> np.complex64:
    """Return exp(2 pi j cycles)."""
    cos, sin = cos_sin(_F(cycles - np.floor(cycles + 0.5)))
    return np.complex64(complex(cos, sin))


def phasors(cycles: NDArray[np.floating]) -> Signal:
    """Return exp(2 pi j cycles) for an array."""
    radians = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    points = np.empty(radians.shape, np.complex64)
    points.real, points.imag = np.cos(radians), np.sin(radians)
    return points
