"""The paper's data set of overlapping windows, and a test set that shares nothing with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray

from lpiwatch.lab.scan.cases import OWN_PERIOD_S
from lpiwatch.lab.scan.histories import Scenario, trace
from lpiwatch.scan.history import CELL_S
from lpiwatch.scan.paper import PERIODS_S
from lpiwatch.sim.antenna import Antenna
from lpiwatch.sim.keyed import generator

MIXED_SNRS_DB = (10, 20, 30, 40, 50)
START_ANGLES_DEG = range(0, 360, 10)
TEST_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Windows:
    power: NDArray[np.float32]  # (n, cells), over the floor
    classes: NDArray[np.int64]  # indices into PERIODS_S

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, at: np.ndarray | slice) -> "Windows":
        return Windows(self.power[at], self.classes[at])

    @staticmethod
    def join(parts: Sequence["Windows"]) -> "Windows":
        return Windows(
            np.concatenate([p.power for p in parts]), np.concatenate([p.classes for p in parts])
        )


def readings(
    rng: Generator,
    period_s: float,
    start_deg: float,
    snr_db: float,
    length_s: float,
    own_deg: float = 0.0,
) -> NDArray[np.float32]:
    """Return power over its floor from time zero: the paper assumes that the pulse is known."""
    own = Antenna(period_s=OWN_PERIOD_S, start_deg=own_deg, pattern="receiver")
    radar = Antenna(period_s=period_s, start_deg=start_deg)
    found = trace(Scenario(radar, own, snr_db, int(rng.integers(2**62))), 0, length_s)
    return (found.power / found.floor).astype(np.float32)


def paper_split(
    seed: int, snr_db: float, window_s: float, deviation_s: float = 0.0
) -> tuple[Windows, Windows]:
    """Return the paper's 4,752 windows, a second apart, split at random into training and test."""
    rng, parts = generator(seed, f"paper scan {snr_db:g} {window_s:g} {deviation_s:g}"), []
    for index, period_s in enumerate(PERIODS_S):
        count = math.lcm(int(period_s), int(OWN_PERIOD_S))
        for start_deg in START_ANGLES_DEG:
            power = readings(rng, period_s + deviation_s, start_deg, snr_db, count - 1 + window_s)
            windows = sliding_window_view(power, round(window_s / CELL_S))[:: round(1 / CELL_S)]
            parts.append(Windows(windows, np.full(count, index)))
    every = Windows.join(parts)
    order, tested = rng.permutation(len(every)), round(TEST_SHARE * len(every))
    return every[order[tested:]], every[order[:tested]]


def new_scenarios(
    seed: int, count: int, snr_db: float, window_s: float, deviation_s: float = 0.0
) -> Windows:
    """Return balanced classes, each window with its own starting angles and noise."""
    rng = generator(seed, f"paper scan, new {snr_db:g} {window_s:g} {deviation_s:g}")
    classes = np.arange(count) % len(PERIODS_S)
    power = [
        readings(
            rng,
            PERIODS_S[index] + deviation_s,
            rng.uniform(0, 360),
            snr_db,
            window_s,
            rng.uniform(0, 360),
        )
        for index in classes
    ]
    return Windows(np.array(power), classes)
