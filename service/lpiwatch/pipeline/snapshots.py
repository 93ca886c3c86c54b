"""Keeps the dwells on either side of the one in which an emitter first appears."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from lpiwatch.iq.block import Block
from lpiwatch.iq.samples import Samples
from lpiwatch.pipeline.buffer import Dwell
from lpiwatch.pipeline.messages import DetectionMessage
from lpiwatch.pipeline.sink import Snapshot


class SnapshotTaker:
    def __init__(self) -> None:
        self._recent: deque[tuple[Dwell, Samples]] = deque(maxlen=3)
        self._waiting: tuple[DetectionMessage, ...] = ()  # for the dwell that follows theirs

    def push(
        self, dwell: Dwell, samples: Samples, new: Sequence[DetectionMessage]
    ) -> Iterator[Snapshot]:
        if self._recent:
            last = self._recent[-1][0]
            if (last.end, last.segment, last.tuning) != (dwell.start, dwell.segment, dwell.tuning):
                yield from self.finish()
                self._recent.clear()
        self._recent.append((dwell, samples.copy()))
        yield from self.finish()
        self._waiting = tuple(new)
        while len(self._recent) > 2:
            self._recent.popleft()

    def finish(self) -> Iterator[Snapshot]:
        if self._waiting:
            first = self._recent[0][0]
            samples = np.concatenate([samples for _, samples in self._recent])
            block = Block(samples, first.start, first.clock, first.frequency_hz, first.segment)
            detections, self._waiting = self._waiting, ()
            yield Snapshot(detections, block)
