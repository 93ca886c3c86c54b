"""The part of the sampled band that a detected signal occupies."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.measure.pulses import Frame, Pulse
from lpiwatch.detection.pacf.views import Views
from lpiwatch.detection.pacf.whitening import noise_ceiling
from lpiwatch.iq.samples import LEVELS, Samples, to_complex

BINS = 256
GATED_SAMPLES = 1 << 16  # at most, from the pulses and as many from between them
SMOOTHINGS = (1, 3, 9, 27)  # bins; a weak, wide signal shows only in a sum
GATED_Z = 4.5
FALSE_BIN = 2e-5
SKIRT = 0.03  # of the peak; sidelobes and the receiver's mirror image lie below it
APART = 0.1  # of the sampled band: the gap that makes two signals of one
TAIL = 0.05  # of the power, left out at each edge


class Band(NamedTuple):
    """Frequencies are fractions of the sample rate; power is that of the dwell's spectrum."""

    centre: float
    width: float
    power: float


def gated_bands(samples: Samples, views: Views, frame: Frame, pulse: Pulse) -> list[Band]:
    """Compare the spectrum in a pulse with that just before it."""
    cell = views.geometry.cell
    width, gap = pulse.width * cell, int(frame.period - pulse.width) * cell
    length = min(width, max(1, gap * 3 // 4), BINS)
    pieces = np.arange(width // length) * length + width % length // 2
    starts = pulse.starts[pulse.starts * cell >= gap * 7 // 8] * cell
    starts = starts[: max(1, GATED_SAMPLES // (len(pieces) * length))]
    if not len(starts) or length < 4:
        return []
    guard = min(2 * cell + width // 8, gap // 8)
    before = np.arange(min(len(pieces), max(1, gap * 3 // 4 // length))) * length + length + guard
    on = _mean_spectrum(samples, views, (starts[:, None] + pieces).ravel(), length)
    off = _mean_spectrum(samples, views, (starts[:, None] - before).ravel(), length)
    spread = math.sqrt((1 / len(pieces) + 1 / len(before)) / len(starts))
    off_or_noise = np.maximum(off, np.median(off))
    trials = []
    for bins in SMOOTHINGS:
        independent = max(1.0, bins * length / BINS)
        excess = _smooth(on - off, bins)
        noise = _smooth(off_or_noise, bins) * spread / math.sqrt(independent)
        trials.append(np.where(excess > GATED_Z * noise * (1 + spread), excess, 0))
    return _bands(trials)


def coherent_bands(views: Views, period: float) -> list[Band]:
    """Compare each slice of the band's own PACF at the period's multiples with that between them."""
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
    floors = spectral.floors[spectral.edges.searchsorted(middles % shape.fft_length, "right") - 1]
    variance = floors.astype(float) ** 2 * size / shape.windows
    overlap = math.sqrt(np.mean((1 - multiples * period / shape.window) ** 2))
    trials = []
    for bins in (bins for bins in SMOOTHINGS if bins <= max(1, slices // 4)):
        power = np.abs(np.stack([_smooth(pacf, bins) for pacf in pacfs.T])) ** 2
        on, off = power[: len(multiples)].mean(axis=0), power[len(multiples) :].mean(axis=0)
        noise = _smooth(variance, bins) / bins
        clear = on > np.maximum(noise_ceiling(len(multiples), FALSE_BIN) * noise, 3 * off)
        amplitude = np.sqrt(np.where(clear, on - noise, 0))
        trials.append(amplitude * slices / (shape.fft_length * overlap))
    return _bands(trials)


def union(bands: list[Band]) -> Band:
    low = min(band.centre - band.width / 2 for band in bands)
    high = max(band.centre + band.width / 2 for band in bands)
    return Band((low + high) / 2, high - low, sum(band.power for band in bands))


def _mean_spectrum(
    samples: Samples, views: Views, starts: NDArray[np.int64], length: int
) -> NDArray[np.float64]:
    starts = starts[: max(1, GATED_SAMPLES // max(length, 64))]
    picked = samples.take((starts[:, None] + np.arange(length)).ravel(), axis=0)
    zero, full_scale = LEVELS[samples.dtype]
    signal = to_complex(picked).reshape(-1, length) * np.float32(full_scale * views.dwell.scale)
    signal -= (views.dwell.dc - complex(zero, zero)) * views.dwell.scale
    spectra = np.fft.fft(signal, BINS)
    return np.fft.fftshift((spectra.real**2 + spectra.imag**2).mean(axis=0, dtype=float)) / length


def _smooth(values: np.ndarray, bins: int) -> np.ndarray:
    return np.convolve(values, np.full(bins, 1 / bins), "same")


def _bands(trials: Iterable[NDArray[np.float64]]) -> list[Band]:
    """Split the sharpest spectrum that shows most of the signal; zero means not significant."""
    spectra = [np.where(trial > SKIRT * trial.max(), trial, 0) for trial in trials]
    most = max(spectrum.sum() for spectrum in spectra)
    if not most > 0:
        return []
    spectrum = next(spectrum for spectrum in spectra if spectrum.sum() >= 0.7 * most)
    size, occupied = len(spectrum), np.flatnonzero(spectrum)
    wide_gaps = np.diff(occupied, append=occupied[0] + size) > max(1, APART * size)
    clusters = np.split(occupied, np.flatnonzero(wide_gaps[:-1]) + 1)
    if len(clusters) > 1 and not wide_gaps[-1] and len(occupied) < size / 2:
        clusters[0] = np.concatenate([clusters.pop(), clusters[0] + size])  # across the band's edge
    bands = []
    for bins in clusters:
        power = spectrum[bins % size]
        edges = np.stack([bins, bins + 1], axis=1).ravel()
        below = np.stack([power.cumsum() - power, power.cumsum()], axis=1).ravel() / power.sum()
        low, high = np.interp([TAIL, 1 - TAIL], below, edges) / size
        width = min(1.0, (high - low) / (1 - 2 * TAIL))
        bands.append(Band(float((low + high) / 2 % 1 - 0.5), float(width), power.sum() / size))
    return bands
