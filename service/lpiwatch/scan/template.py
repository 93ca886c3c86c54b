"""The pulse that an emitter repeats, recovered from many noisy copies of it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lpiwatch.detection.fft import fast_length
from lpiwatch.scan.probe import Probe

MAX_TEMPLATE = 8192  # band samples
MAX_MULTIPLES = 256  # of a trial period, summed to score it
SIGNIFICANT = 5.0  # standard deviations by which a sharpened period must beat the other trials
ITERATIONS = 8
SPUR_HEIGHT = 4.0  # over the spectrum around it

Band = NDArray[np.complex64]


@dataclass(frozen=True, slots=True)
class Fit:
    template: Band  # of unit energy
    period: float
    efficiency: float  # the share of a pulse's energy that the template collects
    optimism: float  # its relative excess on these pulses, whose noise it has partly learnt


def fit_template(
    band: Band, gate: Probe, start: int | None, doubt: float, repeats: int
) -> Fit | None:
    """Fit `repeats` periods, or the pulse at `start`. Return None if nothing repeats.

    The gate's period may be off by `doubt` samples.
    """
    period, coherent = gate.period, gate.made_for.coherent
    if start is None or repeats > 1:
        first, length = 0.0, math.ceil(period * repeats)
    else:
        slack = gate.width // (8 if gate.made_for.pulse_width_s else 2) + 2
        first, length = (start - slack) % period, min(gate.width + 2 * slack, int(period))
    period = sharpen_period(_levelled(band, first, period * repeats, length), period, doubt)
    rows = _aligned_rows(band, first, period * repeats, length)
    if len(rows) < 4:
        return None
    rows *= _weights((np.abs(rows) ** 2).sum(axis=1))[:, None]

    # Two halves with independent noise: how far they agree is how much of each is pulse.
    one, other = (_common_pulse(half, coherent) for half in (rows[::2], rows[1::2]))
    one, other = _denoised(one), _denoised(other)
    if abs(np.vdot(one, other)) ** 2 * length < min(12.0, 0.5 * length):
        return None
    template = _denoised(one + other * np.exp(1j * np.angle(np.vdot(other, one))))
    kept = _strongest_part(template)
    rows, one, other, template = rows[:, kept], *(_unit(t[kept]) for t in (one, other, template))
    half_efficiency = max(float(abs(np.vdot(one, other))), 1e-3)
    efficiency = 2 * half_efficiency / (1 + half_efficiency)
    fresh = (_collected(rows[1::2], one) + _collected(rows[::2], other)) / 2
    optimism = _collected(rows, template) / (fresh * efficiency / half_efficiency) - 1
    return Fit(template, period * repeats, efficiency, max(optimism, 0.0))


def sharpen_period(signal: np.ndarray, period: float, doubt: float) -> float:
    """Return the period within `doubt` at whose multiples the autocorrelation is highest."""
    size = fast_length(len(signal) * 3 // 2)
    spectrum = np.abs(np.fft.fft(signal.astype(np.complex64), size)) ** 2
    correlation = np.fft.rfft(spectrum)[: len(signal) // 2 + 2]
    height = np.abs(correlation) ** 2 if np.iscomplexobj(signal) else correlation.real
    most = int((len(height) - 2) / (period + doubt))
    if most < 1:
        return period
    multiples = np.unique(np.geomspace(1, most, MAX_MULTIPLES).round())

    def score(trials: np.ndarray) -> np.ndarray:
        lags = trials[:, None] * multiples
        below = lags.astype(np.int64)
        return (height[below] + (lags - below) * (height[below + 1] - height[below])).sum(axis=1)

    trials = period + np.linspace(-doubt, doubt, min(int(16 * doubt * most), 4096) | 1)
    scores = score(trials)
    spread = 1.5 * np.median(np.abs(height[::7] - np.median(height[::7]))) * len(multiples) ** 0.5
    if scores.max() - np.median(scores) < SIGNIFICANT * spread:
        return period
    return float(trials[scores.argmax()])


def without_spurs(band: Band, period: float) -> Band:
    """Remove lone lines, which repeat at any period and would pass for the pulse."""
    # Windows shorter than a period do not resolve the emitter's own comb of lines.
    length = min(1 << int(math.log2(period)), 2048)
    if length < 128:
        return band
    windows = band[: len(band) // length * length].reshape(-1, length)[:64]
    taper = np.hanning(length).astype(np.float32)
    # The lower quartile: a spur is in every window, and a pulse at low duty is not.
    power = np.quantile(np.abs(np.fft.fft(windows * taper)) ** 2, 0.25, axis=0)
    around = np.median(sliding_window_view(np.pad(power, 12, "wrap"), 25), axis=1)
    spurs = power > SPUR_HEIGHT * (1 + 8 / len(windows)) * around
    if not spurs.any():
        return band
    size = fast_length(len(band))
    spectrum = np.fft.fft(band, size)
    spectrum[spurs[np.rint(np.arange(size) * (length / size)).astype(int) % length]] = 0
    return np.fft.ifft(spectrum)[: len(band)].astype(np.complex64, copy=False)


def _starts(band: Band, first: float, period: float, length: int) -> NDArray[np.float64]:
    return first + period * np.arange(max(0, (len(band) - length - first) // period + 1))


def _weights(energies: np.ndarray) -> NDArray[np.float32]:
    """Turn down the rows that hold another emitter's stronger pulse."""
    usual = max(float(np.median(energies)), 1e-12)
    return (usual / np.maximum(energies, usual)).astype(np.float32)


def _levelled(band: Band, first: float, period: float, length: int) -> Band:
    """Return `band` with only the weighted rows left in it."""
    starts = _starts(band, first, period, length).astype(np.int64)
    levelled = np.zeros_like(band)
    if len(starts):
        at = starts[:, None] + np.arange(length)
        rows = band[at]
        levelled[at] = rows * _weights((np.abs(rows) ** 2).sum(axis=1))[:, None]
    return levelled


def _aligned_rows(band: Band, first: float, period: float, length: int) -> Band:
    """Return one row per period, each moved by its fraction of a sample."""
    starts = _starts(band, first, period, length)
    whole = starts.astype(np.int64)
    size = fast_length(length + 1)
    angles = np.outer(starts - whole, 2 * np.pi * np.fft.fftfreq(size)).astype(np.float32)
    spectra = np.fft.fft(band[whole[:, None] + np.arange(length)], size)
    moved = np.fft.ifft(spectra * (np.cos(angles) + 1j * np.sin(angles)))
    return moved[:, :length].astype(np.complex64, copy=False)


def _common_pulse(rows: Band, coherent: bool) -> Band:
    """Return the rows' sum, each turned to the same phase."""
    if coherent:  # the phase advances evenly: find the rate from the rows' products
        size = 8 * len(rows)
        along = np.abs(np.fft.fft(rows, 2 * len(rows), axis=0)) ** 2
        products = np.fft.ifft(along.sum(axis=1))[: len(rows)]
        rate = np.fft.fft(products, size).real.argmax() / size
        return _unit(np.exp(-2j * np.pi * rate * np.arange(len(rows))).astype(np.complex64) @ rows)
    pulse = _unit(rows[np.argmax((np.abs(rows) ** 2).sum(axis=1))])
    for _ in range(ITERATIONS):  # towards the first singular vector
        pulse = _unit((rows @ pulse.conj()).conj() @ rows)
    return pulse


def _denoised(pulse: Band) -> Band:
    """Apply a Wiener filter, taking the quietest part of the spectrum as the noise."""
    spectrum = np.fft.fft(pulse)
    reach = max(8, len(pulse) // 32)
    if len(pulse) < 8 * reach:
        return _unit(pulse)
    power = _running_mean(np.pad(np.abs(spectrum) ** 2, reach, "wrap"), 2 * reach + 1)
    if power.max() < 3 * power.min():  # the pulse fills the band, or is too weak to place in it
        return _unit(pulse)
    return _unit(np.fft.ifft(spectrum * (1 - 0.9 * power.min() / np.maximum(power, 1e-12))))


def _strongest_part(pulse: Band) -> slice:
    length = min(len(pulse), MAX_TEMPLATE)
    first = int(_running_mean(np.abs(pulse) ** 2, length).argmax())
    return slice(first, first + length)


def _running_mean(values: np.ndarray, length: int) -> np.ndarray:
    total = np.concatenate([[0.0], np.cumsum(values, dtype=np.float64)])
    return (total[length:] - total[:-length]) / length


def _collected(rows: Band, template: Band) -> float:
    return max(float(np.mean(np.abs(rows @ template.conj()) ** 2)), 1e-12)


def _unit(pulse: np.ndarray) -> Band:
    return (pulse / max(float(np.linalg.norm(pulse)), 1e-20)).astype(np.complex64)
