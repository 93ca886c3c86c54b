"""Shortens the imports of `run` and `detect`. Only a whole program may do this, not a library."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


@contextmanager
def quick_imports() -> Iterator[None]:
    # pyFFTW's NumPy-like front end imports SciPy's FFT and, if it is installed, all of Dask.
    sys.modules.setdefault("pyfftw.interfaces", ModuleType("pyfftw.interfaces"))
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # modules live for good, and forks keep sharing pages that are not scanned
        gc.set_threshold(20_000)  # numba imports as much again at its first call
        gc.enable()
