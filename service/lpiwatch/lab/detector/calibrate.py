"""The calibration that ships with the detector: its scores on simulated receivers."""

from functools import partial
from pathlib import Path

import numpy as np

from lpiwatch.detection.calibration import Calibration, SizedTail
from lpiwatch.detection.search import NO_CANDIDATE_SCORE
from lpiwatch.detection.tail import MIN_SCORES, Tail
from lpiwatch.lab.detector.scenarios import draw_receiver
from lpiwatch.lab.detector.shards import simulate
from lpiwatch.lab.trials import Trials
from lpiwatch.onnx_model import Model

# Sample rate, samples in a dwell, and dwells, each from another receiver.
SIZES = (
    (1e6, 4096, 10_000),
    (1e5, 10_000, 50_000),
    (2e6, 200_000, 12_000),
    (1e7, 1_000_000, 2000),
    (5e7, 5_000_000, 400),
)
MIN_ABOVE = 5  # scores of one size in its tail
QUICK_SIZES = tuple((rate_hz, samples, MIN_SCORES) for rate_hz, samples, _ in SIZES[:3])
BATCH = 4096


def calibrate(model: Model, trials: Trials, folder: Path, *, quick: bool) -> Calibration:
    """Scores are log odds, so above one level their tails fall alike, and share one slope."""
    sizes = QUICK_SIZES if quick else SIZES
    scores = [_best_scores(model, trials, folder, *size) for size in sizes]
    pooled = Tail.fit(np.concatenate(scores))
    tails = []
    for (rate_hz, samples, _), own in zip(sizes, scores, strict=True):
        tail = Tail.fit(own, max(MIN_ABOVE, int(np.count_nonzero(own > pooled.scores[-1]))))
        tail.scale = pooled.scale
        tails.append(SizedTail(rate_hz=rate_hz, samples=samples, tail=tail))
    return Calibration(tails=tails)


def _best_scores(
    model: Model, trials: Trials, folder: Path, rate_hz: float, samples: int, dwells: int
) -> np.ndarray:
    draw = partial(draw_receiver, rate_hz=rate_hz, count=samples)
    noise = simulate(trials, f"noise of {samples} samples", draw, dwells, folder)
    best = np.full(dwells, NO_CANDIDATE_SCORE)
    for rows in (slice(first, first + BATCH) for first in range(0, len(noise.dwells), BATCH)):
        scores = model(noise.steps[rows].astype(np.float32), noise.context[rows])
        np.maximum.at(best, noise.dwells[rows], scores)
    return best
