"""VITA 49 and DIFI over UDP, one packet to a datagram. We bind, and the receiver sends."""

import ipaddress
import itertools
import select
import socket
import time
from collections.abc import Iterator

import numpy as np

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.sources.live.receiver import Receiver, host_and_port
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.timeline import Timeline
from lpiwatch.sources.vita49.stream import Vita49Stream
from lpiwatch.transport.access import is_loopback

_DEFAULT_PORT = 4991
_MAX_DATAGRAM_BYTES = 1 << 16
_BATCH_BYTES = 1 << 20
_BATCH_S = 0.01  # packets are decoded together, as arrays
_NAP_S = 0.001  # waking for every packet would cost more than all the rest
_KERNEL_BUFFER_BYTES = 64 << 20  # Linux grants up to net.core.rmem_max


def _listen(host: str, port: int) -> socket.socket:
    family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    udp = socket.socket(family, kind)
    try:
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _KERNEL_BUFFER_BYTES)
        udp.bind(address)
        if (group := ipaddress.ip_address(address[0])).is_multicast:
            join = (socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP)
            if group.version == 6:
                join = (socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP)
            udp.setsockopt(*join, group.packed + bytes(4))  # on the interface that routes to it
    except OSError:
        udp.close()
        raise
    udp.setblocking(False)
    return udp


class Vita49Receiver(Receiver):
    def __init__(self, url: str, options: SourceOptions) -> None:
        super().__init__("vita49", Timeline())
        host, port = host_and_port(url, _DEFAULT_PORT)
        if not is_loopback(host) and not options.access.open:
            raise BadInput(
                f"{url} would be open to the network, and UDP has no keys: give --open to allow it"
            )
        self._stream = Vita49Stream(options, self._timeline, self.rejected)
        self._buffer = np.empty(_BATCH_BYTES + _MAX_DATAGRAM_BYTES, np.uint8)
        try:
            self._socket = _listen({"*": "0.0.0.0", "localhost": "127.0.0.1"}.get(host, host), port)
        except OSError as error:
            raise BadInput(f"cannot listen at {url}: {str(error.strerror).lower()}") from None
        self.address = self._socket.getsockname()

    def read(self, wait_s: float) -> Iterator[Block]:
        if not select.select([self._socket], [], [], wait_s)[0]:
            return
        position = 0
        for size, same in itertools.groupby(self._receive_batch()):
            count = len(list(same))
            packets = self._buffer[position : position + count * size].reshape(count, size)
            position += count * size
            yield from self._stream.accept(packets)

    def _receive_batch(self) -> list[int]:
        """Lay datagrams end to end in the buffer, and return their sizes."""
        sizes: list[int] = []
        view, position = self._buffer.data, 0
        deadline_s = time.monotonic() + _BATCH_S
        while position < _BATCH_BYTES and time.monotonic() < deadline_s:
            try:
                sizes.append(self._socket.recv_into(view[position:]))
                position += sizes[-1]
            except BlockingIOError:
                time.sleep(_NAP_S)
        return sizes

    def close(self) -> None:
        self._socket.close()
