"""The noise floor beneath a power spectrum, which its lines do not lift."""

import functools
import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.jit import kernel

GOLDEN = 0.6180339887  # its multiples, modulo 1, are spread evenly and never repeat
MIN_FLOOR = 1e-7  # of the mean: below this lies float32 rounding, not noise


@functools.lru_cache(maxsize=32)
def block_edges(length: int, first: int, longest: int) -> NDArray[np.int64]:
    """Cut `length` bins into blocks that grow from `first` bins to about `longest`.

    The sizes are irregular, because a regular pattern in a spectrum is a peak in its PACF.
    """
    edges = [0]
    while edges[-1] < length:
        size = min(longest, max(first, edges[-1] // 3))
        edges.append(edges[-1] + round(size * (0.7 + 0.6 * (len(edges) * GOLDEN % 1))))
    return np.array([*edges[: max(1, len(edges) - 2)], length])


def noise_ceiling(averaged: int, probability: float) -> float:
    """Return the whitened power that a mean of noise bins exceeds so rarely (Wilson-Hilferty)."""
    deviate = NormalDist().inv_cdf(1 - probability)
    return (1 - 1 / (9 * averaged) + deviate / (3 * math.sqrt(averaged))) ** 3


def block_floors(power: Floats, edges: NDArray[np.int64], averaged: int) -> Floats:
    """Return the floor in each block of a spectrum that is the mean of `averaged` spectra."""
    # The geometric mean of noise falls short of its mean by this factor.
    shortfall = math.exp(1 / (2 * averaged) + 1 / (12 * averaged**2))
    ceiling = shortfall * (1 + 3 / math.sqrt(averaged))
    floors = _clipped_means(power, power.view(np.int32), edges, ceiling)
    return np.maximum(floors, np.float32(MIN_FLOOR * floors.mean() + 1e-20))


@kernel
def _clipped_means(
    power: Floats, bits: NDArray[np.int32], edges: NDArray[np.int64], ceiling: float
) -> Floats:
    means = np.empty(len(edges) - 1, np.float32)
    for block in range(len(means)):
        values, patterns = (
            power[edges[block] : edges[block + 1]],
            bits[edges[block] : edges[block + 1]],
        )
        # A positive float's bit pattern is close to its logarithm, and far cheaper.
        logs = 0
        for n in range(len(patterns)):
            logs += patterns[n]
        limit = np.float32(ceiling * 2.0 ** (logs / len(patterns) / 2**23 - 126.94))
        total = np.float32(0)
        for n in range(len(values)):
            total += min(values[n], limit)
        means[block] = total / len(values)
    return means


@kernel
def whiten(power: Floats, edges: NDArray[np.int64], floors: Floats) -> Floats:
    """Divide `power` by the floors, joined by straight lines between the blocks' middles."""
    white = np.empty(len(power), np.float32)
    blocks = len(floors)
    for block in range(-1, blocks):
        left, right = floors[max(block, 0)], floors[min(block + 1, blocks - 1)]
        start = 0 if block < 0 else (edges[block] + edges[block + 1]) // 2
        end = len(power) if block == blocks - 1 else (edges[block + 1] + edges[block + 2]) // 2
        source, target = power[start:end], white[start:end]
        step = np.float32(1 / max(1, end - start))
        for n in range(len(source)):
            share = np.float32(np.int32(n)) * step
            target[n] = source[n] / (left * (np.float32(1) - share) + right * share)
    return white
