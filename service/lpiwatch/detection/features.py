"""What the LSTM reads for one candidate period.

Each time step covers some multiples of the period, and holds every PACF max-pooled at those lags
and between them. A few values describe the candidate and the dwell as a whole. All are relative to
noise, so one model serves any gain, sample rate and dwell.
"""

import math

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.pacf import geometry
from lpiwatch.detection.pacf.carrier import carrier
from lpiwatch.detection.pacf.fold import best_box, fold
from lpiwatch.detection.pacf.front_end import Floats
from lpiwatch.detection.pacf.series import Series, highest
from lpiwatch.detection.pacf.trains import best_train, regularity
from lpiwatch.detection.pacf.views import GATES, Candidate, Views
from lpiwatch.jit import kernel

LAST_MULTIPLES = np.array([1, 2, 3, 4, 5, 6, 8, 12, 20, 32, 64, 256])  # of each time step
STEPS = len(LAST_MULTIPLES)
SERIES, PER_SERIES = 8, 6
STEP_FEATURES = SERIES * PER_SERIES + 2
LINE_FEATURES, MAX_LINES = 10, 2000
CONTEXT_FEATURES = 54 + LINE_FEATURES
EVIDENCE_COLUMN, EVIDENCE_UNIT = len(GATES), 5
CELLULAR_FRAME_S = 10e-3
CARRIER_FROM_Z = 5.0  # a weaker fold is noise, and not worth another pass over the samples

# Stored with a model, which is refused if they differ. Raise the revision with any change to
# the views or to this file that alters a value.
SETTINGS = {
    "revision": 2,
    "last_multiples": LAST_MULTIPLES.tolist(),
    "step_features": STEP_FEATURES,
    "context_features": CONTEXT_FEATURES,
    "cell_s": geometry.CELL_S,
    "window_s": [geometry.WINDOW_S, geometry.FAST_WINDOW_S],
}


def features(views: Views, candidates: list[Candidate]) -> tuple[Floats, Floats]:
    """Return steps (candidates, STEPS, STEP_FEATURES) and context (candidates, CONTEXT_...)."""
    steps = np.zeros((len(candidates), STEPS, STEP_FEATURES), np.float32)
    context = np.empty((len(candidates), CONTEXT_FEATURES), np.float32)
    steps[:, :, -2] = _log_pooled(views.complex.original.values, views.geometry.min_period / 2)
    steps[:, :, -1] = _log_pooled(views.envelope.harmonics.values, 8)
    of_dwell = _dwell_context(views)
    for row, candidate in enumerate(candidates):
        of_train, pulse_pacf = _train_context(views, candidate.period)
        all_series = [
            views.complex.clipped,
            views.complex.lines,
            views.complex.original,
            views.envelope.harmonics,
            *views.envelope.pacfs,
            pulse_pacf,
        ]
        for column, series in enumerate(all_series):
            if series is not None:
                pooled = _pool(series.values, series.spacing(candidate.period), LAST_MULTIPLES)
                steps[row, :, column * PER_SERIES : (column + 1) * PER_SERIES] = pooled
        context[row] = [
            *_period_context(views, candidate),
            *_fold_context(views, candidate.period),
            *_line_context(views, candidate.period),
            *of_train,
            *of_dwell,
        ]
    return np.arcsinh(steps / 2), np.arcsinh(context)


def _period_context(views: Views, candidate: Candidate) -> list[float]:
    period, shape = candidate.period, views.geometry
    return [
        *(float(candidate.origin == origin) for origin in GATES),
        candidate.evidence / EVIDENCE_UNIT,
        math.log(period / shape.rate_hz / 3e-4),
        period / 100,
        shape.samples / period / 10,
        _commensurate(CELLULAR_FRAME_S * shape.rate_hz, period),
        max((_commensurate(period, known) for known in views.removed), default=0.0),
        max((_commensurate(known, period) for known in views.removed), default=0.0),
        float(bool(views.removed)),
        *_mirrored(views, period),
    ]


def _mirrored(views: Views, period: float) -> list[float]:
    """Return the complex PACF at the first two multiples past the window's middle."""
    values, length = views.complex.clipped.values, views.geometry.fft_length
    lags = length - (length // 2 // period + np.array([1, 2])) * period
    return [float(values[int(lag) : int(lag) + 2].max()) / 2 if lag > 2 else 0.0 for lag in lags]


def _commensurate(longer: float, shorter: float) -> float:
    """Return 1 for a whole multiple, falling to 0 as the ratio leaves it."""
    ratio = longer / shorter
    error = abs(ratio - max(1, round(ratio))) / min(5e-4 * ratio + 1e-3, 0.05)
    return 1 / (1 + error**2)


def _fold_context(views: Views, period: float) -> list[float]:
    """Describe the main pulse of the folded envelope, and what is left without it."""
    envelope, period_cells = views.envelope, period / views.geometry.cell
    profile = fold(envelope.centred, period_cells)
    deviation = envelope.deviation / math.sqrt(max(1, len(envelope.centred) / period_cells))
    box = best_box(profile, deviation)
    rest = np.roll(profile, -box.start)[box.width :]
    on, off = float(box.of(profile).mean()), float(rest.mean())
    second = best_box(rest, deviation)
    # A radar's pulse is steady; a data symbol fluctuates as noise does.
    mean, square = _gated_moments(views.cells, period_cells, box.start, box.width)
    cell, carried = views.geometry.cell, (0.0, 0.0)
    excess = (on - off) / (envelope.mean + 1e-12)
    if box.z > CARRIER_FROM_Z:
        starts = np.arange(box.start * cell, views.geometry.samples, period)
        carried = carrier(views.dwell, views.turn, starts, box.width * cell, excess)
    return [
        carried[0] / 3,
        carried[1],
        box.z / 4,
        math.log(box.width / len(profile)) / 2,
        box.width / 4,
        excess * 10,
        second.z / 4,
        math.log(second.width / box.width),
        float(rest.std()) / deviation - 1,
        float(box.of(profile).std()) / deviation - 1,
        math.log(max(square / (mean**2 + 1e-20) - 1, 1e-3) * views.geometry.cell),
    ]


def _line_context(views: Views, period: float) -> list[float]:
    """Describe the spectral lines on this period's grid.

    A radar fills its grid with lines of like power. Spurs leave it nearly empty, a distorted tone
    or a preamble has one or two lines far above the rest, and data puts a hump beneath them.
    """
    spectral, length = views.complex, views.geometry.fft_length
    bins = spectral.line_bins
    if len(bins) > MAX_LINES:
        bins = np.sort(bins[np.argpartition(-views.dwell.spectrum[bins], MAX_LINES)[:MAX_LINES]])
    places = ((bins + length // 2) % length) * (period / length)  # in steps of the grid
    phasors = np.exp(2j * np.pi * places)
    tolerance = np.clip(2 * np.pi * 1.2 * period / length, 0.2, 1.0)
    on_grid = np.abs(np.angle(phasors * phasors.sum().conjugate())) < tolerance
    if np.count_nonzero(on_grid) < 2:
        return [0.0] * LINE_FEATURES
    power, floors = views.dwell.spectrum[bins], spectral.floor_at(bins[on_grid])
    falling = np.sort(power[on_grid])[::-1]
    total, gaps = float(falling.sum()), np.diff(np.sort(places[on_grid]))
    return [
        len(falling) / 3,
        len(falling) / len(bins),
        total / float(power.sum()),
        math.log(total / (length * spectral.noise_power)) / 2,
        *(-math.log(float(falling[top:].sum()) / total + 1e-4) for top in (1, 2, 4)),
        float(np.mean(np.abs(gaps - 1) < 0.4)),
        float(np.median(gaps)),
        math.log(float(floors @ power[on_grid]) / total / spectral.noise_power),
    ]


def _train_context(views: Views, period: float) -> tuple[list[float], Series]:
    train = best_train(views.scales, period)
    shares, scale = regularity(views.scales, period)
    hop = train.scale.hop
    starts = train.first * hop + np.arange(train.length) * period
    excess = (1 + train.mean_z * train.scale.roughness * 0.25 / math.sqrt(2 * hop)) ** 4 - 1
    carried = carrier(views.dwell, views.turn, starts, 2 * hop, excess)
    values = [
        carried[0] / 3,
        carried[1],
        train.score / 20,
        train.length / 4,
        train.hits / max(train.length, 1),
        train.mean_z / 3,
        train.spread_z * 4,
        math.log(train.scale.hop / period) / 3,
        train.scale.hop / 4,
        len(train.scale.clear) / max(train.hits, 1),
        len(train.scale.clear) / 4,
        *shares,
        len(scale.clear) / 4,
    ]
    return values, train.scale.pacf


def _dwell_context(views: Views) -> list[float]:
    shape, spectral = views.geometry, views.complex
    frame = round(CELLULAR_FRAME_S * shape.rate_hz)
    at_frame = spectral.original.values[frame - frame // 2000 - 2 : frame + frame // 2000 + 3]
    return [
        math.log(shape.samples / 3e5) / 2,
        float(at_frame.max()) / 4 if len(at_frame) else -1.0,
        spectral.line_count / 4,
        spectral.line_power / shape.fft_length * 300,
        math.log(float(spectral.floors.mean()) / spectral.noise_power) * 3,
        math.log(float(spectral.floors.max()) / spectral.noise_power),
        float(views.dwell.spectrum.max()) / shape.fft_length * 10,
        math.log(views.envelope.redness),
        *(math.log(views.scales[n].roughness + 0.05) for n in (0, len(views.scales) // 2, -1)),
    ]


def _log_pooled(values: Floats, first: float) -> Floats:
    """Max-pool a whole series into one value per time step, on a logarithmic axis."""
    starts = np.geomspace(min(first, len(values) / 2), len(values), STEPS + 1)[:-1].astype(int)
    return np.maximum.reduceat(values, starts)


@kernel
def _pool(values: Floats, spacing: float, last_multiples: NDArray[np.int64]) -> Floats:
    """Pool a series around the multiples of `spacing`.

    Per step: 1 if in range; the mean and the highest of the peaks at its multiples; the mean
    just beside them; and the highest and the mean of all that lies between them.
    """
    pooled = np.zeros((len(last_multiples), PER_SERIES), np.float32)
    available = int((len(values) - 2) / spacing) if spacing >= 2 else 0
    guard = int(min(max(2.0, spacing / 50), spacing / 3))
    multiple = 1
    for step in range(len(last_multiples)):
        count = between = 0
        peaks = beside = rest = 0.0
        top = top_between = np.float32(-3)
        while multiple <= min(last_multiples[step], available):
            at = multiple * spacing
            peak = max(values[int(at + 0.15)], values[int(at + 0.85)])
            peaks, top = peaks + peak, max(top, peak)
            beside += values[int(at + 0.5) - max(1, min(4, int(spacing / 3)))]
            gap = values[int(at - spacing) + guard + 1 : int(at) - guard + 1]
            total = np.float32(0)
            for n in range(len(gap)):
                total += gap[n]
            top_between = highest(gap, top_between)
            rest, between, count, multiple = (
                rest + float(total),
                between + len(gap),
                count + 1,
                multiple + 1,
            )
        if count:
            pooled[step, 0], pooled[step, 1], pooled[step, 2] = 1, peaks / count, top
            pooled[step, 3], pooled[step, 4] = beside / count, top_between
            pooled[step, 5] = 3 * rest / max(between, 1)
    return pooled


@kernel
def _gated_moments(cells: Floats, period: float, start: int, width: int) -> tuple[float, float]:
    """Return the mean and the mean square of the cells in the inner part of each pulse."""
    total = squares = 0.0
    count = 0
    for row in range(int(len(cells) / period) + 1):
        first = int(row * period + 0.5) + start
        part = cells[first + width // 8 : first + width - width // 8]
        for n in range(len(part)):
            total += part[n]
            squares += np.float64(part[n]) ** 2
        count += len(part)
    return total / max(count, 1), squares / max(count, 1)
