"""CSV files of detections and of every dwell's score. Two runs on the same input diff clean."""

import csv
from collections.abc import Iterable
from pathlib import Path

from lpiwatch.iq.clock import rfc3339
from lpiwatch.outputs.files.writing import TextFile
from lpiwatch.pipeline.messages import DetectionMessage, Message
from lpiwatch.pipeline.sink import DwellView, Sink, Stream

_LEADING = ("receiver", "time", "sample_start", "sample_count", "segment", "emitter")
_LEFT_OUT = ("topic", "v", "run", "seq", "published")
_DETECTION_FIELDS = [
    *_LEADING,
    *(name for name in DetectionMessage.model_fields if name not in _LEADING + _LEFT_OUT),
]
_RESULT_FIELDS = [
    "score",
    "threshold",
    "false_alarm_probability",
    "best_pri_s",
    "noise_floor_dbfs",
    "clipped_fraction",
]
DETECTION_COLUMNS = ["file", *_DETECTION_FIELDS]
SCORE_COLUMNS = ["file", *_LEADING[:-1], "signal_s", *_RESULT_FIELDS, "emitters"]


class Table(TextFile):
    """One CSV file for all captures."""

    def __init__(self, path: Path, columns: list[str]) -> None:
        super().__init__(path)
        self._writer = csv.writer(self)
        self._writer.writerow(columns)

    def add(self, values: Iterable[object]) -> None:
        self._writer.writerow(map(_cell, values))


def _cell(value: object) -> object:
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value  # or a spreadsheet would run it as a formula
    return value


class _Rows(Sink):
    def __init__(self, table: Table, stream: Stream) -> None:
        self._table, self._stream = table, stream

    def close(self) -> None:
        self._table.flush()


class DetectionRows(_Rows):
    def message(self, message: Message) -> None:
        if isinstance(message, DetectionMessage):
            values = (getattr(message, name) for name in _DETECTION_FIELDS)
            self._table.add((self._stream.spec, *values))


class ScoreRows(_Rows):
    def dwell(self, view: DwellView) -> None:
        time_ns = view.clock.time_ns(view.start)
        time = None if time_ns is None else rfc3339(time_ns)
        place = (time, view.start, view.count, view.segment, round(view.signal_s, 9))
        result = (getattr(view.result, name) for name in _RESULT_FIELDS)
        emitters = [emitter for emitter in view.emitters if emitter]
        self._table.add((self._stream.spec, self._stream.receiver, *place, *result, emitters))
