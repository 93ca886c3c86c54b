"""An `rtl_tcp` server: a greeting, then unsigned bytes with no framing, counter or time."""

import logging
import socket
import struct
import time
from collections.abc import Iterator

import numpy as np

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.sources.live.receiver import Receiver, host_and_port
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.refusals import Refused
from lpiwatch.sources.timeline import Timeline, Tuning

_DEFAULT_PORT = 1234
_DEFAULT_RATE_HZ = 2_048_000
_GREETING_BYTES = 12
_SET_FREQUENCY, _SET_RATE, _SET_GAIN_MODE, _SET_GAIN = 1, 2, 3, 4
_READ_BYTES = 1 << 18
_CONNECT_S = 1.0
_RETRY_S = 0.5
_DEAD_S = 5.0  # at its lowest rate the server sends every 0.6 s

log = logging.getLogger(__name__)


def _commands(tuning: Tuning, gain_db: float | None) -> bytes:
    """The server acknowledges nothing and ignores what it cannot do, so check it all here."""
    rate_hz, frequency_hz = tuning.rate_hz, tuning.frequency_hz
    if not (225_000 < rate_hz <= 300_000 or 900_000 < rate_hz <= 3_200_000):
        raise BadInput("rtl_tcp takes a --rate of 225,001 to 300,000 or 900,001 to 3,200,000")
    commands = [(_SET_RATE, round(rate_hz))]
    if frequency_hz is not None:
        if not 0 <= round(frequency_hz) < 1 << 32:
            raise BadInput("rtl_tcp takes a --frequency of 0 to 4.29 GHz")
        commands.append((_SET_FREQUENCY, round(frequency_hz)))
    if gain_db is not None:
        commands += [(_SET_GAIN_MODE, 1), (_SET_GAIN, round(gain_db * 10) % (1 << 32))]
    return b"".join(struct.pack(">BI", *command) for command in commands)


class RtlTcpReceiver(Receiver):
    def __init__(self, url: str, options: SourceOptions) -> None:
        super().__init__("rtl_tcp", Timeline())
        self._address = host_and_port(url, _DEFAULT_PORT)
        self._url = url
        # The rate is always set, as the server never says which one it was started with.
        self._tuning = Tuning(
            float(round(options.rate_hz or _DEFAULT_RATE_HZ)), options.frequency_hz
        )
        self._commands = _commands(self._tuning, options.gain_db)
        self._socket: socket.socket | None = None
        self._greeted = self._tuned = self._failure_logged = False
        self._pending = b""  # part of the greeting, or an I without its Q
        self._heard_s = self._retry_at_s = 0.0

    def read(self, wait_s: float) -> Iterator[Block]:
        try:
            data = self._receive(wait_s)
        except OSError as error:
            if not self._failure_logged:
                log.warning("%s: %s; trying again", self._url, error.strerror or error)
            self._failure_logged = True
            self._hang_up()
            return
        data = self._pending + data
        if not self._greeted and len(data) >= _GREETING_BYTES:
            self._greet(data)
            data = data[_GREETING_BYTES:]
        whole = len(data) // 2 * 2 if self._greeted else 0
        self._pending = data[whole:]
        if whole:
            samples = np.frombuffer(data, np.uint8, whole).reshape(-1, 2)
            yield self._timeline.place(samples, self._tuning)

    def _receive(self, wait_s: float) -> bytes:
        if self._socket is None:
            if time.monotonic() < self._retry_at_s:
                time.sleep(wait_s)
                return b""
            self._socket = socket.create_connection(self._address, _CONNECT_S)
            self._heard_s = time.monotonic()
        self._socket.settimeout(wait_s)
        if self._greeted and not self._tuned:
            self._socket.sendall(self._commands)
            self._tuned = True
        try:
            data = self._socket.recv(_READ_BYTES)
        except TimeoutError:
            if time.monotonic() - self._heard_s > _DEAD_S:
                raise TimeoutError("silent, or serving another client") from None
            return b""
        if not data:
            raise ConnectionError("the server closed the connection")
        self._heard_s = time.monotonic()
        return data

    def _greet(self, data: bytes) -> None:
        if not data.startswith(b"RTL0"):
            self._hang_up()
            raise Refused("malformed", f"{self._url} does not greet as rtl_tcp does")
        log.info("connected to %s", self._url)
        self._greeted, self._tuned, self._failure_logged = True, False, False

    def _hang_up(self) -> None:
        self.close()
        self._socket, self._greeted, self._pending = None, False, b""
        self._retry_at_s = time.monotonic() + _RETRY_S
        self._timeline.interrupt()

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
