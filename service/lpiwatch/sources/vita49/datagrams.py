"""The payloads of the UDP datagrams in captured frames."""

from collections.abc import Iterator

import numpy as np

from lpiwatch.sources.vita49.rows import Rows, alike

# Per link type of pcap: where the EtherType is, if there is one, and where the IP packet starts.
_LINKS: dict[int, tuple[int | None, int]] = {
    0: (None, 4),  # BSD loopback
    1: (12, 14),  # Ethernet
    101: (None, 0),  # raw IP
    108: (None, 4),  # OpenBSD loopback
    113: (14, 16),  # Linux, `tcpdump -i any`
    228: (None, 0),  # raw IPv4
    229: (None, 0),  # raw IPv6
    276: (0, 20),  # Linux, `tcpdump -i any`, version 2
}
_VLAN = (b"\x81\x00", b"\x88\xa8")
_IP = (b"\x08\x00", b"\x86\xdd")
_UDP, _UDP_HEADER_BYTES = 17, 8
_MORE_FRAGMENTS, _FRAGMENT_OFFSET = 0x2000, 0x1FFF
_HEADERS_BYTES = 128


class Datagrams:
    """Other traffic is passed over. A datagram that is not whole shows later, as a gap."""

    def __init__(self) -> None:
        self._fragments = bytearray()
        self._fragments_of = b""

    def of(self, frames: Rows, link_type: int) -> Iterator[Rows]:
        if link_type not in _LINKS:
            return
        while len(frames):
            head = frames[0, :_HEADERS_BYTES].tobytes().ljust(_HEADERS_BYTES, b"\0")
            columns, ip = _find_ip(head, link_type)
            count = 1
            if ip is not None and (udp := _find_udp(head, ip)) is not None:
                begin, end, fragment, deciding = udp
                if begin < end <= frames.shape[1]:
                    if fragment:
                        yield from self._join(head, ip, fragment, frames[0, begin:end])
                    else:
                        count = alike(frames, columns + deciding)
                        yield frames[:count, begin + _UDP_HEADER_BYTES : end]
            frames = frames[count:]

    def _join(self, head: bytes, ip: int, fragment: int, piece: np.ndarray) -> Iterator[Rows]:
        """Rebuild a jumbo packet that crossed an ordinary network, from fragments in order."""
        datagram = head[ip + 4 : ip + 6] + head[ip + 12 : ip + 20]  # its id and addresses
        offset = 8 * (fragment & _FRAGMENT_OFFSET)
        if offset == 0:
            self._fragments, self._fragments_of = bytearray(), datagram
        if datagram == self._fragments_of and offset == len(self._fragments):
            self._fragments += piece.tobytes()
            if not fragment & _MORE_FRAGMENTS:
                self._fragments_of = b""
                yield np.frombuffer(self._fragments, np.uint8)[None, _UDP_HEADER_BYTES:]


def _find_ip(head: bytes, link_type: int) -> tuple[list[int], int | None]:
    """Return the bytes that decide where the IP packet starts, and that place."""
    at, ip = _LINKS[link_type]
    if at is None:
        return [], ip
    columns = [at, at + 1]
    while head[at : at + 2] in _VLAN and len(columns) < 6:
        at, ip = ip + 2, ip + 4
        columns += [at, at + 1]
    return columns, ip if head[at : at + 2] in _IP else None


def _find_udp(head: bytes, ip: int) -> tuple[int, int, int, list[int]] | None:
    """Return the datagram's start and end, its fragment field, and the bytes that decide them."""
    version, words = divmod(head[ip], 16)
    if version == 4 and words >= 5 and head[ip + 9] == _UDP:
        end = ip + int.from_bytes(head[ip + 2 : ip + 4])
        fragment = int.from_bytes(head[ip + 6 : ip + 8]) & (_MORE_FRAGMENTS | _FRAGMENT_OFFSET)
        return ip + 4 * words, end, fragment, [ip + n for n in (0, 2, 3, 6, 7, 9)]
    if version == 6 and head[ip + 6] == _UDP:
        end = ip + 40 + int.from_bytes(head[ip + 4 : ip + 6])
        return ip + 40, end, 0, [ip + n for n in (0, 4, 5, 6)]
    return None
