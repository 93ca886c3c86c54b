"""Whether two measurements can be of one radar."""

from lpiwatch.detection.results import Measurement

PRI_TOLERANCE = 0.006  # the worst error of a PRI that shows its pulses, or repeats in phase
FAINT_PRI_TOLERANCE = 0.015  # and of one that does neither
MULTIPLE_TOLERANCE = 0.001
JITTERED_PRI_TOLERANCE = 0.1  # the mean of a few jittered intervals wanders
MAX_MULTIPLE = 8  # beyond this, unrelated PRIs are too often multiples by chance
BAND_SLACK = 0.02  # of the sample rate, for the error of a weak signal's band edges


def pri_ratio(a: Measurement, b: Measurement) -> int | None:
    """Return 1 for the same PRI, n if one is n times the other, and None if unrelated."""
    if a.pri_s is None or b.pri_s is None:
        return 1 if a.pri_s == b.pri_s else None
    ratio = max(a.pri_s, b.pri_s) / min(a.pri_s, b.pri_s)
    if a.jittered or b.jittered:
        return 1 if ratio - 1 <= JITTERED_PRI_TOLERANCE else None
    multiple = round(ratio)
    tolerance = PRI_TOLERANCE if multiple == 1 else MULTIPLE_TOLERANCE
    if any(each.pulse_width_s is None and not each.coherent for each in (a, b)):
        tolerance = FAINT_PRI_TOLERANCE / multiple
    near = abs(ratio / multiple - 1) <= tolerance
    return multiple if near and multiple <= MAX_MULTIPLE else None


def in_separate_bands(a: Measurement, b: Measurement, rate_hz: float) -> bool:
    """Return True only if both bands are known, and apart."""
    if a.offset_hz is None or b.offset_hz is None:
        return False
    apart_hz = abs(a.offset_hz - b.offset_hz)
    apart_hz = min(apart_hz, abs(rate_hz - apart_hz))  # the band's two edges meet
    return apart_hz > ((a.bandwidth_hz or 0) + (b.bandwidth_hz or 0)) / 2 + BAND_SLACK * rate_hz
