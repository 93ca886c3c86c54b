"""What `run` and `detect` write to standard output."""

import logging
import math
import queue
import sys
import threading
import time
from collections.abc import Iterator

from lpiwatch.logs import printable
from lpiwatch.outputs import text
from lpiwatch.pipeline.messages import AspMessage, EmitterMessage, Message, StatusMessage
from lpiwatch.pipeline.sink import Sink
from lpiwatch.pipeline.summary import Summary

log = logging.getLogger(__name__)

MAX_WAITING_LINES = 100_000
FLUSH_S = 1.0
TROUBLE_SHOWN_S = 5.0


class Lines:
    """Every message as JSON, or in words only those that tell a person something new."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._labels: dict[str, str] = {}
        self._health = "ok"

    def of(self, message: Message) -> str | None:
        if self._as_json:
            return text.json_line(message.model_dump())
        return text.line(message.model_dump()) if self._is_news(message) else None

    def _is_news(self, message: Message) -> bool:
        match message:
            case EmitterMessage():
                if message.state == "lost":
                    self._labels.pop(message.emitter, None)
                return message.change is not None
            case AspMessage():
                before = self._labels.get(message.emitter, "unknown")
                self._labels[message.emitter] = message.label
                return message.label != before
            case StatusMessage():
                before, self._health = self._health, message.health
                return message.final or message.health != before
        return False


class BackgroundPrinter(Sink):
    """Prints from a thread, so that a reader who stops reading does not stop the service."""

    def __init__(self, as_json: bool) -> None:
        self._lines = Lines(as_json)
        self._waiting: queue.Queue[str] = queue.Queue(MAX_WAITING_LINES)
        self._trouble = ("", 0.0)  # what, and until when it is shown
        threading.Thread(target=self._print, daemon=True).start()

    def message(self, message: Message) -> None:
        try:
            if line := self._lines.of(message):
                self._waiting.put_nowait(line)
        except queue.Full:
            self._note("it is not being read, so lines are dropped")

    def problems(self) -> list[str]:
        trouble, until = self._trouble
        return [trouble] if time.monotonic() < until else []

    def close(self) -> None:
        """Wait for as long as the reader keeps reading."""
        left = math.inf
        while 0 < (waiting := self._waiting.unfinished_tasks) < left:
            left, deadline = waiting, time.monotonic() + FLUSH_S
            while self._waiting.unfinished_tasks and time.monotonic() < deadline:
                time.sleep(0.01)
        if waiting:
            log.warning("standard output is not being read; %d lines were not printed", waiting)

    def _note(self, trouble: str) -> None:
        self._trouble = (f"standard output: {trouble}", time.monotonic() + TROUBLE_SHOWN_S)

    def _print(self) -> None:
        while line := self._waiting.get():
            try:
                print(line, file=sys.stdout, flush=True)
            except OSError as error:
                self._note(f"{error.strerror}")
            self._waiting.task_done()


def summary_lines(name: str, summary: Summary) -> Iterator[str]:
    if (status := summary.status) is None:
        return
    reasons = ", ".join(f"{n:,} {why}" for why, n in status.samples_lost_by_reason.items() if n)
    ignored = f", {status.ignored_detections:,} ignored" if status.ignored_detections else ""
    yield (
        f"{printable(name)}: {_counted(len(summary.emitters), 'emitter')}, "
        f"{_counted(status.detections, 'detection')}{ignored}; "
        f"{status.samples_processed:,} samples processed, {status.samples_lost:,} lost"
        + (f" ({reasons})" if reasons else "")
    )
    rows = [_row(emitter) for emitter in summary.emitters.values()]
    header = ["emitter", "state", "seen", "PRI", "width", "frequency", "bandwidth", "SNR", "scan"]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in [header, *rows] if rows else []:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _row(emitter: EmitterMessage) -> list[str]:
    period = f" ({emitter.period_s:.2f} s)" if emitter.period_s else ""
    return [
        emitter.emitter,
        emitter.state,
        str(emitter.detection_count),
        text.quantity(emitter.pri_s, "s", 5),
        text.quantity(emitter.pulse_width_s, "s"),
        text.frequency(emitter.model_dump()),
        text.quantity(emitter.bandwidth_hz, "Hz"),
        text.decibels(emitter.snr_db),
        f"{emitter.label or 'unknown'}{period}",
    ]
