"""A history as a level above its floor, and the peaks in it that could be a main beam."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lpiwatch.jit import kernel
from lpiwatch.scan.history import History

MAX_RANGE_DB = 70.0
MIN_PEAK_DB = 1.0  # noise alone seldom lifts a cell this far over its floor
EDGE_DB = 4.0  # a peak's centre and width are taken this far below its top
MAX_PEAKS = 48
# Columns of the table of peaks.
TIME, LEVEL, WIDTH, CONTRAST = range(4)

Cells = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Levels:
    db: Cells  # over the floor; a gap holds the lower of its two ends
    valid: Cells  # 0 in a gap, else 1
    peaks: NDArray[np.float64]  # (n, 4) in cells and dB, the likeliest main beam first

    @staticmethod
    def of(history: History) -> "Levels":
        """The history must have a cell that is not a gap."""
        valid = np.isfinite(history.power_db)
        top = history.power_db[valid].max()
        power, floor = (
            10 ** ((db[valid] - top) / 10) for db in (history.power_db, history.floor_db)
        )
        # The floor rises while another emitter is strong: measure from its quiet level.
        quiet = max(
            np.partition(floor, len(floor) // 5)[len(floor) // 5], 10 ** (-MAX_RANGE_DB / 10)
        )
        db = np.zeros(len(valid), np.float32)
        db[valid] = 10 * np.log10(1 + np.maximum(power - floor, 0) / quiet)
        _fill_gaps(db, valid)
        peaks = _find_peaks(db, valid)
        order = np.argsort(-peaks[:, CONTRAST] - 0.3 * peaks[:, LEVEL], kind="stable")
        return Levels(db, valid.astype(np.float32), peaks[order[:MAX_PEAKS]])

    def smooth(self, reach: int) -> Cells:
        """Return the mean of the valid cells within `reach`, weighted by a triangle."""
        triangle = (reach + 1 - np.abs(np.arange(-reach, reach + 1))).astype(np.float32)
        total, weight = (
            np.convolve(cells, triangle)[reach:-reach]
            for cells in (self.db * self.valid, self.valid)
        )
        return (total / np.maximum(weight, np.float32(1e-6))).astype(np.float32, copy=False)


@kernel
def _fill_gaps(db: np.ndarray, valid: np.ndarray) -> None:
    last = np.float32(0)
    for n in range(len(db)):
        last = db[n] = db[n] if valid[n] else last
    last = np.float32(MAX_RANGE_DB)
    for n in range(len(db) - 1, -1, -1):
        last = db[n] = db[n] if valid[n] else min(db[n], last)


@kernel
def _edge(db: np.ndarray, top: int, step: int) -> float:
    """Return where the level falls EDGE_DB below `top`, or -1 if it rises above it first."""
    edge_db = db[top] - min(EDGE_DB, 0.6 * db[top])
    n = top
    while 0 <= n + step < len(db):
        n += step
        if db[n] > db[top] or (step < 0 and db[n] == db[top]):
            return -1.0
        if db[n] < edge_db:
            return n - step * (edge_db - db[n]) / (db[n - step] - db[n])
    return float(n)


@kernel
def _find_peaks(db: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """A peak's contrast is its height over the lobes beside it: only a main beam has much."""
    peaks = np.empty((len(db), 4))
    count = 0
    for top in range(len(db)):
        if not valid[top] or db[top] < MIN_PEAK_DB:
            continue
        rise = _edge(db, top, -1)
        fall = _edge(db, top, 1) if rise >= 0 else -1.0
        if fall < 0:
            continue
        centre, width = (rise + fall) / 2, max(fall - rise, 0.3)
        near, far = int(1.1 * width + 2), int(3.5 * width + 6)
        middle = int(centre + 0.5)
        beside = -1.0
        for n in range(max(middle - far, 0), min(middle + far + 1, len(db))):
            if abs(n - middle) >= near:
                beside = max(beside, db[n])
        peaks[count, TIME], peaks[count, LEVEL], peaks[count, WIDTH] = centre, db[top], width
        peaks[count, CONTRAST] = db[top] - beside if beside >= 0 else 0.0
        count += 1
    return peaks[:count]
