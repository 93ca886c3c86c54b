import numpy as np
import pytest
from scipy.signal import welch

from lpiwatch.sim.impairments import Impairments
from lpiwatch.sim.noise import white_noise

RATE, COUNT = 1e6, 100_000


def impaired(signal, **fields):
    signal = np.array(np.broadcast_to(signal, COUNT), np.complex64)
    Impairments(**fields).apply(signal, RATE)
    return signal


def test_a_spur_is_a_pure_tone_beside_the_dc():
    signal = impaired(0, dc_db=-20, spurs=[{"offset_hz": -123_450, "snr_db": 10}])
    power = np.abs(np.fft.fft(signal) / COUNT) ** 2
    assert power[[0, -12_345]] == pytest.approx([0.01, 10], rel=1e-3)
    assert np.delete(power, [0, COUNT - 12_345]).max() < 1e-8


def test_a_spur_drifts_within_its_bound():
    spur = {"offset_hz": 1e5, "snr_db": 0, "drift_hz": 500, "drift_time_s": 0.03}
    signal = impaired(0, spurs=[spur])
    hz = np.angle(signal[1:] / signal[:-1]) / (2 * np.pi) * RATE - 1e5
    assert 300 < np.abs(hz).max() < 510


def test_roll_off_lowers_the_edges_and_keeps_the_power():
    signal = impaired(white_noise(0, 0, COUNT), roll_off={"edge_db": 12, "flat": 0.3, "tilt_db": 4})
    level_db = 10 * np.log10(welch(signal, nperseg=64, detrend=False, return_onesided=False)[1])
    assert level_db[0] - level_db[32] == pytest.approx(11, abs=1.5)
    assert level_db[16] - level_db[-16] == pytest.approx(2, abs=0.5)
    assert np.mean(np.abs(signal) ** 2) == pytest.approx(1, rel=0.02)


def test_imbalance_makes_the_textbook_image():
    tone = np.exp(2j * np.pi * 0.1 * np.arange(COUNT))
    power = np.abs(np.fft.fft(impaired(tone, iq_gain_db=1, iq_phase_deg=5))) ** 2
    gain, cos = 10 ** (1 / 20), np.cos(np.radians(5))
    expected = (1 - 2 * gain * cos + gain**2) / (1 + 2 * gain * cos + gain**2)
    assert power[-10_000] / power[10_000] == pytest.approx(expected, rel=1e-3)


def test_gain_steps_and_hum():
    steps = [{"at_s": 0.05, "gain_db": -20}, {"at_s": 0.02, "gain_db": 20}]
    assert impaired(1, gain_steps=steps)[[19_999, 20_000, 50_000]] == pytest.approx([1, 10, 0.1])
    hum = impaired(1, ripples=[{"frequency_hz": 100, "depth": 0.1, "harmonics": 2}])
    assert np.abs(np.fft.fft(hum) / COUNT)[[10, 20, 30]] == pytest.approx(
        [0.05, 0.0125, 0], abs=1e-5
    )


def test_two_bits_and_clipping():
    noise = white_noise(0, 0, COUNT)
    coarse = impaired(noise, quantiser={"bits": 2, "noise_lsb": 0.5})
    assert np.unique(coarse.real) == pytest.approx(np.array([-1.5, -0.5, 0.5, 1.5]) * 2**0.5)
    assert np.mean(np.abs(coarse.real) > 1) == pytest.approx(0.0455, abs=0.003)  # past two sigma
    assert impaired(noise, clip_db=0).imag.max() == pytest.approx(0.5**0.5)


def test_impulses_come_at_their_rate():
    signal = impaired(0, impulses={"rate_hz": 4000, "snr_db": 20, "decay_s": 1e-7})
    assert np.count_nonzero(signal) == pytest.approx(400, abs=4 * 20)
