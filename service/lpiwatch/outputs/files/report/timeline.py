"""Values over time in bounded memory: when the capture outgrows the columns, pairs merge."""

import numpy as np
from numpy.typing import NDArray

COLUMNS = 1024


class Timeline:
    """Each column holds the highest value seen in its time, or NaN. Rows are optional."""

    def __init__(self, step_s: float, rows: tuple[int, ...] = ()) -> None:
        self.step_s = step_s
        self._columns = np.full((COLUMNS, *rows), np.nan, np.float32)
        self._used = 0

    def add(self, times_s: NDArray[np.floating], values: NDArray[np.floating]) -> None:
        if not len(times_s):
            return
        while times_s.max() >= COLUMNS * self.step_s:
            merged = np.fmax(self._columns[0::2], self._columns[1::2])
            self._columns = np.concatenate((merged, np.full_like(merged, np.nan)))
            self.step_s, self._used = 2 * self.step_s, (self._used + 1) // 2
        columns = np.clip(times_s / self.step_s, 0, COLUMNS - 1).astype(int)
        np.fmax.at(self._columns, columns, values)
        self._used = max(self._used, int(columns.max()) + 1)

    @property
    def values(self) -> NDArray[np.float32]:
        return self._columns[: self._used]

    @property
    def times_s(self) -> NDArray[np.float64]:
        return (np.arange(self._used) + 0.5) * self.step_s
