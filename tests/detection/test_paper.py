from itertools import pairwise

import numpy as np
import pytest

from lpiwatch.detection.paper import PaperDetector
from lpiwatch.detection.paper_features import sliding_features, window_starts
from lpiwatch.detection.paper_period import fundamental_period
from lpiwatch.iq.samples import from_complex
from lpiwatch.lab.paper_detector.records import pacf_features
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.radar_draws import PAPER_FAMILIES, draw_paper_train


@pytest.fixture(scope="module")
def detector():
    return PaperDetector()


def direct_features(window):
    """The paper's equations 5 and 6, lag by lag, and its three preprocessing steps."""
    pacf = np.abs([np.vdot(np.roll(window, -lag), window) for lag in range(len(window))])
    edges = np.arange(257) * len(window) // 256
    pooled = [pacf[first : max(end, first + 1)].max() for first, end in pairwise(edges)]
    return 10 * np.log10(pooled / pacf[0])


def test_sliding_windows_match_the_direct_pacf_and_cover_every_sample():
    signal = white_noise(0, 0, 40_123)
    features = np.concatenate([some for some, _ in sliding_features(from_complex(signal), 256)])
    starts = window_starts(len(signal), 256)
    assert (len(features), starts[0], starts[-1] + 256) == (len(starts), 0, len(signal))
    assert np.diff(starts).max() == 128
    for at in (0, 255, 256, -1):
        expected = direct_features(signal[starts[at] :][:256])
        assert features[at] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("length", [250, 777, 1000])
def test_training_sees_the_same_features_at_any_length(length):
    window = white_noise(1, 0, length)
    assert pacf_features(window[None])[0] == pytest.approx(direct_features(window), abs=0.01)


@pytest.mark.parametrize("family", PAPER_FAMILIES)
@pytest.mark.parametrize("snr_db", [-5, 25])
def test_the_papers_trains_are_found_with_their_pri(detector, family, snr_db):
    for seed, width_s in enumerate([6e-6, 14e-6, 29e-6]):
        radar = draw_paper_train(np.random.default_rng(seed), family, 0.5, width_s * 1.0137)
        signal = white_noise(seed, 0, 100_000, 1e-4)
        radar.add_to(signal, 50e6, snr_db=snr_db, noise_power=1e-4)
        (found,) = detector.analyse(from_complex(signal, np.int16), 50e6).detections
        assert found.measurement.pri_s == pytest.approx(radar.frame_s, rel=0.003)
        assert found.false_alarm_probability < 1e-5


def test_noise_fires_as_often_as_it_is_set_to():
    """Of 400 dwells at 0.1 each, fewer than 20 or more than 60 fire once in 1,000 seeds."""
    loose = PaperDetector(false_alarms_per_hour=0.1 * 3600 / 0.005)
    results = [loose.analyse(from_complex(white_noise(k, 0, 10_000)), 2e6) for k in range(400)]
    assert 20 <= sum(bool(result.detections) for result in results) <= 60
    assert np.mean([result.noise_floor_dbfs for result in results]) == pytest.approx(0, abs=0.1)


def test_the_score_ignores_the_gain(detector):
    noise = white_noise(0, 0, 8192)
    scores = [detector.analyse(from_complex(noise * gain), 2e6).score for gain in (1e-7, 1, 1e7)]
    assert scores == pytest.approx([scores[1]] * 3, abs=0.01)


@pytest.mark.parametrize("level", [0, 0.25])
def test_a_dead_receiver_is_no_radar(detector, level):
    result = detector.analyse(from_complex(np.full(8192, level, np.complex64)), 2e6)
    assert (result.detections, result.noise_floor_dbfs) == ([], None)


def test_a_peak_at_a_tiny_lag_is_followed_to_an_end():
    """The search around lag 4 must not fall back to the peak at lag 2."""
    noise = white_noise(3, 0, 20_000)
    assert fundamental_period(from_complex(0.1 * (noise + np.roll(noise, 2)))) == 2
