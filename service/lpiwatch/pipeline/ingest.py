"""The ingest stage: reads each source in turn through the sliding buffer."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from lpiwatch.errors import LpiwatchError
from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import NS_PER_S
from lpiwatch.pipeline.arena import ARENA_BYTES, Arena, Gatherer, Place, first_fit
from lpiwatch.pipeline.buffer import Dwell, Gap, SlidingBuffer, Span
from lpiwatch.pipeline.sink import Ended
from lpiwatch.pipeline.stage import Link
from lpiwatch.pipeline.streams import Input, Opened
from lpiwatch.pipeline.wire import portable
from lpiwatch.sources.base import Source

PROGRESS_S = 0.2
FLUSH_AFTER_S = 2.0  # of silence: a receiver that has stopped will not finish its dwell
MAX_HELD = 256  # items; the engine sheds live dwells that wait too long well before this
LIVE_BYTES = 480 << 20  # a second at 100 MS/s, and the dwell being filled
MAX_STAMP_JUMP_S = 60.0  # beyond the wall clock's; more than this is a new time base, not a loss


@portable
@dataclass(frozen=True, slots=True)
class Progress:
    buffered: Span | None
    block_at: float | None  # time.monotonic() of the latest block
    rejected: dict[str, int]


Item = Opened | Dwell | Gap | Ended
STOP = "stop"  # the engine's other message is a number: how many more items it is done with


@dataclass(slots=True)
class Position:
    """How far the engine has been told, which is where a replacement takes over."""

    ended: int = 0  # inputs
    opened: Opened | None = None
    span: Span | None = None
    span_at: float = 0.0
    buffered: Span | None = None  # at the last report, and not given out since

    def note(self, item: Item) -> None:
        match item:
            case Opened():
                self.opened = item
            case Ended():
                self.ended += 1
                self.opened = self.span = self.buffered = None
            case _:
                self.span, self.span_at = item, time.monotonic()
                count = self.buffered.end - item.end if self.buffered else 0
                self.buffered = Span(item.end, count, *item.where[2:]) if count > 0 else None


class Ingest:
    def __init__(
        self, link: Link, arena: Arena, dwell_s: float, window: int, held: Iterable[Item]
    ) -> None:
        """A replay reads `window` dwells ahead. The engine has the items in `held` already."""
        self._link, self._arena, self._dwell_s, self._window = link, arena, dwell_s, window
        self._held = deque(held)
        self._live = self._stopping = False

    def run(self, inputs: Sequence[Input], position: Position) -> None:
        for each in inputs[position.ended :]:
            self._link.bound = each.spec
            try:
                with closing(each.open()) as source:
                    self._read(source, position, each.is_scene)
                self._send([Ended(each.spec)])
            except Exception as error:
                if self._live and not isinstance(error, LpiwatchError):
                    raise  # a fresh start may well cure it
                self._send([Ended.by(each.spec, error)])
            position = Position()

    def _read(self, source: Source, position: Position, is_scene: bool) -> None:
        self._live, last = source.live, position.span
        if position.opened is None:
            self._send([Opened.of(source)])
        if last is not None and not source.live:
            source.seek(last.end)
        blocks = source.blocks()
        if last is not None and source.live:
            blocks = _continued(blocks, last, position.span_at)
        elif last is not None and is_scene:  # its time began when it was first opened
            blocks = (block and replace(block, clock=last.clock) for block in blocks)
        gatherer = Gatherer(self._arena, self._allocate)
        start = last.end if last else None
        buffer = SlidingBuffer(gatherer, self._dwell_s, live=source.live, position=start)
        block_at, told_at = None, time.monotonic()
        try:
            for block in blocks:
                now = time.monotonic()
                if block is not None:
                    block_at = now
                    self._send(buffer.push(block))
                if now - told_at >= PROGRESS_S:
                    if source.live:
                        silent = now - (block_at or now) > FLUSH_AFTER_S
                        self._send(buffer.finish() if silent else buffer.losses())
                    self._link.send(Progress(buffer.held, block_at, dict(source.rejected)))
                    told_at = now
                    self._listen()
                if self._stopping:
                    break
        finally:
            self._send(buffer.finish())

    def _send(self, items: Iterable[Item]) -> None:
        for item in items:
            while not self._live and (
                len(self._held) >= MAX_HELD or len(self._places()) >= self._window
            ):
                self._listen(wait=True)
            self._held.append(item)
            self._link.send(item)

    def _allocate(self, size: int) -> int | None:
        """A replay waits for room. A live source cannot."""
        self._listen()
        if self._live:
            limit = min(max(LIVE_BYTES, 4 * size), ARENA_BYTES)
            return first_fit(self._places(), size, limit) if len(self._held) < MAX_HELD else None
        while (offset := first_fit(self._places(), size, ARENA_BYTES)) is None:
            self._listen(wait=True)
        return offset

    def _places(self) -> list[Place]:
        return [item.place for item in self._held if isinstance(item, Dwell)]

    def _listen(self, wait: bool = False) -> None:
        while (message := self._link.receive(None if wait else 0)) is not None:
            wait = False
            if message == STOP:
                self._stopping = True
            else:
                for _ in range(message):
                    self._held.popleft()


def _continued(
    blocks: Iterator[Block | None], last: Span, last_at: float
) -> Iterator[Block | None]:
    """Number a reopened receiver's blocks on from `last`, leaving room for what was missed."""
    shift: tuple[int, int] | None = None
    for block in blocks:
        if block is not None:
            if shift is None:
                retuned = (block.clock.rate_hz, block.frequency_hz) != last.tuning
                missed = round(_missed_s(last, last_at, block) * block.clock.rate_hz)
                shift = (last.end + missed - block.start, last.segment + retuned - block.segment)
                block = replace(block, gap_reason="fault")
            clock = replace(block.clock, epoch_index=block.clock.epoch_index + shift[0])
            start, segment = block.start + shift[0], block.segment + shift[1]
            block = replace(block, start=start, clock=clock, segment=segment)
        yield block


def _missed_s(last: Span, last_at: float, block: Block) -> float:
    by_wall_s = max(0.0, time.monotonic() - last_at - len(block.samples) / block.clock.rate_hz)
    before_ns, after_ns = last.clock.time_ns(last.end), block.clock.time_ns(block.start)
    if before_ns is None or after_ns is None:
        return by_wall_s
    by_stamps_s = (after_ns - before_ns) / NS_PER_S
    return by_stamps_s if 0 <= by_stamps_s <= by_wall_s + MAX_STAMP_JUMP_S else by_wall_s
