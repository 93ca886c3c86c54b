"""One pulse as the receiver's filter passes it, and copies of it at any fraction of a sample."""

import math
from functools import lru_cache

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from lpiwatch.jit import kernel
from lpiwatch.sim.phasor import Signal, phasors, turn
from lpiwatch.sim.waveforms import Modulation

OVERSAMPLING = 4  # with cubic interpolation, errors stay 40 dB down even at the band's edge
MARGIN = 24  # samples on each side of a pulse, for the filter's ringing
PASS_EDGE, STOP_EDGE = 0.47, 0.53  # of the sample rate
MAX_POINTS = 1 << 25


def receiver_response(cycles_per_sample: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return the amplitude that the receiver's anti-alias filter passes."""
    slope = (np.abs(cycles_per_sample) - PASS_EDGE) / (STOP_EDGE - PASS_EDGE)
    return 0.5 + 0.5 * np.cos(np.pi * np.clip(slope, 0, 1))


def points_per_sample(waveform: Modulation, width_s: float, offset_hz: float, rate: float) -> int:
    """Return how finely a pulse must be drawn for nothing of weight to alias into the band."""
    reach = (abs(offset_hz) + waveform.span_hz(width_s)) / rate
    return max(OVERSAMPLING, math.ceil(2 * reach + 1), math.ceil(32 / max(width_s * rate, 1)))


@lru_cache(maxsize=32)
def pulse_template(waveform: Modulation, width_s: float, offset_hz: float, rate: float) -> Signal:
    """Return a pulse of amplitude 1 at OVERSAMPLING times the rate, starting MARGIN samples in."""
    fine = points_per_sample(waveform, width_s, offset_hz, rate)
    samples = scipy.fft.next_fast_len(math.ceil(width_s * rate) + 2 * MARGIN + 2)
    width = width_s * rate * fine
    points = np.arange(math.ceil(width), dtype=np.float64) + 0.5  # each stands for a whole step
    drawn = np.zeros(samples * fine, np.complex64)
    pulse = drawn[MARGIN * fine :][: len(points)]
    cycles = waveform.cycles(np.minimum(points / width, 1), width_s)
    pulse[:] = phasors(cycles + offset_hz / (rate * fine) * points)
    pulse[-1] *= width - (len(points) - 1)

    bins = np.arange(-int(STOP_EDGE * samples), int(STOP_EDGE * samples) + 1)
    half_step_later = phasors(-0.5 * bins / len(drawn))
    response = receiver_response((bins / samples).astype(np.float32)) * half_step_later
    spectrum = np.zeros(samples * OVERSAMPLING, np.complex64)
    spectrum[bins] = scipy.fft.fft(drawn, norm="forward", overwrite_x=True)[bins] * response
    return scipy.fft.ifft(spectrum, norm="forward", overwrite_x=True)


@kernel
def add_pulses(
    signal: Signal,
    start: int,
    template: Signal,
    length: int,
    edges: NDArray[np.float64],
    weights: Signal,
    shifts: NDArray[np.float64],
) -> None:
    """Add `length` samples of `template` with its leading edge at each of `edges` (indices).

    Each copy is scaled by its weight, and moved in frequency by its shift, in cycles per sample.
    """
    for pulse in range(len(edges)):
        origin = edges[pulse] - MARGIN
        first = math.floor(origin) + 2
        position = (first - origin) * OVERSAMPLING
        point = int(position)
        x = position - point
        a = np.float32(-x * (x - 1) * (x - 2) / 6)  # Lagrange's cubic
        b = np.float32((x + 1) * (x - 1) * (x - 2) / 2)
        c = np.float32(-(x + 1) * x * (x - 2) / 2)
        d = np.float32((x + 1) * x * (x - 1) / 6)
        weight, shift = weights[pulse], shifts[pulse]
        for step in range(max(0, start - first), min(length - 3, start + len(signal) - first)):
            at = np.uint64(point - 1 + step * OVERSAMPLING)
            p, q = template[at], template[at + np.uint64(1)]
            r, s = template[at + np.uint64(2)], template[at + np.uint64(3)]
            real = a * p.real + b * q.real + c * r.real + d * s.real
            imag = a * p.imag + b * q.imag + c * r.imag + d * s.imag
            value = weight * np.complex64(complex(real, imag))
            if shift:
                value *= turn(shift * step)
            signal[np.uint64(first - start + step)] += value
