"""The PRI behind a detection by the paper's detector. The paper itself measures nothing."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from lpiwatch.detection.fft import fast_length
from lpiwatch.iq.samples import Samples, to_complex

PEAK_SIGMAS = 4.5  # noise tops this at one of 65,536 lags in about one dwell in 10,000
RAYLEIGH_MEDIAN = 0.83  # of the rms
MAX_CANDIDATES = 256


def fundamental_period(samples: Samples) -> float | None:
    """Return the shortest lag at which the autocorrelation keeps peaking, in samples.

    A window's PACF will not do, as its lags mirror each other. Nor will the first high peak: evenly
    spaced tones, as in a Costas code, make a few within each pulse.
    """
    heights = _autocorrelation(samples)
    rises = heights - np.minimum.accumulate(heights)  # zero down the lobe at lag zero
    if rises.max() <= PEAK_SIGMAS * np.median(heights) / RAYLEIGH_MEDIAN:
        return None
    # A peak between two samples may be a third lower than a multiple that falls on one.
    inner = rises[1:-1]
    strong = (inner > 0.6 * rises.max()) & (inner > rises[:-2]) & (inner >= rises[2:])
    peaks = (np.flatnonzero(strong) + 1).tolist()
    rises /= len(samples) - np.arange(len(rises))  # fewer samples overlap at a long lag
    followed = [_follow(rises, lag) for lag in peaks[:MAX_CANDIDATES]]
    if not followed:
        return None
    best = max(height for height, _ in followed)
    return next(period for height, period in followed if height >= 0.85 * best)


def _follow(rises: NDArray[np.float32], lag: int) -> tuple[float, float]:
    """Return the mean height at 1, 2, 4... times `lag`, and the period that the last one gives."""
    heights, multiple, period = [], 1, float(lag)
    while lag < len(rises):
        reach = 2 + int(period / 200)  # noise moves the top of a broad peak
        first = max(lag - reach, lag // 2 + 1)  # past the last peak, or this would never end
        lag = first + int(rises[first : lag + reach + 1].argmax())
        heights.append(float(rises[lag]))
        if heights[-1] > heights[0] / 2:
            period = lag / multiple
        lag, multiple = 2 * lag, 2 * multiple
    return sum(heights) / len(heights), period


def _autocorrelation(samples: Samples) -> NDArray[np.float32]:
    """Return its magnitude without DC, out to half of the samples."""
    signal, length = to_complex(samples), fast_length(2 * len(samples))
    signal -= signal.mean()
    spectrum = scipy.fft.fft(signal / max(np.abs(signal).max(), 1e-30), length)
    return np.abs(scipy.fft.rfft(np.abs(spectrum) ** 2)[: len(signal) // 2])
