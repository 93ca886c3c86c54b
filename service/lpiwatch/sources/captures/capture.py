"""Play a layout as blocks, in constant memory."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import SampleClock
from lpiwatch.iq.samples import Samples
from lpiwatch.sources.base import Source
from lpiwatch.sources.captures.layout import Layout, Run, checked_rate
from lpiwatch.sources.captures.store import Store
from lpiwatch.sources.options import SourceOptions

log = logging.getLogger(__name__)

_MAX_READ_BYTES = 1 << 23
_PIPE_BLOCK_S = 0.05  # a pipe may be fed by a radio, so do not wait long for a block to fill
_FILTER_LEAD = 256  # samples played before the one sought, to settle the real-to-complex filter


class Capture(Source):
    """A recorded file. It holds nothing open until it is played."""

    rate_hz: float

    def __init__(self, name: str, layout: Layout, options: SourceOptions) -> None:
        self.layout = layout
        self.file_rate_hz = checked_rate(layout.rate_hz)
        self.decimation = 1 if layout.datatype.is_complex else 2
        self.rate_hz = self.file_rate_hz / self.decimation
        self.shift_hz = 0.0 if layout.datatype.is_complex else self.file_rate_hz / 4
        self._options = options
        self._wanted = 0
        last = layout.runs[-1]
        self.repeatable = last.count is not None
        super().__init__(name, None if last.count is None else last.end // self.decimation)

    def seek(self, index: int) -> None:
        self._wanted = index

    def blocks(self) -> Iterator[Block]:
        seek = max(0, self._wanted * self.decimation - _FILTER_LEAD)
        with closing(self.layout.open_store()) as store:
            for run in self.layout.runs:
                skipped = max(0, seek - run.start) // 2 * 2
                if run.count is None or skipped < run.count:
                    yield from self._play(store, run, skipped)

    def _play(self, store: Store, run: Run, skipped: int) -> Iterator[Block]:
        clock = SampleClock(self.rate_hz, run.time_ns, run.start // self.decimation)
        frequency_hz = None if run.frequency_hz is None else run.frequency_hz + self.shift_hz
        start = (run.start + skipped) // self.decimation
        pieces = self._pieces(store, run, skipped)
        if not self.layout.datatype.is_complex:
            pieces = _made_complex(pieces, start, (run.start + skipped) % 2)
        for samples in pieces:
            if len(samples):
                yield Block(samples, start, clock, frequency_hz, run.segment)
                start += len(samples)

    def _pieces(self, store: Store, run: Run, first: int) -> Iterator[Samples]:
        step = min(self._options.block_samples, _MAX_READ_BYTES // self.layout.frame_bytes)
        if run.count is None:
            step = min(step, max(1024, int(_PIPE_BLOCK_S * self.file_rate_hz)))
        while run.count is None or first < run.count:
            wanted = step if run.count is None else min(step, run.count - first)
            samples = self._read(store, run, first, wanted)
            yield samples
            if len(samples) < wanted:
                if run.count is not None:
                    log.warning("%s: the samples end sooner than the file said", self.name)
                return
            first += wanted

    def _read(self, store: Store, run: Run, first: int, count: int) -> Samples:
        layout, channel = self.layout, self._options.channel
        if layout.q_offset_bytes is not None:
            part = replace(layout.datatype, is_complex=False)
            at, size = run.byte_offset + first * part.sample_bytes, count * part.sample_bytes
            halves = (store.read(at, size), store.read(at + layout.q_offset_bytes, size))
            return np.hstack([part.decode(half) for half in halves])
        frame = layout.frame_bytes
        plane, channel = divmod(channel, layout.channels)
        at = run.byte_offset + plane * layout.planes[1]
        if run.chunk:
            raw = _read_chunked(store, at, first * frame, count * frame, run.chunk, frame)
        else:
            raw = store.read(at + first * frame, count * frame)
        if run.count is None and len(raw) % frame:
            log.warning("%s: %s", self.name, cut_notice(len(raw) % frame))
        return layout.datatype.decode(raw, layout.channels, channel)

    def file_index(self, index: int) -> int:
        """Return how many samples of the file come before `index` of the stream."""
        wanted = index * self.decimation
        return sum(
            max(0, wanted - run.start if run.count is None else min(run.count, wanted - run.start))
            for run in self.layout.runs
        )

    def stream_index(self, file_index: int) -> int:
        """Return where a sample of the file stands in the stream, which counts gaps too."""
        for run in self.layout.runs[:-1]:
            if file_index < (run.count or 0):
                return (run.start + file_index) // self.decimation
            file_index -= run.count or 0
        return (self.layout.runs[-1].start + file_index) // self.decimation


def cut_notice(cut_bytes: int) -> str:
    return f"the last sample is cut short; its {cut_bytes} byte(s) are left out"


def _read_chunked(
    store: Store, at: int, skip: int, size: int, chunk: tuple[int, int], frame_bytes: int
) -> np.ndarray:
    """Return `size` bytes of samples from evenly spaced chunks, without the headers between."""
    body, stride = chunk[0] * frame_bytes, chunk[1]
    first, skip = divmod(skip, body)
    whole, rest = divmod(skip + size, body)
    raw = store.read(at + first * stride, whole * stride + rest)
    bodies = [raw[row * stride : row * stride + body] for row in range(whole + 1)]
    bodies[0] = bodies[0][skip:]
    return np.concatenate(bodies)


def _made_complex(pieces: Iterator[Samples], first: int, odd_start: int) -> Iterator[Samples]:
    from lpiwatch.sources.captures.analytic import Analytic  # numba is slow to import

    analytic = Analytic(first, odd_start)
    for samples in pieces:
        yield analytic.push(samples, last=False)
    yield analytic.push(np.empty((0, 1), np.float32), last=True)
