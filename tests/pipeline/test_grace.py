import pytest

from lpiwatch.pipeline.grace import Grace

WARM_UP_S, DWELL_S = 10.0, 0.1


def lags_within_the_grace(load):
    """One worker takes the dwells that have been coming since the warm-up began."""
    grace, now = Grace(0.0), WARM_UP_S
    grace.note_warm(now)
    for number in range(1, 10_000):
        ready_at = number * DWELL_S
        now = max(now, ready_at) + load * DWELL_S
        if now > grace.ends_at:
            return
        grace.note_done(now, ready_at)
        yield now - ready_at


@pytest.mark.parametrize("load", [0.1, 0.6, 0.95])
def test_it_ends_when_the_workers_have_caught_up(load):
    *_, last_s = lags = list(lags_within_the_grace(load))
    assert last_s < 2 * DWELL_S
    assert sum(lag_s < 2 * DWELL_S for lag_s in lags) < 100


@pytest.mark.parametrize("load", [1.05, 3])
def test_in_an_overload_it_ends_after_as_long_as_the_warm_up_took(load):
    lasted_s = len(list(lags_within_the_grace(load))) * load * DWELL_S
    assert lasted_s == pytest.approx(WARM_UP_S, abs=load * DWELL_S)
