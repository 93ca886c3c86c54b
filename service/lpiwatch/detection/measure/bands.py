"""The part of the sampled band that a detected signal occupies."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.fft import complex_plan
from lpiwatch.detection.measure.pulses import Frame, Pulse
from lpiwatch.detection.median import median
from lpiwatch.detection.pacf.fold import fold
from lpiwatch.detection.pacf.front_end import bounded
from lpiwatch.detection.pacf.spectra import Floats, add_power
from lpiwatch.detection.pacf.views import Views
from lpiwatch.detection.pacf.whitening import GOLDEN
from lpiwatch.iq.samples import Samples
from lpiwatch.jit import kernel

BINS, BATCH = 256, 128
GATED_SAMPLES = 1 << 16  # at most, from the pulses and as many from between them
SMOOTHINGS = (1, 3, 9, 27)  # bins; a weak, wide signal shows only in a sum
CLEAR_Z, CORE_Z, EDGE_Z = 14.0, 7.0, 2.5  # a band needs a core, and reaches out to its edges
MIN_SHARE = 0.08  # of the strongest band's power; less is a leak from some other signal
SKIRT = 0.03  # of the peak; sidelobes and the receiver's mirror image lie below it
APART = 0.1  # of the sampled band: the gap that makes two signals of one
FIRST_MULTIPLE = 2.5  # the mean of a PACF's peaks may be this many times its first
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
    starts = pulse.starts[pulse.starts * cell >= gap * 7 // 8] * cell
    if not len(starts) or length < 4:
        return []
    # From as many pulses as possible, so that another radar falls alike on both sides.
    wanted = GATED_SAMPLES // max(length, 64)
    guard = min(2 * cell + width // 8, gap // 8)
    inside = _pieces(starts, width, length, wanted)
    between = max(length, min(width, gap * 3 // 4))
    before = _pieces(starts - guard - between, between, length, wanted)
    on, _ = _spectra(samples, views, inside, length)
    off, off_deviation = _spectra(samples, views, before, length)
    spread = math.sqrt(1 / min(len(inside), len(starts) * width / length) + 1 / len(before))
    # Another radar's pulses vary more than noise of their mean power does.
    deviation = np.maximum(np.maximum(off, off_deviation), median(off))
    trials = []
    for bins in SMOOTHINGS:
        independent = max(1.0, bins * length / BINS)
        excess = _smooth(on - off, bins)
        noise = _smooth(deviation, bins) * spread / math.sqrt(independent)
        trials.append(_Spectrum(bins, excess, excess / (noise * (1 + spread) + 1e-20)))
    return _bands(trials)


def _pieces(starts: NDArray[np.int64], width: int, length: int, most: int) -> NDArray[np.int64]:
    """Return where pieces begin that cover gates of `width` evenly, in all parts of the dwell."""
    places = math.ceil(width / length)
    each = min(len(starts), math.ceil(most / places))  # gates for each place
    offsets = np.linspace(0, width - length, min(places, most)).astype(np.int64)[:, None]
    turns = np.arange(each) / each + np.arange(len(offsets))[:, None] * GOLDEN
    return (starts[(turns % 1 * len(starts) + 1e-6).astype(int) % len(starts)] + offsets).ravel()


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
    cycles = np.outer(turns, np.arange(size))
    angles = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    waves = np.concatenate([np.cos(angles), np.sin(angles)])
    waves -= waves.mean(axis=1, keepdims=True)  # blind to a flat floor
    real, imaginary = np.split(rows @ waves.T, 2, axis=1)
    pacfs = real + 1j * imaginary
    pacfs = pacfs * np.exp(2j * np.pi * np.outer(np.arange(slices) * size, turns))

    middles = np.arange(slices) * size + skipped + size // 2 + shape.fft_length // 2
    floors = spectral.floor_at(middles % shape.fft_length)
    variance = floors.astype(float) ** 2 * size / shape.windows
    overlap = math.sqrt(np.mean((1 - multiples * period / shape.window) ** 2))
    trials = []
    for bins in (bins for bins in SMOOTHINGS if bins <= max(1, slices // 4)):
        power = (_smooth(pacfs.view(float), bins) ** 2).reshape(slices, -1, 2).sum(axis=2).T
        on, off = power[: len(multiples)].mean(axis=0), power[len(multiples) :].mean(axis=0)
        on = np.minimum(on, FIRST_MULTIPLE * power[0])  # a related PRI shows at later ones only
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
    rows = np.empty((min(len(samples), 1 << 20) // length, length), np.complex64)
    starts = np.arange(len(rows)) * length
    _gather(samples.reshape(-1), views.dwell.levels, starts, length, rows.view(np.float32))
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


def _spectra(
    samples: Samples, views: Views, starts: NDArray[np.int64], length: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the mean and the deviation of the power spectra of these pieces."""
    plan = complex_plan(BINS, BATCH, measure=False)
    pieces, flat = plan.input_array.view(np.float32), samples.reshape(-1)
    moments = np.zeros((2, BINS))
    for first in range(0, len(starts), BATCH):
        _gather(flat, views.dwell.levels, starts[first : first + BATCH], length, pieces)
        plan.execute()
        power = np.zeros((BATCH, BINS), np.float32)
        add_power(plan.output_array.view(np.float32).ravel(), np.float32(1 / length), power.ravel())
        moments += np.einsum("ij->j", power), np.einsum("ij,ij->j", power, power)
    mean, square = np.fft.fftshift(moments / len(starts), axes=1)
    return mean, np.sqrt(np.maximum(square - mean**2, 0))


@kernel
def _gather(
    flat: Samples, levels: Floats, starts: NDArray[np.int64], length: int, rows: Floats
) -> None:
    """Fill `rows` with pieces without DC, in the units of the dwell's spectrum, and zeros."""
    dc_i, dc_q, scale = levels[0], levels[1], levels[2]
    for number in range(len(rows)):
        row, filled = rows[number], 0
        if number < len(starts):
            piece, filled = flat[2 * starts[number] :], 2 * length
            for n in range(length):
                row[2 * n] = bounded((np.float32(piece[2 * n]) - dc_i) * scale)
                row[2 * n + 1] = bounded((np.float32(piece[2 * n + 1]) - dc_q) * scale)
        for n in range(filled, len(row)):
            row[np.uint64(n)] = 0


def _smooth(values: np.ndarray, bins: int) -> np.ndarray:
    """Return the running mean along the first axis."""
    return values if bins == 1 else _running_mean(len(values), bins) @ values


@functools.lru_cache(maxsize=32)
def _running_mean(size: int, bins: int) -> NDArray[np.float64]:
    return (np.abs(np.subtract.outer(np.arange(size), np.arange(size))) <= bins // 2) / bins


def _bands(trials: list[_Spectrum]) -> list[Band]:
    """Split the sharpest spectrum that shows the signal clearly, or else the clearest."""
    clearest = max(trials, key=lambda trial: trial.z.max())
    spectra = {trial.smoothing: _occupied(trial) for trial in trials}
    most = max(spectrum.sum() for spectrum in spectra.values())
    clear = (t for t in trials if t.z.max() >= CLEAR_Z and spectra[t.smoothing].sum() >= 0.7 * most)
    chosen = next(clear, clearest)
    spectrum = spectra[chosen.smoothing]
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
