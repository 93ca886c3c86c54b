"""What a real receiver adds to its input. Levels are relative to its noise."""

import math
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from lpiwatch.jit import kernel
from lpiwatch.sim.antenna import Fading
from lpiwatch.sim.fields import Duration, Frequency, Instant, Level, Offset, Span, power_ratio
from lpiwatch.sim.keyed import derive, generator, log_uniform
from lpiwatch.sim.phasor import Signal, cos_sin
from lpiwatch.toml_file import Table
from lpiwatch.units import Decibels, Degrees, Hertz, Number

FILTER_REACH = 8  # samples on each side that the roll-off draws on
_FILTER_WINDOW = np.kaiser(2 * FILTER_REACH + 1, 3)
_TILE = 256  # samples for which a spur holds its frequency
_IMPULSE_RUN = 1 << 16
_MAX_IMPULSE = 4096


class Spur(Table):
    """A tone that wanders by up to `drift_hz`, there and back in about `drift_time_s`."""

    offset_hz: Offset
    snr_db: Level
    drift_hz: Span = 0.0
    drift_time_s: Duration = 10.0


class RollOff(Table):
    """A response that is flat out to `flat` of the way to the band's edges, then falls."""

    edge_db: Decibels = Field(default=10.0, ge=0, le=60)
    flat: Number = Field(default=0.7, ge=0, le=0.95)
    tilt_db: Decibels = Field(default=0.0, ge=-20, le=20)  # from the lower edge to the upper


class GainStep(Table):
    at_s: Instant
    gain_db: Level  # from then on


class Ripple(Table):
    """A periodic change of gain. Mains hum has several harmonics, falling as 1 / n squared."""

    frequency_hz: Frequency
    depth: Number = Field(ge=0, le=0.5)  # of the amplitude
    harmonics: int = Field(default=1, ge=1, le=16)


class Impulses(Table):
    """Decaying bursts of noise at random times, whose peaks vary by 4 dB rms."""

    rate_hz: Hertz = Field(gt=0, le=1e5)
    snr_db: Level
    decay_s: Duration = 1e-6


class Quantiser(Table):
    """A converter whose range is `bits` wide, with the noise at `noise_lsb` rms in I and in Q."""

    bits: int = Field(default=8, ge=1, le=24)
    noise_lsb: Number = Field(ge=0.01, le=1e7)
    level_at_zero: bool = False


class Impairments(Table):
    """Applied in the order listed."""

    impulses: Impulses | None = None
    spurs: tuple[Spur, ...] = Field(default=(), max_length=256)
    roll_off: RollOff | None = None
    gain_steps: tuple[GainStep, ...] = Field(default=(), max_length=4096)
    gain_drift: Fading | None = None
    ripples: tuple[Ripple, ...] = Field(default=(), max_length=16)
    iq_gain_db: Decibels = Field(default=0.0, ge=-10, le=10)  # of Q over I
    iq_phase_deg: Degrees = Field(default=0.0, ge=-45, le=45)
    dc_db: Level | None = None
    clip_db: Annotated[Decibels, Field(ge=-20, le=200)] | None = None  # over the rms of I or Q
    quantiser: Quantiser | None = None

    def apply(
        self,
        signal: Signal,
        rate_hz: float,
        start: int = 0,
        seed: int = 0,
        noise_power: float = 1.0,
    ) -> None:
        """Change `signal` in place. FILTER_REACH samples at each end lack their neighbours."""
        if self.impulses:
            _add_impulses(signal, self.impulses, rate_hz, start, seed, noise_power)
        for number, spur in enumerate(self.spurs):
            _add_spur(signal, spur, rate_hz, start, derive(seed, "spur", number), noise_power)
        if self.roll_off:
            _convolve(signal, np.pad(signal, FILTER_REACH), _roll_off_taps(self.roll_off))
        if self.gain_steps or self.gain_drift or self.ripples:
            signal *= self._gain(rate_hz, start, len(signal), seed)
        if self.iq_gain_db or self.iq_phase_deg:
            skew, gain = math.radians(self.iq_phase_deg), power_ratio(self.iq_gain_db / 2)
            signal.imag = gain * math.cos(skew) * signal.imag + gain * math.sin(skew) * signal.real
        if self.dc_db is not None:
            angle = np.exp(2j * np.pi * derive(seed, "dc") / 2**63)
            signal += np.complex64(math.sqrt(noise_power * power_ratio(self.dc_db)) * angle)
        parts, rms = signal.view(np.float32), math.sqrt(noise_power / 2)
        if self.clip_db is not None:
            limit = rms * power_ratio(self.clip_db / 2)
            np.clip(parts, -limit, limit, out=parts)
        if self.quantiser:
            step, half = rms / self.quantiser.noise_lsb, 2 ** (self.quantiser.bits - 1)
            shift = 0.0 if self.quantiser.level_at_zero else 0.5
            parts[:] = (np.clip(np.rint(parts / step - shift), -half, half - 1) + shift) * step

    def _gain(self, rate_hz: float, start: int, count: int, seed: int) -> NDArray[np.float32]:
        gain = np.ones(count, np.float32)
        steps = sorted((math.ceil(s.at_s * rate_hz) - start, s.gain_db) for s in self.gain_steps)
        for (first, gain_db), (end, _) in zip(steps, [*steps[1:], (count, 0)], strict=False):
            gain[max(first, 0) : max(end, 0)] = power_ratio(gain_db / 2)
        if self.gain_drift:
            gain *= self.gain_drift.amplitudes(start, count, rate_hz, seed)
        for number, ripple in enumerate(self.ripples):
            indices = np.arange(start, start + count, dtype=np.float64)
            cycles = indices * (ripple.frequency_hz / rate_hz) + derive(seed, number) / 2**63
            radians = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
            orders = range(1, ripple.harmonics + 1)
            gain *= 1 + sum(ripple.depth / order**2 * np.cos(order * radians) for order in orders)
        return gain


def _add_spur(
    signal: Signal, spur: Spur, rate_hz: float, start: int, seed: int, noise_power: float
) -> None:
    rng = generator(seed)
    periods = spur.drift_time_s * rate_hz * rng.uniform((0.8, 0.3), (1.2, 0.5))
    tone = (spur.offset_hz / rate_hz, spur.drift_hz / rate_hz)
    amplitude = np.float32(math.sqrt(noise_power * power_ratio(spur.snr_db)))
    _add_tone(signal.view(np.float32), start, *tone, periods, rng.random(3), amplitude)


@kernel
def _add_tone(
    pairs: NDArray[np.float32],
    start: int,
    offset: float,
    drift: float,
    periods: NDArray[np.float64],
    phases: NDArray[np.float64],
    amplitude: np.float32,
) -> None:
    """Frequencies are in cycles per sample. The drift is two sines, of these `periods`."""
    skipped, tiles = start % _TILE, (start % _TILE + len(pairs) // 2 - 1) // _TILE + 1
    wander = np.zeros(tiles + 1)
    for tile in range(tiles + 1):
        for sine in range(2):
            radians = 2 * np.pi * ((start - skipped + tile * _TILE) / periods[sine] + phases[sine])
            wander[tile] += drift * periods[sine] / (4 * np.pi) * math.sin(radians)
    tone = np.empty(2 * _TILE, np.float32)
    for tile in range(tiles):
        phase = np.float32(
            (wander[tile] + offset * (start - skipped + tile * _TILE) + phases[2]) % 1
        )
        slope = np.float32((wander[tile + 1] - wander[tile]) / _TILE + offset)
        for step in range(_TILE):
            angle = phase + slope * np.float32(np.int32(step))
            cos, sin = cos_sin(angle - np.floor(angle + np.float32(0.5)))
            tone[2 * step], tone[2 * step + 1] = amplitude * cos, amplitude * sin
        first = 2 * (tile * _TILE - skipped)
        part, source = pairs[max(first, 0) : first + 2 * _TILE], tone[max(-first, 0) :]
        for at in range(len(part)):
            part[at] += source[at]


def _add_impulses(
    signal: Signal, impulses: Impulses, rate_hz: float, start: int, seed: int, noise_power: float
) -> None:
    decay = impulses.decay_s * rate_hz
    shape = np.exp(-np.arange(min(math.ceil(5 * decay), _MAX_IMPULSE)) / decay)
    shape *= math.sqrt(noise_power * power_ratio(impulses.snr_db) / 2)
    expected = min(impulses.rate_hz / rate_hz, 1 / len(shape)) * _IMPULSE_RUN
    end = start + len(signal)
    for run in range((start - len(shape)) // _IMPULSE_RUN, (end - 1) // _IMPULSE_RUN + 1):
        rng = generator(seed, "impulses", run)
        count = rng.poisson(expected)
        places = rng.integers(_IMPULSE_RUN, size=(count, 1)) + run * _IMPULSE_RUN - start
        places = places + np.arange(len(shape))
        bursts = rng.standard_normal((count, 2 * len(shape))).view(np.complex128)
        bursts *= shape * 10 ** (rng.normal(0, 4, (count, 1)) / 20)
        inside = (places >= 0) & (places < len(signal))
        np.add.at(signal, places[inside], bursts[inside].astype(np.complex64))


@lru_cache(maxsize=16)
def _roll_off_taps(roll_off: RollOff) -> Signal:
    towards_edge = 2 * np.fft.fftfreq(256)
    fall = np.clip((np.abs(towards_edge) - roll_off.flat) / (1 - roll_off.flat), 0, 1)
    response_db = roll_off.tilt_db * towards_edge / 2 - roll_off.edge_db * fall**2
    taps = np.fft.ifft(10 ** (response_db / 20))[np.arange(-FILTER_REACH, FILTER_REACH + 1)]
    taps *= _FILTER_WINDOW
    return (taps / np.linalg.norm(taps)).astype(np.complex64)  # white noise keeps its power


@kernel
def _convolve(signal: Signal, padded: Signal, taps: Signal) -> None:
    # Tap by tap on real parts: a sum whose order is the same wherever a block begins.
    real = np.zeros(_TILE + len(taps), np.float32)
    imaginary = np.zeros(len(real), np.float32)
    sums = np.empty((2, _TILE), np.float32)
    for first in range(0, len(signal), _TILE):
        source, target = padded[first : first + len(real)], signal[first : first + _TILE]
        for n in range(len(source)):
            real[n], imaginary[n] = source[n].real, source[n].imag
        sums[:] = 0
        for lag in range(len(taps)):
            tap, i, q = taps[len(taps) - 1 - lag], real[lag:], imaginary[lag:]
            for n in range(_TILE):
                sums[0, n] += tap.real * i[n] - tap.imag * q[n]
                sums[1, n] += tap.real * q[n] + tap.imag * i[n]
        for n in range(len(target)):
            target[n] = complex(sums[0, n], sums[1, n])


def draw_impairments(rng: np.random.Generator, rate_hz: float, span_s: float = 0.1) -> Impairments:
    """Draw a receiver, from nearly clean to very poor. Gain steps fall within `span_s`."""

    def chance(probability: float) -> bool:
        return rng.random() < probability

    fields: dict[str, Any] = {}
    if chance(0.75):
        fields["dc_db"] = rng.uniform(-40, 15)
    if chance(0.7):
        fields["spurs"] = _draw_spurs(rng, rate_hz)
    if chance(0.7):
        fields["roll_off"] = RollOff(
            edge_db=log_uniform(rng, 1, 40), flat=rng.uniform(0, 0.9), tilt_db=rng.normal(0, 1)
        )
    if chance(0.5):
        fields |= {"iq_gain_db": rng.uniform(-1.5, 1.5), "iq_phase_deg": rng.uniform(-8, 8)}
    if chance(0.25):
        times_s, size_db = rng.uniform(0, span_s, rng.integers(1, 5)), log_uniform(rng, 0.2, 10)
        fields["gain_steps"] = [
            GainStep(at_s=at_s, gain_db=size_db * rng.uniform(-1, 1)) for at_s in times_s
        ]
    if chance(0.4):
        fields["gain_drift"] = Fading(
            depth_db=log_uniform(rng, 0.05, 2), time_s=log_uniform(rng, 0.01, 5)
        )
    ripples = []
    if chance(0.25):
        mains_hz = rng.choice([50, 60, 100, 120]) * rng.uniform(0.998, 1.002)
        depth, harmonics = log_uniform(rng, 0.002, 0.1), int(rng.integers(1, 6))
        ripples.append(Ripple(frequency_hz=mains_hz, depth=depth, harmonics=harmonics))
    if chance(0.3):
        frequency_hz = rate_hz * log_uniform(rng, 1e-4, 0.45)
        ripples.append(Ripple(frequency_hz=frequency_hz, depth=log_uniform(rng, 0.002, 0.15)))
    if chance(0.3):
        fields["impulses"] = Impulses(
            rate_hz=min(log_uniform(rng, 3, 2000), rate_hz / 500),
            snr_db=rng.uniform(8, 35),
            decay_s=log_uniform(rng, 0.3, 30) / rate_hz,
        )
    if chance(0.2):
        fields["clip_db"] = rng.uniform(2, 20)
    if chance(0.5):
        bits = int(rng.choice([2, 3, 4, 8, 8, 8, 12]))
        noise_lsb = log_uniform(rng, 0.5, max(2**bits / 8, 1.2))
        fields["quantiser"] = Quantiser(bits=bits, noise_lsb=noise_lsb, level_at_zero=chance(0.4))
    return Impairments(ripples=tuple(ripples), **fields)


def _draw_spurs(rng: np.random.Generator, rate_hz: float) -> list[Spur]:
    strongest_db = rng.uniform(-30, 20)
    return [
        Spur(
            offset_hz=rng.uniform(-0.5, 0.5) * rate_hz,
            snr_db=strongest_db - (rng.uniform(0, 30) if number else 0),
            drift_hz=log_uniform(rng, 1e-7, 1e-3) * rate_hz if rng.random() < 0.7 else 0,
            drift_time_s=log_uniform(rng, 0.2, 30),
        )
        for number in range(int(log_uniform(rng, 1, 41)))
    ]
