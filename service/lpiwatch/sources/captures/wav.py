"""IQ WAV and RF64, as radio programs really write them."""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO

from lpiwatch.errors import BadInput
from lpiwatch.iq.clock import NS_PER_S
from lpiwatch.iq.datatypes import Datatype
from lpiwatch.iq.timestamps import is_plausible, unix_ns
from lpiwatch.sources.captures.layout import Layout, Run, flagged_datatype
from lpiwatch.sources.captures.names import read_name
from lpiwatch.sources.captures.store import MappedStore
from lpiwatch.sources.options import SourceOptions

MAGICS = (b"RIFF", b"RF64", b"BW64")
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_WRAP = 1 << 32
_GPS_WEEK_NS = 604_800 * NS_PER_S
_CHUNK_ID = re.compile(rb"[A-Za-z_][A-Za-z0-9_ ]{3}")
_MAX_METADATA_BYTES = 1 << 24
_MAX_OTHER_CHUNKS = 10_000
_MAX_RUNS = 100_000


def read_wav(path: Path, options: SourceOptions) -> Layout:
    if path.stem.upper().endswith("_AF") and not options.datatype:
        raise BadInput("a name ending in _AF marks demodulated audio, not IQ: record the baseband")
    notices: list[str] = []
    bodies: dict[bytes, bytes] = {}
    layout, others, stamps = None, 0, _KiwiStamps()
    with path.open("rb") as file:
        for name, offset, size in _chunks(file, path.stat().st_size, notices):
            if name == b"data":
                layout = layout or _layout(path, bodies.get(b"fmt ", b""), options)
                count, layout.cut_bytes = divmod(size, layout.frame_bytes)
                lost = stamps.lost_before(bodies.pop(b"kiwi", b""), count, layout.rate_hz)
                _add_data(layout.runs, offset, count, lost)
            elif name in (b"fmt ", b"auxi", b"kiwi"):
                file.seek(offset)
                bodies[name] = file.read(min(size, 1 << 16))
            others += name not in (b"data", b"kiwi")
            if others > _MAX_OTHER_CHUNKS or (layout and len(layout.runs) > _MAX_RUNS):
                raise BadInput("the WAV file has too many chunks")
    if layout is None:
        raise BadInput("the WAV file has no data chunk")
    frequency_hz, time_ns = _auxi(bodies.get(b"auxi", b""), path.name)
    layout.runs = [replace(run, frequency_hz=frequency_hz) for run in layout.runs]
    layout.runs[0] = replace(layout.runs[0], time_ns=time_ns)
    layout.notices = notices
    return layout


def _chunks(file: IO[bytes], end: int, notices: list[str]) -> Iterator[tuple[bytes, int, int]]:
    """Yield the name, offset and true size of each chunk."""
    if file.read(12)[8:] != b"WAVE":
        raise BadInput("a RIFF file, but not a WAV file")
    at, long_size = 12, None
    while at + 8 <= end:
        file.seek(at)
        name, size = struct.unpack("<4sI", file.read(8))
        at += 8
        if name == b"ds64":
            long_size = int.from_bytes(file.read(16)[8:], "little")
        elif name == b"data":
            stated = size if long_size is None or size != _WRAP - 1 else long_size
            size = _data_size(file, at, stated, end)
            if size != stated:
                notices.append(f"the header gives {stated} bytes of samples; reading {size}")
        yield name, at, size
        at += size + size % 2


def _data_size(file: IO[bytes], at: int, stated: int, end: int) -> int:
    """Believe a size only if the file ends there or a chunk follows.

    A crashed recorder leaves 0, a streaming one all ones, and past 4 GiB the size wraps.
    """
    for size in range(stated, end - at + 1, _WRAP):
        following = at + size + size % 2
        file.seek(following)
        head = file.read(8)
        if len(head) < 8 or head[:4] in (b"data", b"kiwi"):
            return size
        length = int.from_bytes(head[4:], "little")
        if _CHUNK_ID.fullmatch(head[:4]) and length <= min(end - following, _MAX_METADATA_BYTES):
            return size
    return end - at


def _layout(path: Path, fmt: bytes, options: SourceOptions) -> Layout:
    if len(fmt) < 16:
        raise BadInput("the WAV file has no format chunk before its samples")
    tag, tracks, rate_hz, _, _, bits = struct.unpack_from("<HHIIHH", fmt)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(fmt[24:26], "little")
    bits += -bits % 8
    datatype = flagged_datatype(options)
    if datatype is None:
        if bits not in {_PCM: (8, 16, 24, 32), _FLOAT: (32, 64)}.get(tag, ()):
            raise BadInput(f"WAV format {tag} with {bits} bits is compressed audio, not samples")
        kind = "f" if tag == _FLOAT else "u" if bits == 8 else "i"
        datatype = Datatype(tracks % 2 == 0, kind, bits)
    channels = max(1, tracks // (1 + datatype.is_complex))
    store = partial(MappedStore, path)
    return Layout("WAV", datatype, rate_hz or None, [], store, [path], channels)


def _add_data(runs: list[Run], offset: int, count: int, lost: int) -> None:
    """Evenly spaced chunks make one run, so that memory does not grow with the file."""
    if not runs:
        runs.append(Run(offset, count))
        return
    last = runs[-1]
    held = last.count or 0
    per_chunk, stride = last.chunk or (held, offset - last.byte_offset)
    regular = 0 < count <= per_chunk and held % per_chunk == 0
    if not lost and regular and offset == last.byte_offset + held // per_chunk * stride:
        runs[-1] = Run(last.byte_offset, held + count, last.start, chunk=(per_chunk, stride))
    else:
        runs.append(Run(offset, count, last.end + lost))


class _KiwiStamps:
    """A KiwiSDR stamps each chunk with the GPS time of week, which shows dropped chunks."""

    def __init__(self) -> None:
        self._last: tuple[int, int] | None = None

    def lost_before(self, body: bytes, count: int, rate_hz: float | None) -> int:
        seconds, nanoseconds = struct.unpack("<2xII", body) if len(body) == 10 else (0, 0)
        time_ns = seconds * NS_PER_S + nanoseconds
        last, self._last = self._last, (time_ns, count) if time_ns and count else None
        if not (last and time_ns and rate_hz):
            return 0
        chunks = (time_ns - last[0]) % _GPS_WEEK_NS / NS_PER_S * rate_hz / last[1]
        # Any other jump is the receiver correcting its clock.
        whole = 2 <= round(chunks) <= 1000 and abs(chunks - round(chunks)) < 0.1
        return (round(chunks) - 1) * last[1] if whole else 0


def _auxi(body: bytes, name: str) -> tuple[float | None, int | None]:
    """Return centre frequency and start time, leaving to the name what it knows better."""
    frequency_hz = time_ns = None
    text = body.replace(b"\0", b"")  # the XML form comes as UTF-8 or UTF-16
    if match := re.search(rb'RadioCenterFreq="(\d{1,15}(?:\.\d+)?)"', text):
        frequency_hz = float(match[1])
    elif len(body) >= 36 and b"<?xml" not in text:
        year, month, _, day, hour, minute, second, ms, centre = struct.unpack_from("<8H16xI", body)
        frequency_hz = float(centre) or None
        try:
            time_ns = unix_ns(datetime(year, month, day, hour, minute, second, ms * 1000))
        except ValueError:
            time_ns = None  # left blank
    named = read_name(name)
    if (named.frequency_hz or 0) >= _WRAP and not match:
        frequency_hz = None  # too high for the chunk's 32 bits
    if time_ns and named.time_ns and abs(time_ns - named.time_ns) > 600 * NS_PER_S:
        time_ns = None  # the name is marked as UTC, so the chunk holds local time
    return frequency_hz, time_ns if time_ns and is_plausible(time_ns) else None
