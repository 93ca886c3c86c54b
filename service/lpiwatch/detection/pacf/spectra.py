"""The summed power spectra of long windows.

FFTW is fastest on short powers of two. So a window is first split by five, again and again, into
rows that each hold some of its bins (decimation in frequency), and FFTW transforms those. That
leaves the bins out of order, which a sum does not mind, so they are sorted once, at its end.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.fft import aligned, complex_plan
from lpiwatch.jit import kernel

Floats = NDArray[np.float32]
Pair = tuple[np.float32, np.float32]  # loops over complex numbers do not vectorise

MAX_ROW = 2048  # samples; a row and its transform then fit the first-level cache
MAX_BATCH = 16_384  # and a batch of rows fits the second
COS_1, COS_2 = np.cos(2 * np.pi / 5 * np.array([1, 2])).astype(np.float32)
SIN_1, SIN_2 = np.sin(2 * np.pi / 5 * np.array([1, 2])).astype(np.float32)


class SummedSpectra:
    """Fill the two rows of `window` with I and Q, and `add` it."""

    def __init__(self, length: int) -> None:
        self.window = aligned((2, length), np.float32)
        self._total = aligned(length, np.float32)
        self._total[:] = 0
        self._turns = []
        row, batch = length, 1
        while row > MAX_ROW and row % 5 == 0:
            row //= 5
            self._turns.append(_turns(row))
        while row * batch < length and 5 * row * batch <= MAX_BATCH:
            batch *= 5
        self._plan = complex_plan(row, batch, measure=False)

    def add(self, weight: np.float32) -> None:
        source = self._plan.input_array.view(np.float32).ravel()
        transform = self._plan.output_array.view(np.float32).ravel()
        size = len(source) // 2
        for start in range(0, len(self._total), size):
            for cos, sin in self._turns:  # depth first, so that each part stays in the cache
                if start % (run := max(5 * len(cos), size)) == 0:
                    _split_in_five(self.window, start, start + run, cos, sin)
            _interleave(self.window, start, source)
            self._plan.execute()
            add_power(transform, weight, self._total[start : start + size])

    def total(self) -> Floats:
        """Return the sum, in FFT order."""
        in_order = np.empty_like(self._total)
        in_order[_bins(len(self._total), len(self._turns))] = self._total
        return in_order


@functools.lru_cache(maxsize=16)
def _turns(fifth: int) -> tuple[Floats, Floats]:
    angles = -2 * np.pi / (5 * fifth) * np.arange(fifth)
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


@functools.lru_cache(maxsize=4)
def _bins(length: int, splits: int) -> NDArray[np.int64]:
    return np.arange(length).reshape(-1, *[5] * splits).T.ravel()


@kernel
def _split_in_five(window: Floats, start: int, end: int, cos: Floats, sin: Floats) -> None:
    """Turn each run of five fifths into five rows; row k has bins k, k + 5 and so on of the run."""
    fifth = len(cos)
    for at in range(start, end, 5 * fifth):
        r0, i0 = window[0, at:], window[1, at:]
        r1, i1, r2, i2 = r0[fifth:], i0[fifth:], r0[2 * fifth :], i0[2 * fifth :]
        r3, i3, r4, i4 = r0[3 * fifth :], i0[3 * fifth :], r0[4 * fifth :], i0[4 * fifth :]
        for n in range(fifth):
            r0[n], even_r1, even_r2, odd_r1, odd_r2 = _halves(r0[n], r1[n], r2[n], r3[n], r4[n])
            i0[n], even_i1, even_i2, odd_i1, odd_i2 = _halves(i0[n], i1[n], i2[n], i3[n], i4[n])
            once = (cos[n], sin[n])
            twice = _times(once, once)
            r1[n], i1[n] = _times((even_r1 + odd_i1, even_i1 - odd_r1), once)
            r2[n], i2[n] = _times((even_r2 + odd_i2, even_i2 - odd_r2), twice)
            r3[n], i3[n] = _times((even_r2 - odd_i2, even_i2 + odd_r2), _times(twice, once))
            r4[n], i4[n] = _times((even_r1 - odd_i1, even_i1 + odd_r1), _times(twice, twice))


@kernel
def _halves(
    a: np.float32, b: np.float32, c: np.float32, d: np.float32, e: np.float32
) -> tuple[np.float32, ...]:
    """Return five real values' sum, and the cosine and sine sums of their first two bins."""
    return (
        a + (b + e) + (c + d),
        a + COS_1 * (b + e) + COS_2 * (c + d),
        a + COS_2 * (b + e) + COS_1 * (c + d),
        SIN_1 * (b - e) + SIN_2 * (c - d),
        SIN_2 * (b - e) - SIN_1 * (c - d),
    )


@kernel
def _times(a: Pair, b: Pair) -> Pair:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@kernel
def _interleave(window: Floats, start: int, pairs: Floats) -> None:
    real, imag = window[0, start:], window[1, start:]
    for n in range(len(pairs) // 2):
        pairs[2 * n], pairs[2 * n + 1] = real[n], imag[n]


@kernel
def add_power(pairs: Floats, weight: np.float32, total: Floats) -> None:
    """Add the squared magnitudes of interleaved complex values to `total`."""
    for n in range(len(total)):
        total[n] += weight * (pairs[2 * n] * pairs[2 * n] + pairs[2 * n + 1] * pairs[2 * n + 1])
