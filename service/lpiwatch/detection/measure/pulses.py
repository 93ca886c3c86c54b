"""Where a detected signal's pulses lie, from the envelope folded at its period."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.pacf.fold import Box, best_box, fold
from lpiwatch.detection.pacf.front_end import Floats
from lpiwatch.detection.pacf.trains import MAX_STEPS, best_train, regularity
from lpiwatch.detection.pacf.views import Views

MIN_Z = 8.0  # of a folded pulse, for its edges to mean something
REFINE_FROM_Z, REFINEMENTS = 11.0, 3  # each half of the dwell must show the pulse
BURST_SCORE = 25.0  # of a run of pulses, for its two ends to be trusted
MAX_PULSES_PER_FRAME = 8
MIN_SHARE = 0.25  # of the first pulse's power; a weaker one belongs to another signal
STEADY = 0.6  # the spread of a pulse's power from frame to frame, over its mean
MAX_ROWS = 256  # pulses looked at one by one
EDGE_CELLS = 2


@dataclass(frozen=True, slots=True)
class Pulse:
    """One pulse of the frame, in cells of the envelope."""

    starts: NDArray[np.int64]  # each time that it occurs whole
    width: int
    power: float  # above the level between pulses

    def cells(self, margin: int = 0, most: int | None = None) -> NDArray[np.int64]:
        """Return the indices that it covers: a row for each time, or for `most` spread evenly."""
        starts = self.starts[:: math.ceil(len(self.starts) / most) if most else 1]
        return starts[:, None] + np.arange(-margin, self.width + margin)


@dataclass(frozen=True, slots=True)
class Frame:
    period: float  # in cells
    pulses: list[Pulse]  # the clearest first
    off_power: float


def steady_frame(views: Views, period_samples: float) -> Frame | None:
    """Return the pulses that repeat at this period, or None if none stands out."""
    period = period_samples / views.geometry.cell
    first, end = _span(views, period_samples)
    centred = views.envelope.centred[first:end]
    deviation = views.envelope.deviation / math.sqrt(max(1, len(centred) / period))
    box = best_box(fold(centred, period), deviation)
    if box.z < MIN_Z:
        return None
    for _ in range(REFINEMENTS if box.z >= REFINE_FROM_Z else 0):
        if not (drift := _drift(centred, period, box)):
            break
        trial = best_box(fold(centred, period + drift), deviation)
        if trial.z < 0.97 * box.z:
            break
        period, box = period + drift, trial

    # Clip only above this signal's own pulses: their edges stay true, and stronger ones stay out.
    cells = views.cells[first:end]
    starts = _starts(box, period, len(cells))
    if not len(starts):
        return None
    own = float(np.quantile(cells[Pulse(starts, box.width, 0).cells(most=8)].max(axis=1), 0.6))
    cells = np.minimum(cells, np.float32(max(views.envelope.ceiling, 2 * own)))
    profile = fold(cells, period)
    boxes, off_power = _boxes(profile, deviation)
    pulses = [
        Pulse(starts, box.width, float(box.of(profile).mean()) - off_power)
        for box in boxes
        if len(starts := _starts(box, period, len(cells)))
    ]
    if not pulses or pulses[0].power <= 0:
        return None
    allowed = max(STEADY, 1.5 * unsteadiness(cells, pulses[0], off_power, views.geometry.cell))
    kept = [p for p in pulses if unsteadiness(cells, p, off_power, views.geometry.cell) <= allowed]
    return Frame(period, [Pulse(p.starts + first, p.width, p.power) for p in kept], off_power)


def jittered_frame(views: Views, period_samples: float) -> Frame | None:
    """Return the clear pulses of a train whose intervals vary, aligned on their middles."""
    _, scale = regularity(views.scales, period_samples)
    cell, cells = views.geometry.cell, views.cells
    reach = int(min(8 * scale.hop, period_samples / 3) / cell) + EDGE_CELLS
    middles = (scale.clear + 1) * (scale.hop // cell)
    around = Pulse(
        middles[(middles >= reach) & (middles < len(cells) - reach)] - reach, 2 * reach, 0
    )
    if not len(around.starts):
        return None
    # The scale that found them may be too coarse to align them, so move each onto its own peak.
    rows = cells[around.cells()]
    width = max(1, best_box(rows[0], 1.0).width, best_box(rows[len(rows) // 2], 1.0).width)
    sums = np.pad(rows.cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
    peaks = np.argmax(sums[:, width:] - sums[:, :-width], axis=1) + width // 2
    starts = np.clip(around.starts + peaks - reach, 0, len(cells) - 2 * reach)
    around = Pulse(starts, 2 * reach, 0)
    profile = cells[around.cells(most=MAX_ROWS)].mean(axis=0)
    box = best_box(profile, 1.0)
    off_power = float(np.roll(profile, -box.start)[box.width :].mean())
    power = float(box.of(profile).mean()) - off_power
    if box.start + box.width > len(profile) or power <= 0:
        return None
    return Frame(
        period_samples / cell, [Pulse(around.starts + box.start, box.width, power)], off_power
    )


def _span(views: Views, period_samples: float) -> tuple[int, int]:
    """Return the cells that a burst covers, or all of them."""
    train, cell = best_train(views.scales, period_samples), views.geometry.cell
    if train.score < BURST_SCORE or train.length == MAX_STEPS or train.hits < 0.7 * train.length:
        return 0, len(views.cells)
    first = (train.first + 1) * train.scale.hop - period_samples / 2
    return max(0, int(first / cell)), int((first + train.length * period_samples) / cell) + 1


def _drift(centred: Floats, period: float, box: Box) -> float:
    """Return the error of a period, from how far its pulse moves between the dwell's halves."""
    rows = len(centred) / period
    middle = int(int(rows / 2) * period + 0.5)
    if not middle:
        return 0.0
    reach = int(min(box.width + 2, period / 2))
    around = Box(0, box.start - reach, box.width + 2 * reach)
    shifts = []
    for half in (centred[:middle], centred[middle:]):
        sums = np.concatenate([[0], around.of(fold(half, period)).cumsum(dtype=float)])
        shifts.append(int(np.argmax(sums[box.width :] - sums[: -box.width])))
    return (shifts[1] - shifts[0]) / (rows / 2)


def _starts(box: Box, period: float, length: int) -> NDArray[np.int64]:
    starts = (np.arange(-1, length / period) * period + 0.5 + box.start).astype(np.int64)
    return starts[(starts >= 0) & (starts + box.width <= length)]


def _boxes(profile: Floats, deviation: float) -> tuple[list[Box], float]:
    """Return the pulses of a profile, the clearest first, and the level between them."""
    boxes = [best_box(profile, deviation)]
    free, left = np.ones(len(profile), bool), profile.copy()
    while True:
        box = boxes[-1]
        margin = min(EDGE_CELLS + box.width // 8, (int(free.sum()) - box.width - 1) // 4)
        free.put(np.arange(box.start - margin, box.start + box.width + margin), False, mode="wrap")
        off_power = float(profile[free].mean() if free.any() else profile.min())
        left[~free] = off_power
        box = best_box(left, deviation)
        needed = MIN_SHARE * (boxes[0].of(profile).mean() - off_power)
        if (
            len(boxes) == MAX_PULSES_PER_FRAME
            or box.z < MIN_Z
            or box.of(left).mean() - off_power < needed
            or not box.of(free).all()
        ):
            return boxes, off_power
        boxes.append(box)


def unsteadiness(cells: Floats, pulse: Pulse, off_power: float, cell: int) -> float:
    """Return how much a pulse's power varies beyond noise; much, if some frames lack it."""
    powers = cells[pulse.cells(most=MAX_ROWS - 1)].mean(axis=1)
    noise = off_power * (off_power + 2 * pulse.power) / (pulse.width * cell)
    return math.sqrt(max(float(powers.var()) - 2 * noise, 0)) / max(pulse.power, 1e-20)
