"""Detections as SigMF annotations, in a recording of their own that links to the samples."""

from bisect import bisect_right
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lpiwatch.errors import BadInput
from lpiwatch.iq.clock import rfc3339
from lpiwatch.outputs.files.writing import writing
from lpiwatch.pipeline.messages import DetectionMessage, Message
from lpiwatch.pipeline.sink import Sink
from lpiwatch.sources.base import Source
from lpiwatch.sources.captures.capture import Capture
from lpiwatch.sources.captures.layout import Layout
from lpiwatch.sources.captures.sigmf_metadata import parse_annotations
from lpiwatch.sources.captures.sigmf_writer import DATA_SUFFIX, write_metadata
from lpiwatch.sources.wrappers import parts_of

GENERATOR = "lpiwatch detect"
_OWN_FIELDS = ("emitter", "score", "threshold", "pri_s", "pri_levels_s", "pulse_width_s", "snr_db")


def annotation(
    found: DetectionMessage, file_index: Callable[[int], int], shift_hz: float = 0.0
) -> dict[str, Any]:
    """Describe a detection. `shift_hz` is the file's own frequency at the stream's centre."""
    first = file_index(found.sample_start)
    note = {
        "core:sample_start": first,
        "core:sample_count": file_index(found.sample_start + found.sample_count) - first,
        "core:label": found.emitter + (f" PRI {found.pri_s * 1e6:.6g} us" if found.pri_s else ""),
    } | {f"lpiwatch:{name}": getattr(found, name) for name in _OWN_FIELDS}
    if found.offset_hz is not None and found.bandwidth_hz is not None:
        centre_hz = found.offset_hz + shift_hz if found.frequency_hz is None else found.frequency_hz
        note["core:freq_lower_edge"] = centre_hz - found.bandwidth_hz / 2
        note["core:freq_upper_edge"] = centre_hz + found.bandwidth_hz / 2
    return note


class AnnotationSink(Sink):
    """Writes one metadata file for each of the stream's files, at the paths given."""

    def __init__(self, source: Source, meta_paths: list[Path]) -> None:
        self._shifts, self._parts = zip(*parts_of(source), strict=True)
        self._meta_paths = meta_paths
        self._notes: list[list[dict[str, Any]]] = [[] for _ in self._parts]
        self._rate_hz: float | None = None

    def message(self, message: Message) -> None:
        self._rate_hz = self._rate_hz or message.sample_rate_hz
        if isinstance(message, DetectionMessage):
            # A dwell can span several joined files.
            first = max(0, bisect_right(self._shifts, message.sample_start) - 1)
            end = bisect_right(self._shifts, message.sample_start + message.sample_count - 1)
            for number in range(first, end):
                note = _in_part(message, self._parts[number], self._shifts[number])
                self._notes[number].append(note | {"core:generator": GENERATOR})

    def close(self) -> None:
        for part, path, notes in zip(self._parts, self._meta_paths, self._notes, strict=True):
            if isinstance(part, Capture):
                fields, captures = _describe(part.layout, path)
                notes = _earlier_notes(part.layout) + notes
            else:
                fields = {"core:datatype": "cf32_le", "core:sample_rate": self._rate_hz}
                fields, captures = fields | {"core:metadata_only": True}, []
            with writing(path):
                write_metadata(path, fields, captures, notes)


def _in_part(found: DetectionMessage, part: Source, shift: int) -> dict[str, Any]:
    if not isinstance(part, Capture):
        return annotation(found, lambda index: max(0, index - shift))
    offset = part.layout.index_offset
    return annotation(found, lambda index: offset + part.file_index(index - shift), part.shift_hz)


def _earlier_notes(layout: Layout) -> list[dict[str, Any]]:
    """Return the input's own annotations, so that a viewer shows them beside ours."""
    document = layout.metadata or {}
    try:
        parsed = parse_annotations(document)
    except BadInput:
        return []
    return [
        raw | note.model_dump(by_alias=True)
        for raw, note in zip(document.get("annotations", []), parsed, strict=True)
        if note.generator != GENERATOR
    ]


def _describe(layout: Layout, meta_path: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the global fields and captures of any format, and link its samples if SigMF can."""
    datatype = layout.datatype
    in_sigmf = datatype.kind == "f" or datatype.bits not in (24, 64)
    fields: dict[str, Any] = {
        "core:datatype": datatype.name if in_sigmf else f"{datatype.name[0]}i32_le",
        "core:sample_rate": layout.rate_hz,
        "core:num_channels": layout.channels,
        "core:offset": layout.index_offset or None,
        "core:extensions": _extensions(layout),
    }
    captures: list[dict[str, Any]] = []
    index, at, headers = layout.index_offset, 0, []
    for run in layout.runs:
        captures.append(
            {
                "core:sample_start": index,
                "core:global_index": run.start,
                "core:frequency": run.frequency_hz,
                "core:datetime": None if run.time_ns is None else rfc3339(run.time_ns),
            }
        )
        headers.append(run.byte_offset - at)
        index += run.count or 0
        at = run.byte_offset + (run.count or 0) * layout.frame_bytes
    scattered = layout.q_offset_bytes or layout.planes[1] or any(run.chunk for run in layout.runs)
    if scattered or not in_sigmf or not layout.mapped:
        return fields | {"core:metadata_only": True}, captures

    data = layout.files[-1]
    trailing_bytes = data.stat().st_size - at
    conforming = not trailing_bytes and not any(headers)
    link = meta_path.with_suffix(DATA_SUFFIX if conforming else ".samples")
    if link.is_symlink():
        link.unlink()
    try:
        link.symlink_to(data.resolve())
    except OSError:  # a real file has that name, or the file system has no links
        return fields | {"core:metadata_only": True}, captures
    if not conforming:
        fields |= {"core:dataset": link.name, "core:trailing_bytes": trailing_bytes}
        for capture, header_bytes in zip(captures, headers, strict=True):
            capture["core:header_bytes"] = header_bytes
    return fields, captures


def _extensions(layout: Layout) -> list[dict[str, Any]]:
    """Return those that the input's annotations may use."""
    declared = (layout.metadata or {}).get("global", {}).get("core:extensions")
    items = declared if isinstance(declared, list) else []
    return [item for item in items if isinstance(item, dict) and "name" in item]
