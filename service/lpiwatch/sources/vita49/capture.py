"""A recording of VITA 49 or DIFI packets."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.sources.base import Source
from lpiwatch.sources.batching import Batcher
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.refusals import Refused
from lpiwatch.sources.timeline import Timeline
from lpiwatch.sources.vita49.containers import CutShort, Damaged, is_pcap, packets_in
from lpiwatch.sources.vita49.packets import CONTEXT_TYPE, DATA_TYPES, Prologue
from lpiwatch.sources.vita49.rows import Rows, field
from lpiwatch.sources.vita49.stream import Vita49Stream, runs

_LOOK_AHEAD_BYTES = 1 << 24  # for a frequency, when the flags have given all else

log = logging.getLogger(__name__)


def is_vita49(head: bytes) -> bool:
    """Whether a file starts as a pcap, or with a chain of packets that bare samples never form."""
    if is_pcap(head):
        return True
    position, streams, counts = 0, set(), []
    while position + 4 <= len(head):
        size = 4 * int.from_bytes(head[position + 2 : position + 4])
        if position + size > len(head):
            break
        try:
            prologue = Prologue.read(np.frombuffer(head, np.uint8, size, position))
        except Refused:
            return False
        streams.add(prologue.stream_id)
        if prologue.kind in DATA_TYPES and size >= 64:
            counts.append(head[position + 1] & 15)
        position += size
    return len(set(counts)) >= 3 and len(streams) <= 16


class Vita49Capture(Source):
    def __init__(self, path: Path, options: SourceOptions) -> None:
        super().__init__(path.stem)
        self._path, self._options = path, options
        self._stream: Vita49Stream | None = self._look_ahead()  # serves the first reading

    def _packets(self) -> Iterator[Rows]:
        with self._path.open("rb") as file:
            try:
                for packets in packets_in(file):
                    # Other UDP traffic in a pcap is no fault; its "size" gives it away.
                    if packets.shape[1] >= 4:
                        fits = field(packets, 2, ">u2") == packets.shape[1] / 4
                        yield packets if fits.all() else packets[fits]
            except Damaged as error:
                raise BadInput(f"{self._path}: {error}") from None

    def _look_ahead(self) -> Vita49Stream:
        """Return a stream that knows its first context, which may come long after the data."""
        stream = Vita49Stream(self._options, Timeline(wall=None), self.rejected)
        has_data, seen_bytes = False, 0
        problem = "no whole VITA 49 data packets"
        if self._options.stream_id is not None:
            problem += f" of stream {self._options.stream_id}"
        try:
            for packets in self._packets():
                seen_bytes += packets.size
                for prologue, run in runs(packets, None):
                    try:
                        if prologue.kind == CONTEXT_TYPE:
                            stream.note_context(prologue, run, only_first=True)
                        has_data |= stream.is_ours(prologue)
                        if has_data:
                            self.datatype, problem = stream.describe()[1].name, ""
                    except Refused as refusal:
                        problem = problem and str(refusal)
                if not problem and (stream.context.rate_hz or seen_bytes > _LOOK_AHEAD_BYTES):
                    break
        except CutShort:
            pass
        if problem:
            raise BadInput(f"{self._path}: {problem}")
        return stream

    def blocks(self) -> Iterator[Block]:
        stream, self._stream = self._stream or self._look_ahead(), None
        batcher = Batcher()
        try:
            for packets in self._packets():
                for block in stream.accept(packets):
                    yield from batcher.add(block)
        except CutShort as notice:
            log.warning("%s: %s", self._path, notice)
        except BadInput:
            yield from batcher.flush()
            raise
        yield from batcher.flush()
