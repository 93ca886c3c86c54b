"""What a candidate's pulses look like: folded over the dwell, and followed one by one."""

import math

import numpy as np

from lpiwatch.detection.pacf.carrier import carrier
from lpiwatch.detection.pacf.fold import best_box, fold
from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.detection.pacf.trains import Train, companions, regularity
from lpiwatch.detection.pacf.views import Views
from lpiwatch.jit import kernel

CARRIER_FROM_Z = 4.5  # a weaker fold is noise, and not worth another pass over the samples


def folded(views: Views, period: float) -> list[float]:
    """Describe the main pulse of the folded envelope, and what is left without it."""
    envelope, cell = views.envelope, views.geometry.cell
    profile = fold(envelope.centred, period / cell)
    deviation = envelope.folded_deviation(period / cell)
    box = best_box(profile, deviation)
    pulse, rest = box.parts(profile)
    (on, on_spread), (off, off_spread) = (
        _moments(part, float(len(part)), 0, len(part)) for part in (pulse, rest)
    )
    second = best_box(rest, deviation)
    # A radar's pulse is steady; a data symbol fluctuates as noise does.
    edge = box.width // 8
    mean, spread = _moments(envelope.cells, period / cell, box.start + edge, box.width - 2 * edge)
    excess, carried = (on - off) / (envelope.mean + 1e-12), (0.0, 0.0)
    if box.z > CARRIER_FROM_Z:
        starts = np.arange(box.start * cell, views.geometry.samples, period)
        carried = carrier(views.dwell, views.turn, starts, box.width * cell, excess)
    return [
        carried[0] / 3,
        carried[1],
        box.z**2 / 30,
        math.log(box.width / len(profile)) / 2,
        box.width / 4,
        excess * 10,
        second.z / 4,
        math.log(second.width / box.width),
        off_spread / deviation - 1,
        on_spread / deviation - 1,
        math.log(max(spread**2 / (mean**2 + 1e-20), 1e-3) * cell),
    ]


def followed(views: Views, train: Train, period: float) -> list[float]:
    shares, scale = regularity(views.scales, period)
    hop = train.scale.hop
    starts = train.first * hop + np.arange(train.length) * period
    excess = (1 + train.mean_z * train.scale.roughness * 0.25 / math.sqrt(2 * hop)) ** 4 - 1
    carried = carrier(views.dwell, views.turn, starts, 2 * hop, excess)
    return [
        carried[0] / 3,
        carried[1],
        train.score / 20,
        train.length / 4,
        train.hits / max(train.length, 1),
        train.mean_z / 3,
        train.spread_z * 4,
        math.log(hop / period) / 3,
        hop / 4,
        len(train.scale.clear) / max(train.hits, 1),
        len(train.scale.clear) / 4,
        *(z * abs(z) / 30 for z in companions(train, period)),
        *shares,
        len(scale.clear) / 4,
    ]


@kernel
def _moments(cells: Floats, period: float, start: int, width: int) -> tuple[float, float]:
    """Return the mean and the deviation of `width` cells from `start` in each period."""
    total = squares = 0.0
    count = 0
    for row in range(int(len(cells) / period) + 1):
        first = int(row * period + 0.5) + start
        part = cells[first : first + width]
        for n in range(len(part)):
            total += part[n]
            squares += np.float64(part[n]) ** 2
        count += len(part)
    mean = total / max(count, 1)
    return mean, math.sqrt(max(squares / max(count, 1) - mean * mean, 0.0))
