"""What a capture is, in the file's own rate and sample counts."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from lpiwatch.errors import BadInput
from lpiwatch.iq.clock import rfc3339
from lpiwatch.iq.datatypes import datatype_of
from lpiwatch.sources.base import Source
from lpiwatch.sources.captures.capture import Capture
from lpiwatch.sources.captures.layout import Run
from lpiwatch.sources.wrappers import parts_of


@dataclass(frozen=True, slots=True)
class Gap:
    sample_start: int
    sample_count: int


@dataclass(frozen=True, slots=True)
class Tuning:
    sample_start: int
    sample_rate_hz: float
    frequency_hz: float | None
    time: str | None


@dataclass(slots=True)
class Description:
    format: str
    datatype: str
    channels: int
    sample_rate_hz: float
    frequency_hz: float | None
    time: str | None
    sample_count: int = 0  # of one channel, without the lost ones
    duration_s: float = 0.0  # with the gaps
    samples_lost: int = 0
    gaps: list[Gap] = field(default_factory=list)
    segments: list[Tuning] = field(default_factory=list)


def describe(source: Source) -> Description:
    """Samples are read only where no header tells their number, as in packets or a pipe."""
    ((_, source),) = parts_of(source)
    found, last = None, None
    for run, rate_hz, datatype in _runs(source):
        time = None if run.time_ns is None else rfc3339(run.time_ns)
        if found is None:
            name, channels = "VITA 49", 1
            if isinstance(source, Capture):
                name, channels = source.layout.format, source.layout.channel_count
            found = Description(name, datatype, channels, rate_hz, run.frequency_hz, time)
        lost = run.start - last.end if last else 0
        if lost:
            found.gaps.append(Gap(run.start - lost, lost))
        if last is None or run.segment != last.segment:
            found.segments.append(Tuning(run.start, rate_hz, run.frequency_hz, time))
        found.sample_count += run.count or 0
        found.samples_lost += lost
        found.duration_s += (lost + (run.count or 0)) / rate_hz
        last = run
    if found is None:
        raise BadInput(f"{source.name}: it holds no samples")
    found.duration_s = float(f"{found.duration_s:.12g}")
    return found


def _runs(source: Source) -> Iterator[tuple[Run, float, str]]:
    if isinstance(source, Capture):
        for run in source.layout.runs:
            if run.count is None:
                count = source.decimation * sum(len(block.samples) for block in source.blocks())
                run = replace(run, count=count)
            yield run, source.file_rate_hz, source.layout.datatype.name
        return
    for block in filter(None, source.blocks()):
        time_ns = block.clock.time_ns(block.start)
        run = Run(0, len(block.samples), block.start, block.frequency_hz, time_ns, block.segment)
        datatype = getattr(source, "datatype", None) or datatype_of(block.samples.dtype).name
        yield run, block.clock.rate_hz, datatype
