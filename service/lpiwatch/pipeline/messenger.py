"""Builds one stream's messages, and numbers them."""

import math
import time
from collections import Counter
from typing import Any

from lpiwatch.detection.emitters import Emitter, Sighting
from lpiwatch.detection.results import Measurement
from lpiwatch.iq.clock import rfc3339
from lpiwatch.pipeline.buffer import Span
from lpiwatch.pipeline.ledger import Ledger
from lpiwatch.pipeline.messages import (
    FORMAT_VERSION,
    TOPICS,
    AspMessage,
    Change,
    DetectionMessage,
    EmitterMessage,
    Health,
    StatusMessage,
)
from lpiwatch.pipeline.record import Record
from lpiwatch.pipeline.sink import Stream
from lpiwatch.scan.answer import Answer


class Messenger:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._sent: Counter[str] = Counter()

    def detection(self, dwell: Span, sighting: Sighting, threshold: float) -> DetectionMessage:
        found = sighting.detection
        return DetectionMessage(
            **self._common("detection", dwell, dwell.start),
            **_measured(sighting.emitter, found.measurement, dwell),
            sample_start=dwell.start,
            sample_count=dwell.count,
            score=found.score,
            threshold=threshold,
            false_alarm_probability=found.false_alarm_probability,
        )

    def emitter(
        self, now: Span, now_s: float, record: Record, change: Change | None
    ) -> EmitterMessage:
        emitter, track = record.emitter, record.track
        return EmitterMessage(
            **self._common("emitter", now, now.end),
            **_measured(emitter, emitter.measurement, now),
            state="lost" if change == "ignored" else emitter.state,
            change=change,
            detection_count=emitter.detection_count,
            first_seen=_time(record.first_dwell, record.first_dwell.start),
            last_seen=_time(record.last_dwell, record.last_dwell.start),
            unseen_s=max(0.0, now_s - emitter.last_seen_s),
            label=track.label,
            confidence=track.confidence,
            period_s=track.period_s,
            period_error_s=track.period_error_s,
            previous_period_s=track.previous_period_s if change == "scan_period" else None,
        )

    def asp(self, history: Span, emitter: str, answer: Answer) -> AspMessage:
        return AspMessage(
            **self._common("asp", history, history.start),
            emitter=emitter,
            sample_start=history.start,
            sample_count=history.count,
            label=answer.label,
            confidence=answer.confidence,
            probabilities=answer.probabilities,
            period_s=answer.period_s,
            period_error_s=answer.period_error_s,
        )

    def status(
        self, now: Span | None, ledger: Ledger, health: Health, **fields: Any
    ) -> StatusMessage:
        next_seq = {topic: self._sent[topic] for topic in TOPICS}
        return StatusMessage(
            **self._common("status", now, now.end if now else 0),
            health=health,
            next_seq=next_seq,
            samples_expected=ledger.expected,
            samples_processed=ledger.processed,
            samples_lost=sum(ledger.lost.values()),
            samples_lost_by_reason=ledger.lost,
            samples_in_flight=ledger.in_flight,
            detections=ledger.detections,
            ignored_detections=ledger.ignored_detections,
            **fields,
        )

    def _common(self, topic: str, span: Span | None, index: int) -> dict[str, Any]:
        self._sent[topic] += 1
        return {
            "topic": topic,
            "v": FORMAT_VERSION,
            "run": self._stream.run,
            "seq": self._sent[topic] - 1,
            "receiver": self._stream.receiver,
            "sample_rate_hz": span.clock.rate_hz if span else None,
            "centre_frequency_hz": span.frequency_hz if span else None,
            "segment": span.segment if span else 0,
            "time": _time(span, index) if span else None,
            "published": rfc3339(time.time_ns()),
        }


def finite(value: float | None) -> float | None:
    """JSON has no NaN or infinity, and a value that is not known is nil."""
    return value if value is not None and math.isfinite(value) else None


def _time(span: Span, index: int) -> str | None:
    time_ns = span.clock.time_ns(index)
    try:
        return None if time_ns is None else rfc3339(time_ns)
    except OverflowError:  # a receiver's stamp beyond the year 9999
        return None


def _measured(emitter: Emitter, measurement: Measurement, span: Span) -> dict[str, Any]:
    offset_hz, centre_hz = finite(measurement.offset_hz), span.frequency_hz
    return {
        "emitter": emitter.id,
        "pri_s": finite(measurement.pri_s),
        "pri_levels_s": measurement.pri_levels_s,
        "jittered": measurement.jittered,
        "pulse_width_s": finite(measurement.pulse_width_s),
        "offset_hz": offset_hz,
        "frequency_hz": None if offset_hz is None or centre_hz is None else centre_hz + offset_hz,
        "bandwidth_hz": finite(measurement.bandwidth_hz),
        "snr_db": finite(measurement.snr_db),
    }
