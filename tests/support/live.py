"""Stand-ins and checks for tests of live receivers."""

import time

import numpy as np

UNIX_NS = 1_800_000_000 * 10**9


class FakeWall:
    """A wall clock that a test moves."""

    def __init__(self):
        self.now_s = 0.0

    def monotonic(self):
        return self.now_s

    def time_ns(self):
        return UNIX_NS + round(self.now_s * 1e9)


def ramp(start, count, dtype=np.int16):
    """Samples that name their own index, so that any misplaced one shows."""
    index = np.arange(start, start + count)
    return np.stack([index % 101, index // 101 % 103], axis=1).astype(dtype)


def in_place(blocks):
    """Whether every sample of a ramp stands at its own index."""
    return all(np.array_equal(b.samples, ramp(b.start, len(b.samples))) for b in blocks)


def total(blocks):
    return sum(len(block.samples) for block in blocks)


def lost(blocks):
    return blocks[-1].end - blocks[0].start - total(blocks)


def read_until(stream, done, timeout_s=60):
    """Take blocks from `source.blocks()` until `done(blocks)`."""
    blocks, deadline = [], time.monotonic() + timeout_s
    while not done(blocks):
        assert time.monotonic() < deadline, f"gave up after {total(blocks)} samples"
        if (block := next(stream)) is not None:
            blocks.append(block)
    return blocks


def read_samples(stream, count):
    return read_until(stream, lambda blocks: total(blocks) >= count)
