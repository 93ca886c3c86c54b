"""White Gaussian noise in which each sample depends only on the seed and its index."""

import numpy as np
from numpy.typing import NDArray

from lpiwatch.jit import kernel
from lpiwatch.sim.keyed import derive, random_bits
from lpiwatch.sim.phasor import Signal, cos_sin

# Whole, aligned tiles keep every sample on the same vector code, and so bit for bit the same.
_TILE = 64
_F = np.float32
_SQRT_HALF_BITS = 0x3F3504F3


def white_noise(seed: int, start: int, count: int, power: float = 1.0) -> Signal:
    """Return samples `start` to `start + count` of complex noise with mean power `power`."""
    skipped = start % _TILE
    tiles = np.empty(-(-(skipped + count) // _TILE) * _TILE, np.complex64)
    _box_muller(tiles.view(np.float32), derive(seed, "noise"), start - skipped, _F(power))
    return tiles[skipped : skipped + count]


@kernel
def _box_muller(pairs: NDArray[np.float32], key: int, start: int, power: np.float32) -> None:
    """40 bits give a sample's power, so its tail is true down to 1e-12; 24 give its phase."""
    for at in range(len(pairs) // 2):
        word = random_bits(key, start + at)
        coarse = _F(np.int32(word >> np.uint64(40)))
        fine = _F(np.int32((word >> np.uint64(24)) & np.uint64(0xFFFF))) + _F(0.5)
        exponential = -_log(coarse * _F(2.0**-24) + fine * _F(2.0**-40))
        radius = np.sqrt(max(exponential, _F(0)) * power)
        cos, sin = cos_sin(_F(np.int32(word & np.uint64(0xFFFFFF))) * _F(2.0**-24) - _F(0.5))
        pairs[2 * at] = radius * cos
        pairs[2 * at + 1] = radius * sin


@kernel
def _log(value: np.float32) -> np.float32:
    """The natural logarithm to float32 precision. Unlike libm's, this vectorises."""
    bits = _F(value).view(np.int32)
    exponent = np.int32(np.int32(bits - _SQRT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)  # 0.71 to 1.41
    ratio = (mantissa - _F(1)) / (mantissa + _F(1))
    x = ratio * ratio
    series = _F(2) + x * (_F(2 / 3) + x * (_F(2 / 5) + x * (_F(2 / 7) + x * _F(2 / 9))))
    return _F(exponent) * _F(np.log(2.0)) + ratio * series
