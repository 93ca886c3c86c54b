"""A scene: a simulated receiver and all that it hears."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AliasChoices, Field, ValidationInfo, field_validator, model_validator

from lpiwatch import toml_file
from lpiwatch.errors import BadInput
from lpiwatch.iq.datatypes import parse_datatype
from lpiwatch.iq.samples import LEVELS
from lpiwatch.sim.antenna import Antenna
from lpiwatch.sim.fields import Duration, Frequency, power_ratio
from lpiwatch.sim.impairments import FILTER_REACH, Impairments
from lpiwatch.sim.keyed import derive
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.phasor import Signal
from lpiwatch.sim.pulse import MARGIN, MAX_POINTS, points_per_sample
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.traffic.draws import Traffic
from lpiwatch.units import Decibels, Hertz

DEFAULT_SCENE = Path(__file__).with_name("default_scene.toml")
DATATYPES = {"cf32_le": np.float32, "ci16_le": np.int16, "ci8": np.int8, "cu8": np.uint8}
MAX_EMITTERS = 32
MAX_TRAFFIC_RATIO = 100  # of the rate at which traffic is made, to the receiver's
MAX_TRAFFIC_STEP = 1 << 23  # samples that are made at once
MAX_ECHO_SAMPLES = 1024


class Scene(toml_file.Table):
    """With no `duration_s` it never ends."""

    version: Literal[1] = 1
    rate_hz: Hertz = Field(default=2e6, ge=1e3, le=1e9)
    duration_s: Duration | None = None
    seed: int = 0
    frequency_hz: Frequency | None = None
    noise_dbfs: Annotated[Decibels, Field(ge=-150, le=0)] = -30.0
    datatype: Literal["cf32_le", "ci16_le", "ci8", "cu8"] = "cf32_le"
    antenna: Antenna | None = None  # ours; none hears all directions alike
    radars: tuple[Radar, ...] = Field(
        default=(), max_length=MAX_EMITTERS, validation_alias=AliasChoices("radars", "radar")
    )
    traffic: tuple[Traffic, ...] = Field(default=(), max_length=MAX_EMITTERS)
    impairments: Impairments = Impairments()

    @field_validator("antenna", mode="before")
    @classmethod
    def _wide_by_default(cls, value: Any) -> Any:
        return {"pattern": "receiver"} | value if isinstance(value, dict) else value

    @field_validator("datatype", mode="before")
    @classmethod
    def _any_spelling(cls, name: Any) -> Any:
        with suppress(BadInput):  # the field's own error then lists the choices
            return parse_datatype(str(name)).name
        return name

    @field_validator("radars")
    @classmethod
    def _completed(cls, radars: tuple[Radar, ...], scene: ValidationInfo) -> tuple[Radar, ...]:
        """Number those without a name, since truth is scored by name, and tune their links."""
        completed, frequency_hz = [], scene.data.get("frequency_hz")
        for number, radar in enumerate(radars, 1):
            if "name" not in radar.model_fields_set:
                radar = radar.replace(name=f"radar {number}")
            if frequency_hz and radar.link and "frequency_hz" not in radar.link.model_fields_set:
                radar = radar.replace(link=radar.link.replace(frequency_hz=frequency_hz))
            completed.append(radar)
        return tuple(completed)

    @model_validator(mode="after")
    def _check_against_rate(self) -> Self:
        for key, problems in {
            "radars": [_radar_problem(radar, self.rate_hz) for radar in self.radars],
            "traffic": [_traffic_problem(traffic, self.rate_hz) for traffic in self.traffic],
        }.items():
            for number, problem in enumerate(problems, 1):
                if problem:
                    raise ValueError(f"{key}[{number}]: {problem}")
        if sum(_points(radar, self.rate_hz) for radar in self.radars) > MAX_POINTS:
            raise ValueError("the radars' pulses are too long or too wide to draw at this rate")
        if any(abs(spur.offset_hz) > self.rate_hz / 2 for spur in self.impairments.spurs):
            raise ValueError(f"impairments.spurs: {_outside(self.rate_hz)}")
        return self

    def conversion_problem(self) -> str | None:
        """Say whether the datatype spoils the stated SNRs. A scene may mean it to."""
        if self.datatype == "cf32_le":
            return None
        levels_db = [radar.facing_snr_db(self.rate_hz) for radar in self.radars]
        peak_dbfs = self.noise_dbfs + max([6, *levels_db, *(each.snr_db for each in self.traffic)])
        if peak_dbfs > 0:
            return f"{self.datatype} clips a peak of {peak_dbfs:+.0f} dBFS; lower noise_dbfs"
        steps = LEVELS[np.dtype(DATATYPES[self.datatype])][1]
        if power_ratio(self.noise_dbfs) * steps**2 < 0.5:
            return f"the noise is under half a step of {self.datatype}; raise noise_dbfs"
        return None

    @property
    def sample_count(self) -> int | None:
        return None if self.duration_s is None else round(self.duration_s * self.rate_hz)

    def radar_seed(self, index: int) -> int:
        """Return the seed behind the jitter, phases and fading of `radars[index]`."""
        return derive(self.seed, "radar", index)

    def render(self, start: int, count: int) -> Signal:
        """Return `count` samples from the index `start` on, with full scale at 1."""
        reach = FILTER_REACH if self.impairments.roll_off else 0
        noise_power = power_ratio(self.noise_dbfs)
        signal = white_noise(self.seed, start - reach, count + 2 * reach, noise_power)
        self.add_emitters(signal, start - reach, noise_power)
        self.impairments.apply(signal, self.rate_hz, start - reach, self.seed, noise_power)
        return signal[reach : reach + count]

    def add_emitters(self, signal: Signal, start: int, noise_power: float) -> None:
        """Add the radars and the traffic, at their SNRs over `noise_power`."""
        for index, radar in enumerate(self.radars):
            radar.add_to(
                signal,
                self.rate_hz,
                start=start,
                seed=self.radar_seed(index),
                noise_power=noise_power,
                own_antenna=self.antenna,
            )
        for index, traffic in enumerate(self.traffic):
            seed = derive(self.seed, "traffic", index)
            traffic.add_to(signal, self.rate_hz, start=start, seed=seed, noise_power=noise_power)


def _radar_problem(radar: Radar, rate_hz: float) -> str | None:
    if radar.snr_db is None and radar.link is None:
        return "give snr_db or link"
    if radar.facing_snr_db(rate_hz) > 200:
        return "the link gives an SNR above 200 dB"
    if min(*radar.levels_s, radar.burst_period_s or math.inf) * rate_hz < 2:
        return "its pulses are less than two samples apart"
    low_hz, high_hz = radar.band_hz(rate_hz)
    return _outside(rate_hz) if low_hz == high_hz else None


def _traffic_problem(traffic: Traffic, rate_hz: float) -> str | None:
    layout = traffic.layout(rate_hz)
    if layout.rate_hz > MAX_TRAFFIC_RATIO * rate_hz:
        return "it is too wide for this rate"
    if layout.step > MAX_TRAFFIC_STEP:
        return "its frames or gaps are too long for its bandwidth"
    if any(echo.delay_s * layout.rate_hz > MAX_ECHO_SAMPLES for echo in traffic.echoes):
        return f"an echo may be {MAX_ECHO_SAMPLES / layout.rate_hz:.3g} s late at most"
    outside = abs(traffic.offset_hz + layout.centre_hz) >= (rate_hz + layout.rate_hz) / 2
    return _outside(rate_hz) if outside else None


def _outside(rate_hz: float) -> str:
    return f"offset_hz lies outside the band, which ends {rate_hz / 2:g} Hz from its centre"


def _points(radar: Radar, rate_hz: float) -> float:
    fine = points_per_sample(radar.waveform, radar.width_s, radar.offset_hz, rate_hz)
    return fine * (radar.width_s * rate_hz + 2 * MARGIN)


def load_scene(path: Path | None, snr_db: float | None = None, **overrides: Any) -> Scene:
    """Read a scene file, or with no path the default scene.

    `snr_db` replaces that of every radar. Overrides that are None are passed over.
    """
    data = toml_file.read(path or DEFAULT_SCENE)
    data |= {key: value for key, value in overrides.items() if value is not None}
    radars = data.get("radars", data.get("radar"))
    for radar in radars if snr_db is not None and isinstance(radars, list) else ():
        if isinstance(radar, dict):
            radar |= {"snr_db": snr_db, "link": None}
    return toml_file.validate(Scene, data, str(path or "the default scene"))


def default_scene() -> Scene:
    return load_scene(None)
