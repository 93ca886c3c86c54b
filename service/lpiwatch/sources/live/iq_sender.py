"""The sender's end of our own IQ blocks."""

import logging
import uuid
from dataclasses import replace
from typing import Any, Self

import zmq

from lpiwatch.iq.block import Block
from lpiwatch.iq.datatypes import datatype_of
from lpiwatch.sources.live.iq_format import Header, is_time
from lpiwatch.transport.access import Access
from lpiwatch.transport.sockets import connect

_MESSAGE_BYTES = 1 << 20  # ZeroMQ's cost per byte is flat from here on
_QUEUE_BLOCKS = 64
_STALL_MS = 250  # a service that takes nothing for this long is gone, not merely busy
_FLUSH_S = 10.0

log = logging.getLogger(__name__)


class IqSender:
    """With `lossless` it waits for the service. Otherwise it drops blocks, as a radio would."""

    def __init__(self, endpoint: str, access: Access, lossless: bool) -> None:
        self.samples_sent = self.samples_dropped = 0
        self._endpoint = endpoint
        self._lossless = lossless
        self._stream = uuid.uuid4().hex
        self._next: Header | None = None
        self._stalled = False
        # IMMEDIATE: never save up stale blocks for a service that is not there.
        self._socket = connect(
            zmq.PUSH, endpoint, queue=_QUEUE_BLOCKS, access=access, options={zmq.IMMEDIATE: 1}
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def wait_for_service(self) -> None:
        if not self._socket.poll(2000, zmq.POLLOUT):
            log.warning(
                "waiting for `lpiwatch run %s`; if it is running, check --keys", self._endpoint
            )
            self._socket.poll(None, zmq.POLLOUT)

    def send(self, block: Block) -> None:
        step = _MESSAGE_BYTES // (2 * block.samples.itemsize)
        datatype = datatype_of(block.samples.dtype).name
        for offset in range(0, max(1, len(block.samples)), step):
            samples = block.samples[offset : offset + step]
            index = block.start + offset
            time_ns = block.clock.time_ns(index)
            header = Header(
                self._stream,
                index,
                block.clock.rate_hz,
                datatype,
                block.frequency_hz,
                time_ns if is_time(time_ns) else None,
                block.segment,
            )
            self._next = replace(header, index=index + len(samples), time_ns=None)
            # Read-only samples are views of a file, which stay as they are while ZeroMQ sends them.
            if self._offer(header, samples, copy=samples.flags.writeable):
                self.samples_sent += len(samples)
            else:
                self.samples_dropped += len(samples)

    def finish(self) -> None:
        """Say that the stream has ended, and have closing wait until all of it has left."""
        if self._next is not None:
            self._stalled = False
            self._offer(replace(self._next, end=True), b"", copy=True)
        self._socket.linger = -1 if self._lossless else round(_FLUSH_S * 1000)

    def _offer(self, header: Header, payload: Any, copy: bool) -> bool:
        while True:
            try:
                self._socket.send_multipart([header.pack(), payload], zmq.DONTWAIT, copy=copy)
            except zmq.Again:
                if self._lossless:
                    self.wait_for_service()
                elif self._stalled:
                    return False
                elif not self._socket.poll(_STALL_MS, zmq.POLLOUT):
                    log.warning("%s takes no samples; dropping them", self._endpoint)
                    self._stalled = True
            else:
                if self._stalled:
                    log.warning("%s takes samples again", self._endpoint)
                self._stalled = False
                return True
