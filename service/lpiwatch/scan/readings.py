"""Power readings: a dwell through one probe, folded at the emitter's PRI.

No pulse timing is carried from dwell to dwell. Each reading takes the highest lag of its own
fold, so it needs no state and finds the pulses again after any silence.
"""

import functools
import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.fft import complex_plan
from lpiwatch.detection.median import median
from lpiwatch.iq.samples import Samples
from lpiwatch.jit import kernel
from lpiwatch.scan.baseband import baseband
from lpiwatch.scan.history import CELL_S
from lpiwatch.scan.probe import Probe

# A reading uses the middle of its slice if the whole would be more than this.
MAX_STREAM_SAMPLES = 300_000
MAX_BAND_SAMPLES = 100_000
MAX_PULSES = 512
MIN_PULSES = 3  # a pulse needs two neighbours to be told from another emitter's
MIN_FFT_LENGTH = 4096


def read_power(samples: Samples, probe: Probe) -> NDArray[np.float32]:
    """Return (slices, 2): for equal slices of about CELL_S, the power and its floor.

    The floor is the reading that noise alone would give. A dwell too short to hold a pulse has
    no slices.
    """
    needed = (math.ceil(probe.period) + probe.width + 1) * probe.decimation
    slices = min(max(1, round(len(samples) / probe.rate_hz / CELL_S)), len(samples) // needed)
    if slices == 0:
        return np.empty((0, 2), np.float32)
    affordable = min(MAX_STREAM_SAMPLES / probe.decimation, MAX_BAND_SAMPLES) / probe.period
    pulses = min(max(int(affordable), MIN_PULSES), MAX_PULSES)
    length = len(samples) // slices
    used = min(length, (math.ceil(pulses * probe.period) + probe.width + 1) * probe.decimation)
    starts = np.arange(slices) * length + (length - used) // 2
    bands = (baseband(samples[at : at + used], probe.shift, probe.decimation) for at in starts)
    return np.array([read_band(band, probe) for band in bands], np.float32) * np.float32(
        probe.scale
    )


def read_band(band: NDArray[np.complex64], probe: Probe) -> tuple[float, float]:
    """Return the unscaled power and floor of a band that holds at least one period."""
    if probe.baseline is not None:
        excess = float(np.vdot(band, band).real) / len(band) - probe.baseline
        return excess, 0.05 * probe.baseline  # a receiver's gain is no steadier than this
    if probe.template is None:
        output, looks = gated(band, probe.width), probe.width
    else:
        output, looks = _matched(band, probe), 1
    lags = independent_lags(probe.period, looks)
    if probe.made_for.jittered:  # nothing to fold: take each interval's strongest pulse
        noise, length = noise_level(output, looks), int(probe.period)
        peaks = output[: len(output) // length * length].reshape(-1, length).max(axis=1)
        return float(peaks.mean()) - noise, noise * noise_peak(looks, lags)
    folded, pulses = fold(output, probe.period, looks)
    noise = median(folded)
    return float(folded.max()) - noise, noise * noise_peak(pulses * looks, lags)


def gated(band: NDArray[np.complex64], width: int) -> NDArray[np.float32]:
    """Return the mean power of each run of `width` samples."""
    total = np.zeros(len(band) + 1)
    np.cumsum(band.real**2 + band.imag**2, dtype=np.float64, out=total[1:])
    return ((total[width:] - total[:-width]) / width).astype(np.float32)


def fold(output: NDArray[np.float32], period: float, looks: int) -> tuple[NDArray[np.float32], int]:
    """Average a filter's output over whole periods; return that and how many there were.

    `looks` is how many independent noise powers each value is the mean of. A value far above
    those one period before and after is another emitter's pulse, and is cut down.
    """
    length = min(math.ceil(period), len(output))
    starts = np.rint(np.arange((len(output) - length) // period + 1) * period).astype(np.int64)
    noise = noise_level(output, looks)
    folded = np.zeros(length, np.float32)
    _fold(output, starts, np.float32(noise), np.float32(noise * (1 + 5 / looks**0.5)), folded)
    return folded / np.float32(len(starts)), len(starts)


def noise_level(output: NDArray[np.float32], looks: int) -> float:
    """Estimate the mean of the noise from the median, by Wilson and Hilferty's cube."""
    return median(output) / (1 - 1 / (9 * looks)) ** 3


def independent_lags(period: float, looks: int) -> float:
    """Return how many chances noise gets in one period. A sliding gate has several per width."""
    return period / max(1, looks / 8)


@functools.lru_cache(maxsize=256)
def noise_peak(looks: int, lags: float) -> float:
    """Return how far the highest of `lags` means of noise stands above their level."""
    deviations = NormalDist().inv_cdf(1 - 0.5 / max(lags, 4))
    return (1 - 1 / (9 * looks) + deviations / (3 * looks**0.5)) ** 3 - 1


def _matched(band: NDArray[np.complex64], probe: Probe) -> NDArray[np.float32]:
    """Return the power of the cross-correlation with the template, by overlap-save."""
    response = _response(probe)
    plan = complex_plan(len(response), measure=False)
    output = np.empty(len(band) - probe.width + 1, np.float32)
    step = len(response) - probe.width + 1
    for first in range(0, len(output), step):
        piece = band[first : first + len(response)]
        plan.input_array[: len(piece)] = piece
        plan.input_array[len(piece) :] = 0
        plan.execute()
        _conjugate_product(plan.output_array, response, plan.input_array)
        plan.execute()  # forward on the conjugate: the inverse, but for a phase
        _power(plan.output_array, output[first : first + step])
    return output


@functools.lru_cache(maxsize=64)
def _response(probe: Probe) -> NDArray[np.complex64]:
    assert probe.template is not None
    length = max(MIN_FFT_LENGTH, 1 << (3 * probe.width).bit_length())
    return (np.fft.fft(probe.template, length) / length).astype(np.complex64)


@kernel
def _conjugate_product(spectrum: np.ndarray, response: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(out)):
        out[n] = spectrum[n].conjugate() * response[n]


@kernel
def _power(values: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(out)):
        out[n] = values[n].real * values[n].real + values[n].imag * values[n].imag


@kernel
def _fold(
    output: np.ndarray,
    starts: np.ndarray,
    noise: np.float32,
    ceiling: np.float32,
    folded: np.ndarray,
) -> None:
    last = len(starts) - 1
    for k in range(last + 1):
        row = output[starts[k] :]
        before = output[starts[k - 1 if k > 0 else min(1, last)] :]
        after = output[starts[k + 1 if k < last else max(last - 1, 0)] :]
        for n in range(len(folded)):
            support = max(min(before[n], after[n]) - noise, np.float32(0))
            folded[n] += min(row[n], ceiling + np.float32(4) * support)
