"""Where a capture's bytes come from: a mapped file, or a stream read front to back."""

import lzma
import mmap
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from tarfile import ReadError
from typing import IO, Protocol
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from lpiwatch.errors import BadInput

# What the decompressors raise for bad bytes; gzip and bzip2 raise OSError.
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, OSError, BadZipFile, ReadError)
_SKIP_BYTES = 1 << 20


class Store(Protocol):
    def read(self, offset: int, size: int) -> NDArray[np.uint8]:
        """Return `size` bytes, or fewer at the end."""

    def close(self) -> None: ...


class _Window(mmap.mmap):
    """A mapped part of a file that knows where it came from."""

    path: str
    address_of_file: int  # where byte 0 of the file would lie in memory


class MappedStore:
    """Maps each read on its own: unread pages cost nothing, and memory stays flat."""

    def __init__(self, path: Path) -> None:
        self._path = str(path.absolute())
        self._file = path.open("rb", buffering=0)

    def read(self, offset: int, size: int) -> NDArray[np.uint8]:
        size = min(size, os.fstat(self._file.fileno()).st_size - offset)
        if size <= 0:
            return np.empty(0, np.uint8)
        lead = offset % mmap.ALLOCATIONGRANULARITY
        window = _Window(
            self._file.fileno(), lead + size, access=mmap.ACCESS_READ, offset=offset - lead
        )
        view = np.ndarray(size, np.uint8, window, lead)
        window.path, window.address_of_file = self._path, view.ctypes.data - offset
        return view

    def close(self) -> None:
        self._file.close()


def locate(samples: np.ndarray) -> tuple[str, int] | None:
    """Return the file and byte offset that hold `samples` just as they are, if any do."""
    owner: object = samples
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if not isinstance(owner, _Window) or not samples.flags.c_contiguous:
        return None
    return owner.path, samples.ctypes.data - owner.address_of_file


class StreamStore:
    """A pipe, or a member of a compressed archive. Reads must come in order."""

    def __init__(self, stream: IO[bytes], close: Callable[[], None] | None = None) -> None:
        self._stream = stream
        self._close = close or stream.close
        self._position = 0

    def read(self, offset: int, size: int) -> NDArray[np.uint8]:
        while self._position < offset and self._take(min(offset - self._position, _SKIP_BYTES)):
            pass
        return np.frombuffer(self._take(size), np.uint8)

    def _take(self, size: int) -> bytes:
        try:
            data = self._stream.read(size)
        except DAMAGE as error:
            raise BadInput(f"the samples cannot be read: {error}") from None
        self._position += len(data)
        return data

    def close(self) -> None:
        self._close()
