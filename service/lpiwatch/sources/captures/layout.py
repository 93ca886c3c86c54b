"""What every capture format comes down to: runs of samples at byte offsets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lpiwatch.errors import BadInput
from lpiwatch.iq.datatypes import Datatype, parse_datatype
from lpiwatch.sources.captures.store import MappedStore, Store
from lpiwatch.sources.options import MAX_FREQUENCY_HZ, MAX_RATE_HZ, MIN_RATE_HZ, SourceOptions

MAX_CHANNELS = 1024
SHORT_FILE_NOTICE = "the file is shorter than its header says; reading up to the cut"


@dataclass(frozen=True, slots=True)
class Run:
    """Samples with no gap or retune among them, counted at the file's own rate."""

    byte_offset: int
    count: int | None  # None: until a pipe ends
    start: int = 0  # counts lost samples too
    frequency_hz: float | None = None
    time_ns: int | None = None  # of the first sample
    segment: int = 0
    chunk: tuple[int, int] | None = None  # samples per chunk and bytes between chunks, if cut up

    @property
    def end(self) -> int:
        return self.start + (self.count or 0)


@dataclass(slots=True)
class Layout:
    format: str
    datatype: Datatype
    rate_hz: float | None
    runs: list[Run]
    open_store: Callable[[], Store]
    files: list[Path]  # all that is read; the samples are in the last
    channels: int = 1
    planes: tuple[int, int] = (1, 0)  # channels stored one after another, and the bytes of each
    q_offset_bytes: int | None = None  # from each I to its Q, if they are stored apart
    cut_bytes: int = 0  # of an incomplete last sample
    notices: list[str] = field(default_factory=list)
    metadata: dict[str, Any] | None = None  # a SigMF recording's own
    index_offset: int = 0  # what that metadata calls the first sample

    @property
    def mapped(self) -> bool:
        """Whether the samples lie in a file as they are, not in a pipe or compressed."""
        return getattr(self.open_store, "func", None) is MappedStore

    @property
    def channel_count(self) -> int:
        return self.channels * self.planes[0]

    @property
    def frame_bytes(self) -> int:
        return self.datatype.sample_bytes * self.channels


def flagged_datatype(options: SourceOptions) -> Datatype | None:
    return parse_datatype(options.datatype) if options.datatype else None


def checked_rate(rate_hz: float | None) -> float:
    if rate_hz is None:
        raise BadInput("the sample rate is not recorded: give --rate")
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise BadInput(f"a sample rate of {rate_hz:g} S/s cannot be right: give --rate")
    return float(rate_hz)


def checked_frequency(frequency_hz: float | None) -> float | None:
    if frequency_hz is not None and not abs(frequency_hz) <= MAX_FREQUENCY_HZ:
        raise BadInput(f"a frequency of {frequency_hz:g} Hz cannot be right: give --frequency")
    return frequency_hz
