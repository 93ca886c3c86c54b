"""The default detector against the paper's, on whole dwells at one false alarm an hour."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import NormalDist
from typing import Literal

import numpy as np

from lpiwatch.detection.calibration import dwell_probability
from lpiwatch.detection.dwell import DEFAULT_DWELL_S, dwell_samples
from lpiwatch.detection.load import load_detector
from lpiwatch.detection.paper_features import sliding_features
from lpiwatch.detection.results import Detector
from lpiwatch.iq.samples import Samples, from_complex
from lpiwatch.lab.paper_detector import records
from lpiwatch.lab.paper_detector.baselines import without_near_lags
from lpiwatch.lab.paper_detector.methods import PAPER, WITHOUT_NEAR_LAGS, Method
from lpiwatch.lab.report import Check, Checks, Curve, Plot, Proportion, Section, Table
from lpiwatch.lab.trials import Trials
from lpiwatch.sim.radar_draws import PAPER_FAMILIES, PAPER_RATE_HZ, draw_paper_train

TARGET_GAIN_DB = 9
WINDOW_SAMPLES = 5000  # 100 us
DWELL_SAMPLES = dwell_samples(PAPER_RATE_HZ)
SNRS_DB = range(-36, 5)
NOISE_POWER = 1e-3  # well below full scale
_GAIN_NOTE = (
    "Intervals are 95 %, by bootstrap. A detector that never reaches Pd 0.9 counts as "
    f"{SNRS_DB.stop} dB."
)

Name = Literal["default", "paper"]


@cache
def detector(name: Name, models_dir: Path | None) -> Detector:
    return load_detector(name, models_dir=models_dir)


@dataclass(frozen=True)
class Served:
    """A detector as `--detector` selects it."""

    label: str
    name: Name
    models_dir: Path | None

    def fires(self, samples: Samples) -> bool:
        return bool(detector(self.name, self.models_dir).analyse(samples, PAPER_RATE_HZ).detections)


@dataclass(frozen=True)
class Summed:
    """The scores of all the windows of a dwell, added up."""

    label: str
    method: Method
    threshold: float = 0.0

    def total(self, samples: Samples) -> float:
        features = np.concatenate([some for some, _ in sliding_features(samples, WINDOW_SAMPLES)])
        if self.method.name == WITHOUT_NEAR_LAGS:
            features = without_near_lags(features)
        return float(self.method.decide(features).sum(dtype=np.float64))

    def fires(self, samples: Samples) -> bool:
        return self.total(samples) > self.threshold


def streams(
    trials: Trials, quick: bool, methods: Sequence[Method], models_dir: Path | None
) -> Section:
    count, noise_dwells = (3, 30) if quick else (200, 300)
    sums = [
        _calibrated(trials, Summed(f"{method.name}, summed", method), noise_dwells)
        for method in methods
        if method.name in (PAPER, WITHOUT_NEAR_LAGS)
    ]
    contenders: list[Served | Summed] = [
        Served("default detector", "default", models_dir),
        *sums,
        Served("`--detector paper`", "paper", models_dir),
    ]
    limits = {each.label: _limits(trials, each, count) for each in contenders}
    curves = [_curve(label, np.concatenate(by_family)) for label, by_family in limits.items()]
    rows = [
        [curve.label, *(_at_90(_curve("", each)) for each in limits[curve.label]), _at_90(curve)]
        for curve in curves
    ]
    gains = [_gain(limits[contenders[0].label], label, limits[label]) for label in list(limits)[1:]]
    text = (
        f"The paper's trains at 50 % duty, for 100 ms at 50 MS/s: {count} each of LFM, Costas and "
        "Barker. Each trial keeps its noise and steps the SNR by 1 dB to where detection begins. "
        f"A sum's threshold is extrapolated from {noise_dwells} dwells of noise as a normal "
        "variable, since it adds 1,999 windows."
    )
    return Section(
        "The default detector against the paper's, at one false alarm an hour",
        text,
        [
            Checks("Sensitivity gained at Pd 0.9", gains, _GAIN_NOTE),
            Table("SNR in dB for Pd 0.9", ("Detector", "LFM", "Costas", "Barker", "All"), rows),
            Plot("Detection in 100 ms", "SNR, dB", "Pd", curves),
        ],
    )


def _noise(rng: np.random.Generator) -> np.ndarray:
    return records.draw_noise(rng, DWELL_SAMPLES) * np.float32(NOISE_POWER**0.5)


def _noise_total(rng: np.random.Generator, summed: Summed) -> float:
    return summed.total(from_complex(_noise(rng)))


def _calibrated(trials: Trials, summed: Summed, dwells: int) -> Summed:
    totals = trials.run(f"streams: {summed.label}, noise", _noise_total, dwells, summed)
    threshold = NormalDist.from_samples(totals).inv_cdf(1 - dwell_probability(1, DEFAULT_DWELL_S))
    return Summed(summed.label, summed.method, threshold)


def _limits(trials: Trials, contender: Served | Summed, count: int) -> list[list[int]]:
    """Return, by family, the lowest SNR at which each trial is detected."""
    limits, guess_db = [], -16
    for family in PAPER_FAMILIES:
        label = f"streams: {contender.label}, {family}"
        pilots = trials.run(
            f"{label}, first look", _limit, 1 + count // 50, contender, family, guess_db
        )
        guess_db = min(int(np.median(pilots)), SNRS_DB[-1])
        limits.append(trials.run(label, _limit, count, contender, family, guess_db))
    return limits


def _limit(rng: np.random.Generator, contender: Served | Summed, family: str, snr_db: int) -> int:
    radar, noise = draw_paper_train(rng, family, duty=0.5), _noise(rng)
    start = int(rng.integers(DWELL_SAMPLES))

    def fires(at_db: int) -> bool:
        signal = noise.copy()
        radar.add_to(signal, PAPER_RATE_HZ, start=start, noise_power=NOISE_POWER, snr_db=at_db)
        return contender.fires(from_complex(signal))

    if fires(snr_db):
        while snr_db > SNRS_DB[0] and fires(snr_db - 1):
            snr_db -= 1
        return snr_db
    return next((at_db for at_db in range(snr_db + 1, SNRS_DB.stop) if fires(at_db)), SNRS_DB.stop)


def _curve(label: str, limits: Sequence[int] | np.ndarray) -> Curve:
    hits = np.searchsorted(np.sort(limits), SNRS_DB, "right")
    return Curve(label, SNRS_DB, [Proportion(int(each), len(limits)) for each in hits])


def _at_90(curve: Curve) -> float | None:
    limit_db = curve.reaches(0.9)
    return None if limit_db is None else round(limit_db, 1)


def _gain(ours: list[list[int]], label: str, theirs: list[list[int]]) -> Check:
    def gain_db(*both: np.ndarray) -> float:
        default, other = (_curve("", each).reaches(0.9) or SNRS_DB.stop for each in both)
        return other - default

    pooled, rng = [np.concatenate(each) for each in (ours, theirs)], np.random.default_rng(0)
    resampled = [gain_db(*(rng.choice(each, len(each)) for each in pooled)) for _ in range(400)]
    low, high = np.quantile(resampled, [0.025, 0.975])
    work, result = f"over {label}", f"{gain_db(*pooled):.1f} dB ({low:.1f} to {high:.1f})"
    if label != f"{PAPER}, summed":
        return Check(work, result, "none", None)
    return Check(work, result, f">= {TARGET_GAIN_DB} dB", gain_db(*pooled) >= TARGET_GAIN_DB)
