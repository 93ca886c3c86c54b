"""The length of a dwell: the stretch of samples behind one decision."""

from lpiwatch.detection.results import MIN_DWELL_SAMPLES

DEFAULT_DWELL_S = 0.1


def dwell_samples(rate_hz: float, dwell_s: float = DEFAULT_DWELL_S) -> int:
    return max(MIN_DWELL_SAMPLES, round(rate_hz * dwell_s))
