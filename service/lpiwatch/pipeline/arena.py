"""Where a dwell's samples lie, so that only their address passes between processes."""

import mmap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lpiwatch.iq.samples import Samples
from lpiwatch.pipeline.wire import portable
from lpiwatch.sources.captures.store import locate

ARENA_BYTES = 832 << 20  # three of the largest dwells; pages cost memory only once they are used
_MAP_NORESERVE = 0x4000  # Linux's; the mmap module names it only from Python 3.13 on


@portable
@dataclass(frozen=True, slots=True)
class Place:
    """`count` samples at a byte offset in a capture, or in the arena if there is no path."""

    path: str | None
    offset: int
    dtype: str
    count: int

    @property
    def size(self) -> int:
        return self.count * 2 * np.dtype(self.dtype).itemsize


class Arena:
    """Memory shared with forked children. It has no name, so it dies with its last user."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, ARENA_BYTES, mmap.MAP_SHARED | _MAP_NORESERVE)

    def read(self, place: Place) -> Samples:
        if place.path is None:
            return _samples(memoryview(self._memory).toreadonly(), place.offset, place)
        skip = place.offset % mmap.ALLOCATIONGRANULARITY
        with Path(place.path).open("rb", buffering=0) as file:
            mapped = mmap.mmap(
                file.fileno(),
                skip + place.size,
                mmap.MAP_SHARED | mmap.MAP_POPULATE,  # one call instead of a fault per 64 KiB
                mmap.PROT_READ,
                offset=place.offset - skip,
            )
        return _samples(memoryview(mapped), skip, place)

    def write(self, offset: int, samples: Samples) -> None:
        np.ndarray(samples.shape, samples.dtype, self._memory, offset)[:] = samples


def _samples(memory: memoryview, offset: int, place: Place) -> Samples:
    return np.frombuffer(memory, place.dtype, 2 * place.count, offset).reshape(-1, 2)


def first_fit(held: Iterable[Place], size: int, limit: int) -> int | None:
    """Return the lowest free offset, so that the fewest pages are ever touched."""
    offset = 0
    for start, taken in sorted((place.offset, place.size) for place in held if not place.path):
        if start - offset >= size:
            break
        offset = -(-(start + taken) // mmap.PAGESIZE) * mmap.PAGESIZE
    return offset if offset + size <= limit else None


class Gatherer:
    """Joins samples into one place. Those that lie side by side in a capture are not copied.

    `allocate` finds room in the arena for a number of bytes. If it has none, samples are only
    counted.
    """

    def __init__(self, arena: Arena, allocate: Callable[[int], int | None]) -> None:
        self._arena, self._allocate = arena, allocate
        self._place: Place | None = None
        self.count = 0

    def append(self, samples: Samples, capacity: int) -> None:
        """`capacity` is the most samples that this place will ever hold."""
        path, offset = locate(samples) or (None, 0)
        if offset % samples.itemsize:  # after a header of odd length
            path = None
        if self.count == 0:
            self._place = Place(path, offset, samples.dtype.str, 0)
        if (place := self._place) is not None:
            adjoins = (place.path, place.offset + place.size) == (path, offset)
            if (place.path and not adjoins) or (not path and self.count == 0):
                place = self._move_to_arena(place, capacity)
        if place is not None:
            if place.path is None:
                self._arena.write(place.offset + place.size, samples)
            place = Place(place.path, place.offset, place.dtype, place.count + len(samples))
        self._place = place
        self.count += len(samples)

    def take(self) -> Place | None:
        """Return where the samples are, or None if there was no room, and start afresh."""
        self.count = 0
        return self._place

    def _move_to_arena(self, place: Place, capacity: int) -> Place | None:
        offset = self._allocate(replace(place, count=capacity).size)
        if offset is None:
            return None
        if place.count:
            self._arena.write(offset, self._arena.read(place))
        return replace(place, path=None, offset=offset)
