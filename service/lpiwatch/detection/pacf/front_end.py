"""The one pass over a dwell's samples: its summed power spectrum and its envelope."""

import functools
from dataclasses import dataclass

import numpy as np

from lpiwatch.detection.pacf.geometry import Geometry
from lpiwatch.detection.pacf.spectra import Floats, SummedSpectra
from lpiwatch.iq.samples import LEVELS, Samples
from lpiwatch.jit import kernel

TAPER = 0.05  # of a window at each end: stops a spur's leakage, and costs 0.1 dB
SURVEY_RUNS, SURVEY_RUN_SAMPLES = 64, 1024  # read beforehand, for DC, level and clipping
MAX_AMPLITUDE = np.float32(1e6)  # times the rms, so that no sum of powers overflows
CHUNK_SAMPLES = 2048  # converted and squared while still in the first-level cache


@dataclass(frozen=True, slots=True)
class Reduced:
    """Powers are per sample, without DC, in units of about the dwell's mean power."""

    geometry: Geometry
    flat: Samples  # I and Q interleaved, as they came
    spectrum: Floats  # (fft_length,) in FFT order; its mean is the mean power
    envelope: Floats  # (samples // cell,)
    levels: Floats  # the DC of I and Q in the samples' own units, and the scale to those above
    full_scale_power: float
    clipped_fraction: float


def reduce(samples: Samples, geometry: Geometry) -> Reduced | None:
    """Return None if the samples never change, as from a dead receiver."""
    flat = np.ascontiguousarray(samples).reshape(-1).view()
    flat.flags.writeable = False  # mapped files are read-only; one compiled kernel serves both
    limits = np.iinfo(flat.dtype.name) if flat.dtype.kind in "iu" else None
    low, high = (limits.min, limits.max) if limits else (-1, 1)
    stride = max(SURVEY_RUN_SAMPLES, len(samples) // SURVEY_RUNS)
    dc_i, dc_q, power, clipped = _survey(flat, stride, float(low), float(high))
    if power <= 0:  # a signal without noise can fall between the runs
        dc_i, dc_q, power, clipped = _survey(flat, SURVEY_RUN_SAMPLES, float(low), float(high))
    if power <= 0:
        return None
    scale = min(power**-0.5, 1e30)

    spectra = SummedSpectra(geometry.fft_length)
    envelope = np.empty(len(samples) // geometry.cell, np.float32)
    ramp = _ramp(int(TAPER * geometry.window))
    weight = np.float32(1 / (len(samples) * (1 - 1.25 * TAPER)))  # the taper's share of power
    levels = np.array([dc_i, dc_q, scale], np.float32)
    for start in range(0, len(samples), geometry.window):
        part = flat[2 * start : 2 * (start + geometry.window)]
        cells = envelope[start // geometry.cell :]
        _load(part, levels, geometry.cell, ramp, spectra.window, cells)
        spectra.add(weight)
    full_scale_power = (LEVELS[samples.dtype][1] * scale) ** 2
    return Reduced(geometry, flat, spectra.total(), envelope, levels, full_scale_power, clipped)


@functools.lru_cache(maxsize=8)
def _ramp(length: int) -> Floats:
    """Return a raised-cosine rise."""
    return (np.sin(np.pi / 2 * (np.arange(length) + 0.5) / length) ** 2).astype(np.float32)


@kernel
def _survey(flat: Samples, stride: int, low: float, high: float) -> tuple[float, ...]:
    """Return the mean of I and of Q, the power about them, and the share at the rails."""
    first_i, first_q = np.float64(flat[0]), np.float64(flat[1])
    sum_i = sum_q = squares = 0.0
    count = railed = 0
    for start in range(0, len(flat) // 2, stride):
        run = flat[2 * start : 2 * (start + SURVEY_RUN_SAMPLES)]
        count += len(run) // 2
        for n in range(len(run) // 2):
            i, q = np.float64(run[2 * n]), np.float64(run[2 * n + 1])
            railed += (i == low) | (i == high) | (q == low) | (q == high)
            sum_i += i - first_i
            sum_q += q - first_q
            squares += (i - first_i) ** 2 + (q - first_q) ** 2
    mean_i, mean_q = sum_i / count, sum_q / count
    power = squares / count - mean_i**2 - mean_q**2
    return first_i + mean_i, first_q + mean_q, power, railed / count


@kernel
def bounded(amplitude: np.float32) -> np.float32:
    return min(max(amplitude, -MAX_AMPLITUDE), MAX_AMPLITUDE)


@kernel
def _load(
    flat: Samples, levels: Floats, cell: int, ramp: Floats, window: Floats, envelope: Floats
) -> None:
    """Fill `window` with centred, scaled and tapered samples, and `envelope` with their power."""
    dc_i, dc_q, scale = levels[0], levels[1], levels[2]
    per_cell = np.float32(1 / cell)
    chunk_cells = max(1, CHUNK_SAMPLES // cell)
    power = np.empty(chunk_cells * cell, np.float32)
    for first_cell in range(0, len(flat) // (2 * cell) + 1, chunk_cells):
        source = flat[2 * cell * first_cell : 2 * cell * (first_cell + chunk_cells)]
        real, imag = window[0, cell * first_cell :], window[1, cell * first_cell :]
        for n in range(len(source) // 2):
            i = bounded((np.float32(source[2 * n]) - dc_i) * scale)
            q = bounded((np.float32(source[2 * n + 1]) - dc_q) * scale)
            real[n], imag[n] = i, q
            power[n] = i * i + q * q
        cells = envelope[first_cell:]
        for c in range(len(source) // (2 * cell)):
            total = np.float32(0)
            for n in range(cell):
                total += power[np.uint64(c * cell + n)]
            cells[c] = total * per_cell
    count = len(flat) // 2
    for part in (window[0], window[1]):
        for n in range(min(len(ramp), count)):
            part[n] *= ramp[n]
        falling = part[max(0, count - len(ramp)) : count]
        for n in range(len(falling)):
            falling[n] *= ramp[np.uint64(len(falling) - 1 - n)]
        padding = part[count:]
        for n in range(len(padding)):
            padding[n] = 0


def sum_of_squares(values: Floats) -> float:
    """Without BLAS, whose rounding depends on its number of threads."""
    return float(np.einsum("i,i", values, values))
