"""SigMF's datatypes, and how their bytes become samples."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lpiwatch.errors import BadInput
from lpiwatch.iq.samples import LEVELS, Samples

# Beyond SigMF: "s" for signed, as SoapySDR and rtl_433 have it, and the widths of WAV and BLUE.
_NAME = re.compile(r"([cr])(f32|f64|[is](?:8|16|24|32|64)|u(?:8|16|32))(?:_(le|be))?")


@dataclass(frozen=True, slots=True)
class Datatype:
    is_complex: bool
    kind: str  # "f", "i" or "u"
    bits: int  # of one component
    big_endian: bool = False

    @property
    def name(self) -> str:
        order = "" if self.bits == 8 else "_be" if self.big_endian else "_le"
        return f"{'c' if self.is_complex else 'r'}{self.kind}{self.bits}{order}"

    @property
    def sample_bytes(self) -> int:
        return self.bits // 8 * (1 + self.is_complex)

    @property
    def component(self) -> np.dtype:
        size = 4 if self.bits == 24 else self.bits // 8
        return np.dtype(f"{'>' if self.big_endian else '<'}{self.kind}{size}")

    def decode(self, buffer: Any, channels: int = 1, channel: int = 0) -> Samples:
        """Return one channel of the whole samples in `buffer`; real ones have one column.

        The result is a view of `buffer` where its bytes are already one of the sample types.
        """
        raw = buffer if isinstance(buffer, np.ndarray) else np.frombuffer(buffer, np.uint8)
        raw = raw.reshape(-1).view(np.uint8)
        frame_bytes = self.sample_bytes * channels
        raw = raw[: len(raw) - len(raw) % frame_bytes]
        if channels > 1:
            # One opaque item per sample copies far faster than two short components.
            items = raw.view(f"V{self.sample_bytes}")[channel::channels]
            raw = np.ascontiguousarray(items).view(np.uint8)
        values = self._widened(raw) if self.bits == 24 else raw.view(self.component)
        return _as_sample_type(values).reshape(-1, 1 + self.is_complex)

    def _widened(self, raw: np.ndarray) -> np.ndarray:
        """Return 24-bit integers as the high bytes of 32-bit ones."""
        padded = np.zeros(len(raw) + 1, np.uint8)
        padded[slice(None, -1) if self.big_endian else slice(1, None)] = raw
        overlapping = np.ndarray(len(raw) // 3, self.component, padded, strides=(3,))
        return overlapping & np.int32(-256)


def _as_sample_type(values: np.ndarray) -> np.ndarray:
    native = values.dtype.newbyteorder("=")
    if native in LEVELS:
        return np.require(values, native, ("C", "A"))
    bits = 8 * native.itemsize
    if native.kind == "u":  # flipping the top bit moves zero from mid-scale to 0
        values = (values ^ native.type(1 << (bits - 1))).view(f"i{native.itemsize}")
        if values.dtype in LEVELS:
            return values
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is counted as invalid
        floats = values.astype(np.float32)
    if native.kind != "f":
        floats *= 2.0 ** (1 - bits)
    return floats


def parse_datatype(name: str) -> Datatype:
    """Read a name such as `ci16_le`. Without a byte order it is little-endian."""
    match = _NAME.fullmatch(name.strip().lower())
    if not match:
        raise BadInput(
            f"unknown datatype {name[:40]!r}: use one of SigMF's, such as cu8, ci8, ci16_le or "
            "cf32_le"
        )
    form, number, order = match.groups()
    return Datatype(form == "c", number[0].replace("s", "i"), int(number[1:]), order == "be")


def complex_datatype(name: str) -> Datatype:
    datatype = parse_datatype(name)
    if not datatype.is_complex:
        raise BadInput(f"a receiver must deliver I and Q, and {datatype.name} is real")
    return datatype


def datatype_of(dtype: DTypeLike) -> Datatype:
    """Return the datatype of I and Q pairs with components of `dtype`."""
    component = np.dtype(dtype)
    return Datatype(True, component.kind, 8 * component.itemsize, component.str[0] == ">")
