"""What a user can say about a source."""

from dataclasses import dataclass, field

from lpiwatch.transport.access import Access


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
