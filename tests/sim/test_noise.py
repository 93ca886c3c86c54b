import numpy as np
from scipy import stats

from lpiwatch.sim.noise import white_noise

COUNT = 1 << 20


def test_power_is_exponential_and_phase_uniform():
    noise = white_noise(1, 0, COUNT, power=4.0)
    power = np.abs(noise).astype(float) ** 2 / 4
    assert stats.kstest(power[:200_000], "expon").pvalue > 1e-3
    assert stats.kstest(np.angle(noise[:200_000]), "uniform", (-np.pi, 2 * np.pi)).pvalue > 1e-3
    for level in (5, 8, 10):  # thresholds are calibrated on the tail
        expected = COUNT * np.exp(-level)
        assert abs(np.sum(power > level) - expected) < 4 * expected**0.5


def test_no_lag_and_no_other_seed_correlates():
    """A correlation's power is exponential, so one in 2^20 tops 24 once in 25,000 seeds."""
    one, other = (np.fft.fft(white_noise(seed, 0, COUNT)) for seed in (1, 2))
    for spectrum in (one * one.conj(), one * other.conj()):
        assert (np.abs(np.fft.ifft(spectrum)[1:]) ** 2).max() / COUNT < 24


def test_the_envelope_has_no_line():
    envelope = np.abs(white_noise(3, 0, COUNT)) ** 2 - 1
    assert (np.abs(np.fft.rfft(envelope)) ** 2).max() / COUNT < 24


def test_a_sample_depends_only_on_its_index():
    far = 10**15
    whole = white_noise(7, far, 1000)
    assert np.array_equal(white_noise(7, far + 333, 101), whole[333:434])
    assert not np.any(white_noise(7, far + 2**32, 1000) == whole)
