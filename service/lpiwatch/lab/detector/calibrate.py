"""The calibration that ships with the detector: its scores on simulated receivers."""

from functools import cache
from pathlib import Path

import numpy as np

from lpiwatch.detection import features
from lpiwatch.detection.calibration import Calibration, SizedTail
from lpiwatch.detection.detector import MODEL_KIND
from lpiwatch.detection.pacf.front_end import reduce
from lpiwatch.detection.pacf.geometry import Geometry
from lpiwatch.detection.pacf.views import Views
from lpiwatch.detection.search import NO_CANDIDATE_SCORE
from lpiwatch.detection.tail import MIN_SCORES, Tail
from lpiwatch.lab.detector.scenarios import draw_noise
from lpiwatch.lab.trials import Trials
from lpiwatch.onnx_model import Model

# Sample rate, samples in a dwell, and dwells. Half are white noise, and half are impaired.
SIZES = (
    (1e6, 4096, 15_000),
    (1e5, 10_000, 30_000),
    (2e6, 200_000, 12_000),
    (1e7, 1_000_000, 4000),
    (5e7, 5_000_000, 600),
)
TAIL_SCORES = 50  # few, because the slope still steepens among the highest hundreds
QUICK_SIZES = tuple((rate_hz, samples, MIN_SCORES) for rate_hz, samples, _ in SIZES[:3])


def calibrate(path: Path, trials: Trials, *, quick: bool) -> Calibration:
    tails = []
    for rate_hz, samples, dwells in QUICK_SIZES if quick else SIZES:
        label = f"noise, {samples} samples"
        scores = trials.run(label, _best_score, dwells, path, rate_hz, samples)
        tails.append(
            SizedTail(rate_hz=rate_hz, samples=samples, tail=Tail.fit(scores, TAIL_SCORES))
        )
    _model.cache_clear()
    # Scores are log odds, so their tails fall alike, and the costly sizes can borrow the slope.
    counts = [sized.tail.count for sized in tails]
    scale = round(float(np.average([sized.tail.scale for sized in tails], weights=counts)), 4)
    for sized in tails:
        sized.tail.scale = scale
    return Calibration(tails=tails)


def _best_score(rng: np.random.Generator, path: Path, rate_hz: float, count: int) -> float:
    samples = draw_noise(rng, rate_hz, count, impaired=rng.random() < 0.5)
    dwell = reduce(samples, Geometry.of(count, rate_hz))
    if dwell is None or not (candidates := (views := Views(dwell)).candidates()):
        return NO_CANDIDATE_SCORE
    return max(float(_model(path)(*features.features(views, candidates)).max()), NO_CANDIDATE_SCORE)


@cache
def _model(path: Path) -> Model:
    return Model(path, MODEL_KIND, features.SETTINGS)
