"""NumPy's `.npy` files. Only the header is interpreted, so nothing is ever unpickled."""

import math
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from tokenize import TokenError

import numpy as np

from lpiwatch.errors import BadInput
from lpiwatch.iq.datatypes import Datatype, datatype_of, parse_datatype
from lpiwatch.sources.captures.layout import SHORT_FILE_NOTICE, Layout, Run, flagged_datatype
from lpiwatch.sources.captures.store import MappedStore
from lpiwatch.sources.options import SourceOptions

MAGIC = b"\x93NUMPY"
# A longer second axis is more likely a stack of records than an antenna array.
_MAX_CHANNELS = 16


def read_npy(path: Path, options: SourceOptions) -> Layout:
    shape, dtype, offset = _read_header(path)
    stored = _datatype(dtype)
    flagged = flagged_datatype(options)
    size = math.prod(shape) * dtype.itemsize
    present = min(size, path.stat().st_size - offset)
    layout = Layout("NumPy", flagged or stored, None, [], partial(MappedStore, path), [path])
    if present < size:
        layout.notices.append(SHORT_FILE_NOTICE)

    width = min(shape) if len(shape) == 2 else 1
    if len(shape) > 2 or width > (_MAX_CHANNELS if stored.is_complex else 2):
        raise BadInput(
            f"an array of shape {shape} is not one stream: save it as (n,) complex, or (n, 2) "
            "I and Q"
        )
    if width == 2 and not stored.is_complex and not flagged:
        layout.datatype = replace(stored, is_complex=True)
    elif width == 1 and not stored.is_complex and not flagged:
        paired = replace(stored, is_complex=True).name
        if stored.kind != "f":
            raise BadInput(
                f"a flat integer array is ambiguous: give --datatype {paired} for interleaved "
                f"I and Q, or {stored.name} for real samples"
            )
        layout.notices.append(f"read as real samples; for interleaved I and Q: --datatype {paired}")

    if width > 1 and shape[0] < shape[1]:  # a whole row comes before the next
        if present < size:
            raise BadInput("the array is stored row by row, and its last row is cut")
        present = size // width
        if layout.datatype.is_complex and not stored.is_complex:
            layout.q_offset_bytes, present = present, size
        else:
            layout.planes = (width, present)
    elif width > 1:
        layout.channels = max(1, width * dtype.itemsize // layout.datatype.sample_bytes)
    count, layout.cut_bytes = divmod(present, layout.frame_bytes)
    layout.runs = [Run(offset, count)]
    return layout


def _read_header(path: Path) -> tuple[tuple[int, ...], np.dtype, int]:
    """Return the shape in storage order without axes of length 1, the dtype and the offset."""
    npy = np.lib.format
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            old = npy.read_magic(file) == (1, 0)
            read = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, fortran_order, dtype = read(file)
        except (ValueError, TypeError, SyntaxError, TokenError, RecursionError, MemoryError):
            raise BadInput("the NumPy header is damaged") from None
        if any(length <= 0 for length in shape):
            raise BadInput("it holds no samples")
        axes = tuple(length for length in shape if length != 1)
        return axes[::-1] if fortran_order else axes, dtype, file.tell()


def _datatype(dtype: np.dtype) -> Datatype:
    fields = [dtype[name] for name in dtype.names or ()]
    if len(fields) == 2 and fields[0] == fields[1] and dtype.itemsize == 2 * fields[0].itemsize:
        found = datatype_of(fields[0])
    elif dtype.kind == "c":
        found = Datatype(True, "f", 4 * dtype.itemsize, dtype.str[0] == ">")
    else:
        found = replace(datatype_of(dtype), is_complex=False)
    try:
        return parse_datatype(found.name)
    except BadInput:
        raise BadInput(f"an array of {str(dtype)[:40]} does not hold samples") from None
