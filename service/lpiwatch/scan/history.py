"""One emitter's power over the last minute, in cells of equal length."""

import math
from dataclasses import dataclass

import msgpack
import numpy as np
from numpy.typing import NDArray

CELL_S = 0.05
MAX_CELLS = 1200
MIN_CELLS = 60  # three seconds: less says nothing about any period
MIN_COVER = 0.3  # a cell with less of it read is a gap


@dataclass(frozen=True, slots=True, eq=False)
class History:
    """Oldest cell first. Both arrays are in dBFS, and NaN in a gap."""

    power_db: NDArray[np.float32]  # never below the floor
    floor_db: NDArray[np.float32]  # what noise alone reads
    sample_start: int = 0
    sample_count: int = 0

    @staticmethod
    def of(power: np.ndarray, floor: np.ndarray, start: int = 0, count: int = 0) -> "History":
        """Make a history from linear powers."""
        floor = np.maximum(floor, 1e-30)  # a capture may be free of noise
        power_db, floor_db = (10 * np.log10([np.maximum(power, floor), floor])).astype(np.float32)
        return History(power_db, floor_db, start, count)

    def pack(self) -> bytes:
        cells = self.power_db.tobytes(), self.floor_db.tobytes()
        return msgpack.packb([*cells, self.sample_start, self.sample_count])

    @staticmethod
    def unpack(packed: bytes) -> "History":
        power, floor, start, count = msgpack.unpackb(packed)
        return History(
            np.frombuffer(power, np.float32), np.frombuffer(floor, np.float32), start, count
        )


class Recorder:
    """Spreads readings over cells. Memory is fixed, whatever the gaps."""

    def __init__(self, origin: int, rate_hz: float) -> None:
        self._origin = origin
        self._cell_samples = rate_hz * CELL_S
        self._sums = np.zeros((MAX_CELLS, 3))  # power and floor, weighted by the third: cover
        self._cells = 0  # since the origin; the last row of _sums is the newest
        self._end = origin

    def add(self, start: int, count: int, readings: NDArray[np.float32]) -> None:
        """Take the (slices, 2) readings of the dwell at sample `start`, in stream order."""
        self._end = start + count
        edges = (start - self._origin + np.linspace(0, count, len(readings) + 1)).tolist()
        self._advance(math.ceil((self._end - self._origin) / self._cell_samples - 1e-6))
        for (power, floor), begin, end in zip(readings.tolist(), edges, edges[1:], strict=False):
            begin, end = begin / self._cell_samples, end / self._cell_samples
            oldest = max(int(begin), self._cells - MAX_CELLS)
            for cell in range(oldest, min(math.ceil(end), self._cells)):
                cover = min(end, cell + 1) - max(begin, cell)
                self._sums[cell - self._cells] += (power * cover, floor * cover, cover)

    def history(self) -> History | None:
        """Return the history, or None while it is too short to say anything."""
        power, floor, cover = self._sums[MAX_CELLS - min(self._cells, MAX_CELLS) :].T
        if len(cover) < MIN_CELLS:
            return None
        cover = np.where(cover >= MIN_COVER, cover, np.nan)
        start = self._origin + round((self._cells - len(cover)) * self._cell_samples)
        return History.of(power / cover, floor / cover, start, self._end - start)

    def _advance(self, cells: int) -> None:
        step = min(cells - self._cells, MAX_CELLS)
        if step > 0:
            self._sums[:-step] = self._sums[step:]
            self._sums[-step:] = 0
            self._cells = cells
