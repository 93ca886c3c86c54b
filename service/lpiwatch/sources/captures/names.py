"""What recorders write into their file names. Only a whole, known pattern is believed."""

import re
from dataclasses import dataclass

from lpiwatch.iq.timestamps import parse_time_ns

_NUMBER = r"\d{1,15}(?:\.\d{1,12})?"
_STAMP = r"(?P<date>\d{8})[_T](?P<time>\d{6})"
_HERTZ = rf"(?P<frequency>{_NUMBER}[kMG]?)Hz"
_PATTERNS = [
    (writer, re.compile(pattern, re.IGNORECASE))
    for writer, pattern in (
        ("gqrx", rf"gqrx_{_STAMP}_(?P<frequency>\d{{1,15}})_(?P<rate>\d{{1,15}})_fc"),
        ("rtl_433", rf"_(?P<frequency>{_NUMBER}M)_(?P<rate>{_NUMBER}k)(?![a-z0-9])"),
        ("rtl_433", rf"_{_HERTZ}_(?P<rate>{_NUMBER}[kMG]?)sps"),
        # These two write local time, of a zone that they do not name.
        ("hackrf_transfer", rf"HackRF_\d{{8}}_\d{{6}}Z_{_HERTZ}"),
        ("SDR++", rf"baseband_{_HERTZ}_"),
        ("SDR#", rf"SDRSharp_{_STAMP}Z_{_HERTZ}"),
        ("SDRuno", rf"SDRuno_{_STAMP}Z_{_HERTZ}"),
        ("HDSDR", rf"HDSDR_{_STAMP}Z_{_HERTZ}"),
        ("KiwiSDR", rf"{_STAMP}Z_(?P<frequency>\d{{1,15}})_(?:.*_)?iq\.wav"),
    )
]
_PREFIXES = {"k": "e3", "m": "e6", "g": "e9"}


@dataclass(frozen=True, slots=True)
class Named:
    writer: str = ""
    rate_hz: float | None = None
    frequency_hz: float | None = None
    time_ns: int | None = None


def read_name(name: str) -> Named:
    for writer, pattern in _PATTERNS:
        if match := pattern.search(name):
            parts = match.groupdict()
            return Named(
                writer, _hertz(parts.get("rate")), _hertz(parts["frequency"]), _time(parts)
            )
    return Named()


def _hertz(text: str | None) -> float | None:
    if text is None:
        return None
    return float(text[:-1] + _PREFIXES.get(text[-1].lower(), text[-1]))


def _time(parts: dict[str, str]) -> int | None:
    try:
        return parse_time_ns(f"{parts['date']}T{parts['time']}")
    except (KeyError, ValueError):
        return None
