import pytest
from hypothesis import given
from hypothesis import strategies as st

from lpiwatch.units import DECIBELS, DEGREES, FRACTION, HERTZ, METRES, SECONDS, WATTS, parse


@pytest.mark.parametrize(
    ("unit", "value", "spellings"),
    [
        (HERTZ, 2e6, [2e6, 2_000_000, "2e6", "2E+06", "2M", "2 MHz", "2MHZ", "2 MS/s", "2 Msps"]),
        (HERTZ, 2e6, ["2000k", "2000 KHz", "0.002 GHz", "2_000_000", " +2.\N{NO-BREAK SPACE}MHz "]),
        (
            SECONDS,
            100e-6,
            ["100 us", "100\N{MICRO SIGN}s", "0.1ms", "1e-4 s", "100000 ns", ".0001"],
        ),
        (SECONDS, 5400, ["90 min", "1.5h", "5400 seconds"]),
        (DECIBELS, -20, [-20, "-20", "-20 dB", "-20dBFS", "\N{MINUS SIGN}20 db"]),
        (DEGREES, 90, ["90\N{DEGREE SIGN}", "90 deg"]),
        (FRACTION, 0.05, [0.05, "5 %", "50000 ppm"]),
        (METRES, 300e3, ["300 km", "300000 m"]),
        (WATTS, 0.2, ["200 mW", "0.2 W"]),
    ],
)
def test_every_spelling_gives_exactly_the_same_value(unit, value, spellings):
    assert [parse(spelling, unit) for spelling in spellings] == [value] * len(spellings)


@pytest.mark.parametrize(
    ("unit", "typed", "cause"),
    [
        (HERTZ, "2 mhz", "milli or mega"),
        (HERTZ, "2m", "milli or mega"),
        (HERTZ, "2,048 MHz", "ambiguous"),
        (HERTZ, "10\N{SUPERSCRIPT SIX} Hz", "raised digit"),
        (SECONDS, "5m", "minutes or milliseconds"),
        (SECONDS, "5 MS", "not a time"),
        (SECONDS, "2 MHz", "not a time"),
        (DECIBELS, "-20 dBm", "not a level"),
        (HERTZ, "", "not a frequency"),
        (HERTZ, "1e999", "not inf"),
        (HERTZ, 10**400, "not inf"),
        (HERTZ, float("nan"), "not nan"),
        (HERTZ, True, "expected a frequency"),
        (HERTZ, [1], "expected a frequency"),
        (HERTZ, "1" * 10_000, "10000 characters"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_is_unclear_is_refused_with_the_cause(unit, typed, cause):
    with pytest.raises(ValueError, match=cause):
        parse(typed, unit)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_float_survives_being_written_down(value):
    assert parse(f"{value!r} Hz", HERTZ) == value
