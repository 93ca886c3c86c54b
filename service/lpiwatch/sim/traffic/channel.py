"""From a transmitter's own sample rate to the receiver's, through echoes and its filter."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from lpiwatch.jit import kernel
from lpiwatch.sim.fields import Level, power_ratio
from lpiwatch.sim.phasor import Signal, phasors, turn
from lpiwatch.toml_file import Table
from lpiwatch.units import Degrees, Seconds

FILTER_SAMPLES = 24  # at the lower of the two rates
PHASES = 512  # per sample at that rate; taking the nearest leaves errors 55 dB down


class Echo(Table):
    delay_s: Seconds = Field(ge=0, le=1e-3)
    gain_db: Level
    phase_deg: Degrees = 0.0


@lru_cache(maxsize=32)
def filter_bank(
    native_hz: float, rate_hz: float, centre_hz: float, echoes: tuple[Echo, ...]
) -> NDArray[np.float32] | None:
    """Return taps as (real or imaginary, phase, tap); None if nothing falls in the band."""
    low = max(-0.5, (-rate_hz / 2 - centre_hz) / native_hz)
    high = min(0.5, (rate_hz / 2 - centre_hz) / native_hz)
    if high <= low:
        return None
    stretch = max(1.0, native_hz / rate_hz)
    phases, length = math.ceil(PHASES / stretch), math.ceil(FILTER_SAMPLES * stretch)
    times = np.arange(length * phases, dtype=np.float32) / phases - length / 2
    window = np.cos(np.pi * times / length) ** 3
    direct = (
        (high - low) * np.sinc((high - low) * times) * window * phasors(times * (low + high) / 2)
    )

    delays = [round(echo.delay_s * native_hz * phases) for echo in echoes]
    taps = 8 * math.ceil((length + max(delays, default=0) / phases) / 8)
    response = np.zeros(taps * phases, np.complex64)
    response[: len(direct)] = direct
    for echo, delay in zip(echoes, delays, strict=True):
        weight = power_ratio(echo.gain_db / 2) * np.exp(1j * math.radians(echo.phase_deg))
        response[delay : delay + len(direct)] += weight * direct
    response /= math.sqrt(1 + sum(power_ratio(echo.gain_db) for echo in echoes))
    bank = response.reshape(taps, phases)[::-1].T
    return np.ascontiguousarray([bank.real, bank.imag])


@kernel
def add_resampled(
    signal: Signal,
    start: int,
    native: NDArray[np.float32],
    native_start: int,
    bank: NDArray[np.float32],
    step: float,
    carrier: float,
    amplitudes: NDArray[np.float32],
) -> None:
    """Add `native` (real or imaginary, sample), read `step` samples on for each of `signal`.

    `carrier` is in cycles per sample of `signal`.
    """
    _, phases, taps = bank.shape
    for at in range(len(signal)):
        position = (start + at) * step
        whole = math.floor(position)
        phase = min(int((position - whole) * phases), phases - 1)
        x, y = native[0, whole - native_start :], native[1, whole - native_start :]
        g, h = bank[0, phase], bank[1, phase]
        real = imag = np.float32(0)
        for tap in range(taps):
            real += x[tap] * g[tap] - y[tap] * h[tap]
            imag += x[tap] * h[tap] + y[tap] * g[tap]
        value = np.complex64(complex(real, imag)) * turn((start + at) * carrier)
        signal[at] += value * amplitudes[at]
