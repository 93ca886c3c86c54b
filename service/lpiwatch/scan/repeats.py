"""Per trial period: how well the fine structure of the lobes repeats, or fits a known antenna.

Our own antenna's broad beam changes the level slowly, so a high-pass filter takes it out and
leaves the radar's lobes.
"""

import numpy as np
from numpy.typing import NDArray

from lpiwatch.jit import kernel
from lpiwatch.scan.history import CELL_S
from lpiwatch.scan.levels import Cells, Levels
from lpiwatch.scan.periods import BIN_WIDTH, BINS, PERIODS_S

REPEAT_ROWS = 9
DIFFERENCE_ROWS = 2
PATTERN_ROWS = 2
PATTERN_POINTS = 256  # round the circle
PATTERN_CELLS = 320  # over more, a period half a bin off drifts out of step with the lobes
_SPECTRUM_LENGTH = 8192
_QUIET = 0.3  # added to energies, so that noise alone does not correlate


def ripple(db: np.ndarray, smooth_db: np.ndarray, limit_db: float) -> Cells:
    """Return what `smooth_db` leaves of `db`, limited so that no one null or peak dominates."""
    return np.tanh((db - smooth_db) / limit_db).astype(np.float32)


def repeat_evidence(lobes: Cells, visible: Cells) -> NDArray[np.float32]:
    """Return (REPEAT_ROWS, BINS). `visible` is 0 where the level is at its floor, or a gap."""
    rows = np.zeros((REPEAT_ROWS, BINS), np.float32)
    _repeats(lobes, lobes * lobes, visible, PERIODS_S / CELL_S, rows)
    return rows


def difference_evidence(levels: Levels, lags: np.ndarray) -> NDArray[np.float32]:
    """Return the mean change in dB over each lag: in all cells, and in the last `lag` of them."""
    rows = np.full((DIFFERENCE_ROWS, len(lags)), -1, np.float32)
    _differences(levels.db, levels.valid, np.rint(lags).astype(np.int64), rows)
    return rows


class Pattern:
    """The lobes of one antenna that the model knows, as a series in azimuth."""

    def __init__(self, lobes: np.ndarray) -> None:
        series = np.fft.rfft([lobes, np.square(lobes)]).conj()
        cycles = np.outer(CELL_S / PERIODS_S, np.arange(series.shape[1]))
        self._at = np.rint(cycles * _SPECTRUM_LENGTH).astype(np.int64) % _SPECTRUM_LENGTH
        # A cell averages over its length, and harmonics past half the cell rate are lost.
        self._series = (series[:, None] * np.sinc(cycles) * (cycles < 0.5)).astype(np.complex64)

    def evidence(self, lobes: Cells, visible: Cells) -> NDArray[np.float32]:
        """Return (PATTERN_ROWS, BINS): the correlation at the best angle, and what it is worth."""
        lobes, visible = lobes[-PATTERN_CELLS:], visible[-PATTERN_CELLS:]
        padded = np.zeros((2, _SPECTRUM_LENGTH), np.complex64)
        padded[:, np.arange(len(lobes)) - len(lobes) // 2] = lobes * visible, visible**2
        harmonics = np.fft.fft(padded).take(self._at, axis=1)
        harmonics *= self._series
        products, energies = np.fft.irfft(harmonics)
        scores = products / np.sqrt(np.maximum(energies, 0) + np.float32(_QUIET))
        at = scores.argmax(axis=1)[:, None] + (-1, 0, 1)
        before, top, after = np.take_along_axis(scores, at % PATTERN_POINTS, axis=1).T
        top = top + (after - before) ** 2 / (8 * (2 * top - before - after) + 1e-6)
        energy = float(lobes @ lobes) + _QUIET
        correlation = np.clip(top / energy**0.5, 0, 0.999)
        misfit = -np.log1p(-(correlation**2))
        behind = (misfit.max() - misfit) * float(visible.sum()) / 20
        return np.array([misfit, np.log1p(behind)], np.float32)


@kernel
def _lag_sums(
    lobes: np.ndarray, squares: np.ndarray, visible: np.ndarray, lag: int, count: int
) -> tuple[float, float]:
    """Return the product of the last `count` cells with those `lag` before, and their energy."""
    first = max(len(lobes) - count, lag)
    now, then = slice(first, len(lobes)), slice(first - lag, len(lobes) - lag)
    a, a2, av, b, b2, bv = (
        lobes[now],
        squares[now],
        visible[now],
        lobes[then],
        squares[then],
        visible[then],
    )
    product = energy = np.float32(0)
    for n in range(len(a)):
        product += a[n] * b[n]
        energy += a2[n] * bv[n] + b2[n] * av[n]
    return float(product), float(energy / 2)


@kernel
def _repeats(
    lobes: np.ndarray,
    squares: np.ndarray,
    visible: np.ndarray,
    trials: np.ndarray,
    rows: np.ndarray,
) -> None:
    cells = len(lobes)
    products, energies = np.zeros((3, cells + 1)), np.zeros((3, cells + 1))
    for lag in range(int(trials[0]) - 1, cells):
        for span in range(3 if lag < trials[-1] + 4 else 1):
            count = cells if span == 0 else lag if span == 1 else lag // 3 + 10
            products[span, lag], energies[span, lag] = _lag_sums(
                lobes, squares, visible, lag, count
            )
    for b in range(len(trials)):
        best = np.full(4, -1.0)
        for shade in range(-3, 4):
            period = trials[b] * (1 + BIN_WIDTH * shade / 7)
            if period >= cells - 1:
                break
            for kind in range(4):  # every multiple; then one period, over each span
                span, product, energy, lag = max(kind - 1, 0), 0.0, 0.0, period
                while lag < cells - 1 and (kind == 0 or lag == period):
                    below = int(lag)
                    rise = products[span, below + 1] - products[span, below]
                    product += products[span, below] + (lag - below) * rise
                    energy += energies[span, below]
                    lag += period
                correlation = product / (energy + _QUIET)
                if correlation > best[kind]:
                    best[kind] = correlation
                    rows[2 * kind, b], rows[2 * kind + 1, b] = correlation, energy
                    if kind == 0:
                        rows[8, b] = shade / 7
        for kind in range(4):
            rows[2 * kind, b] = -np.log(1.03 - min(rows[2 * kind, b], 1.0))
            rows[2 * kind + 1, b] = np.log1p(rows[2 * kind + 1, b])


@kernel
def _differences(db: np.ndarray, valid: np.ndarray, lags: np.ndarray, rows: np.ndarray) -> None:
    for b in range(len(lags)):
        for span in range(2):
            first = max(len(db) - lags[b], lags[b]) if span else lags[b]
            now, now_valid = db[first:], valid[first:]
            then, then_valid = db[first - lags[b] :], valid[first - lags[b] :]
            total = count = np.float32(0)
            for n in range(len(now)):
                total += abs(now[n] - then[n]) * now_valid[n] * then_valid[n]
                count += now_valid[n] * then_valid[n]
            if count >= 5:
                rows[span, b] = np.log1p(total / count)
