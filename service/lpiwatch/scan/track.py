"""All that is remembered about one emitter's antenna: its probe, history and period."""

import msgpack
import numpy as np

from lpiwatch.scan.answer import Answer
from lpiwatch.scan.change import HeldPeriod
from lpiwatch.scan.history import History, Recorder


class ScanTrack:
    def __init__(self) -> None:
        self.probe: bytes | None = None
        self._recorder: Recorder | None = None
        self._held = HeldPeriod()

    def add(
        self, start: int, count: int, rate_hz: float, readings: bytes | None, offer: bytes | None
    ) -> None:
        """Take this emitter's part of a dwell's survey. An offer applies from the next dwell."""
        if offer is not None:
            self.probe, readings = msgpack.unpackb(offer)
        if readings is not None:
            self._recorder = self._recorder or Recorder(start, rate_hz)
            self._recorder.add(start, count, np.frombuffer(readings, np.float32).reshape(-1, 2))

    def history(self) -> History | None:
        return None if self._recorder is None else self._recorder.history()

    def update(self, answer: Answer) -> bool:
        """Take the next answer. Return True if the period changed."""
        return self._held.update(answer)

    @property
    def label(self) -> str | None:
        return self._held.answer.label if self._held.answer else None

    @property
    def confidence(self) -> float | None:
        return self._held.answer.confidence if self._held.answer else None

    @property
    def period_s(self) -> float | None:
        return self._held.answer.period_s if self._held.answer else None

    @property
    def period_error_s(self) -> float | None:
        return self._held.answer.period_error_s if self._held.answer else None

    @property
    def previous_period_s(self) -> float | None:
        return self._held.previous_period_s
