"""All that is remembered about one emitter's antenna: its probe, history and period."""

import msgpack
import numpy as np

from lpiwatch.scan.answer import Answer
from lpiwatch.scan.change import HeldPeriod
from lpiwatch.scan.history import History, Recorder
from lpiwatch.scan.probe import Probe


class ScanTrack:
    def __init__(self) -> None:
        self.probe: bytes | None = None
        self._recorder: Recorder | None = None
        self._held = HeldPeriod()

    def add(
        self, start: int, count: int, rate_hz: float, readings: bytes | None, offer: bytes | None
    ) -> bool:
        """Take this emitter's part of a dwell's survey. Return True if `probe` changed."""
        replaced = False
        if offer is not None:
            probe, own_readings = msgpack.unpackb(offer)
            if replaced := self._is_better(Probe.unpack(probe), was_read=readings is not None):
                self.probe = probe
            readings = own_readings
        if readings is not None:
            self._recorder = self._recorder or Recorder(start, rate_hz)
            self._recorder.add(start, count, np.frombuffer(readings, np.float32).reshape(-1, 2))
        return replaced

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

    def _is_better(self, offered: Probe, was_read: bool) -> bool:
        """Several offers arrive before the first of them applies: keep the best."""
        if self.probe is None or (was_read and offered.generation == 0):
            return True  # the second case: the old probe no longer fits the emitter
        held = Probe.unpack(self.probe)
        return (offered.generation, offered.margin) > (held.generation, held.margin)
