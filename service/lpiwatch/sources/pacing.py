"""Replay at the speed of the wall clock."""

import time
from collections.abc import Iterator
from dataclasses import replace

from lpiwatch.iq.block import Block
from lpiwatch.sources.base import Source
from lpiwatch.sources.wrappers import Wrapper

_STEP_S = 0.02  # of wall time per block, so that a slow stream does not arrive in lumps
_NAP_S = 0.25
_LONGEST_GAP_S = 1.0  # nobody wants to sit through the hour in which a recorder was off


class Paced(Wrapper):
    """Releases samples when the last of them is due, at `speed` times their own rate.

    A reader that falls behind gets what is overdue at once. None is yielded during long waits.
    """

    def __init__(self, source: Source, speed: float = 1.0) -> None:
        super().__init__(source)
        self._speed = speed

    def blocks(self) -> Iterator[Block | None]:
        due_s, end = 0.0, None
        for block in self.inner.blocks():
            if block is None:
                yield None
                continue
            per_s = block.clock.rate_hz * self._speed
            if end is None:
                due_s = time.monotonic()
            else:
                due_s += min((block.start - end) / per_s, _LONGEST_GAP_S)
            end = block.end
            step = max(1, round(per_s * _STEP_S))
            for offset in range(0, max(1, len(block.samples)), step):
                samples = block.samples[offset : offset + step]
                due_s += len(samples) / per_s
                while (wait_s := due_s - time.monotonic()) > _NAP_S:
                    time.sleep(_NAP_S)
                    yield None
                if wait_s > 0:
                    time.sleep(wait_s)
                yield replace(block, samples=samples, start=block.start + offset)
