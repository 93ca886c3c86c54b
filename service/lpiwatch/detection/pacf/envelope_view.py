"""The PACF and the harmonics of a dwell's power, which need no stable phase or carrier."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.fft import fast_length, real_plan
from lpiwatch.detection.median import median
from lpiwatch.detection.pacf.front_end import sum_of_squares
from lpiwatch.detection.pacf.geometry import Geometry
from lpiwatch.detection.pacf.series import Series, erase, standardise
from lpiwatch.detection.pacf.spectra import Floats, add_power
from lpiwatch.detection.pacf.whitening import block_edges, block_floors, whiten
from lpiwatch.jit import kernel

WIDTHS = (2, 8, 32)  # lag steps of the PACFs, in pairs of cells
USED_LAGS = 0.85  # of the dwell; too few pulses overlap at longer lags
RED_FROM = 1.4  # a block's floor is its own only if this far above the white level
CALM = 0.005  # of the power, lost by clipping
DRIFT_BINS = 8  # the lowest frequencies hold gain drift, never a PRI


class Envelope:
    """The power in each cell, also clipped, so that impulses do not outweigh weak pulses."""

    def __init__(self, cells: Floats, cell: int, hidden: NDArray[np.bool_] | None = None) -> None:
        """`hidden` cells lay under a detected signal, and now hold the mean of the others."""
        self.cells, self.hidden = cells, hidden
        level = median(cells) or float(cells.mean())
        self.ceiling = level * (1 + 6 / math.sqrt(cell) + 8 / cell)
        self.centred = np.empty_like(cells)
        unclipped, self.mean, variance = _centre(cells, np.float32(self.ceiling), self.centred)
        self.deviation = math.sqrt(variance) + 1e-12
        # Nothing in it is loud enough to spoil the measurement of another signal.
        self.is_calm = unclipped < (1 + CALM) * self.mean

    def folded_deviation(self, period: float, length: int | None = None) -> float:
        """Return the deviation left when `length` cells, or all, are folded at `period` cells."""
        return self.deviation / math.sqrt(max(1, (length or len(self.cells)) / period))


class EnvelopeView:
    def __init__(self, envelope: Envelope, geometry: Geometry, removed: list[float]) -> None:
        """`removed` are the periods of detected signals, whose harmonics are left out."""
        # Padded to twice its length: lags do not wrap, and no line falls between bins.
        length = fast_length(len(envelope.centred))
        plan = real_plan(length, measure=False)
        _halve(envelope.centred, plan.input_array)
        plan.execute()
        power = np.zeros(length // 2, np.float32)
        add_power(plan.output_array.view(np.float32), np.float32(1), power)
        edges = block_edges(len(power), 48, 1024)
        floors = block_floors(power, edges, 1)
        white_level = median(floors[:24])
        floors[:8] = np.where(floors[:8] > RED_FROM * white_level, floors[:8], white_level)
        excess = whiten(power, edges, floors)
        standardise(excess, 1.0, 1.0)
        excess[:DRIFT_BINS] = 0
        self.redness = float(floors[0]) / median(floors)
        self.harmonics = Series(excess, 2.0 * length * geometry.cell, power=True, harmonics=True)
        for period in removed:
            erase(excess, self.harmonics.spacing(period), self.harmonics.spacing(period))
        self._used_samples = USED_LAGS * geometry.samples
        self.pacfs = [self._pacf(width) for width in WIDTHS]

    def _pacf(self, width: int) -> Series:
        """Return the PACF of the envelope as if summed over `width` pairs of cells."""
        length = fast_length(2 * len(self.harmonics.values) // width)
        plan = real_plan(length, measure=False)
        weights = _low_pass(min(length // 2, len(self.harmonics.values)))
        np.multiply(
            self.harmonics.values[: len(weights)], weights, out=plan.input_array[: len(weights)]
        )
        plan.input_array[len(weights) :] = 0
        plan.execute()
        unit = self.harmonics.unit / length
        values = plan.output_array.real[: int(self._used_samples / unit)].copy()
        standardise(values, sum_of_squares(weights) ** -0.5, 0.0)
        return Series(values, unit, power=False)


@functools.lru_cache(maxsize=16)
def _low_pass(bins: int) -> Floats:
    return (np.cos(np.pi / 2 * np.arange(bins) / bins) ** 2).astype(np.float32)


@kernel
def _centre(cells: Floats, ceiling: np.float32, centred: Floats) -> tuple[float, float, float]:
    """Clip and centre. Return the means before and after clipping, and the variance."""
    unclipped = clipped = squares = 0.0
    for n in range(len(cells)):
        unclipped += cells[n]
        clipped += np.float64(min(cells[n], ceiling))
    mean = np.float32(clipped / len(cells))
    for n in range(len(cells)):
        centred[n] = value = min(cells[n], ceiling) - mean
        squares += value * value
    return unclipped / len(cells), float(mean), squares / len(cells)


@kernel
def _halve(cells: Floats, padded: Floats) -> None:
    """Decimate by two, with a triangle against the aliases of a receiver's fast ripple."""
    count = (len(cells) - 1) // 2
    for n in range(count):
        padded[n] = cells[2 * n] + np.float32(2) * cells[2 * n + 1] + cells[2 * n + 2]
    rest = padded[count:]
    for n in range(len(rest)):
        rest[n] = 0
