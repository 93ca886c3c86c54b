"""The complex PACF of a dwell, which shows whatever repeats in phase.

A weak signal with many spectral lines hides in the noise of each bin; one with few has lines as
tall as a receiver's spurs. So there are two PACFs: of the whitened spectrum with its lines clipped,
and of the lines alone, all with one weight. Spurs weigh little in either.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.fft import real_plan
from lpiwatch.detection.pacf.front_end import Floats, Reduced, add_power, sum_of_squares
from lpiwatch.detection.pacf.series import Series, erase, standardise, tooth_sum
from lpiwatch.detection.pacf.whitening import block_edges, block_floors, noise_ceiling, whiten
from lpiwatch.jit import kernel

MIN_LINES = 4  # any three lines are evenly spaced at some period
NOTCH_FROM_SPACING = 12  # bins between lines; below it, notches would take most of the band
LEVEL_SAMPLES = 2048


class ComplexView:
    def __init__(self, dwell: Reduced) -> None:
        self._length = length = dwell.geometry.fft_length
        windows = dwell.geometry.windows
        block = max(48, round(math.sqrt(length) / 2))
        self.edges = block_edges(length, block, block)
        self.floors = block_floors(dwell.spectrum, self.edges, windows)
        self.noise_power = float(np.median(self.floors))
        self._white = whiten(dwell.spectrum, self.edges, self.floors)
        self._ceiling = noise_ceiling(windows, 0.5 / length)
        self._erased: list[float] = []
        self._transform()
        self.original = replace(self.clipped, values=self.clipped.values.copy())  # never erased
        self.line_count = len(self.line_bins)
        self.line_power = float(self._white[self.line_bins].sum())

    def floor_at(self, bins: NDArray[np.int64]) -> Floats:
        return self.floors[self.edges.searchsorted(bins, "right") - 1]

    def repeats(self, period: float) -> bool:
        """Return whether a signal repeats in phase at this period."""
        fitting = int((len(self.clipped.values) - 2) / period)
        return any(
            tooth_sum(series.values, period, teeth) > 3 + 3 * math.sqrt(teeth) + teeth / 2
            for series in (self.clipped, self.lines)
            if series is not None
            for teeth in (min(fitting, 8), min(fitting, 64))
        )

    def remove(self, period: float) -> None:
        """Take out a detected signal, so that others show."""
        spacing = self._length / period
        if spacing >= NOTCH_FROM_SPACING:
            # Unlike erasing its lags, this spares a radar at a multiple of its PRI.
            _notch(self._white, spacing, self._ceiling)
            self._transform()
            lags = np.arange(period, min(32.5 * period, self._length / 2), period).round()
            if np.mean(self.clipped.values[lags.astype(int)] > 2) < 0.6:
                return
        # Too many lines to notch, or a drifting clock has smeared them.
        self._erased.append(period)
        for series in (self.clipped, self.lines):
            if series is not None:
                self._erase(series.values, period)

    def _transform(self) -> None:
        plan = real_plan(self._length, measure=False)
        self.line_bins = _clip(self._white, self._ceiling, plan.input_array)
        energy = sum_of_squares(plan.input_array)
        power = self._lag_power()
        # The median, as a strong signal's peaks hold much of the energy.
        level = np.median(power[:: max(1, len(power) // LEVEL_SAMPLES)]) / math.log(2)
        self.clipped = self._series(power, float(np.clip(level, 0.1 * energy, energy)) + 1e-9)
        self.lines = None
        if len(self.line_bins) >= MIN_LINES:
            plan.input_array[:] = 0
            plan.input_array[self.line_bins] = 1
            self.lines = self._series(self._lag_power(), len(self.line_bins))

    def _lag_power(self) -> Floats:
        plan = real_plan(self._length, measure=False)
        plan.execute()
        power = np.zeros(len(plan.output_array), np.float32)
        add_power(plan.output_array.view(np.float32), np.float32(1), power)
        return power

    def _series(self, power: Floats, noise_level: float) -> Series:
        standardise(power, 1 / noise_level, 1.0)
        for period in self._erased:
            self._erase(power, period)
        return Series(power, 1.0, power=True)

    def _erase(self, values: Floats, period: float) -> None:
        erase(values, period, period)
        # A circular window mirrors the lags past its middle, and clipping wraps them once more.
        erase(values, self._length % period, period)
        erase(values, -self._length % period, period)


@kernel
def _clip(white: Floats, ceiling: float, excess: Floats) -> NDArray[np.int64]:
    """Fill `excess` with the clipped spectrum less its floor, and return the bins of its lines."""
    limit, above = np.float32(ceiling), 0
    for n in range(len(white)):
        excess[n] = min(white[n], limit) - np.float32(1)
        above += white[n] > limit
    lines, count = np.empty(above, np.int64), 0
    if above:
        for n in range(1, len(white) - 1):
            value = white[np.uint64(n)]
            if value > limit and value > white[n - 1] and value >= white[n + 1]:
                lines[count] = n
                count += 1
    return lines[:count]


@kernel
def _notch(white: Floats, spacing: float, ceiling: float) -> None:
    """Flatten evenly spaced lines, wherever folding the spectrum at `spacing` shows them."""
    half, width = len(white) // 2, int(spacing)
    # Negative frequencies lie in the upper half, and the spacing carries on through zero.
    for part in (white[:half], white[half:]):
        folded = np.zeros(width + 1, np.float32)
        rows = int(len(part) / spacing) + 1
        for row in range(rows):
            bins = part[int(row * spacing) : int((row + 1) * spacing)]
            for n in range(len(bins)):
                folded[n] += min(bins[n], np.float32(3 * ceiling)) - np.float32(1)
        top = np.float32(0)
        for n in range(width):
            top = max(top, folded[n])
        for n in range(width):
            if folded[n] > 0.3 * top:
                for row in range(rows):
                    centre = int(row * spacing) + n
                    for at in range(max(centre - 1, 0), min(centre + 2, len(part))):
                        part[at] = 1
