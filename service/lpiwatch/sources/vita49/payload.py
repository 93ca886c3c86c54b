"""From the payloads of VITA 49 data packets to samples."""

import math

import numpy as np

from lpiwatch.iq.datatypes import Datatype
from lpiwatch.iq.samples import LEVELS, Samples
from lpiwatch.sources.refusals import Refused
from lpiwatch.sources.vita49.rows import Rows

_ITEM_KINDS = {0x00: "i", 0x0E: "f", 0x0F: "f", 0x10: "u"}
_COMPLEX_CARTESIAN = 1


def payload_datatype(format_word: int) -> Datatype:
    """Read a context packet's payload format. `bits` may be any width from 4 to 16."""
    kind = _ITEM_KINDS.get(format_word >> 24 & 0x1F)
    # An item stands at the top of its packing field, so the field's width sets full scale.
    bits = max(format_word >> 6 & 0x3F, format_word & 0x3F) + 1
    tightly_packed = format_word >> 31 or 32 % bits == 0
    widths = {"i": (*range(4, 17), 32), "u": (8, 16, 32), "f": (32, 64)}
    if format_word >> 29 & 3 != _COMPLEX_CARTESIAN:
        cause = "its samples are not I and Q"
    elif kind is None or bits not in widths[kind] or format_word >> 23 & 1:
        cause = "this kind of sample is not supported"
    elif not tightly_packed and kind != "f":
        cause = f"{bits}-bit samples must be packed without gaps"
    else:
        return Datatype(True, kind, bits, big_endian=True)
    raise Refused("unsupported", f"VITA 49 payload format {format_word:#010x}: {cause}")


def looks_byte_swapped(payload: np.ndarray) -> bool | None:
    """Whether 16-bit samples are little-endian, as gr-difi sends them; None if one cannot tell.

    In the wrong order the noisy low byte is on top, and the samples seem far larger.
    """
    items = payload[: len(payload) // 2 * 2]
    big, little = (items.view(order).astype(np.float32) for order in (">i2", "<i2"))
    if len(np.unique(big)) < 8:
        return None
    # Eight bits sent as sixteen are smaller when swapped too, but then never negative.
    return bool(np.abs(little).mean() < 0.6 * np.abs(big).mean() and little.min() < 0)


def decode(payloads: Rows, datatype: Datatype, count: int) -> Samples:
    """Return `count` samples from each row, joined, in memory of their own."""
    if datatype.bits % 8:
        return _unpack(payloads, datatype.bits, 2 * count).reshape(-1, 2)
    payloads = payloads[:, : count * datatype.sample_bytes]
    if datatype.bits != 24 and (native := datatype.component.newbyteorder("=")) in LEVELS:
        return payloads.view(datatype.component).astype(native, order="C").reshape(-1, 2)
    return datatype.decode(payloads.copy())


def _unpack(payloads: Rows, bits: int, items: int) -> np.ndarray:
    """Return signed integers of any width as the top bits of 16-bit ones."""
    per_group = 8 // math.gcd(bits, 8)  # after this many items, one starts on a byte again
    group_bytes = per_group * bits // 8
    groups = -(-items // per_group)
    padded = np.zeros(len(payloads) * groups * group_bytes + 4, np.uint8)
    used = payloads[:, : groups * group_bytes]
    padded[:-4].reshape(len(payloads), -1)[:, : used.shape[1]] = used
    unpacked = np.empty((len(payloads) * groups, per_group), np.uint16)
    for item in range(per_group):
        byte, shift = divmod(item * bits, 8)
        if shift + bits <= 16:
            words = np.ndarray(len(unpacked), ">u2", padded, byte, (group_bytes,)) << shift
        else:
            words = np.ndarray(len(unpacked), ">u4", padded, byte, (group_bytes,)) >> (16 - shift)
        unpacked[:, item] = words
    unpacked &= 0xFFFF << (16 - bits) & 0xFFFF
    return np.ascontiguousarray(unpacked.view(np.int16).reshape(len(payloads), -1)[:, :items])


def mirror(samples: Samples) -> None:
    """Undo a spectral inversion in place. Swapping I and Q does that without overflow."""
    samples[:] = samples[:, ::-1]
