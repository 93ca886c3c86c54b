"""What a detector says about one dwell."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from lpiwatch.iq.samples import Samples

MIN_DWELL_SAMPLES = 4096
DISPLAY_BINS = 256


@dataclass(frozen=True, slots=True)
class Measurement:
    """A signal's parameters. A value that the SNR cannot support is None."""

    pri_s: float | None = None  # the frame, if staggered; the mean, if jittered
    pri_levels_s: tuple[float, ...] | None = None  # the intervals of a staggered frame
    jittered: bool = False
    pulse_width_s: float | None = None  # equal to the PRI for a continuous wave
    offset_hz: float | None = None  # from the centre of the sampled band
    bandwidth_hz: float | None = None
    snr_db: float | None = None
    pulse_start_s: float | None = None  # leading edge of one pulse, from the dwell's first sample
    coherent: bool = False  # the pulses repeat in phase too


@dataclass(frozen=True, slots=True)
class Detection:
    """A candidate that passed the threshold."""

    score: float
    false_alarm_probability: float  # that a dwell of noise scores as high
    measurement: Measurement
    pacf_db: NDArray[np.float32]  # (DISPLAY_BINS,) max-pooled, for lags from 0 to pacf_span_s
    pacf_span_s: float


@dataclass(frozen=True, slots=True)
class DwellResult:
    score: float  # of the best candidate, whether it passed or not
    threshold: float
    false_alarm_probability: float  # of `score`: uniform on 0..1 while the calibration holds
    noise_floor_dbfs: float | None  # None if every sample is the same
    clipped_fraction: float
    spectrum_dbfs: NDArray[np.float32]  # (DISPLAY_BINS,) from -rate/2 to +rate/2
    detections: list[Detection] = field(default_factory=list)
    best_pri_s: float | None = None  # of the best candidate, to explain a miss


class Detector(Protocol):
    """Stateless: a dwell's result depends on its samples alone."""

    version: str  # of the model

    def analyse(self, samples: Samples, rate_hz: float) -> DwellResult:
        """Score at least MIN_DWELL_SAMPLES finite samples."""
