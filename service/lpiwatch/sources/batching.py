"""Joins small blocks, so that later stages run Python once per large block, not per packet."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lpiwatch.iq.block import Block

_LARGE = 1 << 16  # samples; from here on, a copy costs more than it saves


class Batcher:
    """Holds blocks without copying them, so their memory must not be reused."""

    def __init__(self) -> None:
        self._held: list[Block] = []
        self._count = 0

    def __bool__(self) -> bool:
        return bool(self._held)

    def add(self, block: Block) -> Iterator[Block]:
        if self._held:
            last = self._held[-1]
            follows = (block.start, block.segment) == (last.end, last.segment)
            if not follows or len(block.samples) >= _LARGE or _time_steps(last, block):
                yield from self.flush()
        self._held.append(block)
        self._count += len(block.samples)
        if self._count >= _LARGE or not len(block.samples):
            yield from self.flush()

    def flush(self) -> Iterator[Block]:
        held, self._held, self._count = self._held, [], 0
        if len(held) > 1:
            yield replace(held[0], samples=np.concatenate([block.samples for block in held]))
        else:
            yield from held


def _time_steps(last: Block, block: Block) -> bool:
    """Whether joining would lose more than the jitter of a stamp."""
    if last.clock is block.clock:
        return False
    old, new = last.clock.time_ns(block.start), block.clock.time_ns(block.start)
    return old != new and (old is None or new is None or abs(new - old) > 10_000)
