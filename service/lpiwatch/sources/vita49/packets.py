"""The layout of VITA 49 packets: the prologue, and the fields of a context packet."""

import struct
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lpiwatch.iq.clock import NS_PER_S
from lpiwatch.sources.refusals import Refused
from lpiwatch.sources.timeline import is_rate
from lpiwatch.sources.vita49.rows import Rows, field

DATA_TYPES, CONTEXT_TYPE = (0, 1), 4
VALID, INVERTED, SAMPLE_LOSS = 18, 14, 12  # bits of a trailer or a context's state
_GPS_SECONDS = 2  # a kind of whole seconds
_PICOSECONDS, _FREE_RUNNING = 2, 3  # kinds of fraction; 1 counts samples
_GPS_TO_UNIX_S = 315_964_800 - 18  # GPS time has ignored 18 leap seconds, the last in 2016

# Bytes of each context field by its indicator bit, in their order, as far as we need them.
_FIELD_BYTES = {30: 4, 29: 8, 28: 8, 27: 8, 26: 8, 25: 8, 24: 4, 23: 4, 22: 4, 21: 8, 20: 8}
_FIELD_BYTES |= {19: 4, 18: 4, 17: 8, 16: 4, 15: 8}
_RF, _RF_OFFSET, _RATE, _STATE, _FORMAT = 27, 26, 21, 16, 15
_MORE_INDICATORS = 0b1000_1110
_HZ = 2.0**-20


def malformed(cause: str) -> Refused:
    return Refused("malformed", f"refused a VITA 49 packet: {cause}")


@dataclass(frozen=True, slots=True)
class Prologue:
    """All that stands before the payload, less what changes from packet to packet."""

    kind: int
    stream_id: int | None
    pad_bits: int
    seconds_kind: int
    fraction_kind: int
    stamp_offset: int  # the bytes before it are the same in every packet of a run, but the count
    payload: slice
    has_trailer: bool
    is_spectrum: bool

    @classmethod
    def read(cls, packet: NDArray[np.uint8]) -> "Prologue":
        head = packet[:12].tobytes().ljust(12, b"\0")
        first, second, words, stream_id = struct.unpack_from(">BBHI", head)
        kind, seconds_kind, fraction_kind = first >> 4, second >> 6, second >> 4 & 3
        if kind > 7 or 4 * words != len(packet):
            raise malformed(f"its header does not fit its {len(packet)} bytes")
        has_id, has_class = kind not in (0, 2), bool(first & 8)
        has_trailer = kind < 4 and bool(first & 4)
        stamp_offset = 4 + 4 * has_id + 8 * has_class
        begin = stamp_offset + 4 * bool(seconds_kind) + 8 * bool(fraction_kind)
        end = len(packet) - 4 * has_trailer
        if begin > end:
            raise malformed("it is shorter than its prologue")
        return cls(
            kind=kind,
            stream_id=stream_id if has_id else None,
            pad_bits=head[4 + 4 * has_id] >> 3 if has_class else 0,
            seconds_kind=seconds_kind,
            fraction_kind=fraction_kind,
            stamp_offset=stamp_offset,
            payload=slice(begin, end),
            has_trailer=has_trailer,
            is_spectrum=kind in DATA_TYPES and bool(first & 1),
        )

    @property
    def has_fine_stamps(self) -> bool:
        """Whole seconds, or a fraction that wraps each second, cannot show a loss."""
        return bool(self.fraction_kind and self.seconds_kind) or self.fraction_kind == _FREE_RUNNING

    def stamps_ns(self, packets: Rows, rate_hz: float) -> NDArray[np.int64]:
        stamps = np.zeros(len(packets), np.int64)
        if self.seconds_kind and self.fraction_kind != _FREE_RUNNING:
            seconds = field(packets, self.stamp_offset, ">u4").astype(np.int64)
            if self.seconds_kind == _GPS_SECONDS:
                seconds += _GPS_TO_UNIX_S
            stamps += seconds * NS_PER_S
        if self.fraction_kind:
            unit_ns = 1e-3 if self.fraction_kind == _PICOSECONDS else NS_PER_S / rate_hz
            fraction_ns = field(packets, self.payload.start - 8, ">u8") * unit_ns
            stamps += np.rint(np.minimum(fraction_ns, 4e18)).astype(np.int64)  # cannot overflow
        return stamps


@dataclass(frozen=True, slots=True)
class Context:
    """What context packets have said so far. Each may give only the fields that changed."""

    rate_hz: float | None = None
    rf_hz: float | None = None
    rf_offset_hz: float = 0.0
    state: int = 0
    format_word: int | None = None

    def updated(self, payload: bytes) -> "Context":
        indicators = int.from_bytes(payload[:4])
        position = 4 + 4 * (indicators & _MORE_INDICATORS).bit_count()
        fields = {}
        for bit, size in _FIELD_BYTES.items():
            if indicators >> bit & 1:
                fields[bit] = int.from_bytes(payload[position : position + size], signed=True)
                position += size
        if position > len(payload):
            raise malformed("its context fields run past its end")
        if indicators & 0x80:  # attributes change the size of every field
            raise Refused("unsupported", "refused a VITA 49 context packet with field attributes")
        context = self
        if _RATE in fields and is_rate(fields[_RATE] * _HZ):
            context = replace(context, rate_hz=fields[_RATE] * _HZ)
        if _RF in fields:
            context = replace(context, rf_hz=fields[_RF] * _HZ or None)
        if _RF_OFFSET in fields:
            context = replace(context, rf_offset_hz=fields[_RF_OFFSET] * _HZ)
        if _STATE in fields:
            context = replace(context, state=fields[_STATE] & 0xFFFF_FFFF)
        if _FORMAT in fields:
            context = replace(context, format_word=fields[_FORMAT] >> 32 & 0xFFFF_FFFF)
        return context

    @property
    def frequency_hz(self) -> float | None:
        return None if self.rf_hz is None else self.rf_hz + self.rf_offset_hz


def indicator(bit: int, *words: int) -> bool | None:
    """Return a state bit from the first word that enables it."""
    for word in words:
        if word >> (bit + 12) & 1:
            return bool(word >> bit & 1)
    return None
