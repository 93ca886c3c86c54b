"""Tell a capture's format, read its layout, and settle its rate, frequency and time."""

import errno
import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from lpiwatch.errors import BadInput
from lpiwatch.iq.clock import SampleClock, rfc3339
from lpiwatch.sources.base import Source
from lpiwatch.sources.captures import archive, blue, npy, raw, sigmf, wav
from lpiwatch.sources.captures.capture import Capture, cut_notice
from lpiwatch.sources.captures.layout import MAX_CHANNELS, Layout, checked_frequency, checked_rate
from lpiwatch.sources.captures.names import read_name
from lpiwatch.sources.captures.sigmf_writer import DATA_SUFFIX, META_SUFFIX
from lpiwatch.sources.options import SourceOptions

log = logging.getLogger(__name__)

Reader = Callable[[Path, SourceOptions], Layout]

_CONTAINERS: list[tuple[tuple[bytes, ...], tuple[str, ...], Reader]] = [
    (wav.MAGICS, (".wav", ".rf64"), wav.read_wav),
    ((blue.MAGIC,), (".blue",), blue.read_blue),
    ((npy.MAGIC,), (".npy",), npy.read_npy),
]
_PACKET_SUFFIXES = (".vita49", ".vita", ".v49", ".vrt", ".difi", ".pcap", ".pcapng")
_KNOWN_SUFFIXES = (
    META_SUFFIX,
    DATA_SUFFIX,
    *archive.SUFFIXES,
    *_PACKET_SUFFIXES,
    *(suffix for _, suffixes, _ in _CONTAINERS for suffix in suffixes),
)
_SNIFF_BYTES = 1 << 18
_MAX_SPAN_S = 1e9


def open_capture(path: Path, options: SourceOptions) -> Source:
    """Open a file or, as "-", standard input. An error names the file."""
    try:
        if _holds_packets(path):
            from lpiwatch.sources.vita49.capture import Vita49Capture

            return Vita49Capture(path, options)
        layout = _read_layout(path, options)
        _settle(layout, path.name, options)
    except BadInput as error:
        raise BadInput(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except OSError as error:
        raise BadInput(f"{error.filename or path}: {error.strerror or error}") from None
    for notice in layout.notices:
        log.warning("%s: %s", path, notice)
    return Capture(_receiver_name(path, layout), layout, options)


def input_files(spec: str | Path) -> list[Path]:
    """Return the files that a capture is read from, so that nothing is written over them."""
    path = Path(spec)
    try:
        return _read_layout(path, SourceOptions(rate_hz=1, datatype="cu8")).files
    except (BadInput, OSError):
        return [path]


def looks_like_capture(path: Path) -> bool:
    """Say whether a file's name or first bytes are those of a known format."""
    if not path.is_file():
        return False
    if path.name.lower().endswith(_KNOWN_SUFFIXES) or raw.is_raw(path):
        return True
    head = _head(path)
    return any(head.startswith(magics) for magics, *_ in _CONTAINERS) or _holds_packets(path)


def _head(path: Path, size: int = 8) -> bytes:
    if not os.access(path, os.R_OK) or not path.is_file():
        return b""
    with path.open("rb", buffering=0) as file:
        return file.read(size)


def _holds_packets(path: Path) -> bool:
    """Packets have no magic number, so only a file that is nothing else is searched for them."""
    suffix = path.suffix.lower()
    if suffix in _PACKET_SUFFIXES:
        return path.is_file()
    if path.name.lower().endswith(_KNOWN_SUFFIXES) or raw.is_raw(path):
        return False
    from lpiwatch.sources.vita49.capture import is_vita49

    return is_vita49(_head(path, _SNIFF_BYTES))


def _read_layout(path: Path, options: SourceOptions) -> Layout:
    suffix = path.suffix.lower()
    if path == raw.STANDARD_INPUT:
        return raw.read_raw(path, options)
    if archive.is_archive(path):
        return archive.read_archive(path, None, options)
    if archive.is_archive(path.parent):
        return archive.read_archive(path.parent, path.name, options)
    if suffix in (META_SUFFIX, DATA_SUFFIX) or not path.exists() or path.is_dir():
        return _read_by_sigmf_name(path, options)
    if meta := sigmf.find_sidecar(path):
        return sigmf.read_sigmf(meta, options)
    head = _head(path)
    for magics, _, reader in _CONTAINERS:
        if head.startswith(magics):
            return reader(path, options)
    if not options.datatype and any(suffix in endings for _, endings, _ in _CONTAINERS):
        raise BadInput(f"it does not begin as a {suffix} file does; if it is raw, give --datatype")
    return raw.read_raw(path, options)


def _read_by_sigmf_name(path: Path, options: SourceOptions) -> Layout:
    if meta := sigmf.find_metadata(path):
        return sigmf.read_sigmf(meta, options)
    if archive.is_archive(packed := Path(f"{path}.sigmf")):
        return archive.read_archive(packed, None, options)
    if not path.is_file():
        raise BadInput(os.strerror(errno.EISDIR if path.is_dir() else errno.ENOENT))
    if not options.datatype:
        raise BadInput(f"there is no {path.stem}{META_SUFFIX}: give --datatype and --rate")
    return raw.read_raw(path, options)


def _settle(layout: Layout, name: str, options: SourceOptions) -> None:
    """Flags come first, then the file's metadata, then its name."""
    channels = layout.channel_count
    if channels > MAX_CHANNELS:
        raise BadInput(f"it has more than {MAX_CHANNELS} channels")
    if not 0 <= options.channel < channels:
        raise BadInput(f"it has {channels} channel(s), numbered from 0: no {options.channel}")
    if channels > 1 and not options.channel:
        layout.notices.append(f"reading channel 0 of {channels}; --channel chooses another")
    if all(run.count == 0 for run in layout.runs):
        raise BadInput("it holds no samples")
    if layout.cut_bytes:
        layout.notices.append(cut_notice(layout.cut_bytes))

    named, first, taken = read_name(name), layout.runs[0], []
    if not (options.rate_hz or layout.rate_hz) and named.rate_hz:
        taken.append(f"rate {named.rate_hz:.12g} S/s")
    layout.rate_hz = checked_rate(options.rate_hz or layout.rate_hz or named.rate_hz)
    if layout.runs[-1].end / layout.rate_hz > _MAX_SPAN_S:
        raise BadInput("its rate and sample indices make it decades long")
    frequency_hz = options.frequency_hz
    untuned = frequency_hz is None and all(run.frequency_hz is None for run in layout.runs)
    if untuned and named.frequency_hz:
        frequency_hz = named.frequency_hz
        taken.append(f"frequency {frequency_hz:.12g} Hz")
    clock = SampleClock(layout.rate_hz, first.time_ns)
    if first.time_ns is None and named.time_ns is not None:
        clock = SampleClock(layout.rate_hz, named.time_ns)
        taken.append(f"time {rfc3339(named.time_ns)[:19]}Z")
    if taken:
        layout.notices.append(
            f"taken from the name, as {named.writer} writes it: {', '.join(taken)}"
        )
    layout.runs = [
        replace(
            run,
            frequency_hz=checked_frequency(
                run.frequency_hz if frequency_hz is None else frequency_hz
            ),
            time_ns=clock.time_ns(run.start) if run.time_ns is None else run.time_ns,
        )
        for run in layout.runs
    ]


def _receiver_name(path: Path, layout: Layout) -> str:
    if path == raw.STANDARD_INPUT:
        return "stdin"
    if not path.is_file() and path.suffix.lower() not in (".sigmf", DATA_SUFFIX):
        return path.name  # a stem, whose dots are its own
    compressed = layout.metadata is not None and path.suffix.lower() in (".gz", ".xz", ".zip")
    return path.with_suffix("").stem if compressed else path.stem
