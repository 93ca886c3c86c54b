"""Writes VITA 49 packets, and captures of them, in plain Python."""

import struct

from support.live import UNIX_NS

_DIFI = 0x6A621E


def _packet(kind, count, stream_id, time_ps, packet_class, body, pad_bits=0, trailer=None):
    stamp = b"" if time_ps is None else struct.pack(">IQ", *divmod(time_ps, 10**12))
    end = b"" if trailer is None else struct.pack(">I", trailer)
    rest = struct.pack(">III", stream_id, pad_bits << 27 | _DIFI, packet_class) + stamp + body + end
    first = kind << 4 | 8 | 4 * bool(end)
    return struct.pack(">BBH", first, 0xE0 * bool(stamp) | count % 16, 1 + len(rest) // 4) + rest


def context(rate_hz=1e6, frequency_hz=1.3e9, bits=16, stream_id=0, format_word=None):
    """A DIFI context packet of 108 bytes."""
    format_word = format_word or 0xA0000000 | (bits - 1) << 6 | (bits - 1)
    hertz = [round(value * 2**20) for value in (0.8 * rate_hz, 0, frequency_hz, 0)]
    body = struct.pack(
        ">II4q8xq12xIII", 0xFBB98000, 100, *hertz, round(rate_hz * 2**20), 0, format_word, 0
    )
    return _packet(4, 0, stream_id, UNIX_NS * 1000, 1, body)


def data(samples, count=0, time_ps=None, bits=16, stream_id=0, trailer=None):
    """A data packet of integers that fit in `bits`."""
    packed = 0
    for value in samples.ravel().tolist():
        packed = packed << bits | value % (1 << bits)
    used = samples.size * bits
    pad_bits = -used % 32
    body = (packed << pad_bits).to_bytes((used + pad_bits) // 8)
    return _packet(1, count, stream_id, time_ps, 0, body, pad_bits, trailer)


def packets(samples, each=100, rate_hz=1e6, stamped=True, start_ns=UNIX_NS, **fields):
    """The data packets of a stream."""
    return [
        data(
            samples[at : at + each],
            at // each,
            start_ns * 1000 + round(at * 1e12 / rate_hz) if stamped else None,
            **fields,
        )
        for at in range(0, len(samples), each)
    ]


def ip_packets(payload, version=4, mtu=65_000):
    udp = struct.pack(">4H", 50000, 4991, 8 + len(payload), 0) + payload
    if version == 6:
        return [struct.pack(">IHBB32x", 6 << 28, len(udp), 17, 64) + udp]
    return [
        struct.pack(
            ">BxHHHxB10x", 0x45, 20 + len(piece), 7, (at + mtu < len(udp)) << 13 | at // 8, 17
        )
        + piece
        for at in range(0, len(udp), mtu)
        if (piece := udp[at : at + mtu])
    ]


LINKS = {
    "ethernet": (1, bytes(12) + b"\x08\x00"),
    "vlan": (1, bytes(12) + b"\x81\x00\x00\x05\x08\x00"),
    "loopback": (0, b"\x02\0\0\0"),
    "raw": (101, b""),
    "any": (113, bytes(14) + b"\x08\x00"),
    "any2": (276, b"\x08\x00" + bytes(18)),
}


def _frames(payloads, link, **ip):
    return [LINKS[link][1] + packet for body in payloads for packet in ip_packets(body, **ip)]


def pcap(payloads, link="ethernet", order="<", **ip):
    head = struct.pack(f"{order}IHH8xII", 0xA1B2C3D4, 2, 4, 65535, LINKS[link][0])
    frames = _frames(payloads, link, **ip)
    return head + b"".join(struct.pack(f"{order}8xII", len(f), len(f)) + f for f in frames)


def pcapng(payloads, link="ethernet", order="<", **ip):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        size = struct.pack(f"{order}I", 12 + len(body))
        return struct.pack(f"{order}I", kind) + size + body + size

    blocks = [
        block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1)),
        block(1, struct.pack(f"{order}HxxI", LINKS[link][0], 65535)),
    ]
    for frame in _frames(payloads, link, **ip):
        blocks.append(block(6, struct.pack(f"{order}12xII", len(frame), len(frame)) + frame))
    return b"".join(blocks)
