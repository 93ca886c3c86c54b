"""The paper's two baselines. Both take the time between main beams that pass a threshold.

The paper describes each in a sentence, so the details are ours.
"""

import numpy as np

from lpiwatch.lab.scan.examples import PERIOD_RANGE_S
from lpiwatch.scan.history import CELL_S

ADAPTIVE_FACTOR = 3.0  # times the mean of the received power
SHORTEST, LONGEST = (round(period_s / CELL_S) for period_s in PERIOD_RANGE_S)


def adaptive_threshold(power: np.ndarray) -> float:
    return ADAPTIVE_FACTOR * float(power.mean())


def nac_period_s(power: np.ndarray, threshold: float) -> float | None:
    """Normalised autocorrelation of the amplitudes above `threshold`: its first high peak."""
    beams = np.sqrt(np.where(power > threshold, power, 0), dtype=np.float64)
    lags = np.arange(SHORTEST, min(LONGEST, len(beams) // 2) + 1)
    products = np.correlate(beams, beams, "full")[len(beams) - 1 + lags]
    if not products.any():
        return None
    energy = np.cumsum(beams**2)
    coefficients = products / np.sqrt(energy[-1 - lags] * (energy[-1] - energy[lags - 1]) + 1e-30)
    first = int(np.argmax(coefficients >= 0.9 * coefficients.max()))  # multiples are as high
    return float(lags[first + coefficients[first : first + SHORTEST // 4].argmax()]) * CELL_S


def atf_period_s(power: np.ndarray, threshold: float) -> float | None:
    """Average, fit a parabola in dB to each main beam, and take the median of their intervals."""
    level_db = 10 * np.log10(np.convolve(power, np.ones(3) / 3, "same"))
    around = np.lib.stride_tricks.sliding_window_view(
        np.pad(level_db, SHORTEST, "edge"), 2 * SHORTEST + 1
    )
    tops = np.flatnonzero((level_db >= around.max(axis=1)) & (level_db > 10 * np.log10(threshold)))
    tops = tops[(tops >= 2) & (tops < len(power) - 2)]
    if len(tops) < 2:
        return None
    curve, slope, _ = np.polyfit(np.arange(-2, 3), level_db[tops + np.arange(-2, 3)[:, None]], 2)
    centres = tops + np.clip(slope / np.maximum(-2 * curve, 1e-9), -2, 2)
    return float(np.median(np.diff(centres))) * CELL_S
