"""What a user can say about a source."""

from dataclasses import dataclass, field

from lpiwatch.transport.access import Access

# Whether given by the user or read from a file, a value beyond these is a mistake.
MIN_RATE_HZ, MAX_RATE_HZ = 1e-3, 1e11
MAX_FREQUENCY_HZ = 1e15


@dataclass(frozen=True, slots=True)
class SourceOptions:
    """A value given here overrides the source's own metadata."""

    rate_hz: float | None = None
    datatype: str | None = None
    frequency_hz: float | None = None
    channel: int = 0
    start_s: float = 0.0  # from the first sample
    duration_s: float | None = None
    loop: bool = False
    block_samples: int = 1 << 18
    gain_db: float | None = None
    stream_id: int | None = None  # which VITA 49 stream
    access: Access = field(default_factory=Access)
