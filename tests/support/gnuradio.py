"""Writes the messages of GNU Radio's ZeroMQ sinks, in plain Python."""

import struct

import numpy as np

from support.live import ramp


def pmt(value):
    match value:
        case str():
            return struct.pack(">BH", 2, len(value.encode())) + value.encode()
        case float():
            return struct.pack(">Bd", 4, value)
        case int():
            return struct.pack(">BQ", 11, value)
        case tuple():
            return struct.pack(">BI", 12, len(value)) + b"".join(map(pmt, value))
        case dict():
            return b"".join(b"\x09\x07" + pmt(k) + pmt(v) for k, v in value.items()) + b"\x06"
    return value


def tagged(index, count, *tags):
    head = struct.pack("=HBQQ", 0x5FF0, 1, index, len(tags))
    body = b"".join(struct.pack("=Q", at) + pmt(key) + pmt(v) + b"\x01" for at, key, v in tags)
    return memoryview(head + body + ramp(index, count, np.float32).tobytes())
