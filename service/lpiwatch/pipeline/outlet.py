"""The output stage, where the sinks run, so that no browser or disk can slow detection."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lpiwatch.errors import LpiwatchError
from lpiwatch.pipeline import wire
from lpiwatch.pipeline.sink import Ended, Event, Sink, Snapshot, Stream
from lpiwatch.pipeline.stage import Link
from lpiwatch.pipeline.supervisor import Stage, Supervisor

log = logging.getLogger(__name__)

WINDOW = 64  # batches sent and not yet acknowledged; a replay waits when there are as many
REPLAY_BYTES = 8 << 20  # or as much as this
MAX_BYTES = 64 << 20  # what a live stream keeps for a stage that is away: many minutes' worth
MAX_SNAPSHOTS = 2
JOIN_S = 0.3  # for subscribers that were waiting for the port to connect; they try every 0.2 s
FAILURE_SHOWN_S = 5.0
_CLOSE = "close"


@wire.portable
@dataclass(frozen=True, slots=True)
class Receipt:
    batches: int  # none in the first, which says that the sinks are open
    problems: Sequence[str]


class Outlet:
    """Keeps each batch of events until the sinks have it, and gives a replacement the rest."""

    def __init__(
        self,
        supervisor: Supervisor,
        open_sink: Callable[[Stream], Sink],
        stream: Stream,
        endpoint: str,
    ) -> None:
        self._open_sink, self._stream, self._endpoint = open_sink, stream, endpoint
        self.opened = self.closed = False
        self.problems: Sequence[str] = ()
        self.dropped = 0
        self.pending: deque[tuple[bytes, bool]] = deque()  # each with whether it is a snapshot
        self._sent = self._bytes = self._snapshots = 0
        self._stage = Stage("output", self._serve, self._acknowledged, self._died)
        supervisor.start(self._stage)

    @property
    def has_room(self) -> bool:
        full = len(self.pending) >= WINDOW or self._bytes > REPLAY_BYTES or self._snapshots > 0
        return self.opened and not full

    def send(self, events: Sequence[Event]) -> None:
        if small := [event for event in events if not isinstance(event, Snapshot)]:
            if self._bytes > MAX_BYTES:
                self.dropped += len(small)
            else:
                self._keep(small, snapshot=False)
        for snapshot in (event for event in events if isinstance(event, Snapshot)):
            if self._stream.live and self._snapshots >= MAX_SNAPSHOTS:
                log.warning("a snapshot was dropped: the output stage is behind")
                self.dropped += 1
            else:
                self._keep([snapshot], snapshot=True)
        self._send_more()

    def close(self) -> None:
        self._keep(_CLOSE, snapshot=False)
        self._send_more()

    def _keep(self, batch: object, snapshot: bool) -> None:
        self.pending.append((wire.encode(batch), snapshot))
        self._count(*self.pending[-1], sign=1)

    def _count(self, data: bytes, snapshot: bool, sign: int) -> None:
        self._snapshots += sign * snapshot
        self._bytes += 0 if snapshot else sign * len(data)

    def _send_more(self) -> None:
        while self._sent < min(len(self.pending), WINDOW):
            self._stage.send_encoded(self.pending[self._sent][0])
            self._sent += 1

    def _acknowledged(self, receipt: Receipt | Ended) -> None:
        if isinstance(receipt, Ended):
            self.closed = True
            receipt.raise_error()
            return
        self.opened, self.problems = True, receipt.problems
        for _ in range(receipt.batches):
            self._count(*self.pending.popleft(), sign=-1)
        self._sent -= receipt.batches
        self._send_more()

    def _died(self) -> None:
        self._sent = 0

    def _serve(self, link: Link) -> None:
        link.bound = self._endpoint
        try:
            sink = self._open_sink(self._stream)
        except (LpiwatchError, OSError) as error:
            link.send(Ended.by(None, error))
            return
        time.sleep(JOIN_S)
        link.send(Receipt(0, sink.problems()))
        failure, failed_at, taken = "", -math.inf, 0
        for batch in link.tasks():
            if batch == _CLOSE:
                sink.close()
                link.send(Ended(None))
                return
            for event in batch:
                try:
                    sink.take(event)
                except Exception as error:  # the same event would fail a replacement too
                    if (cause := f"an output failed: {error!r}") != failure:
                        log.error("%s", cause)
                    failure, failed_at = cause, time.monotonic()
            recent = [failure] if time.monotonic() - failed_at < FAILURE_SHOWN_S else []
            taken += 1
            # What is not acknowledged goes to a replacement, but a slow disk may not stop us.
            done = 0 if sink.saving() and taken < WINDOW // 2 else taken
            link.send(Receipt(done, sink.problems() + recent))
            taken -= done
