"""The inputs and test statistics of the methods that the paper compares itself with.

Each function takes records of one length as (records, samples). A higher statistic means a signal.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lpiwatch.detection.paper_features import POOLED_LAGS, Floats
from lpiwatch.jit import kernel
from lpiwatch.sim.phasor import Signal

STFT_BINS, STFT_COLUMNS = 64, 32
NEAR_LAGS = 128  # given to the 1D CNN unpooled, as pooling hides them under lag zero
GRAPH_SERIES = ("real part", "envelope", "spectrum")


def energy(records: Signal) -> Floats:
    """In standard deviations above noise of power 1."""
    return (np.mean(np.abs(records) ** 2, axis=1) - 1) * records.shape[1] ** 0.5


def spectral_entropy(records: Signal) -> Floats:
    """By how much the power spectrum's entropy falls short of that of noise, on one scale."""
    powers, length = np.abs(scipy.fft.fft(records)) ** 2, records.shape[1]
    shares = powers / powers.sum(axis=1, keepdims=True)
    entropy = -np.sum(shares * np.log(shares + 1e-30), axis=1)
    return (np.log(length) - (1 - np.euler_gamma) - entropy) * length**0.5


def spectrogram_db(records: Signal) -> Floats:
    """Return (records, 1, STFT_COLUMNS, STFT_BINS); frames are averaged into the columns."""
    frames = sliding_window_view(records, STFT_BINS, axis=1)[:, :: STFT_BINS // 2]
    powers = np.abs(scipy.fft.fft(frames * np.hanning(STFT_BINS).astype(np.float32))) ** 2
    starts = np.arange(STFT_COLUMNS) * powers.shape[1] // STFT_COLUMNS
    counts = np.maximum(np.diff(starts, append=powers.shape[1]), 1).astype(np.float32)
    image = np.add.reduceat(powers, starts, axis=1) / counts[:, None]
    return 10 * np.log10(image / image.mean(axis=(1, 2), keepdims=True) + 1e-10)[:, None]


def acf_db(records: Signal) -> Floats:
    """Return (records, 1, lags) of the ordinary ACF: the first lags, then all lags max-pooled."""
    length = records.shape[1]
    powers = np.abs(scipy.fft.fft(records, scipy.fft.next_fast_len(2 * length, real=True))) ** 2
    acf = np.abs(scipy.fft.rfft(powers)[:, :length])
    pooled = np.maximum.reduceat(acf, np.arange(POOLED_LAGS) * length // POOLED_LAGS, axis=1)
    return 10 * np.log10(np.hstack([acf[:, :NEAR_LAGS], pooled]) / acf[:, :1] + 1e-10)[:, None]


def without_near_lags(features: Floats) -> Floats:
    """Return pooled PACFs as if they ran on to the lag T, whose peak hides its neighbours."""
    return np.hstack([features[:, :-1], features[:, :1]])


@kernel
def visibility_degree(heights: NDArray[np.float32]) -> float:
    """Return the mean degree of the natural visibility graph.

    No line of sight passes the highest point of a range, so the range splits there.
    """
    edges, ranges = 0, [(0, len(heights))]
    while ranges:
        first, end = ranges.pop()
        if end - first < 2:
            continue
        top = first + int(heights[first:end].argmax())
        for stop, step in ((first - 1, -1), (end, 1)):
            steepest = -1e30
            for at in range(top + step, stop, step):
                slope = (heights[at] - heights[top]) / abs(at - top)
                if slope > steepest:
                    edges, steepest = edges + 1, slope
        ranges.append((first, top))
        ranges.append((top + 1, end))
    return 2 * edges / len(heights)


def graph_degrees(records: Signal, series: str) -> NDArray[np.float64]:
    if series == "spectrum":
        records = scipy.fft.fftshift(scipy.fft.fft(records), axes=1)
    heights = np.ascontiguousarray(records.real) if series == "real part" else np.abs(records)
    return np.array([visibility_degree(row) for row in heights])


@dataclass(frozen=True)
class Visibility:
    """How far the mean degree lies from that of noise, which grows a little with the length."""

    series: str
    slope: float
    limit: float

    @classmethod
    def fit(cls, series: str, lengths: NDArray[np.int64], noise_degrees: np.ndarray) -> Self:
        slope, limit = np.polyfit(np.log(lengths) / lengths, noise_degrees, 1, w=lengths**0.5)
        return cls(series, float(slope), float(limit))

    def distance(self, degrees: np.ndarray, lengths: NDArray[np.int64] | int) -> np.ndarray:
        return np.abs(degrees - self.limit - self.slope * np.log(lengths) / lengths) * lengths**0.5

    def __call__(self, records: Signal) -> np.ndarray:
        return self.distance(graph_degrees(records, self.series), records.shape[1])
