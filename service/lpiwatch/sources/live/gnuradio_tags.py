"""The header that GNU Radio's ZeroMQ sinks put before the samples when they pass tags."""

import struct
from dataclasses import dataclass
from typing import Any

from lpiwatch.sources.refusals import Refused

_HEADER = struct.Struct("=HBQQ")  # magic, version, index of the first item, number of tags
MAGIC = _HEADER.pack(0x5FF0, 1, 0, 0)[:3]
MAX_VALUES = 100_000  # in all the tags of one message
MAX_NESTING = 32

# GNU Radio's serialised values (PMTs), by type byte. Their bodies are big-endian.
_CONSTANTS = {0x00: True, 0x01: False, 0x06: None}
_NUMBERS = {0x03: ">i", 0x04: ">d", 0x0B: ">Q", 0x0D: ">q"}
_SYMBOL, _COMPLEX, _ARRAY = 0x02, 0x05, 0x0A
_PAIRS, _SEQUENCES = (0x07, 0x09), (0x08, 0x0C)
_ARRAY_ITEM_BYTES = (1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16)


@dataclass(frozen=True, slots=True)
class Tag:
    index: int
    key: Any
    value: Any


def parse_tagged(frame: memoryview) -> tuple[int, list[Tag], memoryview]:
    """Return the index of the first item, the tags, and the bytes of the items."""
    reader = _Reader(frame)
    try:
        magic, version, index, count = _HEADER.unpack(reader.take(_HEADER.size))
        if (magic, version) != (0x5FF0, 1):
            raise ValueError("no header")
        tags = []
        for _ in range(count):
            tags.append(Tag(reader.number("=Q"), reader.value(), reader.value()))
            reader.value()  # the block that made the tag
    except ValueError as error:
        raise Refused("malformed", f"refused a GNU Radio message's tags: {error}") from None
    return index, tags, frame[reader.position :]


class _Reader:
    """No length is given, so even the values that we do not need must be walked."""

    def __init__(self, frame: memoryview) -> None:
        self._frame = frame
        self._values = 0
        self.position = 0

    def take(self, count: int) -> memoryview:
        self.position += count
        if self.position > len(self._frame):
            raise ValueError("they run past its end")
        return self._frame[self.position - count : self.position]

    def number(self, layout: str) -> Any:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]

    def value(self, depth: int = 0) -> Any:
        """Return a constant, number, symbol (as bytes) or tuple; anything else is skipped."""
        self._values += 1
        if self._values > MAX_VALUES or depth > MAX_NESTING:
            raise ValueError("too many, or nested too deeply")
        kind = self.take(1)[0]
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind in _NUMBERS:
            return self.number(_NUMBERS[kind])
        if kind == _SYMBOL:
            return bytes(self.take(self.number(">H")))
        if kind in _SEQUENCES:
            return tuple(self.value(depth + 1) for _ in range(self.number(">I")))
        if kind in _PAIRS:
            # A dictionary is a chain of pairs: follow it in a loop, so that length is not depth.
            self.value(depth + 1)
            while self.take(1)[0] in _PAIRS:
                self.value(depth + 1)
            self.position -= 1
            self.value(depth + 1)
        elif kind == _COMPLEX:
            self.take(16)
        elif kind == _ARRAY and (subtype := self.take(1)[0]) < len(_ARRAY_ITEM_BYTES):
            count, padding = self.number(">I"), self.take(1)[0]
            self.take(padding + count * _ARRAY_ITEM_BYTES[subtype])
        else:
            raise ValueError(f"unknown type {kind:#04x}")
        return None
