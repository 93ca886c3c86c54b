"""GNU Radio's ZMQ PUB, PUSH and REP sinks, with or without tags. They bind, and we connect."""

import itertools
import logging
import struct
import time
from collections.abc import Iterator
from typing import Any

import zmq

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import NS_PER_S
from lpiwatch.iq.datatypes import complex_datatype
from lpiwatch.sources.live.gnuradio_tags import MAGIC, Tag, parse_tagged
from lpiwatch.sources.live.iq_format import MAX_BLOCK_BYTES
from lpiwatch.sources.live.receiver import Receiver
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.refusals import Refused
from lpiwatch.sources.timeline import Timeline, Tuning, Wall, is_frequency, is_rate
from lpiwatch.transport.sockets import connect

_QUEUE_MESSAGES = 1000  # of 64 KiB, unless the flowgraph has larger buffers
_REQUEST = struct.pack("=I", 1 << 16)  # the most items that a REP sink may answer with
_RETRY_S = 0.05
_EVENTS = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED
_KEYS = (b"rx_time", b"rx_rate", b"rx_freq")

log = logging.getLogger(__name__)


class GnuRadioStream:
    """Turns a sink's messages into blocks."""

    def __init__(self, options: SourceOptions, wall: Wall = time) -> None:
        self._options = options
        self._datatype = complex_datatype(options.datatype or "cf32_le")
        self.timeline = Timeline(wall)
        self._rate_hz: float | None = None
        self._frequency_hz: float | None = None
        self._next_index: int | None = None  # known once a message has had a tag header

    def interrupt(self) -> None:
        self.timeline.interrupt()
        self._next_index = None

    def accept(self, frame: memoryview) -> Iterator[Block]:
        index, tags, items = self._split(frame)
        if len(items) % self._datatype.sample_bytes:
            raise Refused(
                "malformed",
                f"refused a GNU Radio message of {len(items)} bytes: is --datatype "
                f"{self._datatype.name} what the sink takes?",
            )
        samples = self._datatype.decode(items)
        missing = 0
        if index is not None:
            if self._next_index is not None and (missing := index - self._next_index) < 0:
                missing = 0
                self.timeline.interrupt()  # one link keeps its order, so this is a restart
            self._next_index = index + len(samples)
        changes: dict[int, list[Tag]] = {0: []}
        for tag in tags:
            if tag.key in _KEYS and 0 <= (offset := tag.index - (index or 0)) < len(samples):
                changes.setdefault(offset, []).append(tag)
        for begin, end in itertools.pairwise([*sorted(changes), len(samples)]):
            stamp_ns = self._apply(changes[begin])
            if begin < end or missing:
                yield self.timeline.place(
                    samples[begin:end], self._tuning(), missing=missing, stamp_ns=stamp_ns
                )
            missing = 0

    def _split(self, frame: memoryview) -> tuple[int | None, list[Tag], memoryview]:
        tagged = self._next_index is not None
        if tagged or frame[: len(MAGIC)] == MAGIC:
            try:
                return parse_tagged(frame)
            except Refused:
                # Bare samples start with these three bytes now and then.
                if tagged or len(frame) % self._datatype.sample_bytes:
                    raise
        return None, [], frame

    def _apply(self, tags: list[Tag]) -> int | None:
        """Take up the rate and frequency, and return the time if it is given."""
        stamp_ns = None
        for tag in tags:
            match tag.key, tag.value:
                case b"rx_rate", value if _is_number(value) and is_rate(value):
                    self._rate_hz = float(value)
                case b"rx_freq", value if _is_number(value) and is_frequency(value):
                    self._frequency_hz = float(value)
                case b"rx_time", (int(seconds), float(fraction)) if (
                    0 <= seconds < 1 << 32 and abs(fraction) < 1 << 32
                ):
                    stamp_ns = seconds * NS_PER_S + round(fraction * NS_PER_S)
        return stamp_ns

    def _tuning(self) -> Tuning:
        given = self._options
        rate_hz = given.rate_hz or self._rate_hz
        if rate_hz is None:
            raise BadInput("GNU Radio has sent samples but no rx_rate tag: give --rate")
        return Tuning(
            rate_hz, self._frequency_hz if given.frequency_hz is None else given.frequency_hz
        )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


class GnuRadioReceiver(Receiver):
    """Finds the kind of sink by trying each: ZeroMQ closes a link between the wrong kinds."""

    def __init__(self, url: str, options: SourceOptions) -> None:
        self._stream = GnuRadioStream(options)
        self._endpoint = url.removeprefix("gnuradio+")
        super().__init__("gnuradio", self._stream.timeline)
        self._kinds = itertools.cycle([zmq.SUB, zmq.PULL, zmq.REQ])
        self._absence_logged = False
        self._connect(next(self._kinds))

    def _connect(self, kind: int) -> None:
        self._kind, self._linked = kind, False
        self._socket = connect(
            kind,
            self._endpoint,
            queue=_QUEUE_MESSAGES,
            max_frame_bytes=MAX_BLOCK_BYTES,
            events=_EVENTS,
        )
        if kind == zmq.SUB:
            self._socket.subscribe(b"")
        elif kind == zmq.REQ:
            self._socket.send(_REQUEST)
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._socket.events, zmq.POLLIN)

    def read(self, wait_s: float) -> Iterator[Block]:
        ready = dict(self._poller.poll(round(wait_s * 1000)))
        if self._socket in ready:
            frames = self._socket.recv_multipart(copy=False)  # a PUB sink's key comes first
            if self._kind == zmq.REQ:
                self._socket.send(_REQUEST)
            yield from self._stream.accept(frames[-1].buffer)
        elif ready and not self._socket.poll(0):
            self._on_event(self._socket.next_event())

    def _on_event(self, event: int) -> None:
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            log.info("connected to GNU Radio at %s", self._endpoint)
            self._linked, self._absence_logged = True, False
        elif event == zmq.EVENT_DISCONNECTED:
            # Start anew: ZeroMQ itself never reconnects after an oversized frame.
            was_linked = self._linked
            self.close()
            time.sleep(_RETRY_S)
            self._connect(self._kind if was_linked else next(self._kinds))
            if was_linked:
                self._stream.interrupt()
                limit = MAX_BLOCK_BYTES >> 20
                raise Refused(
                    "cut_or_oversized", f"GNU Radio left, or sent over {limit} MiB at once"
                )
        elif not self._absence_logged:
            log.warning("waiting for a GNU Radio sink at %s", self._endpoint)
            self._absence_logged = True

    def close(self) -> None:
        self._socket.close()
