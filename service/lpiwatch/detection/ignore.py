"""Known emitters that the user does not want reported."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from lpiwatch.detection.results import Measurement
from lpiwatch.units import Hertz, Seconds


class IgnoreRule(BaseModel):
    """Matches a signal that meets every condition given. An unknown value meets none."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    pri: Seconds | None = Field(None, gt=0)
    pri_tolerance: float = Field(0.01, gt=0, lt=1)  # as a fraction of `pri`
    frequency: tuple[Hertz, Hertz] | None = None  # RF band that holds the signal's centre
    offset: tuple[Hertz, Hertz] | None = None  # the same, from the centre of the sampled band

    @model_validator(mode="after")
    def _has_condition(self) -> Self:
        if self.pri is None and self.frequency is None and self.offset is None:
            raise ValueError("an ignore rule needs a pri, a frequency band or an offset band")
        return self

    def matches(self, measurement: Measurement, centre_hz: float | None) -> bool:
        offset_hz = measurement.offset_hz
        frequency_hz = None if centre_hz is None or offset_hz is None else centre_hz + offset_hz
        pri_range_s = None
        if self.pri is not None:
            pri_range_s = (self.pri * (1 - self.pri_tolerance), self.pri * (1 + self.pri_tolerance))
        return (
            _within(measurement.pri_s, pri_range_s)
            and _within(frequency_hz, self.frequency)
            and _within(offset_hz, self.offset)
        )


def _within(value: float | None, edges: tuple[float, float] | None) -> bool:
    return edges is None or (value is not None and min(edges) <= value <= max(edges))
