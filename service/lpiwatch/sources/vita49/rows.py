"""Packets of one size as the rows of an array, so that Python runs per batch, not per packet."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.uint8]  # (packets, bytes); each row is contiguous

MAX_ROWS = 1024  # bounds the work of looking ahead when runs turn out to be short


def leading_run(values: np.ndarray) -> int:
    """Return how many rows, from the first on, are equal."""
    differs = (values != values[0]).any(axis=1)
    return int(differs.argmax()) or len(values)


def alike(rows: Rows, columns: Sequence[int]) -> int:
    """Return how many rows, from the first on, have the same bytes in `columns`."""
    return 1 if len(rows) == 1 else leading_run(rows[:MAX_ROWS, columns])


def field(rows: Rows, offset: int, dtype: str) -> np.ndarray:
    """Return one number from each row."""
    return rows[:, offset : offset + np.dtype(dtype).itemsize].view(dtype)[:, 0]
