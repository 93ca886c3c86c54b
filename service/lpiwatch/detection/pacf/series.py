"""A series in which a repetition shows as evenly spaced peaks, and the search for that spacing.

It is a PACF over lags, or a spectrum over harmonics. Either way, noise has mean 0 and variance 1.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.pacf.combs import best_combs, comb_evidence
from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.detection.pacf.whitening import GOLDEN
from lpiwatch.jit import kernel

KNEE = np.float32(12)  # values above it are compressed, so that one peak cannot outvote a comb
NO_GATE = -1e3
PEAKS_TRIED = 96
MIN_SPACING = 2.5  # bins; closer peaks cannot be told from a plateau
FRACTION_SHARE = 0.3  # of a comb's height, that the peaks between its teeth need to join it
SAMPLED_TEETH = 48
MAX_TEETH = 4096
ERASED_TOGETHER = 32
MAX_MULTIPLE = 12


@dataclass(frozen=True, slots=True)
class Series:
    values: Floats
    unit: float  # samples of lag per bin or, if `harmonics`, the transform's length in samples
    power: bool  # noise is exponential; otherwise it is close to normal
    harmonics: bool = False

    def spacing(self, period: float) -> float:
        """Return the bins between the peaks of a period, which is in samples."""
        return self.unit / period if self.harmonics else period / self.unit

    def period(self, spacing: float) -> float:
        return self.unit / spacing if self.harmonics else spacing * self.unit

    def combs(
        self, periods: tuple[float, float], teeth: Sequence[int], gate: float, most: int
    ) -> Iterator[tuple[float, float]]:
        """Yield the fundamental period and the evidence of each distinct comb, best first.

        Evidence is minus the log of the chance that noise gives such a comb anywhere, roughly.
        """
        low, high = sorted(self.spacing(period) for period in periods)
        trials = self.trials(max(low, MIN_SPACING), high, teeth, gate)
        best = trials[np.argsort(-trials[:, 2])[:PEAKS_TRIED]].tolist()
        waiting = [(-evidence, spacing, int(count)) for spacing, count, evidence in best]
        left = self.values
        for _ in range(2 * PEAKS_TRIED):
            if not waiting:
                return
            _, spacing, count = trial = heapq.heappop(waiting)
            evidence = -trial[0]
            if left is not self.values:  # it may owe its height to a comb found before
                evidence = comb_evidence(
                    tooth_sum(left, spacing, count), count, len(left), self.power
                )
                if evidence < gate:
                    continue
                if waiting and evidence < -waiting[0][0]:
                    heapq.heappush(waiting, (-evidence, spacing, count))
                    continue
            multiple = _dominant_multiple(left, spacing, self.harmonics)
            if multiple > 1:
                heapq.heappush(waiting, trial)  # its other teeth may be a signal of their own
            count = max(1, count // multiple)
            spacing = fundamental(left, spacing * multiple, count, not self.harmonics)
            if low <= spacing <= high:
                yield self.period(spacing), evidence
                if (most := most - 1) == 0:
                    return
            left = left.copy() if left is self.values else left
            erase(left, spacing, spacing)

    def trials(
        self, low: float, high: float, teeth: Sequence[int], gate: float = NO_GATE
    ) -> NDArray[np.float64]:
        """Return rows of spacing, teeth and evidence: the best of each block of trials."""
        last = len(self.values) - 2
        rows = [np.empty((0, 3))]
        for count, more in zip(teeth, [*teeth[1:], math.inf], strict=True):
            # Lags keep their peaks, so use all the teeth that fit. Harmonics fade, so try each.
            start = low if self.harmonics else max(low, last / more)
            first, end = math.ceil(start * count), int(min(high * count, last)) + 1
            if first < end:
                rows.append(best_combs(self.values, count, first, end, self.power, gate))
        return np.concatenate(rows)


@kernel
def standardise(raw: Floats, scale: float, offset: float) -> None:
    """Scale and shift in place, and compress what lies above the knee to its fourth root."""
    gain, shift = np.float32(scale), np.float32(offset)
    for n in range(len(raw)):
        value = raw[n] * gain - shift
        raw[n] = min(value, KNEE * np.sqrt(np.sqrt(max(value / KNEE, np.float32(1)))))


@kernel
def expanded(value: float) -> float:
    """Undo the compression above the knee."""
    return value if value <= KNEE else float(KNEE * (value / KNEE) ** 4)


@kernel
def tooth_sum(values: Floats, spacing: float, count: int) -> float:
    """Sum the series at the first `count` multiples of `spacing`, between bins too."""
    total = 0.0
    for tooth in range(1, min(count, int((len(values) - 2) / spacing)) + 1):
        at = tooth * spacing
        total += values[int(at)] * (1 - at % 1) + values[int(at) + 1] * (at % 1)
    return total


@kernel
def sharpen(values: Floats, spacing: float, count: int, most: int) -> float:
    """Refine a spacing that is good for `count` teeth, doubling them up to `most`."""
    most = max(1, min(most, int((len(values) - 2) / spacing)))
    count = min(count, most)
    while True:
        centre, top = spacing, tooth_sum(values, spacing, count)
        for step in range(-6, 7):
            trial = max(1.0, centre + step / (4 * count))
            total = tooth_sum(values, trial, count)
            if total > top:
                spacing, top = trial, total
        if count == most:
            return spacing
        count = min(2 * count, most)


@kernel
def _dominant_multiple(values: Floats, spacing: float, harmonics: bool) -> int:
    """Return n if every n-th tooth dwarfs the others: wrapped echoes or, as harmonics, noise."""
    heights = np.empty(min(2 * MAX_MULTIPLE, int((len(values) - 2) / spacing)))
    for n in range(len(heights)):
        at = int((n + 1) * spacing)
        heights[n] = expanded(max(values[at], values[at + 1]))
    for multiple in range(min(MAX_MULTIPLE, len(heights)), 1, -1):
        others = 0.0
        for n in range(len(heights)):
            others = max(others, heights[n] if (n + 1) % multiple else 0.0)
        # Weak harmonics between strong ones are a stagger's, so only noise is passed over.
        needed = 2.5 * KNEE if harmonics else max(3 * others, 4 * KNEE)
        if heights[multiple - 1] > needed and not (harmonics and others > 0.7 * KNEE):
            return multiple
    return 1


@kernel
def fundamental(values: Floats, spacing: float, count: int, extend: bool) -> float:
    """Divide a comb's spacing for as long as the teeth in between stand out too.

    With `extend`, the result is refined on teeth beyond those that found it.
    """
    spacing = sharpen(values, spacing, count, count)
    span = min(spacing * count, len(values) - 2.0)
    mean, first = tooth_sum(values, spacing, count) / count, tooth_sum(values, spacing, 1)
    height = max(expanded(mean), 0.7 * expanded(first) if first > KNEE else 0.0)
    needed = max(FRACTION_SHARE * height, 0.5)
    divisor = 2
    while spacing / divisor >= MIN_SPACING and divisor < 2000:
        finer = spacing / divisor
        # In the far half of a circular PACF, mirrored peaks are as tall as true ones.
        teeth = max(1, int(min(span, len(values) / 2) / finer + 0.01))
        contrast, seen = 0.0, 0
        for n in range(min(teeth, SAMPLED_TEETH)):
            tooth = 1 + (n if teeth <= SAMPLED_TEETH else int(n * GOLDEN % 1 * teeth))
            if tooth % divisor:
                # Against a point between teeth, so that one broad peak does not pass for many.
                beside = tooth - 0.25 - 0.5 * (n * GOLDEN * 7 % 1)
                contrast += min(expanded(values[int(tooth * finer + 0.5)]), 1.5 * height + 3)
                contrast -= min(expanded(values[int(beside * finer + 0.5)]), 1.5 * height + 3)
                seen += 1
                if seen % 6 == 0 and contrast < needed * seen / 4:
                    break
        if seen and contrast > max(needed * seen, 5 * math.sqrt(seen)):
            spacing, divisor = finer, 2
        else:
            divisor += 1 if divisor == 2 else 2
    count = max(1, int(span / spacing + 0.01))
    return sharpen(values, spacing, count, max(count, MAX_TEETH) if extend else count)


@kernel
def erase(values: Floats, first: float, spacing: float) -> None:
    """Zero the peak at `first` and those at every `spacing` after it, wherever the comb stands."""
    reach, teeth = max(1, int(spacing / 3)), int((len(values) - 1 - first) / spacing) + 1
    begun = False
    for group in range(0, teeth, ERASED_TOGETHER):
        end, height = min(teeth, group + ERASED_TOGETHER), 0.0
        for tooth in range(group, end):
            height += min(values[int(first + tooth * spacing + 0.5)], 4.0)
        if teeth > ERASED_TOGETHER and height < 0.6 * (end - group):
            if begun:
                return  # a short, fine comb must not take distant peaks with it
            continue
        begun = True
        for tooth in range(group, end):
            centre = int(first + tooth * spacing + 0.5)
            values[centre] = 0
            for direction in (-1, 1):
                for distance in range(1, reach + 1):
                    at = centre + direction * distance
                    if not 0 <= at < len(values) or (distance > 2 and values[at] < 1):
                        break
                    values[at] = 0
