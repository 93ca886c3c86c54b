"""Finds the packets in a file: end to end, or as the UDP datagrams of a pcap or pcapng."""

import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from lpiwatch.sources.vita49.datagrams import Datagrams
from lpiwatch.sources.vita49.rows import Rows, alike

MAX_RECORD_BYTES = 1 << 20
_READ_BYTES = 1 << 21
_PCAP_ORDERS = {  # with stamps in microseconds or nanoseconds
    b"\xd4\xc3\xb2\xa1": "<",
    b"\x4d\x3c\xb2\xa1": "<",
    b"\xa1\xb2\xc3\xd4": ">",
    b"\xa1\xb2\x3c\x4d": ">",
}
_PCAPNG_SECTION = b"\x0a\x0d\x0d\x0a"
_INTERFACE, _SIMPLE_PACKET, _ENHANCED_PACKET = 1, 3, 6
_MAX_INTERFACES = 1024


class Damaged(Exception):
    """A record's length is impossible, so the next one cannot be found."""


class CutShort(Exception):
    """The file ends inside a record."""


def is_pcap(head: bytes) -> bool:
    return head[:4] in (*_PCAP_ORDERS, _PCAPNG_SECTION)


def packets_in(file: BinaryIO) -> Iterator[Rows]:
    """Yield runs of packets of one size."""
    head = file.read(24)
    if head[:4] in _PCAP_ORDERS and len(head) == 24:
        return _pcap(file, head)
    file.seek(0)
    if head[:4] == _PCAPNG_SECTION:
        return _pcapng(file)
    return _records(file, 4, range(2, 4), lambda header: 4 * int.from_bytes(header[2:4]))


def _records(
    file: BinaryIO, header_bytes: int, shared: range, size_of: Callable[[bytes], int]
) -> Iterator[Rows]:
    """Yield runs of records whose `shared` bytes, which include their length, are the same."""
    rest = np.empty(0, np.uint8)
    while True:
        window = np.empty(len(rest) + _READ_BYTES, np.uint8)
        window[: len(rest)] = rest
        fresh = file.readinto(window[len(rest) :])  # type: ignore[attr-defined]
        rest = window[: len(rest) + fresh]
        while len(rest) >= header_bytes:
            size = size_of(rest[:header_bytes].tobytes())
            if not header_bytes <= size <= MAX_RECORD_BYTES:
                raise Damaged(f"damaged at byte {file.tell() - len(rest)}")
            if size > len(rest):
                break
            rows = rest[: len(rest) // size * size].reshape(-1, size)
            count = alike(rows, shared)
            yield rows[:count]
            rest = rest[count * size :]
        if not fresh:
            if len(rest):
                raise CutShort(
                    f"the last packet is cut short, and its {len(rest)} bytes are unused"
                )
            return


def _pcap(file: BinaryIO, head: bytes) -> Iterator[Rows]:
    word = struct.Struct(f"{_PCAP_ORDERS[head[:4]]}I")
    link_type = word.unpack_from(head, 20)[0] & 0xFFFF
    datagrams = Datagrams()
    for rows in _records(file, 16, range(8, 12), lambda top: 16 + word.unpack_from(top, 8)[0]):
        yield from datagrams.of(rows[:, 16:], link_type)


def _pcapng(file: BinaryIO) -> Iterator[Rows]:
    order = "<"
    link_types: list[int] = []
    datagrams = Datagrams()

    def size_of(header: bytes) -> int:
        nonlocal order
        if header[:4] == _PCAPNG_SECTION:  # each section states its own byte order
            order = "<" if header[8] == 0x4D else ">"
            link_types.clear()
        return struct.unpack_from(f"{order}I", header, 4)[0]

    # The first twelve bytes are the block's type, its length and, for a packet, its interface.
    for rows in _records(file, 12, range(12), size_of):
        header = rows[0, :12].tobytes()
        kind, _, interface = struct.unpack(f"{order}3I", header)
        if kind == _INTERFACE and len(link_types) < _MAX_INTERFACES:
            link_types += struct.unpack_from(f"{order}H", header, 8) * len(rows)
        elif kind == _ENHANCED_PACKET and interface < len(link_types):
            yield from datagrams.of(rows[:, 28:-4], link_types[interface])
        elif kind == _SIMPLE_PACKET and link_types:
            yield from datagrams.of(rows[:, 12:-4], link_types[0])
