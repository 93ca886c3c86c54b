"""Random numbers that are looked up by key, so any stretch of a stream can be made alone."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lpiwatch.jit import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


def derive(seed: int, *labels: int | str) -> int:
    """Return a 63-bit seed that is unrelated to that of any other seed or labels."""
    text = "/".join(map(str, (seed, *labels)))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1


def generator(seed: int, *labels: int | str) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(derive(seed, *labels)))


@kernel
def random_bits(key: int, index: int) -> np.uint64:
    """Return word `index` of the SplitMix64 sequence that starts at `key`."""
    word = np.uint64(key) + np.uint64(index) * _GOLDEN
    word = (word ^ (word >> np.uint64(30))) * _MIX_1
    word = (word ^ (word >> np.uint64(27))) * _MIX_2
    return word ^ (word >> np.uint64(31))


@kernel
def uniform(key: int, indices: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return a value in [0, 1) for each index."""
    values = np.empty(len(indices))
    for at in range(len(indices)):
        values[at] = np.int64(random_bits(key, indices[at]) >> np.uint64(11)) * 2.0**-53
    return values


def pick(rng: np.random.Generator, options: Sequence[Any]) -> Any:
    """Return one of `options`, as a plain Python value."""
    return rng.choice(options).item()


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
