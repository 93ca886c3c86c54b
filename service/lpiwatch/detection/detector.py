"""The default detector: whitened complex and envelope PACFs, scored by an LSTM."""

import logging
import math
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from lpiwatch.detection import features
from lpiwatch.detection.calibration import Calibration, SiteCalibration, dwell_probability
from lpiwatch.detection.dwell import DEFAULT_DWELL_S
from lpiwatch.detection.pacf.front_end import Reduced, reduce
from lpiwatch.detection.pacf.geometry import Geometry
from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.detection.pacf.views import Candidate, Views
from lpiwatch.detection.results import DISPLAY_BINS, MIN_DWELL_SAMPLES, Detection, DwellResult
from lpiwatch.detection.search import NO_CANDIDATE_SCORE, Find, search
from lpiwatch.errors import BadInput
from lpiwatch.iq.samples import Samples
from lpiwatch.onnx_model import Model, model_path

MODEL_FILE, MODEL_KIND = "detector.onnx", "detector"
SILENCE_DBFS = -200.0
SHOWN_PERIODS = 4.5
# Of the allowed false alarms, for each further search. No calibration covers what a signal leaves.
LATER_SHARE = 0.5

_warn_once = cache(logging.getLogger(__name__).warning)


class PacfDetector:
    def __init__(
        self,
        false_alarms_per_hour: float = 1.0,
        models_dir: Path | None = None,
        calibration: Path | None = None,
        dwell_s: float = DEFAULT_DWELL_S,
    ) -> None:
        path = model_path(MODEL_FILE, models_dir)
        self._model = Model(path, MODEL_KIND, features.SETTINGS)
        self.version = self._model.card.version
        try:
            self._calibration = Calibration.model_validate(self._model.card.calibration)
        except ValidationError as error:
            raise BadInput(f"{path}: the model has no usable calibration") from error
        self._site = SiteCalibration.load(calibration, self.version) if calibration else None
        self._false_alarms_per_hour, self._dwell_s = false_alarms_per_hour, dwell_s

    def analyse(self, samples: Samples, rate_hz: float) -> DwellResult:
        count = len(samples)
        if count < MIN_DWELL_SAMPLES:
            raise BadInput(f"{count} samples are too few: a decision needs {MIN_DWELL_SAMPLES}")
        calibration = self._calibration_for(count, rate_hz)
        # A short capture is one decision, and gets the same odds as a whole dwell.
        allowed = dwell_probability(
            self._false_alarms_per_hour, max(count / rate_hz, self._dwell_s)
        )
        threshold = calibration.threshold(allowed, count)
        dwell = reduce(samples, Geometry.of(count, rate_hz))
        if dwell is None:
            silence = np.full(DISPLAY_BINS, SILENCE_DBFS, np.float32)
            return DwellResult(NO_CANDIDATE_SCORE, threshold, 1.0, None, 0.0, silence)
        views = Views(dwell)
        later_threshold = calibration.threshold(allowed * LATER_SHARE, count)
        outcome = search(views, self.score, threshold, later_threshold)
        return DwellResult(
            score=outcome.best_score,
            threshold=threshold,
            false_alarm_probability=calibration.probability(outcome.best_score, count),
            noise_floor_dbfs=10 * math.log10(views.complex.noise_power / dwell.full_scale_power),
            clipped_fraction=dwell.clipped_fraction,
            spectrum_dbfs=_shown_spectrum(dwell),
            detections=[
                Detection(
                    find.score,
                    calibration.probability(find.score, count),
                    find.measurement,
                    *_shown_pacf(find, rate_hz),
                )
                for find in outcome.finds
            ],
            best_pri_s=outcome.best_period and outcome.best_period / rate_hz,
        )

    def score(self, views: Views, candidates: list[Candidate]) -> Floats:
        """Return the LSTM's logit that each candidate is the PRI of a radar."""
        return self._model(*features.features(views, candidates))

    def _calibration_for(self, samples: int, rate_hz: float) -> Calibration:
        if self._site is None:
            return self._calibration
        if self._site.fits(samples, rate_hz):
            return Calibration(tails=[self._site])
        _warn_once(
            f"the calibration is for dwells of {self._site.samples} samples at "
            f"{self._site.rate_hz:g} S/s, so the model's own is used at {rate_hz:g} S/s"
        )
        return self._calibration


def _shown_spectrum(dwell: Reduced) -> Floats:
    length = len(dwell.spectrum)
    edges = np.linspace(0, length, DISPLAY_BINS + 1).astype(int)
    power = np.add.reduceat(dwell.spectrum, edges[:-1]) / np.diff(edges) / dwell.full_scale_power
    decibels = 10 * np.log10(np.maximum(power, 10 ** (SILENCE_DBFS / 10)))
    return np.fft.fftshift(decibels).astype(np.float32)


def _shown_pacf(find: Find, rate_hz: float) -> tuple[Floats, float]:
    """Return the first few periods of the PACF in dB above its noise, and their span."""
    lags = min(len(find.pacf.values), math.ceil(SHOWN_PERIODS * find.period / find.pacf.unit))
    starts = np.linspace(0, lags, DISPLAY_BINS, endpoint=False).astype(int)
    pooled = np.maximum.reduceat(find.pacf.values[:lags], starts)
    return 10 * np.log10(1 + np.maximum(pooled, 0)), lags * find.pacf.unit / rate_hz
