"""The complex PACF of a dwell, which shows whatever repeats in phase.

A weak signal with many spectral lines hides in the noise of each bin; one with few has lines as
tall as a receiver's spurs. So there are two PACFs: of the whitened spectrum with its lines clipped,
and of the lines alone, all with one weight. Spurs weigh little in either.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.fft import real_plan
from lpiwatch.detection.median import median
from lpiwatch.detection.pacf.front_end import Reduced, sum_of_squares
from lpiwatch.detection.pacf.series import Series, erase, standardise, tooth_sum
from lpiwatch.detection.pacf.spectra import Floats, add_power
from lpiwatch.detection.pacf.whitening import block_edges, block_floors, noise_ceiling, whiten
from lpiwatch.jit import kernel

MIN_LINES = 4  # any three lines are evenly spaced at some period
MAX_LINES = 600  # that are looked at one by one
NOTCH_FROM_SPACING = 12  # bins between lines; below it, notches would take most of the band


class ComplexView:
    clipped: Series
    lines: Series | None

    def __init__(self, dwell: Reduced) -> None:
        self._spectrum = dwell.spectrum
        self._length = length = dwell.geometry.fft_length
        windows = dwell.geometry.windows
        block = max(48, round(math.sqrt(length) / 2))
        self.edges = block_edges(length, block, block)
        self.floors = block_floors(dwell.spectrum, self.edges, windows)
        self.noise_power = median(self.floors)
        self._white = whiten(dwell.spectrum, self.edges, self.floors)
        self._ceiling = noise_ceiling(windows, 0.5 / length)
        self._removed: list[float] = []
        self._erased: list[float] = []  # those of them that no notch could take out
        self._transform()
        self.original = self.clipped  # with every signal still in it
        self.line_count = len(self.line_bins)
        self.line_power = float(self._white[self.line_bins].sum())

    @cached_property
    def strongest_lines(self) -> tuple[NDArray[np.int64], Floats, Floats]:
        """Their bins counted up from the band's lower edge, their powers and their floors."""
        bins = self.line_bins
        if len(bins) > MAX_LINES:
            bins = bins[np.argpartition(-self._spectrum[bins], MAX_LINES)[:MAX_LINES]]
        rising = np.sort((bins + self._length // 2) % self._length)
        bins = (rising + self._length // 2) % self._length
        return rising, self._spectrum[bins], self.floor_at(bins)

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

    def remove(self, periods: list[float]) -> None:
        """Take out detected signals, so that others show. Those that are out already stay so."""
        periods = [period for period in periods if period not in self._removed]
        self._removed += periods
        # Unlike erasing its lags, a notch spares a radar at a multiple of the signal's PRI.
        notched = [period for period in periods if self._length / period >= NOTCH_FROM_SPACING]
        for period in notched:
            _notch(self._white, self._length / period, self._ceiling)
        if notched:
            self._transform()
        # Too many lines to notch, or a drifting clock has smeared them.
        if left := [p for p in periods if p not in notched or self._still_shows(p)]:
            self._erased += left
            self.clipped = self._without(self.clipped, left)
            self.lines = self.lines and self._without(self.lines, left)

    def _still_shows(self, period: float) -> bool:
        lags = np.arange(period, min(32.5 * period, self._length / 2), period).round()
        return bool(np.mean(self.clipped.values[lags.astype(int)] > 2) >= 0.6)

    def _transform(self) -> None:
        plan = real_plan(self._length, measure=False)
        self.line_bins = _clip(self._white, self._ceiling, plan.input_array)
        energy = sum_of_squares(plan.input_array)
        power = self._lag_power()
        # The median, as a strong signal's peaks hold much of the energy.
        level = median(power) / math.log(2)
        self.clipped = self._series(power, min(max(level, 0.1 * energy), energy) + 1e-9)
        self.lines = None
        self.__dict__.pop("strongest_lines", None)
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
        series = Series(power, 1.0, power=True)
        return self._without(series, self._erased) if self._erased else series

    def _without(self, series: Series, periods: list[float]) -> Series:
        values = series.values.copy()
        for period in periods:
            # A circular window mirrors the lags past its middle, and clipping wraps them again.
            for first in (period, self._length % period, -self._length % period):
                erase(values, first, period)
        return replace(series, values=values)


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
