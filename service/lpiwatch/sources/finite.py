"""Cut NaN and infinity out of a stream, so that they count as lost and spoil nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from lpiwatch.iq.block import Block

# Far above any receiver's counts. The power of anything larger overflows single precision.
LARGEST_VALUE = 1e12


def finite_blocks(blocks: Iterable[Block | None]) -> Iterator[Block | None]:
    for block in blocks:
        if block is None or block.samples.dtype.kind != "f" or _is_clean(block):
            yield block
        else:
            yield from _clean_parts(block)


def _is_clean(block: Block) -> bool:
    values = block.samples.reshape(-1)
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.dot(values, values) < LARGEST_VALUE**2 / 2)  # one fast pass; NaN fails it


def _clean_parts(block: Block) -> Iterator[Block]:
    """The first and last part may be empty: they show where a loss begins and ends."""
    usable = np.abs(block.samples) <= LARGEST_VALUE
    good = np.concatenate(([True], usable[:, 0] & usable[:, 1], [True]))
    edges = [0, *np.flatnonzero(good[1:] != good[:-1]).tolist(), len(block.samples)]
    for first, end in zip(edges[::2], edges[1::2], strict=True):
        yield replace(
            block,
            samples=block.samples[first:end],
            start=block.start + first,
            gap_reason="invalid" if first else block.gap_reason,
        )
