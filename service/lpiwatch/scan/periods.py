"""The axis of trial periods, along which the network convolves."""

import numpy as np

BINS_PER_OCTAVE = 96  # 0.7 % apart
BINS = 408
SHORTEST_S = 1.8
PERIODS_S = SHORTEST_S * 2 ** (np.arange(BINS) / BINS_PER_OCTAVE)
BIN_WIDTH = 2 ** (1 / BINS_PER_OCTAVE) - 1  # relative

# The network's outputs are one logit per trial period, then these two.
STEADY_OUTPUT = BINS
UNKNOWN_OUTPUT = BINS + 1


def position(period_s: float) -> float:
    """Return where a period falls on the axis, in bins."""
    return float(BINS_PER_OCTAVE * np.log2(period_s / SHORTEST_S))
