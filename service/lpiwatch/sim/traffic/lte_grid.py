"""The parts of an LTE downlink frame that recur every 10 ms, modelled on 3GPP TS 36.211.

A grid is (140 symbols, subcarriers), with the normal cyclic prefix.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from lpiwatch.sim.phasor import Signal, phasors
from lpiwatch.sim.traffic.digital import qam_symbols

SPACING_HZ = 15e3
SYMBOLS = 140
PREFIXES = (10, 9, 9, 9, 9, 9, 9)  # of a slot's symbols, in 128ths of a symbol
# Downlink, special and uplink subframes in each TDD configuration.
TDD_PATTERNS = (
    *("DSUUUDSUUU", "DSUUDDSUUD", "DSUDDDSUDD", "DSUUUDDDDD"),
    *("DSUUDDDDDD", "DSUDDDDDDD", "DSUUUDSUUD"),
)
_MAX_BLOCKS = 110
_GOLD_SKIP = 1600


def downlink_symbols(tdd: int | None, special_symbols: int) -> NDArray[np.bool_]:
    """Return which symbols of a frame the base station may use."""
    lengths = {"D": 14, "S": special_symbols, "U": 0}
    pattern = "D" * 10 if tdd is None else TDD_PATTERNS[tdd]
    return np.concatenate([np.arange(14) < lengths[subframe] for subframe in pattern])


def recurring_grid(
    rng: np.random.Generator, cell: int, blocks: int, ports: int, tdd: bool, pilot_gain: float
) -> tuple[Signal, NDArray[np.bool_]]:
    """Return the pilots, sync signals and control format, and where no data may go."""
    width = 12 * blocks
    grid, taken = np.zeros((SYMBOLS, width), np.complex64), np.zeros((SYMBOLS, width), bool)
    for quarter in range(4):  # the control format indicator
        first = (6 * (cell % (2 * blocks)) + 6 * (quarter * blocks // 2)) % width
        grid[::14, first : first + 6] = qam_symbols(rng, 4, (10, 6))
        taken[::14, first : first + 6] = True

    slots = np.arange(20)
    for port in range(ports):
        # Each antenna has its own path: another level, phase and delay.
        path = phasors(rng.random() + np.arange(width) * rng.uniform(-0.003, 0.003))
        path *= pilot_gain * (rng.uniform(0.3, 1.2) if port else 1)
        for symbol in (0, 4) if port < 2 else (1,):
            values = _pilots(cell, symbol, blocks)
            for slot in slots:
                staggered = port + (symbol == 4 if port < 2 else slot)
                places = slice((3 * (staggered % 2) + cell) % 6, None, 6)
                grid[7 * slot + symbol, places] = values[slot] * path[places]
                taken[7 * slot + symbol, places] = True

    centre = slice(width // 2 - 31, width // 2 + 31)
    n = np.delete(np.arange(63), 31)
    primary = phasors(-(25, 29, 34)[cell % 3] * n * (n + 1) / 126)
    primary_at, secondary_at = (16, 13) if tdd else (6, 5)
    for half in (0, 70):
        for symbol, values in (primary_at, primary), (secondary_at, rng.choice([-1, 1], 62)):
            grid[half + symbol, centre] = values
            taken[half + symbol, width // 2 - 36 : width // 2 + 36] = True
    return grid, taken


def _pilots(cell: int, symbol: int, blocks: int) -> Signal:
    """Return the cell's reference signal in one symbol of each of the 20 slots."""
    starts = 2**10 * (7 * np.arange(1, 21) + symbol + 1) * (2 * cell + 1) + 2 * cell + 1
    first, second = _gold_registers()
    bits = (first + ((starts[:, None] >> np.arange(31)) & 1).astype(np.float32) @ second) % 2
    values = ((1 - 2 * bits) * 0.5**0.5).astype(np.float32).view(np.complex64)
    return values[:, _MAX_BLOCKS - blocks : _MAX_BLOCKS + blocks]


@cache
def _gold_registers() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the first register's output, and the second's for each bit of its start."""
    length = _GOLD_SKIP + 4 * _MAX_BLOCKS
    first, second = [1] + [0] * 30, [1 << bit for bit in range(31)]
    for n in range(length - 31):
        first.append(first[n + 3] ^ first[n])
        second.append(second[n + 3] ^ second[n + 2] ^ second[n + 1] ^ second[n])
    by_bit = (np.array(second[_GOLD_SKIP:]) >> np.arange(31)[:, None]) & 1
    return np.array(first[_GOLD_SKIP:], np.float32), by_bit.astype(np.float32)
