"""The service: the engine and the output stage, watched over until a signal or the source's end."""

import logging
import math
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from lpiwatch import logs
from lpiwatch.detection.ignore import IgnoreRule
from lpiwatch.errors import LpiwatchError
from lpiwatch.pipeline.analysis import Analysis
from lpiwatch.pipeline.collector import DEGRADED_S, Collector
from lpiwatch.pipeline.engine import Engine
from lpiwatch.pipeline.messages import StatusMessage
from lpiwatch.pipeline.outlet import Outlet
from lpiwatch.pipeline.sink import Ended, Event, Sink, Stream, Telemetry
from lpiwatch.pipeline.stage import STOP_SIGNALS
from lpiwatch.pipeline.streams import Input
from lpiwatch.pipeline.summary import verdict
from lpiwatch.pipeline.supervisor import Supervisor
from lpiwatch.settings import Settings
from lpiwatch.sources.base import Source

log = logging.getLogger(__name__)

STALL_S = 1.25  # so that, with the supervisor's tick, a silent receiver is reported within 2 s
QUIET_S = 3.0  # between statuses, however slow the signal's seconds; at 5 s we count as silent
DRAIN_S = 1.5  # these two leave a margin within the 5 s that a stop may take
FLUSH_S = 2.5
FLUSH_AT_END_S = 60.0  # nobody is waiting for us, so the output stage can even be replaced


def serve(
    settings: Settings,
    open_sink: Callable[[Stream], Sink],
    ignore_rules: Callable[[], Sequence[IgnoreRule]],
) -> None:
    """Run until the source ends or a signal comes. `ignore_rules` is asked each second."""
    analysis = Analysis(settings)
    with Supervisor() as supervisor:
        Service(supervisor, analysis, settings, open_sink, ignore_rules).run()


class Service:
    def __init__(
        self,
        supervisor: Supervisor,
        analysis: Analysis,
        settings: Settings,
        open_sink: Callable[[Stream], Sink],
        ignore_rules: Callable[[], Sequence[IgnoreRule]],
    ) -> None:
        self._supervisor, self._labels = supervisor, analysis.labels
        self._open_sink, self._ignore_rules = open_sink, ignore_rules
        self._settings, self._signalled_at = settings, math.inf
        self._input = Input.named(settings.source, settings)
        for number in STOP_SIGNALS:
            signal.signal(number, self._on_signal)
        self._engine = Engine(
            supervisor,
            analysis,
            [replace(self._input, open=self._open_source)],
            settings,
            speed=None if settings.speed == "max" else settings.speed,
            snapshots=settings.snapshots is not None,
            give_up_when_deaf=True,
        )
        self._outlet: Outlet | None = None
        self._ended = Ended(settings.source)
        self._status: StatusMessage | None = None
        self._status_at = self._second_at = time.monotonic()
        self._load_before = (0.0, 0.0)  # seconds of work, and of signal
        self._headroom: float | None = None

    def run(self) -> None:
        try:
            self._work_until(lambda: self._signalled_at < math.inf)
            self._engine.stop()
            self._work_until(lambda: time.monotonic() > self._signalled_at + DRAIN_S)
        except (LpiwatchError, OSError) as error:
            self._ended = Ended.by(self._ended.spec, error)
            if (collector := self._engine.collector) is not None:
                collector.stalled, collector.problems = True, [str(error)]
        self._engine.abandon()
        self._forward()
        self._flush()
        if not self._engine.live and self._signalled_at == math.inf:
            self._ended = verdict(self._ended, self._status)
        self._ended.raise_error()

    def _open_source(self) -> Source:
        source = self._input.open()
        self._log_as(source.name)
        return source

    def _log_as(self, name: str) -> None:
        """The default name comes with the source: to the ingest stage first, and then to us."""
        settings = self._settings
        logs.configure(settings.log_level, settings.log_json, settings.receiver or name)

    def _on_signal(self, *_: object) -> None:
        self._signalled_at = min(self._signalled_at, time.monotonic())

    def _work_until(self, enough: Callable[[], bool]) -> None:
        wait_s = 0.0
        while not (self._engine.done or enough()):
            self._supervisor.poll(wait_s)
            if self._engine.collector is not None:
                self._check_health(self._engine.collector)
            wait_s = self._engine.advance(paused=not (self._outlet and self._outlet.has_room))
            self._forward()

    def _check_health(self, collector: Collector) -> None:
        engine, now, was_stalled = self._engine, time.monotonic(), collector.stalled
        stuck = self._supervisor.stuck()
        silent = engine.starved and now - engine.block_at > STALL_S
        collector.stalled = silent or (bool(stuck) and now - engine.collected_at > STALL_S)
        collector.problems = [
            *(["no samples are arriving"] if silent else []),
            *(f"the {name} stage is stuck" for name in stuck),
            *(
                f"the {name} stage was replaced"
                for name, at in self._supervisor.restarted_at.items()
                if now - at < DEGRADED_S
            ),
            *(self._outlet.problems if self._outlet else ()),
        ]
        if collector.stalled and not was_stalled:
            log.warning("stalled: %s", "; ".join(collector.problems))
        elif was_stalled and not collector.stalled:
            log.info("samples are flowing")
        due = now - self._status_at >= (1 if collector.stalled else QUIET_S)
        if due or collector.stalled != was_stalled:
            collector.publish_status()

    def _forward(self) -> None:
        now = time.monotonic()
        events: list[Event] = []
        for output in self._engine.outputs:
            if isinstance(output, Stream):
                self._log_as(output.receiver)
                endpoint = self._settings.publish
                self._outlet = Outlet(self._supervisor, self._open_sink, output, endpoint)
            elif isinstance(output, Ended):
                self._ended = self._ended if self._ended.error else output
            else:
                events.append(output)
                if isinstance(output, StatusMessage):
                    self._status, self._status_at = output, now
        self._engine.outputs.clear()
        if self._outlet is None or (collector := self._engine.collector) is None:
            return
        if new_second := now - self._second_at >= 1:
            self._second_at, collector.ignore = now, self._ignore_rules()
            self._measure_headroom()
        if new_second or self._status_at == now:
            # It goes first, so that the metrics are never behind a message that has been seen.
            events.insert(0, self._telemetry(collector, self._outlet))
        self._outlet.send(events)

    def _flush(self) -> None:
        if (outlet := self._outlet) is None or outlet.closed:
            return
        outlet.close()
        self._supervisor.keep_only("output")
        deadline = time.monotonic() + FLUSH_AT_END_S
        while not outlet.closed:
            if time.monotonic() > min(deadline, self._signalled_at + DRAIN_S + FLUSH_S):
                if not outlet.opened:
                    return  # stopped while starting, with nothing to lose
                self._ended.raise_error()
                raise LpiwatchError("the outputs could not be flushed in time")
            self._supervisor.poll()
            outlet.send([])

    def _measure_headroom(self) -> None:
        engine, (work_s, signal_s) = self._engine, self._load_before
        self._load_before = (engine.pool.work_s, engine.processed_s)
        if engine.processed_s > signal_s:
            load = (engine.pool.work_s - work_s) / (engine.processed_s - signal_s)
            self._headroom = 1 - load / engine.pool.size

    def _telemetry(self, collector: Collector, outlet: Outlet) -> Telemetry:
        engine, ledger, now = self._engine, collector.ledger, time.monotonic()
        tasks, stuck = list(engine.tasks()), self._supervisor.stuck()
        finished = sum(task.current for task in tasks)
        return Telemetry(
            health=collector.health()[0],
            ready=ledger.dwells > 0 and not collector.stalled and not stuck,
            samples_received=ledger.received,
            samples_expected=ledger.expected,
            samples_processed=ledger.processed,
            samples_in_flight=ledger.in_flight,
            samples_lost=dict(ledger.lost),
            rejected=dict(engine.rejected),
            dwells=ledger.dwells,
            detections=ledger.detections,
            ignored_detections=ledger.ignored_detections,
            asp_labels=dict.fromkeys(self._labels, 0) | ledger.labels,
            asp_skipped=ledger.asp_skipped,
            events_dropped=outlet.dropped,
            emitters=collector.emitter_counts(),
            restarts=dict(self._supervisor.restarts),
            stuck_stages=stuck,
            queue_depths={
                "pacf": len(tasks) - finished,
                "collect": finished,
                "asp": len(collector.question.histories) if collector.question else 0,
                "output": len(outlet.pending),
            },
            busy_s=self._supervisor.cpu_s(),
            workers=engine.pool.size,
            headroom=self._headroom,
            behind_s=now - tasks[0].ready_at if tasks else 0.0,
            last_block_age_s=now - engine.block_at,
            asp_latency_s=engine.asp.latency_s,
            sample_rate_hz=collector.now.clock.rate_hz if collector.now else None,
            noise_floor_dbfs=collector.noise_floor_dbfs,
        )
