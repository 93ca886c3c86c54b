"""How results leave the pipeline. Publisher, metrics, console and reports are all sinks."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.results import DwellResult
from lpiwatch.errors import BadInput, LpiwatchError
from lpiwatch.iq.block import Block, LossReason
from lpiwatch.iq.clock import SampleClock
from lpiwatch.pipeline.messages import DetectionMessage, Health, Message


@dataclass(frozen=True, slots=True)
class Stream:
    """One source, from its start to its end."""

    spec: str | None  # as the user named it; None for the default scene
    receiver: str
    run: str
    live: bool
    sample_count: int | None  # if known beforehand
    model_versions: dict[str, str]  # under "detector" and "scan"


@dataclass(frozen=True, slots=True)
class Ended:
    """A stream is over. One that could not be opened has only this."""

    spec: str | None
    error: str | None = None
    exit_status: int = 0

    @classmethod
    def by(cls, spec: str | None, error: Exception) -> "Ended":
        if isinstance(error, LpiwatchError):
            return cls(spec, str(error), error.exit_status)
        if isinstance(error, OSError):
            return cls(spec, f"{error.filename or spec}: {error.strerror}", BadInput.exit_status)
        return cls(spec, f"{spec}: {error!r}", LpiwatchError.exit_status)

    def raise_error(self) -> None:
        if self.error is not None:
            bad_input = self.exit_status == BadInput.exit_status
            raise (BadInput if bad_input else LpiwatchError)(self.error)


@dataclass(frozen=True, slots=True)
class DwellView:
    """A processed dwell. It follows the messages that it caused."""

    start: int
    count: int
    clock: SampleClock
    frequency_hz: float | None
    segment: int
    signal_s: float  # of `start`, in seconds of signal from the stream's first sample
    result: DwellResult
    emitters: tuple[str | None, ...]  # per detection in `result`; None if it was not reported
    latency_s: dict[str, float]  # under "queue", "pacf" and "collect"
    ready_at: float  # time.monotonic() when its last sample was there, for end-to-end latency


@dataclass(frozen=True, slots=True)
class HistoryView:
    """An emitter's recent power, each second. Later views overlap earlier ones."""

    emitter: str
    start_s: float  # on the axis of DwellView.signal_s
    step_s: float
    power_db: NDArray[np.float32]  # NaN in a gap


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The dwell in which emitters first appeared, with whichever neighbours adjoin it."""

    detections: tuple[DetectionMessage, ...]  # the first of each new emitter
    block: Block


@dataclass(frozen=True, slots=True)
class Telemetry:
    """Each second of wall time, and at the end. Counts are totals since the start."""

    health: Health
    ready: bool  # samples flow, and no stage is stuck
    samples_received: int  # all that arrived, whatever became of them
    samples_expected: int
    samples_processed: int
    samples_in_flight: int
    samples_lost: dict[LossReason, int]  # has every reason
    rejected: dict[str, int]  # frames or packets that the source refused, by reason
    dwells: int
    detections: int
    ignored_detections: int
    asp_labels: dict[str, int]  # `asp` messages; has every label of the model
    asp_skipped: int  # seconds in which a live stream could not wait for the ASP worker
    events_dropped: int  # not taken by the output stage in time
    emitters: dict[str, int]  # now: "tentative", "confirmed" and "ignored"
    restarts: dict[str, int]  # by stage: "ingest", "pacf", "asp" and "output"
    stuck_stages: tuple[str, ...]
    queue_depths: dict[str, int]  # now, before "pacf", "collect", "asp" and "output"
    busy_s: dict[str, float]  # CPU time by stage, with "collect"
    workers: int
    headroom: float | None  # share of the workers' time that real time leaves; below 0 if none
    behind_s: float  # how long the oldest dwell in flight has waited
    last_block_age_s: float  # since the start, if none has come yet
    asp_latency_s: float | None  # of the latest answer
    sample_rate_hz: float | None
    noise_floor_dbfs: float | None


Event = Message | DwellView | HistoryView | Snapshot | Telemetry
Output = Stream | Event | Ended  # what an engine yields: each stream's events between two markers


class Sink:
    """Takes one stream's events in order, on one thread. Override what you need.

    No method may block for long, or raise for a fault that detection can outlive.
    """

    def message(self, message: Message) -> None:
        """Take a message of any topic."""

    def dwell(self, view: DwellView) -> None:
        """Take a processed dwell."""

    def history(self, view: HistoryView) -> None:
        """Take an emitter's power history."""

    def snapshot(self, snapshot: Snapshot) -> None:
        """Take IQ, if the `snapshots` setting is on. The samples are the sink's to keep."""

    def telemetry(self, telemetry: Telemetry) -> None:
        """Take the service's state. `detect` sends none."""

    def problems(self) -> list[str]:
        """Say what is failing now, such as the journal. It shows in `status` as `degraded`."""
        return []

    def saving(self) -> bool:
        """Whether something taken is still on its way to disk, and would die with this process."""
        return False

    def close(self) -> None:
        """Flush and release, within about two seconds."""

    def take(self, event: Event) -> None:
        match event:
            case DwellView():
                self.dwell(event)
            case HistoryView():
                self.history(event)
            case Snapshot():
                self.snapshot(event)
            case Telemetry():
                self.telemetry(event)
            case _:
                self.message(event)


class Sinks(Sink):
    """Several sinks as one."""

    def __init__(self, sinks: Iterable[Sink]) -> None:
        self._sinks = list(sinks)

    def take(self, event: Event) -> None:
        for sink in self._sinks:
            sink.take(event)

    def problems(self) -> list[str]:
        return [problem for sink in self._sinks for problem in sink.problems()]

    def saving(self) -> bool:
        return any(sink.saving() for sink in self._sinks)

    def close(self) -> None:
        with ExitStack() as stack:  # one failure must not leave the others unflushed
            for sink in reversed(self._sinks):
                stack.callback(sink.close)
