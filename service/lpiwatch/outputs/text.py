"""Published maps as lines of text: JSON for programs, and words for people."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from lpiwatch.logs import printable

Map = Mapping[str, Any]

UNKNOWN = "-"
_PREFIXES = {-3: "n", -2: "u", -1: "m", 0: "", 1: "k", 2: "M", 3: "G"}


def json_line(message: Map) -> str:
    """Return one line of ASCII, without its newline. A later version's bytes do no harm."""
    return json.dumps(message, separators=(",", ":"), default=str, skipkeys=True)


def quantity(value: float | None, unit: str, digits: int = 4) -> str:
    """Write 1.2e-3 and "s" as "1.2 ms"."""
    if value is not None:
        value = float(f"{value:.{digits}g}")  # first, so that 999.99 us becomes 1 ms
    if value is None or not math.isfinite(value):
        return UNKNOWN
    power = min(max(math.floor(math.log10(abs(value)) / 3), -3), 3) if value else 0
    return f"{value / 1000.0**power:.{max(digits, 3)}g} {_PREFIXES[power]}{unit}"


def decibels(value: float | None, unit: str = "dB") -> str:
    return UNKNOWN if value is None else f"{value:.1f} {unit}"


def percent(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.0%}"


def frequency(message: Map) -> str:
    """Return the frequency at RF, or else the signed offset from the band's centre."""
    if message.get("frequency_hz") is not None:
        return quantity(message["frequency_hz"], "Hz", 6)
    offset_hz = message.get("offset_hz")
    return ("+" if offset_hz is not None and offset_hz >= 0 else "") + quantity(offset_hz, "Hz")


def scan_period(message: Map) -> str:
    """Return the measured period of an `asp` or `emitter` map, or else its label."""
    if message.get("period_s") is None:
        return message.get("label") or UNKNOWN
    return f"{message['period_s']:.2f} s"


def line(message: Map) -> str:
    """Describe a message of any known topic."""
    about = "  ".join(filter(None, _DESCRIBE[message["topic"]](message)))
    return printable(f"{_when(message)}  {message['receiver']}  {message['topic']:9}  {about}")


def _when(message: Map) -> str:
    when = datetime.fromisoformat(message["published"])
    with suppress(TypeError, ValueError, ArithmeticError):  # the samples may have no time
        when = datetime.fromisoformat(message["time"])
        if message["topic"] == "asp":  # whose time is that of the history's start
            when += timedelta(seconds=message["sample_count"] / message["sample_rate_hz"])
    return when.replace(tzinfo=None).isoformat(" ", "milliseconds")


def _named(name: str, value: str) -> str:
    return "" if value == UNKNOWN else f"{name} {value}"


def _measurements(message: Map) -> list[str]:
    pattern = " staggered" if message["pri_levels_s"] else " jittered" * message["jittered"]
    return [
        _named("PRI", quantity(message["pri_s"], "s", 5) + pattern),
        _named("width", quantity(message["pulse_width_s"], "s", 3)),
        _named("at", frequency(message)),
        _named("SNR", decibels(message["snr_db"])),
    ]


def _detection(message: Map) -> list[str]:
    score = f"score {message['score']:.1f} over {message['threshold']:.1f}"
    return [message["emitter"], *_measurements(message), score]


def _emitter(message: Map) -> list[str]:
    change, before_s = message["change"], message["previous_period_s"]
    return [
        message["emitter"],
        (change or message["state"]).replace("scan_period", "new scan period"),
        *_measurements(message),
        _named("scan", scan_period(message)) + (f" (was {before_s:.2f} s)" if before_s else ""),
    ]


def _asp(message: Map) -> list[str]:
    return [
        message["emitter"],
        f"{message['label']} ({percent(message['confidence'])})",
        f"period {scan_period(message)}" if message["period_s"] is not None else "",
    ]


def _status(message: Map) -> list[str]:
    return [
        "ended" if message["final"] else message["health"],
        f"processed {message['samples_processed']:,}",
        f"lost {message['samples_lost']:,}",
        _named("noise floor", decibels(message["noise_floor_dbfs"], "dBFS")),
        "; ".join(message["problems"]),
    ]


_DESCRIBE = {"detection": _detection, "emitter": _emitter, "asp": _asp, "status": _status}
