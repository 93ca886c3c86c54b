"""Planned single-precision FFTW transforms, with their wisdom kept on disk.

A plan is shared within a process: fill its `input_array`, call `execute()`, and read its
`output_array` before the next use. Transforms are unscaled and may overwrite their input.
"""

import contextlib
import fcntl
import functools
import logging
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyfftw

from lpiwatch.cache import cache_dir

log = logging.getLogger(__name__)

# Exhaustive measuring takes many seconds at these sizes; most of the gain comes early.
PLANNING_S_PER_SAMPLE = 2e-6
MAX_PLANNING_S = 1.0


def fast_length(at_least: int) -> int:
    """Return a length that FFTW handles well, from a set small enough for plans to be reused."""
    power = 1 << max(4, (at_least - 1).bit_length())
    return next(n for n in (power * 5 // 8, power * 3 // 4, power) if n >= at_least)


@functools.lru_cache(maxsize=32)
def complex_plan(length: int, batch: int = 1) -> pyfftw.FFTW:
    """Forward, complex to complex. The arrays have a leading axis only if `batch` > 1."""
    return _plan(_array(batch, length, np.complex64), _array(batch, length, np.complex64))


@functools.lru_cache(maxsize=64)
def real_plan(length: int, batch: int = 1) -> pyfftw.FFTW:
    """Forward, from real input to the non-negative half of its spectrum."""
    return _plan(_array(batch, length, np.float32), _array(batch, length // 2 + 1, np.complex64))


@functools.lru_cache(maxsize=64)
def inverse_real_plan(length: int) -> pyfftw.FFTW:
    """Backward, from half a spectrum to `length` real values."""
    half = _array(1, length // 2 + 1, np.complex64)
    return _plan(half, _array(1, length, np.float32), "FFTW_BACKWARD")


def _array(batch: int, length: int, dtype: type) -> np.ndarray:
    return pyfftw.empty_aligned((batch, length) if batch > 1 else length, dtype, n=64)


def _plan(source: np.ndarray, result: np.ndarray, direction: str = "FFTW_FORWARD") -> pyfftw.FFTW:
    with _shared_wisdom():
        return pyfftw.FFTW(
            source,
            result,
            direction=direction,
            flags=("FFTW_MEASURE", "FFTW_DESTROY_INPUT"),
            planning_timelimit=min(MAX_PLANNING_S, 0.02 + PLANNING_S_PER_SAMPLE * source.size),
        )


@contextlib.contextmanager
def _shared_wisdom() -> Iterator[None]:
    """Plan under a lock, so that all workers get the same plan and so the same rounding."""
    file = _wisdom_file()
    if file is None:
        yield
        return
    with file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        known = file.read()
        pyfftw.import_wisdom((b"", known, b""))  # FFTW ignores wisdom that is damaged or foreign
        yield
        learnt = pyfftw.export_wisdom()[1]
        if len(learnt) != len(known):
            with contextlib.suppress(OSError):  # a full disk only costs planning time
                file.truncate(0)
                file.write(learnt)


def _wisdom_file() -> IO[bytes] | None:
    try:
        cache_dir().mkdir(parents=True, exist_ok=True)
        return (cache_dir() / "fftw-wisdom").open("a+b", buffering=0)
    except OSError as error:
        _warn_once(f"FFT plans cannot be kept, so each start is slower: {error}")
        return None


_warn_once = functools.cache(log.warning)
