"""The part of the sampled band that a detected signal occupies."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.measure.pulses import Frame, Pulse
from lpiwatch.detection.pacf.fold import fold
from lpiwatch.detection.pacf.views import Views
from lpiwatch.iq.samples import Samples

BINS = 256
GATED_SAMPLES = 1 << 16  # at most, from the pulses and as many from between them
SMOOTHINGS = (1, 3, 9, 27)  # bins; a weak, wide signal shows only in a sum
CLEAR_Z, CORE_Z, EDGE_Z = 14.0, 7.0, 2.5  # a band needs a core, and reaches out to its edges
MIN_SHARE = 0.08  # of the strongest band's power; less is a leak from some other signal
SKIRT = 0.03  # of the peak; sidelobes and the receiver's mirror image lie below it
APART = 0.1  # of the sampled band: the gap that makes two signals of one
TAIL = 0.05  # of the power, left out at each edge


class Band(NamedTuple):
    """Frequencies are fractions of the sample rate; power is that of the dwell's spectrum."""

    centre: float
    width: float
    power: float


class _Spectrum(NamedTuple):
    smoothing: int
    power: NDArray[np.float64]
    z: NDArray[np.float64]


def gated_bands(samples: Samples, views: Views, frame: Frame, pulse: Pulse) -> list[Band]:
    """Compare the spectrum in a pulse with that just before it."""
    cell = views.geometry.cell
    width, gap = pulse.width * cell, int(frame.period - pulse.width) * cell
    length = min(width, max(1, gap * 3 // 4), BINS)
    pieces = np.linspace(0, width - length, math.ceil(width / length)).astype(int)
    starts = pulse.starts[pulse.starts * cell >= gap * 7 // 8] * cell
    starts = starts[:: math.ceil(len(starts) * len(pieces) * max(length, 64) / GATED_SAMPLES) or 1]
    if not len(starts) or length < 4:
        return []
    guard = min(2 * cell + width // 8, gap // 8)
    before = np.arange(min(len(pieces), max(1, gap * 3 // 4 // length))) * length + length + guard
    on = _mean_spectrum(samples, views, (starts[:, None] + pieces).ravel(), length)
    off = _mean_spectrum(samples, views, (starts[:, None] - before).ravel(), length)
    spread = math.sqrt((length / width + 1 / len(before)) / len(starts))
    off_or_noise = np.maximum(off, np.median(off))
    trials = []
    for bins in SMOOTHINGS:
        independent = max(1.0, bins * length / BINS)
        excess = _smooth(on - off, bins)
        noise = _smooth(off_or_noise, bins) * spread / math.sqrt(independent)
        trials.append(_Spectrum(bins, excess, excess / (noise * (1 + spread) + 1e-20)))
    return _bands(trials)


def coherent_bands(views: Views, period: float) -> list[Band]:
    """Compare the PACF of each slice of the band at the period's multiples and between them."""
    shape, spectral = views.geometry, views.complex
    slices = int(np.clip(period / 4, 4, BINS // 2))  # each holds several of the signal's lines
    size = shape.fft_length // slices
    skipped = shape.fft_length % slices // 2
    rows = np.fft.fftshift(views.dwell.spectrum)[skipped : skipped + slices * size]
    rows = rows.reshape(slices, size)
    multiples = np.arange(1, int(np.clip(0.3 * shape.window / period, 1, 4)) + 1)
    turns = np.concatenate([multiples, multiples - 0.37]) * period / shape.fft_length
    phasors = np.exp(2j * np.pi * np.outer(np.arange(size), turns))
    phasors = (phasors - phasors.mean(axis=0)).astype(np.complex64)  # blind to a flat floor
    pacfs = (rows @ phasors.view(np.float32)).view(np.complex64)
    pacfs = pacfs * np.exp(2j * np.pi * np.outer(np.arange(slices) * size, turns))

    middles = np.arange(slices) * size + skipped + size // 2 + shape.fft_length // 2
    floors = spectral.floor_at(middles % shape.fft_length)
    variance = floors.astype(float) ** 2 * size / shape.windows
    overlap = math.sqrt(np.mean((1 - multiples * period / shape.window) ** 2))
    trials = []
    for bins in (bins for bins in SMOOTHINGS if bins <= max(1, slices // 4)):
        power = np.abs(np.stack([_smooth(pacf, bins) for pacf in pacfs.T])) ** 2
        on, off = power[: len(multiples)].mean(axis=0), power[len(multiples) :].mean(axis=0)
        noise = _smooth(variance, bins) / bins
        # Spurs and other signals show between the multiples too.
        reference = np.maximum(noise, off)
        z = np.sqrt(2 * len(multiples) * np.maximum(on / reference - 1, 0))
        amplitude = np.sqrt(np.maximum(on - reference, 0)) * slices / (shape.fft_length * overlap)
        trials.append(_Spectrum(bins, amplitude, z))
    return _bands(trials)


def are_two_signals(samples: Samples, views: Views, period: float, a: Band, b: Band) -> bool:
    """Return whether two bands are well apart and on together, unlike the tones of one code."""
    apart = abs((a.centre - b.centre + 0.5) % 1 - 0.5)
    if apart - (a.width + b.width) / 2 < 0.9 * max(a.width, b.width):
        return False
    length = round(1 / apart)  # puts each band in the other's null
    rows = _centred(samples[: min(len(samples), 1 << 20) // length * length], views, length)
    outputs = rows @ np.exp(-2j * np.pi * np.outer(np.arange(length), [a.centre, b.centre]))
    powers = np.abs(outputs.T) ** 2 / length**2 / [[a.power], [b.power]]
    powers = (powers - powers.mean(axis=1, keepdims=True)).astype(np.float32, order="C")
    # Products of the two halves' folds, whose noise is independent.
    middle = int(int(len(rows) * length / period / 2) * period / length + 0.5)
    early, late = (
        np.stack([fold(power[part], max(2, period / length)) for power in powers])
        for part in (slice(middle), slice(middle, None))
    )
    moments = 1 + early @ late.T / early.shape[1]
    together = (moments[0, 1] + moments[1, 0]) / 2
    return bool(together > 0.5 * math.sqrt(max(moments[0, 0], 1) * max(moments[1, 1], 1)))


def union(bands: list[Band]) -> Band:
    low = min(band.centre - band.width / 2 for band in bands)
    high = max(band.centre + band.width / 2 for band in bands)
    return Band((low + high) / 2, high - low, sum(band.power for band in bands))


def _mean_spectrum(
    samples: Samples, views: Views, starts: NDArray[np.int64], length: int
) -> NDArray[np.float64]:
    picked = samples.take((starts[:, None] + np.arange(length)).ravel(), axis=0)
    spectra = np.fft.fft(_centred(picked, views, length), BINS)
    return np.fft.fftshift((spectra.real**2 + spectra.imag**2).mean(axis=0, dtype=float)) / length


def _centred(samples: Samples, views: Views, length: int) -> NDArray[np.complex64]:
    """Return rows of `length` samples without DC, in the units of the dwell's spectrum."""
    signal = samples.astype(np.float32).view(np.complex64).reshape(-1, length)
    return (signal - np.complex64(views.dwell.dc)) * np.float32(views.dwell.scale)


def _smooth(values: np.ndarray, bins: int) -> np.ndarray:
    return np.convolve(values, np.full(bins, 1 / bins), "same")


def _bands(trials: list[_Spectrum]) -> list[Band]:
    """Split the sharpest spectrum that shows the signal clearly, or else the clearest."""
    clearest = max(trials, key=lambda trial: trial.z.max())
    most = max(_occupied(trial).sum() for trial in trials)
    clear = (t for t in trials if t.z.max() >= CLEAR_Z and _occupied(t).sum() >= 0.7 * most)
    chosen = next(clear, clearest)
    spectrum = _occupied(chosen)
    size, occupied = len(spectrum), np.flatnonzero(spectrum)
    if not len(occupied):
        return []
    wide_gaps = np.diff(occupied, append=occupied[0] + size) > max(1, APART * size)
    clusters = np.split(occupied, np.flatnonzero(wide_gaps[:-1]) + 1)
    if len(clusters) > 1 and not wide_gaps[-1] and len(occupied) < size / 2:
        clusters[0] = np.concatenate([clusters.pop(), clusters[0] + size])  # across the band's edge
    bands = []
    for bins in clusters:
        power = spectrum[bins % size]
        edges = np.stack([bins, bins + 1], axis=1).ravel()
        below = np.stack([power.cumsum() - power, power.cumsum()], axis=1).ravel() / power.sum()
        low, high = np.interp([TAIL, 1 - TAIL], below, edges)
        smoothed = (high - low) / (1 - 2 * TAIL)
        width = min(size, math.sqrt(max(smoothed**2 - chosen.smoothing**2, 1))) / size
        bands.append(Band(float((low + high) / 2 / size % 1 - 0.5), width, power.sum() / size))
    strongest = max(band.power for band in bands)
    return [band for band in bands if band.power >= MIN_SHARE * strongest]


def _occupied(spectrum: _Spectrum) -> NDArray[np.float64]:
    """Return the power in each run of raised bins that has a core, and zero elsewhere."""
    cores = spectrum.z >= CORE_Z
    skirt = SKIRT * spectrum.power[cores].max(initial=0)
    raised = (spectrum.z > EDGE_Z) & (spectrum.power > skirt)
    runs = np.cumsum(~raised)
    has_core = np.bincount(runs, cores & raised) > 0
    return np.where(raised & has_core[runs], spectrum.power, 0)
