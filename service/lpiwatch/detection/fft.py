"""Planned single-precision FFTW transforms, with their wisdom kept on disk.

A plan is shared within a process: fill its `input_array`, call `execute()`, and read its
`output_array` before the next use. Transforms are unscaled and may overwrite their input.
"""

import bisect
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

MAX_PLANNING_S = 4.0  # enough to finish measuring the longest window in common use

# Lengths rich in fives: strides of a high power of two evict each other from the cache, and
# FFTW's unmeasured plans for those run at under half the speed. Long ones need some twos as well.
_FAST_LENGTHS = sorted(
    length
    for twos in range(2, 12)
    for threes in range(3)
    for fives in range(1, 12)
    if (length := 2**twos * 3**threes * 5**fives) <= 10_000 or twos >= 6
)


def fast_length(at_least: int) -> int:
    """Return the next even length that FFTW handles well."""
    return _FAST_LENGTHS[bisect.bisect_left(_FAST_LENGTHS, at_least)]


@functools.lru_cache(maxsize=32)
def complex_plan(length: int, batch: int = 1, *, measure: bool = True) -> pyfftw.FFTW:
    """Forward, complex to complex. The arrays have a leading axis only if `batch` > 1."""
    source, result = _array(batch, length, np.complex64), _array(batch, length, np.complex64)
    return _plan(source, result, measure)


@functools.lru_cache(maxsize=64)
def real_plan(length: int, batch: int = 1, *, measure: bool = True) -> pyfftw.FFTW:
    """Forward, from real input to the non-negative half of its spectrum."""
    half = _array(batch, length // 2 + 1, np.complex64)
    return _plan(_array(batch, length, np.float32), half, measure)


def aligned(shape: int | tuple[int, int], dtype: type) -> np.ndarray:
    """Return an empty array that starts at a cache line, so that no vector straddles two."""
    return pyfftw.empty_aligned(shape, dtype, n=64)


def _array(batch: int, length: int, dtype: type) -> np.ndarray:
    return aligned((batch, length) if batch > 1 else length, dtype)


def _plan(source: np.ndarray, result: np.ndarray, measure: bool) -> pyfftw.FFTW:
    """Measuring takes up to seconds, which only a length that comes again and again repays."""
    pyfftw.forget_wisdom()  # or the plan, and its rounding, would depend on what was planned before
    with _shared_wisdom() if measure else contextlib.nullcontext():
        return pyfftw.FFTW(
            source,
            result,
            flags=("FFTW_MEASURE" if measure else "FFTW_ESTIMATE", "FFTW_DESTROY_INPUT"),
            planning_timelimit=MAX_PLANNING_S,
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
