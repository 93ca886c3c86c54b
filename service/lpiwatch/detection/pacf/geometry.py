"""How a dwell is cut into windows and cells, and which PRIs it can show."""

import math
from dataclasses import dataclass

from lpiwatch.detection.fft import fast_length

MIN_PRI_S = 5e-6
MIN_PRI_SAMPLES = 16
MAX_PRI_S = 9.5e-3  # just short of LTE's 10 ms frame
MAX_FRAME_S = 10.05e-3  # of single pulses: three staggered intervals of up to 3.33 ms
RANGE_MARGIN = 1.02  # so that a PRI at either limit is found on both sides of it
CELL_S = 0.5e-6  # half the shortest pulse that matters
WINDOW_S = 25e-3  # a circular window shows lags to half its length, and 10 ms must be among them
FAST_WINDOW_S = 6.25e-3  # keeps a window within the cache at high rates
FAST_RATE_HZ = 50e6
MIN_WINDOW_SAMPLES = 2048


@dataclass(frozen=True, slots=True)
class Geometry:
    """Lengths are in samples."""

    rate_hz: float
    samples: int
    cell: int  # samples summed into one value of the envelope
    window: int  # samples in one window: a whole number of cells
    fft_length: int

    @classmethod
    def of(cls, samples: int, rate_hz: float, window_s: float | None = None) -> "Geometry":
        window_s = window_s or (FAST_WINDOW_S if rate_hz >= FAST_RATE_HZ else WINDOW_S)
        windows = max(1, round(samples / max(window_s * rate_hz, MIN_WINDOW_SAMPLES)))
        # A very short capture keeps enough cells for its statistics.
        cell = max(1, min(math.ceil(rate_hz * CELL_S - 0.05), samples // 2048))
        window = math.ceil(samples / windows / cell) * cell
        return cls(rate_hz, samples, cell, window, fast_length(window))

    @property
    def windows(self) -> int:
        return math.ceil(self.samples / self.window)

    @property
    def min_period(self) -> float:
        return max(MIN_PRI_SAMPLES, MIN_PRI_S * self.rate_hz) / RANGE_MARGIN

    @property
    def max_period(self) -> float:
        return MAX_PRI_S * self.rate_hz * RANGE_MARGIN

    @property
    def max_frame(self) -> float:
        return MAX_FRAME_S * self.rate_hz
