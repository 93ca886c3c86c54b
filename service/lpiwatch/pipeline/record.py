"""All that the collector keeps about one emitter."""

from dataclasses import dataclass, field

from lpiwatch.detection.emitters import Emitter
from lpiwatch.pipeline.buffer import Span
from lpiwatch.scan.track import ScanTrack


@dataclass(slots=True)
class Record:
    emitter: Emitter
    first_dwell: Span
    last_dwell: Span
    track: ScanTrack = field(default_factory=ScanTrack)
    reported: bool = False  # subscribers know of it, and no ignore rule has matched it since
