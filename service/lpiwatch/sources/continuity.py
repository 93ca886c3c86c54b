"""Whether a time stamp continues a stream or reveals a hole in it."""

from lpiwatch.iq.clock import NS_PER_S, SampleClock

_DRIFT = 200e-6  # between a radio's oscillator and the clock that stamps its files
_JITTER_S = 0.02  # of a stamp taken by the host
_WHOLE_SECONDS_S = 1.5  # the doubt when both stamps have no fraction
_LONGEST_GAP_S = 90.0  # every emitter is lost by then, so what follows is another recording
UNRELATED = -1


def samples_missed(clock: SampleClock, index: int, stamp_ns: int | None) -> int:
    """Return the samples lost before `index`, which is stamped `stamp_ns`, or UNRELATED."""
    expected_ns = clock.time_ns(index)
    if expected_ns is None or stamp_ns is None or stamp_ns == clock.epoch_ns:
        return 0  # some writers repeat the first stamp
    coarse = stamp_ns % NS_PER_S == 0 and (clock.epoch_ns or 0) % NS_PER_S == 0
    elapsed_s = (index - clock.epoch_index) / clock.rate_hz
    late_s = (stamp_ns - expected_ns) / NS_PER_S
    if abs(late_s) <= (_WHOLE_SECONDS_S if coarse else _JITTER_S) + _DRIFT * elapsed_s:
        return 0
    return round(late_s * clock.rate_hz) if 0 < late_s <= _LONGEST_GAP_S else UNRELATED
