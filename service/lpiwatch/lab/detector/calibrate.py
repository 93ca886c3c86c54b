"""The calibration that ships with the detector: its scores on simulated receivers."""

from functools import partial
from pathlib import Path

import numpy as np

from lpiwatch.detection.calibration import Calibration, SizedTail
from lpiwatch.detection.search import NO_CANDIDATE_SCORE
from lpiwatch.detection.tail import MIN_SCORES, MIN_TAIL_SCORES, Tail
from lpiwatch.lab.detector.scenarios import draw_receiver
from lpiwatch.lab.detector.shards import Examples, simulate
from lpiwatch.lab.trials import Trials
from lpiwatch.onnx_model import Model

SIZES = ((1e6, 4096), (1e5, 10_000), (2e6, 200_000), (1e7, 1_000_000), (5e7, 5_000_000))
# Dwells of each size. White noise gives more middling scores, and poor receivers the rare ones.
DWELLS = {
    "noise": (10_000, 50_000, 12_000, 10_000, 1000),
    "white noise": (2000, 4000, 2000, 6000, 2000),
}
QUICK_DWELLS = (MIN_SCORES,) * 3
TAIL_SHARE = 0.002  # small, because the slope still steepens among the highest hundredth
MIN_ABOVE = 5  # scores of one size in its tail
BATCH = 4096


def calibrate(model: Model, trials: Trials, folder: Path, *, quick: bool) -> Calibration:
    """Scores are log odds, so above one level the tails of all sizes fall alike."""
    tails = []
    for kind, counts in DWELLS.items():
        scores = {}
        for (rate_hz, samples), dwells in zip(
            SIZES, QUICK_DWELLS if quick else counts, strict=False
        ):
            draw = partial(draw_receiver, rate_hz=rate_hz, count=samples, impaired=kind == "noise")
            noise = simulate(trials, f"{kind} of {samples} samples", draw, dwells, folder)
            scores[rate_hz, samples] = _best_scores(model, noise, dwells)
        together = np.concatenate(list(scores.values()))
        pooled = Tail.fit(together, max(MIN_TAIL_SCORES, round(TAIL_SHARE * len(together))))
        for (rate_hz, samples), own in scores.items():
            tail = Tail.fit(own, max(MIN_ABOVE, int(np.count_nonzero(own > pooled.scores[-1]))))
            tail.scale = pooled.scale
            tails.append(SizedTail(rate_hz=rate_hz, samples=samples, tail=tail))
    return Calibration(tails=tails)


def _best_scores(model: Model, noise: Examples, dwells: int) -> np.ndarray:
    best = np.full(dwells, NO_CANDIDATE_SCORE)
    for rows in (slice(first, first + BATCH) for first in range(0, len(noise.dwells), BATCH)):
        scores = model(noise.steps[rows].astype(np.float32), noise.context[rows])
        np.maximum.at(best, noise.dwells[rows], scores)
    return best
