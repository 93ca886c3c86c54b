"""Quantities as people type them: 2e6, "2M", "2 MHz", "2 MS/s", "100 us", "-20 dB"."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Annotated

from pydantic import BeforeValidator

MAX_LENGTH = 64
_QUANTITY = re.compile(r"([+-]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)\s*(\D*)")
_LARGE = {"k": "1e3", "K": "1e3", "M": "1e6", "G": "1e9", "g": "1e9"}
_SMALL = {"m": "1e-3", "u": "1e-6", "μ": "1e-6", "n": "1e-9"}


@dataclass(frozen=True)
class Unit:
    """Factors are text, so that "100 us" is exactly the float 100e-6."""

    description: str
    symbols: Mapping[str, str]  # lower case, since case carries no meaning here
    prefixes: Mapping[str, str] = field(default_factory=dict)  # here it does
    ambiguous: Mapping[str, str] = field(default_factory=dict)  # suffix, then its readings


def _same(*symbols: str) -> dict[str, str]:
    return dict.fromkeys(symbols, "1")


_RATES = ("", "hz", "s/s", "sa/s", "sps", "samples/s")
HERTZ = Unit(
    'a frequency, such as 2e6 or "2 MHz"',
    _same(*_RATES),
    _LARGE,
    {f"m{symbol}": "milli or mega; write M for mega" for symbol in _RATES},
)
SECONDS = Unit(
    'a time, such as 0.1 or "100 us"',
    _same("", "s", "sec", "secs", "second", "seconds")
    | dict.fromkeys(("min", "mins", "minute", "minutes"), "60")
    | dict.fromkeys(("h", "hr", "hour", "hours"), "3600"),
    _SMALL,
    {"m": "minutes or milliseconds; write min or ms"},
)
DECIBELS = Unit('a level, such as -20 or "-20 dB"', _same("", "db", "dbfs", "dbi", "dbc"))
DEGREES = Unit('an angle, such as 90 or "90 deg"', _same("", "°", "deg", "degree", "degrees"))
FRACTION = Unit('a fraction, such as 0.05 or "5 %"', {"": "1", "%": "1e-2", "ppm": "1e-6"})
METRES = Unit('a distance, such as "300 km"', _same("", "m"), {"k": "1e3", "K": "1e3"})
WATTS = Unit('a power, such as "200 kW"', _same("", "w"), _LARGE | _SMALL)
NUMBER = Unit('a number, such as 0.5 or "2k"', _same(""), _LARGE)


def parse(value: object, unit: Unit) -> float:
    """Return `value` in the base unit, or raise ValueError with the cause."""
    if isinstance(value, str):
        number = _parse_text(value, unit)
    elif isinstance(value, bool) or not hasattr(value, "__float__"):
        raise ValueError(f"expected {unit.description}")
    else:
        number = float(Decimal(value)) if isinstance(value, int) else float(value)
    if not math.isfinite(number):
        raise ValueError(f"expected {unit.description}, not {number}")
    return number


def _parse_text(typed: str, unit: Unit) -> float:
    # NFKC turns a no-break space into a space, and the micro sign into mu.
    text = unicodedata.normalize("NFKC", typed).replace("\N{MINUS SIGN}", "-").strip()
    if len(text) > MAX_LENGTH:
        raise ValueError(f"expected {unit.description}, not {len(text)} characters")
    if any(char.isdigit() and not char.isdecimal() for char in typed):  # NFKC lowers them
        raise ValueError(f"{typed!r} has a raised digit: write a power of ten as in 2e6")
    if re.search(r"\d,\d", text):
        raise ValueError(f"{typed!r} is ambiguous: write decimals with a point, and no comma")
    if match := _QUANTITY.fullmatch(text):
        digits, suffix = match[1], match[2].replace(" ", "")
        prefix, symbol = suffix[:1], suffix[1:].lower()
        if readings := unit.ambiguous.get(prefix + symbol):
            raise ValueError(f"{typed!r} could mean {readings}")
        if factor := unit.symbols.get(suffix.lower()):
            return float(Decimal(digits) * Decimal(factor))
        if prefix in unit.prefixes and unit.symbols.get(symbol) == "1":
            return float(Decimal(digits) * Decimal(unit.prefixes[prefix]))
    raise ValueError(f"{typed!r} is not {unit.description}")


Hertz = Annotated[float, BeforeValidator(partial(parse, unit=HERTZ))]
Seconds = Annotated[float, BeforeValidator(partial(parse, unit=SECONDS))]
Decibels = Annotated[float, BeforeValidator(partial(parse, unit=DECIBELS))]
Degrees = Annotated[float, BeforeValidator(partial(parse, unit=DEGREES))]
Fraction = Annotated[float, BeforeValidator(partial(parse, unit=FRACTION))]
Metres = Annotated[float, BeforeValidator(partial(parse, unit=METRES))]
Watts = Annotated[float, BeforeValidator(partial(parse, unit=WATTS))]
Number = Annotated[float, BeforeValidator(partial(parse, unit=NUMBER))]
