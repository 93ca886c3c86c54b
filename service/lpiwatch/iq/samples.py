"""Samples as they travel: an (n, 2) array of I and Q in the receiver's own integer type."""

import numpy as np
from numpy.typing import DTypeLike, NDArray

# C-contiguous and in host byte order, with one of the dtypes in LEVELS.
Samples = NDArray[np.generic]

# Per dtype: the value that means zero, and the distance from there to full scale.
LEVELS: dict[np.dtype, tuple[float, float]] = {
    np.dtype(np.uint8): (127.5, 128.0),
    np.dtype(np.int8): (0.0, 128.0),
    np.dtype(np.int16): (0.0, 32768.0),
    np.dtype(np.float32): (0.0, 1.0),
}


def to_complex(samples: Samples) -> NDArray[np.complex64]:
    """Return a complex copy with full scale at 1."""
    zero, full_scale = LEVELS[samples.dtype]
    pairs = samples.astype(np.float32)
    if zero:
        pairs -= zero
    pairs *= 1 / full_scale
    return pairs.view(np.complex64)[:, 0]


def from_complex(signal: NDArray[np.complexfloating], dtype: DTypeLike = np.float32) -> Samples:
    """Return samples of `dtype`. Integers are rounded, and clipped at full scale."""
    kind = np.dtype(dtype)
    pairs = np.ascontiguousarray(signal, np.complex64).view(np.float32).reshape(-1, 2)
    if kind == np.float32:
        return pairs
    zero, full_scale = LEVELS[kind]
    limits = np.iinfo(kind.name)
    scaled = pairs * np.float32(full_scale) + np.float32(zero)
    return np.clip(np.rint(scaled, out=scaled), limits.min, limits.max, out=scaled).astype(kind)
