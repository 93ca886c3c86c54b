"""The service's end of our own IQ blocks. It binds, and senders come and go."""

import logging
import time
from collections import deque
from collections.abc import Iterator

import zmq

from lpiwatch.iq.block import Block
from lpiwatch.sources.live import iq_format
from lpiwatch.sources.live.iq_format import Header
from lpiwatch.sources.live.receiver import Receiver
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.refusals import Refused
from lpiwatch.sources.timeline import Timeline, Tuning, Wall
from lpiwatch.transport.sockets import bind

_QUEUE_BLOCKS = 32
_PATIENCE_S = 1.0  # after this long with nothing in order, what does arrive is believed
_TURNED_AWAY = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)

log = logging.getLogger(__name__)


class Sequencer:
    """Makes one stream of messages that may repeat, overtake each other or start again."""

    def __init__(self, options: SourceOptions, wall: Wall = time) -> None:
        self._options = options
        self._wall = wall
        self.timeline = Timeline(wall, counted=True)
        self._last: Header | None = None
        self._next_index = 0
        self._accepted_s = 0.0
        self._replaced: deque[str] = deque(maxlen=16)

    @property
    def ended(self) -> bool:
        return self._last is not None and self._last.end

    def accept(self, frames: list[memoryview]) -> Iterator[Block]:
        header, datatype = iq_format.parse(frames)
        missing = self._missing_before(header)
        samples = datatype.decode(frames[1])
        self._last, self._accepted_s = header, self._wall.monotonic()
        self._next_index = header.index + len(samples)
        given = self._options
        frequency_hz = header.frequency_hz if given.frequency_hz is None else given.frequency_hz
        tuning = Tuning(float(given.rate_hz or header.rate_hz), frequency_hz)
        if len(samples) or missing:
            yield self.timeline.place(samples, tuning, missing=missing, stamp_ns=header.time_ns)
        if header.end and (marker := self.timeline.finish()):
            log.info("the sender has finished")
            yield marker

    def _missing_before(self, header: Header) -> int:
        last = self._last
        if last is None:
            return 0
        same_stream = header.stream == last.stream
        if same_stream and header.index >= self._next_index:
            if header.segment != last.segment:
                self.timeline.start_afresh()
            return header.index - self._next_index
        if self._wall.monotonic() - self._accepted_s < _PATIENCE_S:
            if same_stream:
                raise Refused("out_of_order", "refused an IQ block that was repeated or overtaken")
            if header.stream in self._replaced:
                raise Refused("second_sender", "refused a block from an earlier, replaced sender")
        self._replaced.append(last.stream)
        if last.end:
            return 0
        log.warning("the sender has started again")
        self.timeline.interrupt()
        return 0


class IqBlockReceiver(Receiver):
    def __init__(self, url: str, options: SourceOptions) -> None:
        self._sequencer = Sequencer(options)
        super().__init__("iq", self._sequencer.timeline)
        self._socket = bind(
            zmq.PULL,
            url,
            queue=_QUEUE_BLOCKS,
            access=options.access,
            max_frame_bytes=iq_format.MAX_BLOCK_BYTES,
            events=zmq.EVENT_DISCONNECTED | _TURNED_AWAY,
        )
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._socket.events, zmq.POLLIN)
        self._turned_away = False

    def read(self, wait_s: float) -> Iterator[Block]:
        ready = dict(self._poller.poll(round(wait_s * 1000)))
        if self._socket in ready:
            frames = self._socket.recv_multipart(copy=False)
            yield from self._sequencer.accept([frame.buffer for frame in frames])
        elif ready and not self._socket.poll(0):  # all that came before the event has been read
            self._explain(self._socket.next_event())

    def _explain(self, event: int) -> None:
        """ZeroMQ refuses keys and oversized frames by closing the link, and says no more."""
        expected = self._turned_away or self._sequencer.ended
        self._turned_away = event != zmq.EVENT_DISCONNECTED
        if self._turned_away:
            raise Refused("handshake", "turned a sender away: wrong key, or no ZeroMQ PUSH socket")
        if not expected:
            limit = iq_format.MAX_BLOCK_BYTES >> 20
            raise Refused(
                "cut_or_oversized", f"a sender broke off, or sent over {limit} MiB at once"
            )

    def close(self) -> None:
        self._socket.close()
