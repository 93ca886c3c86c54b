"""The decorator for loops over samples: compiled on first use, and cached on disk."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numba

from lpiwatch.cache import cache_dir

P = ParamSpec("P")
R = TypeVar("R")

# The installed package is often read-only, as in a container.
numba.config.CACHE_DIR = numba.config.CACHE_DIR or str(cache_dir() / "kernels")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile for finite input: sums may be reordered, so that they vectorise."""
    return numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function)
