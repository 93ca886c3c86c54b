"""Real samples to complex ones: keep the positive frequencies, centre them, halve the rate.

Giving a real signal a Q of zero would show each emitter twice, once mirrored. Removing the
mirror at the full rate would leave half the band without noise, and whitening would lift the
mirror out of it again.
"""

import numpy as np
from numpy.typing import NDArray

from lpiwatch.iq.samples import LEVELS, Samples
from lpiwatch.jit import kernel

# A half-band filter: the mirror is 70 dB down, except within 2 % of the real rate from each edge.
_HALF = 32
_OFFSETS = np.arange(1, 2 * _HALF, 2)
_TAPS = (2 / (np.pi * _OFFSETS) * np.kaiser(4 * _HALF + 1, 7.5)[2 * _HALF + _OFFSETS]).astype("f4")
_TILE = 2048  # outputs summed at a time, so that they stay in cache


@kernel
def _convert(
    even: NDArray[np.float32],
    odd: NDArray[np.float32],
    taps: NDArray[np.float32],
    first: int,
    out: NDArray[np.float32],
) -> None:
    """I is the even samples; Q, their Hilbert transform, needs only the odd ones."""
    total = np.empty(_TILE, np.float32)
    for begin in range(0, len(out), _TILE):
        count = min(_TILE, len(out) - begin)
        centre = begin + len(taps)
        total[:] = 0
        for k in range(len(taps)):
            before, after, tap = odd[centre - 1 - k :], odd[centre + k :], taps[k]
            for i in range(count):
                total[i] += tap * (before[i] - after[i])
        for i in range(count):
            sign = np.float32(1 - 2 * ((first + begin + i) & 1))  # down by a quarter of the rate
            out[begin + i, 0] = sign * even[centre + i]
            out[begin + i, 1] = sign * total[i]


class Analytic:
    """Converts one run. Output sample m lines up with input sample 2m."""

    def __init__(self, first: int, odd_start: int = 0) -> None:
        self._index = first
        self._pending = np.zeros(2 * _HALF + odd_start, np.float32)

    def push(self, samples: Samples, last: bool) -> Samples:
        zero, full_scale = LEVELS[samples.dtype]
        tail = np.zeros(2 * _HALF if last else 0, np.float32)
        values = np.concatenate((self._pending, samples[:, 0], tail), dtype=np.float32)
        fresh = values[len(self._pending) :][: len(samples)]
        fresh -= zero
        fresh *= 1 / full_scale
        out = np.empty((max(0, len(values) // 2 - 2 * _HALF), 2), np.float32)
        _convert(values[0::2].copy(), values[1::2].copy(), _TAPS, self._index, out)
        self._index += len(out)
        self._pending = values[2 * len(out) :].copy()
        return out
