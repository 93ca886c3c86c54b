"""SigMF recordings: a pair of files, or a non-conforming dataset beside its metadata."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from lpiwatch.errors import BadInput
from lpiwatch.iq.clock import SampleClock
from lpiwatch.iq.datatypes import parse_datatype
from lpiwatch.sources.captures.layout import SHORT_FILE_NOTICE, Layout, Run, checked_rate
from lpiwatch.sources.captures.sigmf_metadata import (
    Global,
    Segment,
    load_document,
    parse_metadata,
)
from lpiwatch.sources.captures.sigmf_writer import recording_paths
from lpiwatch.sources.captures.store import MappedStore, Store
from lpiwatch.sources.continuity import samples_missed
from lpiwatch.sources.options import SourceOptions


@dataclass(frozen=True, slots=True)
class Dataset:
    """The bytes that a metadata file describes."""

    open_store: Callable[[], Store]
    offset: int
    size: int
    files: list[Path]
    is_cut: bool = False


def find_metadata(path: Path) -> Path | None:
    """Return the metadata of a recording named by either file or its stem."""
    meta = recording_paths(path)[0]
    spellings = (meta, meta.with_suffix(meta.suffix.upper()))
    return next((name for name in spellings if name.is_file()), None)


def find_sidecar(path: Path) -> Path | None:
    """Return the metadata that names `path` as its non-conforming dataset."""
    for meta in filter(None, (find_metadata(path.with_suffix("")), find_metadata(path))):
        with meta.open("rb") as file:
            try:
                if parse_metadata(load_document(file)).fields.dataset == path.name:
                    return meta
            except BadInput as error:
                raise BadInput(f"{meta.name} may describe it, but {error}") from None
    return None


def read_sigmf(meta: Path, options: SourceOptions) -> Layout:
    def find_dataset(name: str | None) -> Dataset:
        data = recording_paths(meta)[1]
        if name:
            data = meta.with_name(name)
        elif meta.suffix.isupper():
            data = data.with_suffix(data.suffix.upper())
        if not data.is_file():
            raise BadInput(f"its samples are missing: there is no {data.name}")
        return Dataset(partial(MappedStore, data), 0, data.stat().st_size, [meta, data])

    with meta.open("rb") as file:
        return layout_of(load_document(file), find_dataset, options, "SigMF")


def layout_of(
    document: dict[str, Any],
    find_dataset: Callable[[str | None], Dataset],
    options: SourceOptions,
    format_name: str,
) -> Layout:
    metadata = parse_metadata(document)
    fields = metadata.fields
    _refuse_unless_samples(fields, document["global"])
    name = options.datatype or fields.datatype
    if not name:
        raise BadInput("the metadata has no core:datatype: give --datatype")
    rate_hz = checked_rate(options.rate_hz or fields.sample_rate)
    dataset = find_dataset(fields.dataset)
    layout = Layout(
        format_name, parse_datatype(name), rate_hz, [], dataset.open_store, dataset.files
    )
    layout.channels, layout.metadata = fields.num_channels, document
    if dataset.is_cut:
        layout.notices.append(SHORT_FILE_NOTICE)
    segments = sorted(metadata.captures, key=lambda segment: segment.sample_start)
    # Some writers count from the file's start although they give an offset.
    if not segments or segments[0].sample_start >= fields.offset:
        layout.index_offset = fields.offset
    segments = segments or [Segment.model_construct(sample_start=fields.offset)]
    end = dataset.offset + dataset.size - fields.trailing_bytes
    _place_runs(layout, segments, dataset.offset, end, rate_hz)
    return layout


def _refuse_unless_samples(fields: Global, raw: dict[str, Any]) -> None:
    if "ntia-algorithm:data_products" in raw and (fields.datatype or "r").startswith("r"):
        raise BadInput("it holds statistics (ntia-algorithm:data_products), not IQ samples")
    if fields.metadata_only:
        raise BadInput("it is marked core:metadata_only, so it has no samples")
    name = fields.dataset
    if name and (Path(name).name != name or "\0" in name or len(name) > 255):
        raise BadInput("core:dataset must be the name of a file in the same folder")


def _place_runs(layout: Layout, segments: list[Segment], at: int, end: int, rate_hz: float) -> None:
    """Turn capture segments into runs, finding the gaps and retunes between them."""
    bounds = [segment.sample_start - layout.index_offset for segment in segments]
    # Samples before the first segment are taken to belong to it.
    lead, bounds[0] = bounds[0], 0
    first = segments[0]
    origin = (first.sample_start if first.global_index is None else first.global_index) - lead
    clock = SampleClock(rate_hz, first.datetime, lead)
    index, number, tuned_hz = 0, 0, first.frequency
    for segment, begin, stop in zip(segments, bounds, [*bounds[1:], None], strict=True):
        if segment is not first:
            retuned = None not in (tuned_hz, segment.frequency) and segment.frequency != tuned_hz
            tuned_hz = tuned_hz if segment.frequency is None else segment.frequency
            if segment.global_index is not None:
                missed = segment.global_index - origin - index
            else:
                missed = 0 if retuned else samples_missed(clock, index, segment.datetime)
            number += retuned or missed < 0
            index += max(0, missed)
            if segment.global_index is not None:
                origin = segment.global_index - index
            if segment.datetime is not None:
                clock = SampleClock(rate_hz, segment.datetime, index)
        at += segment.header_bytes
        present, cut_bytes = divmod(max(0, end - at), layout.frame_bytes)
        count = present if stop is None else min(present, stop - begin)
        if count:
            time_ns = clock.time_ns(index)
            layout.runs.append(Run(at, count, index, segment.frequency, time_ns, number))
        if count == present:
            layout.cut_bytes = cut_bytes
            if stop is not None and stop - begin > count:
                layout.notices.append("the samples end before the last capture in the metadata")
                return
        at += count * layout.frame_bytes
        index += count
