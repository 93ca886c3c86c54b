"""The ranges that a scene's values may take. They keep the arithmetic finite and bounded."""

from typing import Annotated

from pydantic import Field

from lpiwatch.units import Decibels, Fraction, Hertz, Seconds

MAX_HZ = 1e12
MAX_S = 1e8

Level = Annotated[Decibels, Field(ge=-200, le=200)]
Offset = Annotated[Hertz, Field(ge=-MAX_HZ, le=MAX_HZ)]
Span = Annotated[Hertz, Field(ge=0, le=MAX_HZ)]
Frequency = Annotated[Hertz, Field(ge=1e-3, le=MAX_HZ)]
Instant = Annotated[Seconds, Field(ge=-MAX_S, le=MAX_S)]
Duration = Annotated[Seconds, Field(ge=1e-9, le=MAX_S)]
Share = Annotated[Fraction, Field(ge=0, le=1)]


def power_ratio(level_db: float) -> float:
    return 10 ** (level_db / 10)
