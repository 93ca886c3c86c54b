"""Antenna patterns and their turning, fading, and the link budget."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from lpiwatch.sim.fields import Duration, Frequency, Instant, Level
from lpiwatch.sim.keyed import generator
from lpiwatch.toml_file import Table
from lpiwatch.units import Decibels, Degrees, Metres, Watts

# k1 in the scan paper's pattern, sinc(k1 sin(angle / 2)) squared. Its elevation factor differs
# from 1 by under 0.002 dB and is left out.
PAPER_APERTURES = {"radar": 40.0, "receiver": 3.55}
UNIFORM_SIDELOBE_DB = -13.26
LIGHT_M_PER_S = 299_792_458.0
THERMAL_NOISE_DBW_PER_HZ = -203.98  # kT at 290 K
_FADING_TONES = 16


class PeriodChange(Table):
    at_s: Instant = Field(ge=0)
    period_s: Duration | None = None  # none: the antenna stops


class Antenna(Table):
    """An antenna that turns in azimuth, or stands still if it has no period."""

    period_s: Duration | None = None
    start_deg: Degrees = 0.0  # off the line of sight, at time zero
    clockwise: bool = False
    pattern: Literal["radar", "receiver"] = "radar"
    beamwidth_deg: Annotated[Degrees, Field(ge=0.01, le=360)] | None = None
    sidelobe_db: Annotated[Decibels, Field(ge=-80, le=-13)] | None = None
    changes: tuple[PeriodChange, ...] = Field(default=(), max_length=1000)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if any(late.at_s <= early.at_s for early, late in pairwise(self.changes)):
            raise ValueError("changes must be in order of at_s")
        return self

    def period_at(self, t_s: float) -> float | None:
        periods = [change.period_s for change in self.changes if change.at_s <= t_s]
        return periods[-1] if periods else self.period_s

    def angle_deg(self, t_s: ArrayLike) -> NDArray[np.float64]:
        times = np.asarray(t_s, np.float64)
        speed = 1 / self.period_s if self.period_s else 0.0
        turns = speed * times
        for change in self.changes:
            before, speed = speed, 1 / change.period_s if change.period_s else 0.0
            turns = turns + (speed - before) * np.maximum(times - change.at_s, 0)
        return self.start_deg + (-360 if self.clockwise else 360) * turns

    def gain(self, t_s: ArrayLike, bearing_deg: float = 0.0) -> NDArray[np.float64]:
        """Return the power gain towards `bearing_deg`, as a share of that on the boresight."""
        taper, half_power = _taylor_shape(self.sidelobe_db)
        aperture = PAPER_APERTURES[self.pattern]
        if self.beamwidth_deg is not None:
            aperture = half_power / math.sin(math.radians(self.beamwidth_deg) / 4)
        off_axis = np.radians(self.angle_deg(t_s) - bearing_deg)
        return _taylor_pattern(aperture * np.sin(off_axis / 2), taper)


def _taylor_pattern(u: NDArray[np.float64], taper: float) -> NDArray[np.float64]:
    """Taylor's one-parameter line source. With no taper it is the uniform aperture's sinc."""
    squared = u**2 - taper**2
    root = np.maximum(np.sqrt(np.abs(squared)), 1e-9)
    field = np.sin(root)
    if not taper:
        return (field / root) ** 2
    field = np.where(squared < 0, np.sinh(np.minimum(root, taper)), field)
    return (field / root * taper / math.sinh(taper)) ** 2


@lru_cache(maxsize=256)
def _taylor_shape(sidelobe_db: float | None) -> tuple[float, float]:
    """Return the taper that gives this first sidelobe, and the u of its half-power point."""
    grid = np.linspace(1e-6, 12, 2048)
    taper = 0.0
    if sidelobe_db is not None and sidelobe_db < UNIFORM_SIDELOBE_DB:
        lowered_db = 20 * np.log10(np.sinh(grid) / grid)
        taper = float(np.interp(UNIFORM_SIDELOBE_DB - sidelobe_db, lowered_db, grid))
    main_lobe = grid[grid < math.hypot(math.pi, taper)]
    return taper, float(np.interp(-0.5, -_taylor_pattern(main_lobe, taper), main_lobe))


class Fading(Table):
    """Slow log-normal fading: `depth_db` rms, changing over about `time_s`."""

    depth_db: Decibels = Field(ge=0, le=30)
    time_s: Duration = 1.0

    def gain(self, t_s: ArrayLike, seed: int = 0) -> NDArray[np.float64]:
        rng = generator(seed, "fading")
        scaled = np.asarray(t_s, np.float64) / self.time_s
        speeds, phases = rng.normal(size=_FADING_TONES), rng.uniform(0, 2 * np.pi, _FADING_TONES)
        wave = sum(np.cos(w * scaled + phase) for w, phase in zip(speeds, phases, strict=True))
        return np.asarray(10 ** (self.depth_db * math.sqrt(2 / _FADING_TONES) / 10 * wave))

    def amplitudes(self, start: int, count: int, rate_hz: float, seed: int) -> NDArray[np.float32]:
        """Return the amplitude gain of consecutive samples, as straight lines between knots."""
        spacing = int(np.clip(self.time_s * rate_hz / 64, 1, 4096))
        knots = np.arange(start // spacing, (start + count - 1) // spacing + 2) * spacing
        values = np.sqrt(self.gain(knots / rate_hz, seed)).astype(np.float32)[:, None]
        ramp = np.arange(spacing, dtype=np.float32) / spacing
        lines = (values[:-1] + np.diff(values, axis=0) * ramp).astype(np.float32, copy=False)
        return lines.ravel()[start % spacing :][:count]


class Link(Table):
    """A one-way path in free space. The defaults are the scan paper's, bar the noise figure."""

    power_w: Watts = Field(default=200e3, ge=1e-12, le=1e12)
    frequency_hz: Frequency = 440e6
    range_m: Metres = Field(default=300e3, ge=1, le=1e12)
    radar_gain_db: Level = 22.5
    receiver_gain_db: Level = 5.0
    loss_db: Level = 6.0
    noise_figure_db: Level = 5.0

    @property
    def received_dbw(self) -> float:
        """With both antennas facing."""
        path_db = 20 * math.log10(LIGHT_M_PER_S / self.frequency_hz / (4 * math.pi * self.range_m))
        gains_db = self.radar_gain_db + self.receiver_gain_db - self.loss_db
        return 10 * math.log10(self.power_w) + gains_db + path_db

    def snr_db(self, rate_hz: float) -> float:
        noise_dbw = THERMAL_NOISE_DBW_PER_HZ + 10 * math.log10(rate_hz) + self.noise_figure_db
        return self.received_dbw - noise_dbw
