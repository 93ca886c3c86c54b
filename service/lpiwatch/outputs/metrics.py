"""Prometheus metrics. Counters repeat the pipeline's totals, so they outlive this process."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, get_args

import numpy as np
from prometheus_client import CollectorRegistry, Histogram, Metric, generate_latest
from prometheus_client.registry import Collector

from lpiwatch.outputs.journal import Journal
from lpiwatch.pipeline.messages import Health, Message
from lpiwatch.pipeline.sink import DwellView, Sink, Stream, Telemetry

RECENT_DWELLS = 600  # behind the score's quantiles: a minute, by default
QUIET_AFTER_S = 30.0  # a radar's sidelobes raise the scores for up to a turn of its antenna
QUANTILES = (0.5, 0.9, 0.99)
_LATENCY_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

Value = float | Mapping[Any, float] | None  # by label if there is one; None while unknown


@dataclass(frozen=True, slots=True)
class Series:
    """A name that ends in `_total` is a counter; any other is a gauge."""

    name: str
    help: str
    read: Callable[[Any], Value]
    label: str | None = None

    def metric(self, source: object) -> Metric:
        kind = "counter" if self.name.endswith("_total") else "gauge"
        metric = Metric(f"lpiwatch_{self.name.removesuffix('_total')}", self.help, kind)
        value = None if source is None else self.read(source)
        for key, number in (value if isinstance(value, Mapping) else {None: value}).items():
            if number is not None:
                labels = {self.label: str(key)} if self.label else {}
                metric.add_sample(f"lpiwatch_{self.name}", labels, float(number))
        return metric


def _field(name: str, field: str, help: str, label: str | None = None) -> Series:
    return Series(name, help, lambda source: getattr(source, field), label)


_OF_PIPELINE = (
    _field("samples_received_total", "samples_received", "Samples that arrived."),
    _field("samples_processed_total", "samples_processed", "Samples that were analysed."),
    _field("samples_lost_total", "samples_lost", "Samples that were not analysed.", "reason"),
    _field("samples_in_flight", "samples_in_flight", "Samples not yet processed or lost."),
    Series(
        "frames_rejected_total",
        "Frames or packets that the source refused.",
        lambda telemetry: {"malformed": 0} | telemetry.rejected,
        "reason",
    ),
    _field("sample_rate_hertz", "sample_rate_hz", "The receiver's sample rate."),
    _field("last_block_age_seconds", "last_block_age_s", "Time since samples last arrived."),
    _field("noise_floor_dbfs", "noise_floor_dbfs", "Noise power in the whole band."),
    _field("dwells_total", "dwells", "Dwells that were analysed."),
    _field("detections_total", "detections", "Published detections."),
    _field("detections_ignored_total", "ignored_detections", "Withheld by an ignore rule."),
    _field("emitters", "emitters", "Emitters being tracked.", "state"),
    _field("asp_labels_total", "asp_labels", "Published scan-period labels.", "label"),
    _field("asp_skipped_total", "asp_skipped", "Labels skipped because their worker was busy."),
    _field("headroom_ratio", "headroom", "Share of the workers' time that real time leaves."),
    _field("behind_seconds", "behind_s", "How long the oldest dwell in flight has waited."),
    _field("queue_depth", "queue_depths", "Items that wait for a stage.", "stage"),
    _field("cpu_seconds_total", "busy_s", "CPU time used.", "stage"),
    _field("workers", "workers", "PACF workers."),
    _field("worker_restarts_total", "restarts", "Stages replaced after a death or hang.", "stage"),
    _field("events_dropped_total", "events_dropped", "Results the output stage took too late."),
    _field("ready", "ready", "1 while samples flow and no stage is stuck."),
    Series(
        "health",
        "1 for the present state, as in `status`.",
        lambda telemetry: {state: telemetry.health == state for state in get_args(Health)},
        "state",
    ),
)
_OF_JOURNAL = (
    _field("journal_records_total", "written", "Records written to the journal."),
    _field("journal_failures_total", "failures", "Failed attempts to write the journal."),
    _field("journal_dropped_records_total", "dropped", "Records that the journal will never hold."),
    _field("journal_waiting_records", "waiting", "Records held in memory for the journal."),
    Series("journal_failing", "1 while the journal cannot be written.", lambda j: bool(j.failure)),
)
_OF_OUTPUTS = (
    _field("report_age_seconds", "report_age_s", "Time since the supervisor's last report."),
    _field("samples_clipped_total", "clipped_samples", "Analysed samples at full scale."),
    _field("score_threshold", "threshold", "The score that a detection needs."),
)


class _NoJournal:
    written = failures = dropped = waiting = 0
    failure = None


class Metrics(Sink, Collector):
    """The pipeline's thread writes, and the web server's reads."""

    def __init__(self, stream: Stream, journal: Journal | None = None) -> None:
        self.clipped_samples = 0.0
        self.threshold: float | None = None
        self._receiver = stream.receiver
        self._journal = journal or _NoJournal()
        self.report: Telemetry | None = None
        self._report_at = time.monotonic()
        self._scores: deque[float] = deque(maxlen=RECENT_DWELLS)
        self._score_sum, self._score_count = 0.0, 0
        self._confirmed: set[str] = set()
        self._quiet_from_s = 0.0
        self._build = {"version": version("lpiwatch")} | {
            f"{name}_model": model for name, model in stream.model_versions.items()
        }
        self._stage_latency = Histogram(
            "lpiwatch_stage_latency_seconds",
            "Time that a dwell or a history spends in a stage.",
            ["stage"],
            registry=None,
            buckets=_LATENCY_BUCKETS_S,
        )
        for stage in ("queue", "pacf", "collect", "asp", "output"):
            self._stage_latency.labels(stage)
        self._latency = Histogram(
            "lpiwatch_latency_seconds",
            "From a dwell's last sample until its messages are published.",
            registry=None,
            buckets=_LATENCY_BUCKETS_S,
        )
        self._quiet = Histogram(
            "lpiwatch_quiet_score_probability",
            "The calibration's chance of each dwell's score, while no radar is about.",
            registry=None,
            buckets=(0.001, 0.01, 0.1, 0.5),
        )
        self._registry = CollectorRegistry()
        self._registry.register(self)

    @property
    def report_age_s(self) -> float:
        """Of the latest telemetry; before the first, the time since the start."""
        return time.monotonic() - self._report_at

    def message(self, message: Message) -> None:
        # False alarms seldom repeat a PRI, so they stay tentative and count as quiet dwells.
        if message.topic == "emitter":
            self._confirmed.discard(message.emitter)
            if message.state == "confirmed":
                self._confirmed.add(message.emitter)

    def dwell(self, view: DwellView) -> None:
        latency_s = time.monotonic() - view.ready_at
        self._latency.observe(latency_s)
        rest_s = max(latency_s - sum(view.latency_s.values()), 0)
        for stage, seconds in ({"output": rest_s} | view.latency_s).items():
            self._stage_latency.labels(stage).observe(seconds)
        result = view.result
        self.clipped_samples += round(result.clipped_fraction * view.count)
        self.threshold = result.threshold
        if np.isfinite(result.score):
            self._scores.append(result.score)
            self._score_sum += result.score
            self._score_count += 1
        if any(emitter is None or emitter in self._confirmed for emitter in view.emitters):
            self._quiet_from_s = view.signal_s + QUIET_AFTER_S
        if view.signal_s >= self._quiet_from_s:
            self._quiet.observe(result.false_alarm_probability)

    def telemetry(self, telemetry: Telemetry) -> None:
        before, self.report, self._report_at = self.report, telemetry, time.monotonic()
        answered = before is None or before.asp_labels != telemetry.asp_labels
        if answered and telemetry.asp_latency_s is not None:
            self._stage_latency.labels("asp").observe(telemetry.asp_latency_s)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        for metric in self._unlabelled():
            metric.samples = [
                sample._replace(labels={"receiver": self._receiver, **sample.labels})
                for sample in metric.samples
                if not sample.name.endswith("_created")
            ]
            yield metric

    def _unlabelled(self) -> Iterator[Metric]:
        # Without telemetry the totals are absent. Zeros would read as a reset and then a leap.
        sources = (_OF_PIPELINE, self.report), (_OF_JOURNAL, self._journal), (_OF_OUTPUTS, self)
        for table, source in sources:
            yield from (series.metric(source) for series in table)
        yield self._score_summary()
        for histogram in (self._quiet, self._latency, self._stage_latency):
            yield from histogram.collect()
        build = Metric("lpiwatch_build_info", "Versions of the program and its models.", "gauge")
        build.add_sample(build.name, self._build, 1)
        yield build

    def _score_summary(self) -> Metric:
        about = f"Each dwell's best score; quantiles of the last {RECENT_DWELLS} dwells."
        summary = Metric("lpiwatch_score", about, "summary")
        if scores := list(self._scores.copy()):
            for quantile, score in zip(QUANTILES, np.quantile(scores, QUANTILES), strict=True):
                summary.add_sample(summary.name, {"quantile": str(quantile)}, float(score))
        summary.add_sample(f"{summary.name}_sum", {}, self._score_sum)
        summary.add_sample(f"{summary.name}_count", {}, self._score_count)
        return summary
