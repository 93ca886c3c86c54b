"""The count of one stream: expected = processed + lost + in flight."""

from collections import Counter
from typing import get_args

from lpiwatch.iq.block import LossReason
from lpiwatch.pipeline.buffer import Dwell, Gap


class Ledger:
    """`expected` comes from sample indices and the rest from counts, so the sum is a check."""

    def __init__(self) -> None:
        self.received = self.processed = self.dwells = 0
        self.detections = self.ignored_detections = 0
        self.lost: dict[LossReason, int] = dict.fromkeys(get_args(LossReason), 0)
        self.labels: Counter[str] = Counter()
        self.asp_skipped = 0
        self.buffered = 0  # in a live source's sliding buffer
        self._first: int | None = None
        self._indices = self._queued = 0

    @property
    def expected(self) -> int:
        return self._indices + self.buffered

    @property
    def in_flight(self) -> int:
        return self._queued + self.buffered

    def enter(self, span: Dwell | Gap) -> None:
        self._first = span.start if self._first is None else self._first
        self._indices = span.end - self._first
        self._queued += span.count
        self.buffered = max(0, self.buffered - span.count)
        self.received += span.count
        if isinstance(span, Gap):
            self.received -= span.reasons.get("upstream", 0) + span.reasons.get("fault", 0)

    def leave(self, span: Dwell | Gap) -> None:
        self._queued -= span.count
        if isinstance(span, Dwell):
            self.processed += span.count
            self.dwells += 1
        else:
            for reason, count in span.reasons.items():
                self.lost[reason] += count
