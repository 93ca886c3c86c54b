"""A stand-in receiver that runs in real time, and misbehaves on request."""

import contextlib
import threading
import time
import uuid
from typing import Any

import numpy as np
import zmq

from lpiwatch.iq.clock import SampleClock
from lpiwatch.lab.bench.plan import LOOP_S, loop
from lpiwatch.sources.live.iq_format import MAX_BLOCK_BYTES, Header
from lpiwatch.transport.sockets import connect

BLOCK_S = 0.05


class Radio:
    """Its samples and stamps go on whatever is sent, as a real one's do."""

    def __init__(self, endpoint: str, rate_hz: float) -> None:
        self._socket = connect(zmq.PUSH, endpoint, queue=4096, options={zmq.IMMEDIATE: 1})
        self._blocks = np.split(loop(rate_hz), round(LOOP_S / BLOCK_S))
        self._lock, self._ending = threading.Lock(), threading.Event()
        self._stream, self._stream_start = uuid.uuid4().hex, 0
        self._number = 0
        self._thread = threading.Thread(target=self._play, daemon=True)
        self.clock = SampleClock(rate_hz, time.time_ns())
        self.silent = False

    @property
    def index(self) -> int:
        return self._number * len(self._blocks[0])

    def start(self) -> None:
        self._socket.poll(None, zmq.POLLOUT)
        self._thread.start()

    def end(self) -> None:
        self._ending.set()
        if self._thread.is_alive():
            self._thread.join()
        self._socket.close(linger=1000)

    def rush(self, seconds: float) -> None:
        """Send this much signal at once."""
        with self._lock:
            for _ in range(round(seconds / BLOCK_S)):
                self._send(self._number)
                self._number += 1

    def restart(self) -> None:
        with self._lock:
            self._stream, self._stream_start = uuid.uuid4().hex, self.index

    def repeat(self) -> None:
        with self._lock:
            self._send(self._number - 1)

    def reorder(self) -> None:
        with self._lock:
            self._send(self._number + 1)
            self._send(self._number)
            self._number += 2

    def babble(self, oversized: bool) -> None:
        with self._lock:
            self._offer([b"\xc1", bytes(MAX_BLOCK_BYTES + 1 if oversized else 7)])

    def _play(self) -> None:
        due = time.monotonic()
        while not self._ending.wait(max(0, (due := due + BLOCK_S) - time.monotonic())):
            self.rush(BLOCK_S)

    def _send(self, number: int) -> None:
        samples = self._blocks[number % len(self._blocks)]
        index = number * len(samples)
        own_index, time_ns = index - self._stream_start, self.clock.time_ns(index)
        header = Header(self._stream, own_index, self.clock.rate_hz, "ci16_le", time_ns=time_ns)
        self._offer([header.pack(), samples])

    def _offer(self, frames: list[Any]) -> None:
        if not self.silent:
            with contextlib.suppress(zmq.Again):
                self._socket.send_multipart(frames, zmq.NOBLOCK)
