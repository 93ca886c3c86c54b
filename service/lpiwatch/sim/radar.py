"""A radar: when its pulses come, how strong they are, and their samples."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, ValidationError, field_validator, model_validator

from lpiwatch.sim.antenna import Antenna, Fading, Link
from lpiwatch.sim.fields import Duration, Instant, Level, Offset, Span, power_ratio
from lpiwatch.sim.keyed import derive, generator, uniform
from lpiwatch.sim.phasor import Signal, phasors
from lpiwatch.sim.pulse import MARGIN, add_pulses, pulse_template, receiver_response
from lpiwatch.sim.waveforms import Plain, Waveform
from lpiwatch.toml_file import Table
from lpiwatch.units import Degrees, Fraction

# Jittered intervals add up to their mean over this many pulses, so that the time of any pulse
# can be found without all the pulses before it.
JITTER_RUN = 1024


class Radar(Table):
    """A train of pulses. With no `pulse_width_s` they fill the PRI: a continuous wave."""

    name: str = Field(default="radar", max_length=100)
    waveform: Waveform = Plain()
    pri_s: Duration | tuple[Duration, ...]  # several intervals make a staggered frame
    pulse_width_s: Duration | None = None
    jitter: Fraction = Field(default=0.0, ge=0, le=0.5)  # each interval is off by up to this share
    jitter_accumulates: bool = True  # or else each pulse stays near its place on a fixed grid
    offset_hz: Offset = 0.0
    hop_hz: Span = 0.0  # each pulse has a random carrier within this span
    phase: Literal["locked", "free", "random"] = "locked"
    start_s: Instant = 0.0
    stop_s: Instant | None = None
    pulses: Annotated[int, Field(ge=1, le=10**9)] | None = None  # in a burst
    burst_period_s: Duration | None = None
    snr_db: Level | None = None  # with both antennas facing
    link: Link | None = None
    antenna: Antenna | None = None
    bearing_deg: Degrees = 0.0  # from the receiver
    fading: Fading | None = None

    @field_validator("pri_s", mode="wrap")
    @classmethod
    def _one_error(cls, value: Any, check: Any) -> Any:
        """Report the error of the form that was written, not one for each form."""
        try:
            return check(value)
        except ValidationError as error:
            cause = error.errors()[-1 if isinstance(value, list | tuple) else 0]["msg"]
            raise ValueError(cause.removeprefix("Value error, ")) from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 1 <= len(self.levels_s) <= 64:
            raise ValueError("pri_s needs 1 to 64 intervals")
        if self.width_s > min(self.levels_s) * (1 + 1e-9):
            raise ValueError("pulse_width_s is longer than pri_s")
        if self.snr_db is not None and self.link is not None:
            raise ValueError("give snr_db or link, not both")
        if self.stop_s is not None and self.stop_s <= self.start_s:
            raise ValueError("stop_s must come after start_s")
        if self.burst_period_s is not None and self.burst_period_s < self.burst_s:
            raise ValueError("burst_period_s needs pulses, and must be longer than they take")
        return self

    @property
    def levels_s(self) -> tuple[float, ...]:
        return self.pri_s if isinstance(self.pri_s, tuple) else (self.pri_s,)

    @property
    def frame_s(self) -> float:
        """The PRI; the sum of its levels if staggered, and the mean if jittered."""
        return sum(self.levels_s)

    @property
    def width_s(self) -> float:
        return self.pulse_width_s or min(self.levels_s)

    @property
    def burst_s(self) -> float:
        """From the first pulse of a burst to the end of its last, without jitter."""
        if self.pulses is None:
            return math.inf
        return float(self._grid_s(np.array(self.pulses - 1))) + self.width_s

    @property
    def bandwidth_hz(self) -> float:
        """Of one pulse, as sent."""
        return self.waveform.span_hz(self.width_s)

    def band_hz(self, rate_hz: float) -> tuple[float, float]:
        """Return the edges of what the receiver sees, all hops included."""
        half = (self.bandwidth_hz + self.hop_hz) / 2
        low, high = np.clip(self.offset_hz + np.array([-half, half]), -rate_hz / 2, rate_hz / 2)
        return float(low), float(high)

    def facing_snr_db(self, rate_hz: float) -> float:
        if self.link is not None:
            return self.link.snr_db(rate_hz)
        if self.snr_db is None:
            raise ValueError("give snr_db or link")
        return self.snr_db

    def gain(
        self, t_s: ArrayLike, seed: int = 0, own_antenna: Antenna | None = None
    ) -> NDArray[np.float64]:
        """Return the received power as a share of that with both antennas facing."""
        gain = np.ones(np.shape(t_s))
        if self.antenna is not None:
            gain *= self.antenna.gain(t_s)
        if own_antenna is not None:
            gain *= own_antenna.gain(t_s, self.bearing_deg)
        if self.fading is not None:
            gain *= self.fading.gain(t_s, seed)
        return gain

    def pulse_times_s(self, from_s: float, to_s: float, seed: int = 0) -> NDArray[np.float64]:
        """Return the leading edge of each pulse that overlaps the range."""
        return self._pulses(from_s, to_s, seed)[1]

    def burst_span_s(self, burst: int, seed: int = 0) -> tuple[float, float]:
        """Return when the first pulse of a burst begins and its last ends."""
        assert self.pulses
        ends = (burst * self.pulses, (burst + 1) * self.pulses - 1)
        first_s, last_s = (float(self._times_s(np.array([end]), seed)[0]) for end in ends)
        return first_s, last_s + self.width_s

    def add_to(
        self,
        signal: Signal,
        rate_hz: float,
        *,
        start: int = 0,
        seed: int = 0,
        noise_power: float = 1.0,
        snr_db: float | None = None,
        own_antenna: Antenna | None = None,
    ) -> None:
        """Add this radar to `signal`, whose first sample has the index `start`."""
        reach_s = (start - MARGIN - 4) / rate_hz, (start + len(signal) + MARGIN) / rate_hz
        numbers, times_s = self._pulses(*reach_s, seed)
        if not len(numbers):
            return
        facing = power_ratio(self.facing_snr_db(rate_hz) if snr_db is None else snr_db)
        gains = self.gain(times_s + self.width_s / 2, seed, own_antenna)
        amplitudes = np.sqrt(noise_power * facing * gains)
        cycles = np.full(len(numbers), derive(seed, "phase") / 2**63)
        if self.phase == "free":
            cycles += self.offset_hz * times_s
        if self.phase == "random" or self.hop_hz:
            cycles = uniform(derive(seed, "phase"), numbers)
        shifts = np.zeros(len(numbers))
        if self.hop_hz:  # the filter then weighs each pulse whole, by its carrier
            hops = uniform(derive(seed, "hop"), numbers) - 0.5
            shifts = (self.offset_hz + self.hop_hz * hops) / rate_hz
            amplitudes *= receiver_response(shifts)
        carrier_hz = 0.0 if self.hop_hz else self.offset_hz
        template = pulse_template(self.waveform, self.width_s, carrier_hz, float(rate_hz))
        weights = (amplitudes * phasors(cycles)).astype(np.complex64)
        length = math.ceil(self.width_s * rate_hz) + 2 * MARGIN + 2
        add_pulses(signal, start, template, length, times_s * rate_hz, weights, shifts)

    def _pulses(
        self, from_s: float, to_s: float, seed: int
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return the serial numbers and leading edges of the pulses that overlap the range."""
        levels, frame_s = len(self.levels_s), self.frame_s
        # A walk strays by 9.2 jitters rms at most, so it does not reach 80.
        slack_s = self.jitter * frame_s / levels * (80 if self.jitter_accumulates else 1)
        early_s = from_s - self.start_s - self.width_s - slack_s
        late_s = to_s - self.start_s + slack_s
        if self.pulses and self.burst_period_s:
            first, last = (self._number_at(t_s) for t_s in (early_s, late_s))
        else:
            first, last = (math.floor(t_s / frame_s) * levels for t_s in (early_s, late_s))
        end = last + levels + 1
        if self.pulses and not self.burst_period_s:
            end = min(end, self.pulses)
        numbers = np.arange(max(first, 0), end, dtype=np.int64)
        times_s = self._times_s(numbers, seed)
        until_s = to_s if self.stop_s is None else min(to_s, self.stop_s)
        keep = (times_s + self.width_s > from_s) & (times_s < until_s)
        return numbers[keep], times_s[keep]

    def _times_s(self, numbers: NDArray[np.int64], seed: int) -> NDArray[np.float64]:
        if self.pulses and self.burst_period_s:
            bursts, places = np.divmod(numbers, self.pulses)
            times_s = self.start_s + bursts * self.burst_period_s + self._grid_s(places)
        else:
            times_s = self.start_s + self._grid_s(numbers)
        if self.jitter and len(numbers):
            times_s += self.jitter * self.frame_s / len(self.levels_s) * self._strays(numbers, seed)
        return times_s

    def _number_at(self, t_s: float) -> int:
        """Return the first pulse of the last frame begun by `t_s`, in repeating bursts."""
        assert self.pulses and self.burst_period_s
        burst, within_s = divmod(t_s, self.burst_period_s)
        place = int(within_s / self.frame_s) * len(self.levels_s)
        return int(burst) * self.pulses + min(place, self.pulses - 1)

    def _grid_s(self, places: NDArray[np.int64]) -> NDArray[np.float64]:
        frames, levels = np.divmod(places, len(self.levels_s))
        return frames * self.frame_s + np.cumsum((0, *self.levels_s))[levels]

    def _strays(self, numbers: NDArray[np.int64], seed: int) -> NDArray[np.float64]:
        """Return how far each of consecutive pulses is off its place, in units of the jitter."""
        if not self.jitter_accumulates:
            return uniform(derive(seed, "jitter"), numbers) - 0.5
        first_run = int(numbers[0]) // JITTER_RUN
        walks = []
        for run in range(first_run, int(numbers[-1]) // JITTER_RUN + 1):
            rng = generator(seed, "jitter", run)
            steps = rng.random(JITTER_RUN // 2)
            walks.append(np.cumsum(np.r_[0, rng.permutation(np.r_[steps, -steps])[:-1]]))
        return np.concatenate(walks)[numbers - first_run * JITTER_RUN]
