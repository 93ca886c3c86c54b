"""Where a detected signal's pulses lie, from the envelope folded at its period."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lpiwatch.detection.median import median
from lpiwatch.detection.pacf.fold import Box, best_box, fold
from lpiwatch.detection.pacf.spectra import Floats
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
MIN_SHOWN = 0.1  # of the cells, for their mean to stand for the hidden ones too


@dataclass(frozen=True, slots=True)
class Pulse:
    """One pulse of the frame, in cells of the envelope."""

    starts: NDArray[np.int64]  # each time that it occurs whole
    width: int
    power: float  # above the level between pulses

    def rows(self, cells: Floats, most: int | None = None) -> Floats:
        """Return its cells: a row for each time that it occurs, or for `most` spread evenly."""
        starts = self.starts[:: math.ceil(len(self.starts) / most) if most else 1]
        return sliding_window_view(cells, self.width)[starts]


@dataclass(frozen=True, slots=True)
class Frame:
    period: float  # in cells
    pulses: list[Pulse]  # the clearest first
    off_power: float


def steady_frame(views: Views, period_samples: float) -> Frame | None:
    """Return the pulses that repeat at this period, or None if none stands out."""
    period = period_samples / views.geometry.cell
    envelope = views.envelope

    def look(span: slice) -> tuple[Box, slice, float]:
        deviation = envelope.folded_deviation(period, len(envelope.centred[span]))
        return best_box(fold(envelope.centred[span], period), deviation), span, deviation

    box, span, deviation = max(map(look, _spans(views, period_samples)), key=lambda v: v[0].z)
    centred = envelope.centred[span]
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
    cells = envelope.cells[span]
    starts = _starts(box, period, len(cells))
    if not len(starts):
        return None
    own = median(Pulse(starts, box.width, 0).rows(cells, most=8).max(axis=1))
    cells = np.minimum(cells, np.float32(max(envelope.ceiling, 2 * own)))
    profile = fold(cells, period)
    if envelope.hidden is not None:  # hidden cells dilute the pulses and the gaps alike
        shown = max(1 - np.count_nonzero(envelope.hidden[span]) / len(cells), MIN_SHOWN)
        profile = np.maximum(profile.mean() + (profile - profile.mean()) / shown, profile.min() / 8)
        deviation /= shown
    boxes, off_power = _boxes(profile, deviation)
    pulses = [
        Pulse(starts, box.width, float(box.of(profile).mean()) - off_power)
        for box in boxes
        if len(starts := _starts(box, period, len(cells)))
    ]
    if not pulses or pulses[0].power <= 0:
        return None
    spreads = [unsteadiness(cells, pulse, off_power, views.geometry.cell) for pulse in pulses]
    allowed = max(STEADY, 1.5 * spreads[0])
    kept = [p for p, spread in zip(pulses, spreads, strict=True) if spread <= allowed]
    return Frame(period, [Pulse(p.starts + span.start, p.width, p.power) for p in kept], off_power)


def jittered_frame(views: Views, period_samples: float) -> Frame | None:
    """Return the clear pulses of a train whose intervals vary, aligned on their middles."""
    _, scale = regularity(views.scales, period_samples)
    cell, cells = views.geometry.cell, views.envelope.cells
    reach = int(min(8 * scale.hop, period_samples / 3) / cell) + EDGE_CELLS
    middles = (scale.clear + 1) * (scale.hop // cell)
    around = Pulse(
        middles[(middles >= reach) & (middles < len(cells) - reach)] - reach, 2 * reach, 0
    )
    if not len(around.starts):
        return None
    # The scale that found them may be too coarse to align them, so move each onto its own peak.
    rows = around.rows(cells)
    width = max(1, best_box(rows[0], 1.0).width, best_box(rows[len(rows) // 2], 1.0).width)
    sums = np.pad(rows.cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
    peaks = np.argmax(sums[:, width:] - sums[:, :-width], axis=1) + width // 2
    starts = np.clip(around.starts + peaks - reach, 0, len(cells) - 2 * reach)
    around = Pulse(starts, 2 * reach, 0)
    profile = around.rows(cells, MAX_ROWS).mean(axis=0)
    box = best_box(profile, 1.0)
    off_power = float(box.parts(profile)[1].mean())
    power = float(box.of(profile).mean()) - off_power
    if box.start + box.width > len(profile) or power <= 0:
        return None
    return Frame(
        period_samples / cell, [Pulse(around.starts + box.start, box.width, power)], off_power
    )


def _spans(views: Views, period_samples: float) -> list[slice]:
    """Return all the cells and, if the pulses may be one burst, those that it covers."""
    everything = slice(0, None)
    train, cell = best_train(views.scales, period_samples), views.geometry.cell
    if train.score < BURST_SCORE or train.length == MAX_STEPS or train.hits < 0.7 * train.length:
        return [everything]
    first = (train.first + 1) * train.scale.hop - period_samples / 2
    end = first + train.length * period_samples
    return [everything, slice(max(0, int(first / cell)), int(end / cell) + 1)]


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
    powers = pulse.rows(cells, MAX_ROWS - 1).mean(axis=1)
    noise = off_power * (off_power + 2 * pulse.power) / (pulse.width * cell)
    return math.sqrt(max(float(powers.var()) - 2 * noise, 0)) / max(pulse.power, 1e-20)
