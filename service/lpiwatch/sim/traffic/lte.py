"""An LTE-like downlink. Only the subcarriers near the receiver's band are made."""

import math
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from pydantic import Field, field_validator

from lpiwatch.sim.fields import Frequency, Share, power_ratio
from lpiwatch.sim.keyed import generator
from lpiwatch.sim.phasor import Signal, phasors
from lpiwatch.sim.traffic.digital import qam_symbols
from lpiwatch.sim.traffic.lte_grid import (
    PREFIXES,
    SPACING_HZ,
    SYMBOLS,
    downlink_symbols,
    recurring_grid,
)
from lpiwatch.sim.traffic.transmitter import Layout, Transmitter
from lpiwatch.units import Decibels

BLOCKS = {1.4e6: 6, 3e6: 15, 5e6: 25, 10e6: 50, 15e6: 75, 20e6: 100}  # of 12 subcarriers
_FILLED = 0.8  # of the transform, at most


class _Cell(NamedTuple):
    """Grids hold the subcarriers that are made, and include the cell's level."""

    columns: NDArray[np.int64]  # of the whole grid
    bins: NDArray[np.int64]
    recurring: Signal
    free: Signal  # the weight of data in each element
    system_information: Signal  # (14, subcarriers), sent in every other frame
    delay: int


class Lte(Transmitter):
    """`snr_db` is that of the first cell with every subcarrier in use, within the band."""

    kind: Literal["lte"] = "lte"
    bandwidth_hz: Frequency = 10e6
    load: Share = 0.3
    tdd: Annotated[int, Field(ge=0, le=6)] | None = None  # the uplink-downlink configuration
    special_symbols: int = Field(default=10, ge=3, le=12)  # downlink symbols in a special subframe
    ports: Literal[1, 2, 4] = 2
    cells: int = Field(default=1, ge=1, le=8)
    pilot_boost_db: Decibels = Field(default=0.0, ge=-6, le=10)

    @field_validator("bandwidth_hz")
    @classmethod
    def _standard(cls, bandwidth_hz: float) -> float:
        if bandwidth_hz not in BLOCKS:
            raise ValueError("should be 1.4, 3, 5, 10, 15 or 20 MHz")
        return bandwidth_hz

    def layout(self, rate_hz: float) -> Layout:
        half = 6 * BLOCKS[self.bandwidth_hz]
        edges = (np.array([-0.6, 0.6]) * rate_hz - self.offset_hz) / SPACING_HZ
        low, high = np.clip(edges, -half, half)
        size = 128 * math.ceil((high - low + 2) / _FILLED / 128)
        frame = 150 * size
        centre_hz = round((low + high) / 2) * SPACING_HZ
        heard = np.ptp(np.clip((edges - edges.mean()) / 1.2 + edges.mean(), -half, half))
        tail = frame if self.cells > 1 else 0
        return Layout(size * SPACING_HZ, frame, tail, centre_hz, max(float(heard), 1) ** -0.5)

    def segment(self, index: int, seed: int, layout: Layout) -> Signal:
        size = layout.step // 150
        frames = np.zeros(layout.step + layout.tail, np.complex64)
        for number, cell in enumerate(_cells(self, seed, layout)):
            rng = generator(seed, "frame", number, index)
            data = qam_symbols(rng, 16, cell.free.shape)
            data *= self._scheduled(rng, cell.columns)
            if index % 2 == 0:
                data[70:84] = np.where(
                    cell.system_information, cell.system_information, data[70:84]
                )
            spectra = np.zeros((SYMBOLS, size), np.complex64)
            spectra[:, cell.bins] = data * cell.free + cell.recurring
            symbols = scipy.fft.ifft(spectra, norm="forward", overwrite_x=True)
            frames[cell.delay :][: layout.step] += symbols.ravel().take(_with_prefixes(size)[0])
        return frames

    def _scheduled(self, rng: np.random.Generator, columns: NDArray[np.int64]) -> np.ndarray:
        """Return the amplitude of data in each element of one frame."""
        blocks = BLOCKS[self.bandwidth_hz]
        # Users come and go, so a subframe is often nearly empty or nearly full.
        loads = rng.beta(self.load + 1e-6, 1 - self.load + 1e-6, (10, 1))
        groups = (np.arange(blocks) / blocks + rng.random((10, 1))) % 1 < loads
        groups = groups * rng.uniform(0.7, 1.2, (10, 1)).astype(np.float32)
        amplitudes = groups[:, columns // 12].repeat(14, axis=0).reshape(10, 14, -1)
        control = 1 + (blocks <= 10) + round(2 * self.load)
        quads = rng.random((10, control, 2 * blocks)) < (0.03 + 0.6 * loads[:, :, None])
        amplitudes[:, :control] = quads[:, :, columns // 6]
        amplitudes[0, 7:11, np.abs(columns - 6 * blocks + 0.5) < 36] = 1  # the broadcast channel
        return amplitudes.reshape(SYMBOLS, -1)


@lru_cache(maxsize=8)
def _cells(lte: Lte, seed: int, layout: Layout) -> list[_Cell]:
    blocks, size = BLOCKS[lte.bandwidth_hz], layout.step // 150
    centre = round(layout.centre_hz / SPACING_HZ)
    bins = np.arange(12 * blocks) - 6 * blocks
    bins += (bins >= 0) - centre  # none at the carrier
    columns = np.flatnonzero(np.abs(bins) <= _FILLED * size / 2)
    # Moving the band by whole subcarriers turns each symbol by where it starts.
    turns = phasors(-centre * _with_prefixes(size)[1] / size)
    turns *= downlink_symbols(lte.tdd, lte.special_symbols)
    cells = []
    for number in range(lte.cells):
        rng = generator(seed, "cell", number)
        pilot_gain = power_ratio(lte.pilot_boost_db / 2)
        grid, taken = recurring_grid(
            rng, int(rng.integers(504)), blocks, lte.ports, lte.tdd is not None, pilot_gain
        )
        level = layout.gain * (power_ratio(-rng.uniform(0, 15) / 2) if number else 1)
        weights = (turns * phasors(rng.random(1)) * np.float32(level))[:, None]
        information = np.zeros((14, 12 * blocks), np.complex64)
        first = 12 * rng.integers(blocks - 3)
        information[3:, first : first + 48] = qam_symbols(rng, 4, (11, 48))
        # TDD cells and the sectors of one site keep time together; others need not.
        in_step = lte.tdd is not None or rng.random() < 0.5
        delay = int(rng.integers(size // 8 if in_step else layout.step)) if number else 0
        recurring, free = grid[:, columns] * weights, np.where(taken[:, columns], 0, weights)
        cells.append(_Cell(columns, bins[columns], recurring, free, information[:, columns], delay))
    return cells


@lru_cache(maxsize=4)
def _with_prefixes(size: int) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Return where a frame's samples lie among its symbols, and where each symbol proper starts."""
    prefixes = np.tile(PREFIXES, 20) * size // 128
    places = [at * size + np.arange(-prefix, size) % size for at, prefix in enumerate(prefixes)]
    return np.concatenate(places), np.cumsum(prefixes + size) - size
