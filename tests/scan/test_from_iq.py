import numpy as np
import pytest

from lpiwatch.lab.scan import from_iq
from lpiwatch.lab.scan.cases import CASES
from lpiwatch.lab.scan.histories import Chain, Scenario, trace
from lpiwatch.scan.extraction import extract_probe
from lpiwatch.scan.readings import read_power
from lpiwatch.sim.antenna import Antenna
from support.dwells import CHIRP, RATE_HZ, dwell, measurement


@pytest.mark.parametrize("snr_db", [-60, -22, -10, 10])
def test_simulated_readings_match_real_ones(snr_db):
    probe, _ = extract_probe(dwell(0, (CHIRP, 0)), RATE_HZ, measurement(CHIRP, 0))
    real = np.concatenate([read_power(dwell(n, (CHIRP, snr_db)), probe) for n in range(1, 21)])
    model = trace(Scenario(Antenna(), Antenna(), snr_db, seed=0, chain=Chain()), 0, 60)
    real_db, model_db = (
        10 * np.log10(real[:, 0] / real[:, 1]),
        10 * np.log10(model.power / model.floor),
    )
    assert real_db.mean() == pytest.approx(model_db.mean(), abs=1)
    assert real_db.std() == pytest.approx(model_db.std(), abs=0.3)


def test_a_period_is_found_from_samples():
    assert from_iq.case_trial(np.random.default_rng(1), CASES[1], None).from_iq


@pytest.mark.slow
def test_two_radars_with_one_pulse_shape_keep_their_own_periods():
    assert from_iq.pair_trial(np.random.default_rng(1), None).from_iq


@pytest.mark.slow
def test_a_change_of_period_is_published():
    assert from_iq.change_trial(np.random.default_rng(2), None).from_iq
