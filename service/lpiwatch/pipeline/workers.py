"""The PACF workers and the ASP worker, as the engine sees them."""

import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from lpiwatch.cache import cache_dir
from lpiwatch.pipeline.analysis import Analysis, Failure, Job, Outcome, Question, WarmUp
from lpiwatch.pipeline.arena import Arena
from lpiwatch.pipeline.buffer import Dwell
from lpiwatch.pipeline.collector import Collector
from lpiwatch.pipeline.grace import Grace
from lpiwatch.pipeline.stage import Link
from lpiwatch.pipeline.supervisor import Stage, Supervisor


@dataclass(slots=True, eq=False)
class Task:
    """A dwell on its way through the workers."""

    dwell: Dwell
    collector: Collector
    ready_at: float
    running: bool = False
    probes: dict[str, bytes] | None = None  # those sent with it last
    outcome: Outcome | Failure | None = None
    started_at: float | None = None
    finished_at: float = 0.0

    @property
    def current(self) -> bool:
        """Whether its outcome is the one that the collector's present probes would give.

        A dwell is sent ahead with the probes known so far. They seldom change, and if they do, its
        power is read again. So any number of workers gives what a single one would.
        """
        if self.running or self.outcome is None:
            return False
        return isinstance(self.outcome, Failure) or self.probes is self.collector.probes


class _Worker:
    def __init__(self, pool: "Pool", supervisor: Supervisor) -> None:
        self._pool = pool
        self.tasks: deque[Task | WarmUp] = deque()
        self.warm_for: WarmUp | None = None
        self.stage = Stage("pacf", self._serve, self._finished, self._died)
        supervisor.start(self.stage)

    def _serve(self, link: Link) -> None:
        for job in link.tasks():
            if isinstance(job, WarmUp):
                self._pool.analysis.warm_up(job)
                link.send(job)
            else:
                link.send(self._pool.analysis.work(job, self._pool.arena))

    def _finished(self, outcome: Any) -> None:
        task = self.tasks.popleft()
        if isinstance(task, WarmUp):
            self.warm_for, self._pool.cold = task, False
            return
        task.running, task.outcome, task.finished_at = False, outcome, time.monotonic()
        if isinstance(outcome, Outcome):
            self._pool.work_s += outcome.work_s

    def _died(self) -> None:
        for task in self.tasks:
            if isinstance(task, Task):
                task.running = False
        self.tasks.clear()
        self.warm_for = None


class Pool:
    """Stateless PACF workers."""

    def __init__(self, supervisor: Supervisor, analysis: Analysis, arena: Arena, size: int) -> None:
        self.analysis, self.arena, self.size = analysis, arena, size
        self.shape: WarmUp | None = None
        self.grace = Grace(time.monotonic())
        self.work_s = 0.0
        # With nothing in the cache, one worker compiles the kernels and the others then load them.
        self.cold = not any(cache_dir().glob("kernels/*/*.nbi"))
        self._workers = [_Worker(self, supervisor) for _ in range(size)]

    def prepare(self, shape: WarmUp) -> None:
        """Have each worker warm up before its next dwell, so that none is late because of that."""
        if shape != self.shape:
            self.shape, self.grace = shape, Grace(time.monotonic())

    def dispatch(self, tasks: list[Task], depth: int) -> None:
        """Start the first of `tasks`, as far as that gives no worker more than `depth`."""
        for worker in self._workers[: 1 if self.cold else None]:
            if self.shape is not None and worker.warm_for != self.shape and not worker.tasks:
                worker.tasks.append(self.shape)
                worker.stage.send(self.shape)
        warm = [worker for worker in self._workers if worker.warm_for == self.shape]
        if warm and self.shape is not None:
            self.grace.note_warm(time.monotonic())
        for task in tasks:
            if not (free := [worker for worker in warm if len(worker.tasks) < depth]):
                return
            worker = min(free, key=lambda worker: len(worker.tasks))
            task.running, task.probes = True, task.collector.probes
            task.started_at = task.started_at or time.monotonic()
            known = task.outcome.result if isinstance(task.outcome, Outcome) else None
            worker.tasks.append(task)
            worker.stage.send(Job(task.dwell, task.probes, known))


class AspWorker:
    """Answers one question at a time. The histories stay with the collector."""

    def __init__(self, supervisor: Supervisor, analysis: Analysis) -> None:
        self._analysis = analysis
        self._asked: tuple[Collector, Question, float] | None = None
        self.latency_s: float | None = None
        self._stage = Stage("asp", self._serve, self._answered, self._died)
        supervisor.start(self._stage)

    def ask(self, collector: Collector) -> None:
        if self._asked is None and collector.question is not None:
            self._asked = (collector, collector.question, time.monotonic())
            self._stage.send(collector.question)

    def _serve(self, link: Link) -> None:
        for question in link.tasks():
            link.send(self._analysis.answer(question))

    def _answered(self, answers: Any) -> None:
        assert self._asked is not None
        (collector, question, asked_at), self._asked = self._asked, None
        self.latency_s = time.monotonic() - asked_at
        if collector.question is question:
            collector.take_answers(answers)

    def _died(self) -> None:
        self._asked = None
