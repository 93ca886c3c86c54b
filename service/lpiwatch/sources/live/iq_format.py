"""Our own IQ blocks: a msgpack header frame, then a frame of samples. See docs/receivers.md."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import msgpack

from lpiwatch.errors import BadInput
from lpiwatch.iq.datatypes import Datatype, complex_datatype
from lpiwatch.sources.refusals import Refused
from lpiwatch.sources.timeline import is_frequency, is_rate

VERSION = 1
MAX_HEADER_BYTES = 4096
MAX_BLOCK_BYTES = 64 << 20


@dataclass(frozen=True, slots=True)
class Header:
    stream: str  # new at each start of the sender
    index: int  # of the first sample; counts samples that the sender dropped, too
    rate_hz: float
    datatype: str
    frequency_hz: float | None = None
    time_ns: int | None = None  # UNIX time of the first sample
    segment: int = 0
    end: bool = False  # the stream stops here on purpose

    def pack(self) -> bytes:
        return msgpack.packb({"v": VERSION, **asdict(self)})


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 1 << 63


def is_time(value: Any) -> bool:
    return type(value) is int and abs(value) < 1 << 63  # the years 1678 to 2261


_FIELDS = {
    "stream": lambda value: type(value) is str,
    "index": _is_count,
    "rate_hz": lambda value: type(value) in (int, float) and is_rate(value),
    "datatype": lambda value: type(value) is str,
    "frequency_hz": lambda value: type(value) in (int, float) and is_frequency(value),
    "time_ns": is_time,
    "segment": _is_count,
    "end": lambda value: type(value) is bool,
}
_REQUIRED = ("stream", "index", "rate_hz", "datatype")
_datatype = lru_cache(maxsize=8)(complex_datatype)


def parse(frames: list[memoryview]) -> tuple[Header, Datatype]:
    """Check a whole message, or raise Refused."""
    if len(frames) != 2:
        raise _malformed(f"it has {len(frames)} frames, not 2; for GNU Radio use gnuradio+tcp://")
    if len(frames[0]) > MAX_HEADER_BYTES:
        raise Refused("oversized", f"refused an IQ header of over {MAX_HEADER_BYTES} bytes")
    try:
        fields = msgpack.unpackb(frames[0])
    except (ValueError, msgpack.UnpackException):
        fields = None
    if not isinstance(fields, dict):
        raise _malformed("its header is no msgpack map")
    if fields.get("v") != VERSION:
        raise Refused("version", f"refused an IQ block whose `v` is not {VERSION}")
    given = {name: fields[name] for name in _FIELDS if fields.get(name) is not None}
    for name, is_valid in _FIELDS.items():
        if not is_valid(given[name]) if name in given else name in _REQUIRED:
            raise _malformed(f"`{name}` is missing or out of range")
    header = Header(**given)
    try:
        datatype = _datatype(header.datatype)
    except BadInput as error:
        raise _malformed(str(error)) from None
    if len(frames[1]) % datatype.sample_bytes:
        raise _malformed(f"{len(frames[1])} bytes are no whole number of {datatype.name} samples")
    return header, datatype


def _malformed(cause: str) -> Refused:
    return Refused("malformed", f"refused an IQ block: {cause}")
