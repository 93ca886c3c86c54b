"""The envelope folded at one period, and the pulse that stands out most in it."""

import math
from typing import NamedTuple

import numpy as np

from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.jit import kernel

DENSE_STRIDE = 4  # up to this, ruling out all starts at once is faster than trying some


class Box(NamedTuple):
    """A stretch of a folded profile, in cells. It may wrap past the end."""

    z: float
    start: int
    width: int

    def of(self, profile: Floats) -> Floats:
        return profile.take(np.arange(self.start, self.start + self.width), mode="wrap")

    def parts(self, profile: Floats) -> tuple[Floats, Floats]:
        """Return the values inside it, and those from its end round to its start."""
        turned = np.concatenate([profile[self.start :], profile[: self.start]])
        return turned[: self.width], turned[self.width :]


def best_box(profile: Floats, deviation: float) -> Box:
    """Return the stretch furthest above the rest, given each value's standard deviation."""
    height, start, width = tallest_box(profile)
    return Box(height / deviation, start, width)


@kernel
def fold(cells: Floats, period: float) -> Floats:
    """Return the mean of `cells` at each phase of `period`, which is in cells."""
    profile = np.zeros(min(max(2, int(period + 0.5)), len(cells)), np.float32)
    full_rows = partial = 0
    for row in range(int(len(cells) / period) + 1):
        start = int(row * period + 0.5)
        part = cells[start : start + len(profile)]
        for n in range(len(part)):
            profile[n] += part[n]
        if len(part) == len(profile):
            full_rows += 1
        else:
            partial = max(partial, len(part))
    for n in range(len(profile)):
        profile[n] /= np.float32(full_rows + (n < partial))
    return profile


@kernel
def tallest_box(profile: Floats) -> tuple[float, int, int]:
    """Return a Box's fields, for values whose standard deviation is 1."""
    size = len(profile)
    mean = 0.0
    for n in range(size):
        mean += profile[n]
    mean /= size
    sums, total = np.empty(2 * size + 1), 0.0
    for n in range(size):
        sums[n] = sums[np.uint64(size + n)] = total  # a whole turn sums to nothing
        total += profile[n] - mean
    sums[2 * size] = 0
    best, best_start, best_width, width = 0.0, 0, 1, 1
    while width < size:
        gain, stride, ends = 1 / math.sqrt(width * (1 - width / size)), width // 4, sums[width:]
        top = np.int64(0)  # positive floats rank as their bits do, and those vectorise
        if stride <= DENSE_STRIDE:
            for n in range(size):
                top = max(top, np.float64(ends[n] - sums[n]).view(np.int64))
        if stride > DENSE_STRIDE or np.int64(top).view(np.float64) * gain > best:
            for start in range(0, size, max(1, stride)):
                height = (ends[np.uint64(start)] - sums[np.uint64(start)]) * gain
                if height > best:
                    best, best_start, best_width = height, start, width
        width += max(1, min(width, size - width) * 2 // 5)
    step = max(1, min(best_width, size - best_width) // 4)
    while step:  # move each edge for as long as that helps, in ever smaller steps
        moved = False
        for left, right in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            start, width = (best_start + left * step) % size, best_width + (right - left) * step
            if 0 < width < size:
                height = (sums[start + width] - sums[start]) / math.sqrt(width * (1 - width / size))
                if height > best * (1 + 1e-9):
                    best, best_start, best_width, moved = height, start, width, True
        step = step if moved else step // 2
    return best, best_start, best_width
