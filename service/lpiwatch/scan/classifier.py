"""The scan-period CNN: one posterior, from which the label and the period both follow."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from lpiwatch.errors import BadInput
from lpiwatch.onnx_model import Model, model_path
from lpiwatch.scan.answer import (
    OTHER,
    STEADY,
    UNKNOWN,
    Answer,
    Classifier,
    no_answer,
    period_label,
    softmax,
)
from lpiwatch.scan.evidence import FEATURES, evidence
from lpiwatch.scan.history import MIN_CELLS, History
from lpiwatch.scan.paper import PAPER_MODEL_FILE, PaperClassifier
from lpiwatch.scan.periods import BIN_WIDTH, BINS, PERIODS_S, position
from lpiwatch.scan.repeats import PATTERN_POINTS, Pattern

MODEL_FILE = "scan.onnx"
KIND = "scan"
LABEL_REACH_S = 0.4  # a label covers the periods this near it
MIN_CONFIDENCE = 0.7
MIN_PERIOD_CONFIDENCE = 0.5
MIN_ERROR = 0.001  # relative
PERIOD_REACH = 3  # bins either side of the likeliest, so about 2 %


class Calibration(BaseModel):
    """What training stores in the model's card."""

    periods_s: list[float] = Field(min_length=1)
    lobes: list[float] = Field(min_length=PATTERN_POINTS, max_length=PATTERN_POINTS)
    temperature: float = Field(gt=0)


def load_classifier(name: str = "default", models_dir: Path | None = None) -> Classifier:
    if name == "paper":
        return PaperClassifier(model_path(PAPER_MODEL_FILE, models_dir))
    return ScanClassifier(model_path(MODEL_FILE, models_dir))


class ScanClassifier:
    def __init__(self, path: Path) -> None:
        self._model = Model(path, KIND, FEATURES)
        try:
            calibration = Calibration.model_validate(self._model.card.calibration)
        except ValidationError as error:
            raise BadInput(f"{path}: its calibration is damaged; use `lpiwatch train`") from error
        self.version = self._model.card.version
        self._temperature = calibration.temperature
        self._pattern = Pattern(np.array(calibration.lobes))
        self._labelling = Labelling(calibration.periods_s)
        self.labels = self._labelling.labels

    def classify(self, history: History, own_period_s: float | None) -> Answer:
        if np.isfinite(history.power_db).sum() < MIN_CELLS // 2:
            return no_answer(self.labels)
        rows, summary = evidence(history, own_period_s, self._pattern)
        logits = self._model(rows[None], summary[None])[0] / self._temperature
        return self._labelling.answer(softmax(logits))


class Labelling:
    """Sums a posterior over the network's outputs into labels."""

    def __init__(self, periods_s: Sequence[float]) -> None:
        self.labels = (*map(period_label, periods_s), OTHER, STEADY, UNKNOWN)
        count = len(periods_s)
        apart_s = np.abs(PERIODS_S[:, None] - np.array(periods_s))
        of_bins = np.where(apart_s.min(axis=1) <= LABEL_REACH_S, apart_s.argmin(axis=1), count)
        self._label_of = np.append(of_bins, [count + 1, count + 2])
        # Runs of bins with one label. A period is averaged within a run, so it fits its label.
        self._run_of = np.cumsum(np.diff(of_bins, prepend=of_bins[0]) != 0)

    def answer(self, posterior: NDArray[np.float64]) -> Answer:
        sums = np.minimum(np.bincount(self._label_of, posterior), 1)
        probabilities = dict(zip(self.labels, sums.tolist(), strict=True))
        best = int(sums[:-1].argmax())
        label, confidence = self.labels[best], float(sums[best])
        if label == STEADY:
            return Answer(
                label if confidence >= MIN_CONFIDENCE else UNKNOWN, confidence, probabilities
            )

        turning = posterior[:BINS]
        peak = int(
            np.where(
                self._label_of[:BINS] == best, np.convolve(turning, [1, 2, 1], "same"), -1
            ).argmax()
        )
        near = np.abs(np.arange(BINS) - peak) <= PERIOD_REACH
        period_confidence = min(float(turning[near].sum()), 1.0)
        # A sure period on the border of two labels is no reason to say `unknown`.
        if max(confidence, period_confidence) < MIN_CONFIDENCE:
            return Answer(UNKNOWN, confidence, probabilities)
        if label == OTHER and period_confidence < MIN_PERIOD_CONFIDENCE:
            return Answer(label, confidence, probabilities)
        run = self._run_of == self._run_of[peak]
        period_s = float(np.average(PERIODS_S, weights=turning * (near & run) + 1e-300 * run))
        spread = near if label == OTHER else near | run
        variance = float(np.average((PERIODS_S - period_s) ** 2, weights=turning * spread))
        # Even an exact period is shared between two bins: that much spread is not doubt.
        share, bin_s = position(period_s) % 1, BIN_WIDTH * period_s
        variance = max(variance - share * (1 - share) * bin_s**2, (MIN_ERROR * period_s) ** 2)
        error_s = float(np.sqrt(variance))
        return Answer(label, confidence, probabilities, period_s, error_s, period_confidence)
