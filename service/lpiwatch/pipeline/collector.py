"""The collector: one stream's dwells in order, and out come emitters, histories and messages.

What it says follows from the dwells alone. The answers to one second's question to the ASP worker
count from the next second on, however soon they come.
"""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from lpiwatch.detection.emitters import Emitter, Sighting, Tracker
from lpiwatch.detection.ignore import IgnoreRule
from lpiwatch.pipeline.analysis import Failure, Outcome, Question
from lpiwatch.pipeline.arena import Arena
from lpiwatch.pipeline.buffer import Dwell, Gap, Span
from lpiwatch.pipeline.ledger import Ledger
from lpiwatch.pipeline.messages import Change, DetectionMessage, Health
from lpiwatch.pipeline.messenger import Messenger, finite
from lpiwatch.pipeline.record import Record
from lpiwatch.pipeline.sink import DwellView, Event, HistoryView, Stream
from lpiwatch.pipeline.snapshots import SnapshotTaker
from lpiwatch.scan.answer import Answer
from lpiwatch.scan.history import CELL_S, History
from lpiwatch.scan.track import ScanTrack

log = logging.getLogger(__name__)

MAX_PROBED = 32  # each probe costs the workers a pass over every dwell
DEGRADED_S = 5.0
# A history that ran on through a loop would show the capture's length as a period. Only a capture
# too short to ever give an answer keeps it.
SHORT_LOOP_S = 3.0
_ROUNDING_S = 1e-9


class Collector:
    def __init__(
        self,
        stream: Stream,
        emit: Callable[[Event], None],
        ignore: Sequence[IgnoreRule] = (),
        *,
        prompt: bool = False,
        snapshots_from: Arena | None = None,
    ) -> None:
        """With `prompt`, `asp` messages go out as answers come, not with the next second."""
        self.stream, self.ignore, self.ledger = stream, ignore, Ledger()
        self.probes: dict[str, bytes] = {}  # for the next dwell; replaced, never changed in place
        self.question: Question | None = None  # until it is answered
        self.stalled = False  # these two are what only the service around us can know
        self.problems: list[str] = []
        self.noise_floor_dbfs: float | None = None
        self._failure: str | None = None  # the latest
        self.now: Span | None = None
        self._emit, self._prompt, self._arena = emit, prompt, snapshots_from
        self._messenger, self._tracker = Messenger(stream), Tracker()
        self._snapshots = SnapshotTaker()
        self._records: dict[str, Record] = {}
        self._origin = (0, 0.0)  # an index at the present rate, and its signal time
        self._now_s = self._segment_start_s = 0.0
        self._second = 0
        self._troubles: dict[str, float] = {}  # each with the signal time at which it last was
        self._asked: dict[str, tuple[Record, ScanTrack, Span]] = {}
        self._answers: Mapping[str, Answer] = {}

    def needs_answers_before(self, span: Span) -> bool:
        return self.question is not None and (
            self._breaks(span) or self._whole(self._now_s + span.duration_s) > self._second
        )

    def take_dwell(
        self, dwell: Dwell, outcome: Outcome, latency_s: dict[str, float], ready_at: float
    ) -> None:
        start_s = self._move_to(dwell)
        result = outcome.result
        if outcome.failure is not None:
            self._note(f"power could not be read: {outcome.failure}")
        self.noise_floor_dbfs = finite(result.noise_floor_dbfs)
        sightings = self._tracker.update(result.detections, self._now_s, dwell.clock.rate_hz)
        owners = {id(sighting.detection): sighting.emitter.id for sighting in sightings}
        emitters = [owners.get(id(detection)) for detection in result.detections]
        new = [first for s in sightings if (first := self._report(dwell, s, result.threshold))]
        self._extend_histories(dwell, outcome, dict(zip(emitters, outcome.offers, strict=True)))
        shown = tuple(name if name and self._records[name].reported else None for name in emitters)
        self._emit(DwellView(*dwell.where, start_s, result, shown, latency_s, ready_at))
        if self._arena is not None:
            for snapshot in self._snapshots.push(dwell, self._arena.read(dwell.place), new):
                self._emit(snapshot)
        self._pass_second(dwell)

    def take_gap(self, gap: Gap) -> None:
        self._move_to(gap)
        for reason in gap.reasons:
            self._troubles[f"samples lost: {reason}"] = self._now_s
        self._pass_second(gap)

    def take_failure(self, dwell: Dwell, failure: Failure) -> None:
        self._note(f"a dwell could not be analysed: {failure.cause}")
        self.take_gap(dwell.lost("fault"))

    def take_answers(self, answers: Mapping[str, Answer] | Failure) -> None:
        if isinstance(answers, Failure):
            self._note(f"a scan period could not be found: {answers.cause}")
            answers = {}
        self.question, self._answers = None, answers
        if self._prompt:
            self._publish_answers()

    def finish(self) -> None:
        for snapshot in self._snapshots.finish():
            self._emit(snapshot)
        self._publish_emitters()
        self._show_histories()
        self.publish_status(final=True)

    def health(self) -> tuple[Health, list[str]]:
        recent = [what for what, at_s in self._troubles.items() if self._now_s - at_s < DEGRADED_S]
        problems = self.problems + recent
        return "stalled" if self.stalled else "degraded" if problems else "ok", problems

    def emitter_counts(self) -> dict[str, int]:
        states = [r.emitter.state if r.reported else "ignored" for r in self._records.values()]
        return {state: states.count(state) for state in ("tentative", "confirmed", "ignored")}

    def publish_status(self, final: bool = False) -> None:
        health, problems = self.health()
        status = self._messenger.status(
            self.now,
            self.ledger,
            health,
            problems=problems,
            noise_floor_dbfs=self.noise_floor_dbfs,
            emitters=sum(record.reported for record in self._records.values()),
            final=final,
        )
        self._emit(status)

    def _note(self, failure: str) -> None:
        if failure != self._failure:
            log.error("%s: %s", self.stream.receiver, failure)
        self._failure = failure
        self._troubles["analysis failed; see the log"] = self._now_s

    def _breaks(self, span: Span) -> bool:
        return not self.now or (span.segment, span.tuning) != (self.now.segment, self.now.tuning)

    def _move_to(self, span: Dwell | Gap) -> float:
        """Return the signal time of the span's start."""
        if self._breaks(span):
            if self.now is not None and span.tuning != self.now.tuning:
                self._lose(self._tracker.lose_all())
            elif self._now_s - self._segment_start_s > SHORT_LOOP_S:
                for record in self._records.values():
                    record.track = ScanTrack()
            self._choose_probes()
            self._origin, self._segment_start_s = (span.start, self._now_s), self._now_s
        self.ledger.leave(span)
        start_s, self.now = self._now_s, span
        self._now_s = self._signal_s(span.end)
        return start_s

    def _signal_s(self, index: int) -> float:
        assert self.now is not None
        return self._origin[1] + (index - self._origin[0]) / self.now.clock.rate_hz

    @staticmethod
    def _whole(time_s: float) -> int:
        return math.floor(time_s + _ROUNDING_S)

    def _report(self, dwell: Dwell, seen: Sighting, threshold: float) -> DetectionMessage | None:
        """Publish a sighting. Return its message if the emitter is new to subscribers."""
        if seen.emitter.id not in self._records:
            self._records[seen.emitter.id] = Record(seen.emitter, dwell, dwell)
        record = self._records[seen.emitter.id]
        record.last_dwell, known = dwell, record.reported
        if self._ignored(record):
            self.ledger.ignored_detections += 1
            self._publish_emitter(record)
            return None
        self.ledger.detections += 1
        self._emit(message := self._messenger.detection(dwell, seen, threshold))
        if seen.changed or not known:
            self._publish_emitter(record, "confirmed")
        return None if known else message

    def _ignored(self, record: Record) -> bool:
        centre_hz = record.last_dwell.frequency_hz
        return any(rule.matches(record.emitter.measurement, centre_hz) for rule in self.ignore)

    def _publish_emitter(self, record: Record, change: Change | None = None) -> None:
        assert self.now is not None
        known, record.reported = record.reported, change != "lost" and not self._ignored(record)
        if known != record.reported and change != "lost":
            change = "ignored" if known else "appeared"
        if known or record.reported:
            self._emit(self._messenger.emitter(self.now, self._now_s, record, change))

    def _lose(self, emitters: list[Emitter]) -> None:
        for emitter in emitters:
            self._publish_emitter(self._records.pop(emitter.id), "lost")

    def _extend_histories(
        self, dwell: Dwell, outcome: Outcome, offers: dict[str | None, bytes | None]
    ) -> None:
        for name, record in self._records.items():
            reading, offer = outcome.readings.get(name), offers.get(name)
            if reading is not None or offer is not None:
                record.track.add(dwell.start, dwell.count, dwell.clock.rate_hz, reading, offer)
        self._choose_probes()

    def _choose_probes(self) -> None:
        able = [record for record in self._records.values() if record.track.probe is not None]
        able.sort(key=lambda record: (not record.reported, record.emitter.state == "tentative"))
        probes = {r.emitter.id: r.track.probe for r in able[:MAX_PROBED] if r.track.probe}
        if probes != self.probes:
            self.probes = probes

    def _pass_second(self, now: Span) -> None:
        if (second := self._whole(self._now_s)) <= self._second:
            return
        self._second = second
        self._lose(self._tracker.expire(self._now_s))
        self._publish_emitters()
        self._choose_probes()
        self._ask(now, self._show_histories())
        self.publish_status()

    def _publish_emitters(self) -> None:
        if not self._prompt:
            self._publish_answers()
        changed = set()
        for name, answer in self._answers.items():
            record, track, _ = self._asked[name]
            if record.track is track and track.update(answer):
                changed.add(name)
        self._answers = {}
        for name, record in self._records.items():
            self._publish_emitter(record, "scan_period" if name in changed else None)

    def _publish_answers(self) -> None:
        for name, answer in self._answers.items():
            record, _, history = self._asked[name]
            if record.reported:
                self.ledger.labels[answer.label] += 1
                self._emit(self._messenger.asp(history, name, answer))

    def _show_histories(self) -> dict[str, History]:
        histories = {}
        for name in self.probes:
            record = self._records[name]
            if record.reported and (history := record.track.history()) is not None:
                start_s = self._signal_s(history.sample_start)
                self._emit(HistoryView(name, start_s, CELL_S, history.power_db))
                histories[name] = history
        return histories

    def _ask(self, now: Span, histories: dict[str, History]) -> None:
        if self.question is not None:
            self.ledger.asp_skipped += 1
        elif histories:
            self._asked = {}
            for name, history in histories.items():
                span = replace(now, start=history.sample_start, count=history.sample_count)
                self._asked[name] = (self._records[name], self._records[name].track, span)
            self.question = Question({name: each.pack() for name, each in histories.items()})
