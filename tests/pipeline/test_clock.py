from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lpiwatch.iq.clock import SampleClock, rfc3339
from lpiwatch.iq.timestamps import parse_time_ns

rates = st.floats(1e3, 1e9) | st.sampled_from([2e6, 50e6, 1e8 / 3, 12_000.5])
times = st.integers(0, 4 * 10**18)
indices = st.integers(0, 10**17)  # thirty years at 100 MS/s


@given(rates, times, indices, indices)
def test_a_time_is_within_half_a_nanosecond_at_any_index(rate_hz, epoch_ns, epoch_index, index):
    time_ns = SampleClock(rate_hz, epoch_ns, epoch_index).time_ns(index)
    samples = Fraction(time_ns - epoch_ns, 10**9) * Fraction(rate_hz)
    assert abs(samples - (index - epoch_index)) <= Fraction(rate_hz) / (2 * 10**9)


@given(rates, times, indices, indices)
def test_anchoring_the_clock_again_moves_no_time(rate_hz, epoch_ns, anchor, index):
    clock = SampleClock(rate_hz, epoch_ns)
    anchored = SampleClock(rate_hz, clock.time_ns(anchor), anchor)
    assert abs(anchored.time_ns(index) - clock.time_ns(index)) <= 1


@given(times)
def test_text_keeps_every_nanosecond(time_ns):
    assert rfc3339(time_ns) == f"{np.datetime64(time_ns, 'ns')}Z"
    assert parse_time_ns(rfc3339(time_ns)) == time_ns


def test_without_an_epoch_there_is_no_time():
    assert SampleClock(2e6).time_ns(5) is None
