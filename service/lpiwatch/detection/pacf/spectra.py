"""The summed power spectra of windows that are too long for the cache.

A window is laid out in rows. FFTW transforms its columns, and then one row at a time. That leaves
the bins out of order, which a sum does not mind, so they are sorted once, at its end.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.fft import column_plan, complex_plan
from lpiwatch.jit import kernel

Floats = NDArray[np.float32]

MAX_ROW = 10_000  # samples; a row, its turns and its transform then fit the second-level cache
MAX_ROWS = 64  # FFTW has one straight-line transform for each power of two up to this


class SummedSpectra:
    """Fill `window` with I and Q, and `add` it. Only one may be in use at a time."""

    def __init__(self, length: int) -> None:
        rows = 1
        while length > MAX_ROW * rows and rows < MAX_ROWS and length % (2 * rows) == 0:
            rows *= 2
        self._columns = column_plan(rows, length // rows)
        self._row = complex_plan(length // rows, measure=False)
        self._turns = _turns(rows, length // rows)
        self._total = np.zeros((rows, length // rows), np.float32)
        self._rows = self._columns.input_array.view(np.float32)
        self.window = self._rows.reshape(-1)

    def add(self, weight: np.float32) -> None:
        turned = self._row.input_array.view(np.float32)
        transform = self._row.output_array.view(np.float32)
        self._columns.execute()
        for row, turns, total in zip(self._rows, self._turns, self._total, strict=True):
            _multiply(row, turns, turned)
            self._row.execute()
            add_power(transform, weight, total)

    def total(self) -> Floats:
        """Return the sum, in FFT order."""
        return self._total.T.ravel()


@functools.lru_cache(maxsize=4)
def _turns(rows: int, columns: int) -> Floats:
    cycles = np.outer(np.arange(rows), np.arange(columns)) / (rows * columns)
    angles = (-2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1).reshape(rows, -1)


@kernel
def _multiply(a: Floats, b: Floats, product: Floats) -> None:
    """On interleaved parts, since a loop over complex numbers does not vectorise."""
    for n in range(len(product) // 2):
        product[2 * n] = a[2 * n] * b[2 * n] - a[2 * n + 1] * b[2 * n + 1]
        product[2 * n + 1] = a[2 * n] * b[2 * n + 1] + a[2 * n + 1] * b[2 * n]


@kernel
def add_power(pairs: Floats, weight: np.float32, total: Floats) -> None:
    """Add the squared magnitudes of interleaved complex values to `total`."""
    for n in range(len(total)):
        total[n] += weight * (pairs[2 * n] * pairs[2 * n] + pairs[2 * n + 1] * pairs[2 * n + 1])
