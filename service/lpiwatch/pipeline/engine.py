"""The engine of `run` and `detect`: admits dwells, hands them out, and collects them in order."""

import math
import os
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lpiwatch.detection.dwell import dwell_samples
from lpiwatch.errors import LpiwatchError
from lpiwatch.iq.block import LossReason
from lpiwatch.pipeline.analysis import Analysis, Failure, WarmUp
from lpiwatch.pipeline.arena import Arena
from lpiwatch.pipeline.buffer import MAX_DWELL_SAMPLES, Dwell, Gap
from lpiwatch.pipeline.collector import Collector
from lpiwatch.pipeline.ingest import STOP, Ingest, Item, Position, Progress
from lpiwatch.pipeline.pacer import Pacer
from lpiwatch.pipeline.sink import Ended, Output
from lpiwatch.pipeline.stage import Link
from lpiwatch.pipeline.streams import Input, Opened, describe
from lpiwatch.pipeline.supervisor import Stage, Supervisor
from lpiwatch.pipeline.workers import AspWorker, Pool, Task
from lpiwatch.settings import DetectionSettings

LATE_S = 1.0  # a live dwell is given up after this, and not even started after half of it
MAX_DEFAULT_WORKERS = 8
MAX_FAILURES = 50  # dwells in a row: the service is deaf, and must say so
LIKELY_RATE_HZ = 2e6  # to compile the kernels with, before a receiver has sent anything


def worker_count(settings: DetectionSettings) -> int:
    return settings.workers or min(len(os.sched_getaffinity(0)), MAX_DEFAULT_WORKERS)


@dataclass(slots=True)
class _Entry:
    item: Item
    collector: Collector | None  # None for an input that could not be opened
    task: Task | None = None


class Engine:
    """Call `advance` after each poll of the supervisor, and take what it leaves in `outputs`.

    A replay runs at `speed` times real time, or flat out if that is None. It waits for slow
    workers and does a dead one's work again. A live source sheds whole dwells instead.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        analysis: Analysis,
        inputs: Sequence[Input],
        settings: DetectionSettings,
        *,
        speed: float | None = None,
        snapshots: bool = False,
        give_up_when_deaf: bool = False,
    ) -> None:
        self._analysis, self._inputs, self._settings = analysis, inputs, settings
        self._pacer = None if speed is None else Pacer(speed)
        self._snapshots, self._give_up = snapshots, give_up_when_deaf
        self.outputs: list[Output] = []
        self.collector: Collector | None = None  # of the newest stream
        self.flight: deque[_Entry] = deque()  # admitted, and not yet collected
        self._ahead: deque[Item] = deque()  # read, and not yet admitted
        self._open: Collector | None = None
        self._position, self._arena = Position(), Arena()
        self._admitted_inputs = self._collected_inputs = 0
        self._failures, self._failure = 0, ""  # how many in a row, and the latest one's cause
        self._late_s = max(LATE_S, 2 * settings.dwell)
        self._rejected_before: Counter[str] = Counter()
        self.rejected: Counter[str] = Counter()
        self.block_at = self.collected_at = time.monotonic()
        self.processed_s = 0.0
        self.pool = Pool(supervisor, analysis, self._arena, worker_count(settings))
        if self._pacer and self.pool.cold and inputs[0].is_scene:
            self._prepare(LIKELY_RATE_HZ, "<f4")  # while the simulator compiles its own kernels
        self.asp = AspWorker(supervisor, analysis)
        self._window = 2 * self.pool.size + 2
        self._ingest = Stage("ingest", self._read, self._received, self._ingest_died)
        supervisor.start(self._ingest)

    @property
    def done(self) -> bool:
        return self._collected_inputs == len(self._inputs)

    @property
    def live(self) -> bool:
        return self.collector is not None and self.collector.stream.live

    @property
    def starved(self) -> bool:
        """Whether the source is all that we are waiting for."""
        return self.live or not (self._ahead or self.flight)

    def tasks(self) -> Iterator[Task]:
        return (entry.task for entry in self.flight if entry.task is not None)

    def advance(self, paused: bool = False) -> float:
        """Do all that can be done now, and return how long it may be until the next call.

        While `paused`, a replay admits no samples.
        """
        self._admit(paused)
        while released := self._collect():
            self._ingest.send(released)
            self._admit(paused)
        if self._give_up and self._failures >= MAX_FAILURES:
            raise LpiwatchError(f"no dwell can be analysed: {self._failure}")
        wait_s = self._admit(paused)
        wanted = [task for task in self.tasks() if not task.running and not task.current]
        if self.live:
            wanted = [task for task in wanted if self._age_s(task) < self._late_s / 2]
        # A second job keeps a worker busy while we answer its first, but could wait behind it.
        self.pool.dispatch(wanted, depth=1 if self.live or self._pacer else 2)
        return wait_s

    def stop(self) -> None:
        """End the one input early. What a replay has only read ahead was never expected."""
        if self.live:
            self._ingest.send(STOP)
        else:
            self._end_input()

    def abandon(self) -> None:
        """End the one input now, and count what is still in flight as lost."""
        self._lose_buffered()
        self._end_input()
        self._collect(force=True)

    def _lose_buffered(self) -> None:
        if self._position.buffered is not None:
            self._received(self._position.buffered.lost("fault"))
            self._admit(paused=False)

    def _end_input(self) -> None:
        if self._admitted_inputs < len(self._inputs):
            self._ahead.clear()
            self._enter(Ended(self._inputs[self._admitted_inputs].spec), time.monotonic())

    def _read(self, link: Link) -> None:
        held = [entry.item for entry in self.flight] + list(self._ahead)
        ingest = Ingest(link, self._arena, self._settings.dwell, self._window, held)
        ingest.run(self._inputs, self._position)

    def _received(self, message: Item | Progress) -> None:
        if self._admitted_inputs == len(self._inputs):
            return
        if isinstance(message, Progress):
            self.block_at = max(self.block_at, message.block_at or 0)
            self.rejected = self._rejected_before + Counter(message.rejected)
            if self.live and self._open is not None:
                self._admit(paused=False)
                self._position.buffered = message.buffered
                self._open.ledger.buffered = message.buffered.count if message.buffered else 0
            return
        if not self.live:
            self.block_at = time.monotonic()
        self._position.note(message)
        self._ahead.append(message)

    def _ingest_died(self) -> None:
        self._rejected_before = self.rejected
        self._lose_buffered()
        if self._position.ended < len(self._inputs) and self._inputs[self._position.ended].is_pipe:
            raise LpiwatchError("the ingest stage died, and a pipe cannot be read again")

    def _admit(self, paused: bool) -> float:
        """Return the time until the next span is due."""
        while self._ahead:
            item, ready_at = self._ahead[0], time.monotonic()
            if isinstance(item, Dwell) and (self.live or self._pacer):
                self._prepare(item.clock.rate_hz, item.place.dtype)
            if isinstance(item, Dwell | Gap) and not self.live:
                if paused:
                    break
                if pacer := self._pacer:
                    if isinstance(item, Dwell) and not (pacer.started or self.pool.grace.warm):
                        break
                    if (due_at := pacer.due_at(item)) > ready_at:
                        return due_at - ready_at
                    pacer.take(item)
                    item = pacer.stamped_now(item) if self._inputs[0].is_scene else item
                    ready_at = due_at
            self._ahead.popleft()
            self._enter(item, ready_at)
        return math.inf

    def _prepare(self, rate_hz: float, dtype: str) -> None:
        count = min(dwell_samples(rate_hz, self._settings.dwell), MAX_DWELL_SAMPLES)
        self.pool.prepare(WarmUp(rate_hz, dtype, count))

    def _enter(self, item: Item, ready_at: float) -> None:
        if isinstance(item, Opened):
            spec = self._inputs[self._admitted_inputs].spec
            self.collector = self._open = Collector(
                describe(spec, item, self._settings, self._analysis),
                self.outputs.append,
                self._settings.ignore,
                prompt=item.live or self._pacer is not None,
                snapshots_from=self._arena if self._snapshots else None,
            )
            if item.live:
                self._prepare(self._settings.rate or LIKELY_RATE_HZ, "<i2")
        self.flight.append(entry := _Entry(item, self._open))
        if isinstance(item, Ended):
            self._admitted_inputs, self._open = self._admitted_inputs + 1, None
        elif isinstance(item, Dwell | Gap):
            assert self._open is not None
            self._open.ledger.enter(item)
            if isinstance(item, Dwell):
                entry.task = Task(item, self._open, ready_at)

    def _age_s(self, task: Task) -> float:
        return time.monotonic() - max(task.ready_at, self.pool.grace.ends_at)

    def _collect(self, force: bool = False) -> int:
        """Return how many items left the front of the flight."""
        before = len(self.flight)
        while self.flight and self._take(self.flight[0], force):
            self.flight.popleft()
        if oldest := self.flight[0].collector if self.flight else self.collector:
            self.asp.ask(oldest)
        return before - len(self.flight)

    def _take(self, entry: _Entry, force: bool) -> bool:
        item, collector = entry.item, entry.collector
        if isinstance(item, Ended):
            if collector is not None:
                if collector.question is not None and not force:
                    return False
                collector.finish()
            self._collected_inputs += 1
            self.outputs.append(item)
            return True
        assert collector is not None
        if isinstance(item, Opened):
            self.outputs.append(collector.stream)
        elif not (force or self.live) and collector.needs_answers_before(item):
            return False
        elif isinstance(item, Gap):
            collector.take_gap(item)
        elif entry.task is None or not self._take_task(entry.task, force):
            return False
        self.collected_at = time.monotonic()
        return True

    def _take_task(self, task: Task, force: bool) -> bool:
        age_s = math.inf if force else self._age_s(task) if self.live else 0.0
        hopeless = age_s > (self._late_s if task.running else self._late_s / 2)
        if not (task.current or hopeless):
            return False
        if task.outcome is None:
            reason: LossReason = "overload" if task.started_at is None else "fault"
            task.collector.take_gap(task.dwell.lost(reason))
        elif isinstance(task.outcome, Failure):
            task.collector.take_failure(task.dwell, task.outcome)
            self._failures, self._failure = self._failures + 1, task.outcome.cause
        else:
            assert task.started_at is not None
            latency_s = {
                "queue": task.started_at - task.ready_at,
                "pacf": task.finished_at - task.started_at,
                "collect": time.monotonic() - task.finished_at,
            }
            task.collector.take_dwell(task.dwell, task.outcome, latency_s, task.ready_at)
            self._failures = 0
            self.processed_s += task.dwell.duration_s
            self.pool.grace.note_done(time.monotonic(), task.ready_at)
        return True
