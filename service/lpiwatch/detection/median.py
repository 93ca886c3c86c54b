"""A median without NumPy's overhead, which outweighs the work on a few thousand values."""

import numpy as np


def median(values: np.ndarray, most: int = 2048) -> float:
    """Return the upper median of all `values`, or of about `most` that are spread evenly."""
    some = values[:: len(values) // most | 1]  # odd, or it could fall in step with a round period
    return float(np.partition(some, len(some) // 2)[len(some) // 2])
