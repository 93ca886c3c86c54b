"""MIDAS BLUE files of type 1000: a 512-byte header, samples, and keywords."""

import math
import struct
from fractions import Fraction
from functools import partial
from pathlib import Path

from lpiwatch.errors import BadInput
from lpiwatch.iq.clock import NS_PER_S
from lpiwatch.iq.datatypes import Datatype
from lpiwatch.iq.timestamps import is_plausible
from lpiwatch.sources.captures.layout import SHORT_FILE_NOTICE, Layout, Run, flagged_datatype
from lpiwatch.sources.captures.store import MappedStore
from lpiwatch.sources.options import SourceOptions

MAGIC = b"BLUE"
_HEADER_BYTES = 512
_MAX_KEYWORD_BYTES = 1 << 20
_ORDERS = {b"EEEI": "<", b"IEEE": ">"}
_STRUCT_CODES = {"B": "b", "I": "h", "L": "i", "X": "q", "F": "f", "D": "d"}
_FREQUENCY_UNITS = 3
_FROM_1950_TO_1970_S = 631_152_000


def read_blue(path: Path, options: SourceOptions) -> Layout:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        order, data_order = _ORDERS.get(header[4:8]), _ORDERS.get(header[8:12])
        if len(header) < _HEADER_BYTES or not order or not data_order:
            raise BadInput("the BLUE header is cut or damaged")
        detached, extension_block, extension_bytes, offset, size, kind, form, timecode_s = (
            struct.unpack_from(order + "i8xiiddi2s2xd", header, 12)
        )
        file.seek(max(0, extension_block) * _HEADER_BYTES)
        extension = file.read(min(max(0, extension_bytes), _MAX_KEYWORD_BYTES))
    start_s, step_s, units = struct.unpack_from(order + "ddi", header, 256)
    if kind // 1000 != 1:
        raise BadInput(f"BLUE type {kind} holds frames or records; samples are type 1000")
    if units == _FREQUENCY_UNITS:
        raise BadInput("it holds a spectrum, not samples")
    if not (0 <= offset < 2**62 and 0 <= size < 2**62):
        raise BadInput("the BLUE header's data offset or size is damaged")

    datatype = flagged_datatype(options) or _datatype(form.decode("latin-1"), data_order)
    data = path.with_suffix(".det") if detached else path
    if not data.is_file():
        raise BadInput(f"its samples are detached, and there is no {data.name}")
    # 1 / (1 / rate) can be off in the last digit.
    rate_hz = float(f"{1 / step_s:.14g}") if step_s > 0 else None
    layout = Layout("MIDAS BLUE", datatype, rate_hz, [], partial(MappedStore, data), [path, data])
    present = max(0, data.stat().st_size - int(offset))
    if present < size:
        layout.notices.append(SHORT_FILE_NOTICE)
    count, layout.cut_bytes = divmod(min(int(size), present), datatype.sample_bytes)
    keywords = _header_keywords(header) | _extended_keywords(extension, order)
    time_ns = _time_ns(timecode_s, start_s, keywords.get("TC_PREC", 0.0))
    layout.runs = [Run(int(offset), count, 0, keywords.get("RF_FREQ"), time_ns)]
    return layout


def _datatype(form: str, order: str) -> Datatype:
    code = _STRUCT_CODES.get(form[1])
    if form[0] not in "CS" or code is None:
        raise BadInput(f"BLUE format {form!r} is not real or complex samples")
    kind = "f" if code in "fd" else "i"
    return Datatype(form[0] == "C", kind, 8 * struct.calcsize(order + code), order == ">")


def _time_ns(timecode_s: float, *additions_s: float) -> int | None:
    parts = (timecode_s, *additions_s, -_FROM_1950_TO_1970_S)
    if not timecode_s or not all(map(math.isfinite, parts)):
        return None
    time_ns = round(sum(map(Fraction, parts)) * NS_PER_S)
    return time_ns if is_plausible(time_ns) else None


def _header_keywords(header: bytes) -> dict[str, float]:
    pairs = (item.partition(b"=") for item in header[164:256].split(b"\0"))
    return _numbers({key: value for key, _, value in pairs})


def _extended_keywords(data: bytes, order: str) -> dict[str, float]:
    """Each record is: its length, the length less the value, the tag's length, type, value, tag."""
    found: dict[bytes, bytes | float] = {}
    at = 0
    while at + 8 <= len(data):
        length, overhead, tag_bytes, kind = struct.unpack_from(order + "ihBc", data, at)
        if not 8 <= overhead <= length <= len(data) - at:
            break
        tag_at = at + 8 + length - overhead
        value, tag = data[at + 8 : tag_at], data[tag_at : tag_at + tag_bytes]
        code = _STRUCT_CODES.get(kind.decode("latin-1"))
        if kind == b"A":
            found[tag] = value
        elif code and len(value) == struct.calcsize(order + code):
            found[tag] = struct.unpack(order + code, value)[0]
        at += length
    return _numbers(found)


def _numbers(keywords: dict[bytes, bytes | float]) -> dict[str, float]:
    numbers = {}
    for key, value in keywords.items():
        try:
            numbers[key.decode()] = float(value)
        except ValueError:
            continue  # most keywords are text
    return numbers
