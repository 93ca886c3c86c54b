"""What the LSTM reads for one candidate period.

Each time step covers some multiples of the period, and holds every PACF max-pooled at those lags
and between them. A few values describe the candidate and the dwell as a whole. All are relative to
noise, so one model serves any gain, sample rate and dwell.
"""

import math

import numpy as np

from lpiwatch.detection.features import pulses, spectral
from lpiwatch.detection.features.steps import LAST_MULTIPLES, PER_SERIES, STEPS, log_pooled, pool
from lpiwatch.detection.pacf import geometry
from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.detection.pacf.trains import best_train
from lpiwatch.detection.pacf.views import GATES, Candidate, Views

SERIES = 8
STEP_FEATURES = SERIES * PER_SERIES + 2
CONTEXT_FEATURES = 75
RARITY_UNIT = 15.0  # nats: about what the best candidate in noise has

# Stored with a model, which is refused if they differ. Raise the revision with any change to
# the views or to this package that alters a value.
SETTINGS = {
    "revision": 3,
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
    steps[:, :, -2] = log_pooled(views.complex.original.values, views.geometry.min_period / 2)
    steps[:, :, -1] = log_pooled(views.repeats.harmonics.values, 8)
    of_dwell = spectral.of_dwell(views)
    for row, candidate in enumerate(candidates):
        period = candidate.period
        train = best_train(views.scales, period)
        all_series = [
            views.complex.clipped,
            views.complex.lines,
            views.complex.original,
            views.repeats.harmonics,
            *views.repeats.pacfs,
            train.scale.pacf,
        ]
        context[row] = [
            *_of_candidate(views, candidate),
            *(
                pool(series, period, steps[row], column) / RARITY_UNIT if series else 0.0
                for column, series in enumerate(all_series)
            ),
            *spectral.mirrored(views, period),
            *spectral.lines(views, period),
            *pulses.folded(views, period),
            *pulses.followed(views, train, period),
            *of_dwell,
        ]
    return np.arcsinh(steps / 2), np.arcsinh(context)


def _of_candidate(views: Views, candidate: Candidate) -> list[float]:
    period, shape = candidate.period, views.geometry
    return [
        *(float(candidate.origin == origin) for origin in GATES),
        candidate.evidence / 5,
        math.log(period / shape.rate_hz / 3e-4),
        period / 100,
        shape.samples / period / 10,
        _commensurate(spectral.CELLULAR_FRAME_S * shape.rate_hz, period),
        max((_commensurate(period, known) for known in views.removed), default=0.0),
        max((_commensurate(known, period) for known in views.removed), default=0.0),
        float(bool(views.removed)),
    ]


def _commensurate(longer: float, shorter: float) -> float:
    """Return 1 for a whole multiple, falling to 0 as the ratio leaves it."""
    ratio = longer / shorter
    error = abs(ratio - max(1, round(ratio))) / min(5e-4 * ratio + 1e-3, 0.05)
    return 1 / (1 + error**2)
