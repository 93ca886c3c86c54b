"""The detection paper's input: the PACF in dB, at positive lags, max-pooled to 256 values."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.fft import complex_plan, real_plan
from lpiwatch.iq.samples import Samples, to_complex
from lpiwatch.jit import kernel

POOLED_LAGS = 256
FLOOR_DB = -100.0
SETTINGS = {"pacf": "circular, in dB below lag zero", "pooled_lags": POOLED_LAGS}
_BATCH_SAMPLES = 1 << 16  # stays in the cache

Floats = NDArray[np.float32]


def pooled_db(halves: NDArray[np.complex64], length: int) -> Floats:
    """From lags 0 to `length` / 2 of each PACF to (windows, POOLED_LAGS).

    The paper keeps all lags up to the window's length, of which the later half mirror the rest.
    """
    return 10 * np.log10(_pooled_shares(halves, length) + np.float32(10 ** (FLOOR_DB / 10)))


@kernel
def _pooled_shares(halves: NDArray[np.complex64], length: int) -> Floats:
    pooled = np.zeros((len(halves), POOLED_LAGS), np.float32)
    powers = np.empty(length, np.float32)
    for window in range(len(halves)):
        half = halves[window]
        if half[0].real <= 0:
            continue
        scale = np.float32(1) / half[0].real
        for lag in range(len(half)):
            powers[lag] = (half[lag].real * scale) ** 2 + (half[lag].imag * scale) ** 2
        for lag in range(len(half), length):
            powers[lag] = powers[length - lag]
        for pool in range(POOLED_LAGS):
            first = pool * length // POOLED_LAGS
            highest = powers[first]
            for lag in range(first + 1, (pool + 1) * length // POOLED_LAGS):
                highest = max(highest, powers[lag])
            pooled[window, pool] = np.sqrt(highest)
    return pooled


def window_starts(count: int, length: int) -> NDArray[np.int64]:
    """Windows overlap by half, and the last ends with the samples."""
    return np.minimum(np.arange(0, count - length + length // 2, length // 2), count - length)


def sliding_features(samples: Samples, length: int) -> Iterator[tuple[Floats, Floats]]:
    """Yield batches of the windows' features, each with the sum of their power spectra."""
    batch = max(2, _BATCH_SAMPLES // length)
    forward, backward = complex_plan(length, batch), real_plan(length, batch)
    starts = window_starts(len(samples), length)
    for at in range(0, len(starts), batch):
        some = starts[at : at + batch]
        signal = to_complex(samples[some[0] : some[-1] + length])
        for row, start in zip(forward.input_array, some - some[0], strict=False):
            row[:] = signal[start : start + length]
        forward.input_array[len(some) :] = 0
        forward.execute()
        summed = _powers(forward.output_array, backward.input_array)
        backward.execute()  # a real spectrum's forward transform is its PACF, conjugated
        yield pooled_db(backward.output_array[: len(some)], length), summed


@kernel
def _powers(spectra: NDArray[np.complex64], powers: Floats) -> Floats:
    """Fill `powers`, scaled so that white noise reads its own power, and return their sum."""
    summed = np.zeros(spectra.shape[1], np.float32)
    scale = np.float32(1 / np.sqrt(spectra.shape[1]))
    for window in range(len(spectra)):
        spectrum, power = spectra[window], powers[window]
        for at in range(len(spectrum)):
            power[at] = (spectrum[at].real * scale) ** 2 + (spectrum[at].imag * scale) ** 2
            summed[at] += power[at]
    return summed
