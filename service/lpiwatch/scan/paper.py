"""The scan paper's classifier: a CNN on a plot of the last 15 s of power.

It names one of three periods whatever it is shown, and assumes that our antenna turns in 12 s.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lpiwatch.onnx_model import Model
from lpiwatch.scan.answer import UNKNOWN, Answer, no_answer, period_label, softmax
from lpiwatch.scan.history import CELL_S, History

PAPER_MODEL_FILE = "paper_scan.onnx"
KIND = "paper scan"
PERIODS_S = (10.0, 12.0, 15.0)
WINDOW_S = 15.0
PIXELS = 224
FEATURES = {"pixels": PIXELS, "window_s": WINDOW_S, "cell_s": CELL_S, "periods_s": PERIODS_S}


def image(power: np.ndarray) -> NDArray[np.float32]:
    """Plot linear power, scaled to 0..1, as a line of ones. A gap (NaN) is left blank.

    The last axis is time; the result has (PIXELS, PIXELS) in its place, with row 0 the lowest.
    """
    low, high = (extreme(power, axis=-1, keepdims=True) for extreme in (np.nanmin, np.nanmax))
    height = (power - low) / np.maximum(high - low, 1e-30) * (PIXELS - 1)
    # Each column spans the cells that fall in it and the next one, so that the line is unbroken.
    cells = power.shape[-1]
    first = np.arange(PIXELS) * (cells - 1) // PIXELS
    last = -(-(np.arange(PIXELS) + 1) * (cells - 1) // PIXELS)
    spanned = np.minimum(first + np.arange((last - first).max() + 1)[:, None], last)
    spans = np.rint(height[..., spanned]).astype(np.float32)
    bottom, top = (ends.reduce(spans, axis=-2, keepdims=True) for ends in (np.fmin, np.fmax))
    rows = np.arange(PIXELS, dtype=np.float32)[:, None]
    return ((rows >= bottom) & (rows <= top)).astype(np.float32)


class PaperClassifier:
    labels: tuple[str, ...] = (*map(period_label, PERIODS_S), UNKNOWN)

    def __init__(self, path: Path) -> None:
        self._model = Model(path, KIND, FEATURES)
        self.version = self._model.card.version

    def classify(self, history: History, own_period_s: float | None) -> Answer:
        cells = round(WINDOW_S / CELL_S)
        power_db = history.power_db[-cells:].astype(np.float64)
        if len(power_db) < cells or np.isfinite(power_db).sum() < cells // 2:
            return no_answer(self.labels)
        shares = softmax(self._model(image(10 ** (power_db / 10))[None, None])[0])
        best = int(shares.argmax())
        probabilities = dict(zip(self.labels, [*shares.tolist(), 0.0], strict=True))
        confidence = float(shares[best])
        return Answer(
            self.labels[best], confidence, probabilities, PERIODS_S[best], None, confidence
        )
