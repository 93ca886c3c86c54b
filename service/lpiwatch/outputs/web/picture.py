"""What the console shows. It is kept here, so that a browser that opens late has it at once."""

import base64
import dataclasses
import math
import threading
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.results import Detection
from lpiwatch.outputs.text import Map, json_line
from lpiwatch.pipeline.messages import EmitterMessage, Message, StatusMessage
from lpiwatch.pipeline.sink import DwellView, HistoryView, Sink, Stream, Telemetry

SPAN_S = 60.0  # two turns of the slowest antenna
ROW_S = 0.095  # shorter dwells share a row of the waterfall
MAX_MARKS = 16  # detections drawn per row
MAX_LOST = 8  # lost emitters that stay in the table
MAX_EVENTS = 50
_FLOOR_DB = -300.0


@dataclass(slots=True)
class Cursor:
    """What one browser has been sent."""

    rows: int = 0
    state: int = -1


@dataclass(slots=True)
class _Row:
    first: DwellView
    spectrum_dbfs: NDArray[np.float32]
    score: float
    marks: dict[str, tuple[float, float | None]]  # score and offset, by emitter


class Picture(Sink):
    """Each part is serialised at most once, however many browsers there are."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._lock = threading.Lock()
        self._rows: deque[str] = deque(maxlen=math.ceil(SPAN_S / ROW_S))
        self._row_count = 0
        self._open_row: _Row | None = None
        self._tuning: tuple[float, float | None] | None = None
        self._status: StatusMessage | None = None
        self._headroom: float | None = None
        self._clipped = 0.0
        self._emitters: dict[str, EmitterMessage] = {}
        self._details: dict[str, dict[str, Any]] = {}  # by emitter: "asp", "pacf" and "power"
        self._lost: deque[str] = deque()
        self._events: deque[Map] = deque(maxlen=MAX_EVENTS)
        self._version = 0
        self._state = (-1, "")

    def message(self, message: Message) -> None:
        with self._lock:
            if message.topic == "status":
                self._take_status(message)
            elif message.topic == "emitter":
                self._take_emitter(message)
            elif message.topic == "asp":
                self._details.get(message.emitter, {})["asp"] = message
            self._version += message.topic != "detection"

    def dwell(self, view: DwellView) -> None:
        result, marks = view.result, {}
        with self._lock:
            for emitter, found in zip(view.emitters, result.detections, strict=True):
                if emitter is not None:
                    self._keep_if_clearer(emitter, found, view.signal_s)
                    marks[emitter] = (round(found.score, 2), found.measurement.offset_hz)
            self._clipped = max(result.clipped_fraction, 0.9 * self._clipped)
            tuning = (view.clock.rate_hz, view.frequency_hz)
            if tuning != self._tuning:
                self._tuning, self._open_row = tuning, None
                self._rows.clear()
            row = self._open_row or _Row(view, result.spectrum_dbfs, result.score, {})
            row.spectrum_dbfs = np.fmax(row.spectrum_dbfs, result.spectrum_dbfs)
            row.score = max(row.score, result.score)
            row.marks |= marks
            end_s = view.signal_s + view.count / view.clock.rate_hz
            full = end_s - row.first.signal_s >= ROW_S
            self._open_row = None if full else row
            if full:
                self._rows.append(_row_json(row, end_s))
                self._row_count += 1

    def history(self, view: HistoryView) -> None:
        with self._lock:
            self._details.get(view.emitter, {})["power"] = view

    def telemetry(self, telemetry: Telemetry) -> None:
        with self._lock:
            self._headroom = telemetry.headroom
            self._version += 1

    def update(self, cursor: Cursor, report_age_s: float) -> str:
        """Return what is new to a browser as one line of JSON, and move its cursor."""
        with self._lock:
            new = self._row_count - cursor.rows
            rows = list(self._rows)[-new:] if new else []
            version, cursor.rows = self._version, self._row_count
            stale = self._describe() if self._state[0] != version else None
        if stale is not None:  # outside the lock, which the pipeline's thread needs
            self._state = (version, json_line(_plain(stale)))
        state = self._state[1] if cursor.state != version else "null"
        cursor.state = version
        return f'{{"age_s":{report_age_s:.1f},"state":{state},"rows":[{",".join(rows)}]}}\n'

    def detail(self, emitter: str) -> Map | None:
        """Return one emitter's PACF, power history and latest label."""
        with self._lock:
            if emitter not in self._details:
                return None
            detail = dict(self._details[emitter])
        return _plain(detail)

    def _keep_if_clearer(self, emitter: str, found: Detection, at_s: float) -> None:
        """The latest PACF would mostly be that of the last, faint dwell of a beam pass."""
        detail = self._details.get(emitter, {})
        kept = detail.get("pacf")
        peak_db = float(np.max(found.pacf_db[2:]))  # past lag zero
        if kept is None or peak_db > kept["peak_db"] or at_s - kept["at_s"] > SPAN_S / 2:
            shape = {"span_s": found.pacf_span_s, "db": found.pacf_db}
            detail["pacf"] = shape | {"peak_db": peak_db, "at_s": at_s}

    def _describe(self) -> Map:
        return {
            "run": self._stream.run,
            "receiver": self._stream.receiver,
            "span_s": SPAN_S,
            "status": self._status,
            "headroom": self._headroom,
            "clipped_fraction": self._clipped,
            "emitters": list(self._emitters.values()),
            "events": list(self._events),
        }

    def _take_status(self, status: StatusMessage) -> None:
        before, self._status = self._status, status
        if status.health != (before.health if before else "ok"):
            self._events.append(status.model_dump())

    def _take_emitter(self, message: EmitterMessage) -> None:
        self._emitters[message.emitter] = message
        self._details.setdefault(message.emitter, {})
        if message.change is not None:
            self._events.append(message.model_dump())
        if message.emitter in self._lost:
            self._lost.remove(message.emitter)
        if message.state == "lost" or message.change == "ignored":
            self._lost.append(message.emitter)
            if len(self._lost) > MAX_LOST:
                oldest = self._lost.popleft()
                del self._emitters[oldest], self._details[oldest]


def _row_json(row: _Row, end_s: float) -> str:
    view = row.first
    hundredths = np.clip(np.nan_to_num(row.spectrum_dbfs, nan=_FLOOR_DB), _FLOOR_DB, 300) * 100
    best = sorted(row.marks.items(), key=lambda mark: -mark[1][0])[:MAX_MARKS]
    fields = {
        "start_s": round(view.signal_s, 4),
        "end_s": round(end_s, 4),
        "rate_hz": view.clock.rate_hz,
        "centre_hz": view.frequency_hz,
        "score": round(row.score, 2),
        "threshold": round(view.result.threshold, 2),
        "marks": [[emitter, *mark] for emitter, mark in best],
        "spectrum": base64.b64encode(hundredths.round().astype("<i2").tobytes()).decode(),
    }
    return json_line(_plain(fields))


def _plain(value: Any) -> Any:
    """Reduce to what JSON holds. A number that is not finite becomes None."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, np.ndarray):
        return _plain(value.astype(float).round(2).tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Message):
        return value.model_dump()
    if dataclasses.is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return value
