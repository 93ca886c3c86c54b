"""The detection paper's PACF-LSTM, on sliding windows.

The paper decides on one window. A dwell passes if one of its windows passes a strict threshold, or
half of them a loose one. Without the second rule, a strong train of short pulses can be missed: the
network never saw more than three in a window, and scores many of them only moderately.
"""

import math
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from lpiwatch.detection.calibration import Calibration, dwell_probability
from lpiwatch.detection.paper_features import (
    POOLED_LAGS,
    SETTINGS,
    Floats,
    sliding_features,
    window_starts,
)
from lpiwatch.detection.paper_period import fundamental_period
from lpiwatch.detection.results import (
    DISPLAY_BINS,
    MIN_DWELL_SAMPLES,
    Detection,
    DwellResult,
    Measurement,
)
from lpiwatch.errors import BadInput
from lpiwatch.iq.samples import Samples
from lpiwatch.onnx_model import Model, model_path

MODEL_FILE, MODEL_KIND = "paper_detector.onnx", "paper detector"
MEASURED_SAMPLES = 1 << 17  # around the best window, for the PRI
# Noise passes the loose threshold in half of so many windows less than once in 1e19 dwells.
LOOSE_PROBABILITY, LOOSE_WINDOWS = 1e-3, 32
SILENCE = 1e-20


class PaperDetector:
    def __init__(
        self,
        false_alarms_per_hour: float = 1.0,
        window_s: float = 100e-6,
        models_dir: Path | None = None,
    ) -> None:
        path = model_path(MODEL_FILE, models_dir)
        self._model = Model(path, MODEL_KIND, SETTINGS)
        self.version = self._model.card.version
        try:
            self._calibration = Calibration.model_validate(self._model.card.calibration)
        except ValidationError as error:
            raise BadInput(f"{path}: the model has no usable calibration") from error
        self._false_alarms_per_hour, self._window_s = false_alarms_per_hour, window_s

    def analyse(self, samples: Samples, rate_hz: float) -> DwellResult:
        count = len(samples)
        if count < MIN_DWELL_SAMPLES:
            raise BadInput(f"{count} samples are too few: a decision needs {MIN_DWELL_SAMPLES}")
        length = min(max(round(self._window_s * rate_hz), POOLED_LAGS), count)
        batches, spectrum, score, shown = [], np.zeros(length), -math.inf, np.zeros(0, np.float32)
        for features, powers in sliding_features(samples, length):
            # Digital silence has no PACF, and the network never saw its like.
            scores = np.where(features[:, 0] > -1, self._model(features), -100)
            batches.append(scores)
            spectrum += powers
            if scores.max() > score:
                score, shown = float(scores.max()), features[scores.argmax()]
        scores = np.concatenate(batches)
        spectrum /= len(scores)

        # Each window gets an equal share of the dwell's false alarms.
        allowed = dwell_probability(self._false_alarms_per_hour, count / rate_hz) / len(scores)
        threshold = self._calibration.threshold(allowed, length)
        if len(scores) >= LOOSE_WINDOWS:
            margin = threshold - self._calibration.threshold(LOOSE_PROBABILITY, length)
            score = max(score, float(np.median(scores)) + margin)
        probability = -math.expm1(-len(scores) * self._calibration.probability(score, length))
        floor = float(np.median(spectrum))
        detections, pri_s = [], None
        if score >= threshold:
            centre = int(window_starts(count, length)[scores.argmax()]) + length // 2
            first = max(0, min(centre - MEASURED_SAMPLES // 2, count - MEASURED_SAMPLES))
            period = fundamental_period(samples[first : first + MEASURED_SAMPLES])
            pri_s = period and period / rate_hz
            measurement, above_noise = Measurement(pri_s=pri_s), shown - np.median(shown)
            detections = [Detection(score, probability, measurement, above_noise, length / rate_hz)]
        return DwellResult(
            score=score,
            threshold=threshold,
            false_alarm_probability=probability,
            noise_floor_dbfs=10 * math.log10(floor) if floor > SILENCE else None,
            clipped_fraction=_clipped_fraction(samples),
            spectrum_dbfs=_shown_spectrum(spectrum),
            detections=detections,
            best_pri_s=pri_s,
        )


def _clipped_fraction(samples: Samples) -> float:
    if samples.dtype == np.float32:
        return 0.0
    limits, some = np.iinfo(samples.dtype.name), samples[:: len(samples) // MIN_DWELL_SAMPLES]
    return float(np.isin(some, (limits.min, limits.max)).any(axis=1).mean())


def _shown_spectrum(spectrum: np.ndarray) -> Floats:
    pools = np.array_split(np.fft.fftshift(spectrum), DISPLAY_BINS)
    return 10 * np.log10(np.array([pool.mean() + SILENCE for pool in pools], np.float32))
