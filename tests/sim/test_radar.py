import numpy as np
import pytest

from lpiwatch.sim.radar import Radar
from lpiwatch.sim.radar_draws import (
    PAPER_FAMILIES,
    TEST_SIGNALS,
    draw_paper_train,
    draw_test_signal,
    nist_snr_offset_db,
)
from lpiwatch.sim.waveforms import Lfm

RATE = 1e6
PLAIN = Radar(pri_s=200.37e-6, pulse_width_s=60e-6, offset_hz=123e3, start_s=50e-6, snr_db=0)


def rendered(radar, count=20_000, rate=RATE, **options):
    signal = np.zeros(count, np.complex64)
    radar.add_to(signal, rate, **options)
    return signal


def carriers(radar):
    """Each pulse's complex amplitude at its leading edge, by the nominal carrier."""
    signal, found = rendered(radar), []
    for edge in radar.pulse_times_s(0, 0.019) * RATE:
        inside = np.arange(int(edge) + 15, int(edge) + 45)
        found.append(np.mean(signal[inside] * np.exp(-2j * np.pi * 0.123 * (inside - edge))))
    return np.array(found)


def test_a_chirp_matches_its_formula_between_samples():
    radar = PLAIN.replace(waveform=Lfm(bandwidth_hz=300e3), pri_s=1000.37e-6, pulse_width_s=500e-6)
    signal = rendered(radar, snr_db=6, noise_power=0.01)
    t_s = (np.arange(len(signal)) / RATE - radar.start_s) % radar.frame_s
    ideal = np.exp(2j * np.pi * ((123e3 - 150e3) * t_s + 300e3 / 500e-6 * t_s**2 / 2))
    inside, between = (t_s > 30e-6) & (t_s < 470e-6), (t_s > 530e-6) & (t_s < 970e-6)
    ratio = signal[inside] / ideal[inside]
    assert abs(ratio.mean()) ** 2 == pytest.approx(0.01 * 10**0.6, rel=0.005)
    assert np.abs(ratio / ratio.mean() - 1).max() < 0.005
    assert not signal[between].any()


def test_short_pulses_are_placed_to_a_hundredth_of_a_sample():
    radar = PLAIN.replace(pulse_width_s=3e-6, offset_hz=0)
    signal = rendered(radar)
    for edge in radar.pulse_times_s(0, 0.01) * RATE:
        near = np.arange(int(edge) - 30, int(edge) + 34)
        slow = np.sum(signal[near] * np.exp(-2j * np.pi * 0.1 * (near - edge - 1.5))) / signal.sum()
        assert abs(np.angle(slow) / (2 * np.pi * 0.1)) < 0.01


def test_the_three_kinds_of_phase():
    locked, free, random = (carriers(PLAIN.replace(phase=p)) for p in ("locked", "free", "random"))
    assert locked == pytest.approx(locked[0], abs=0.01)
    assert free[1:] / free[:-1] == pytest.approx(np.exp(2j * np.pi * 0.123 * 200.37), abs=0.01)
    assert np.abs(random) == pytest.approx(1, abs=0.01)
    assert abs(np.mean(random[1:] / random[:-1])) < 0.3


def test_hops_cover_their_span():
    radar = PLAIN.replace(hop_hz=400e3)
    signal = rendered(radar)
    pulses = [signal[int(edge) + 15 :][:30] for edge in radar.pulse_times_s(0, 0.019) * RATE]
    hz = [np.angle(np.vdot(pulse[:-1], pulse[1:])) / (2 * np.pi) * RATE for pulse in pulses]
    assert (min(hz), max(hz)) == pytest.approx(radar.band_hz(RATE), abs=30e3)


def test_a_wide_chirp_is_cut_and_not_aliased():
    radar = Radar(waveform=Lfm(bandwidth_hz=10e6), pri_s=1, pulse_width_s=0.01, snr_db=0)
    power = np.abs(rendered(radar)) ** 2
    assert power[4600:5400] == pytest.approx(1, abs=0.05)
    assert max(power[:4400].max(), power[5600:].max()) < 0.01


def test_staggered_bursts():
    radar = Radar(
        pri_s=(1, 2), pulse_width_s=0.1, pulses=5, start_s=3, burst_period_s=10, stop_s=24
    )
    assert radar.frame_s == 3
    assert radar.pulse_times_s(0, 99).tolist() == [3, 4, 6, 7, 9, 13, 14, 16, 17, 19, 23]
    assert radar.pulse_times_s(9.05, 14).tolist() == [9, 13]
    assert radar.burst_span_s(1) == (13, 19.1)


@pytest.mark.parametrize("accumulates", [True, False])
def test_jitter_keeps_its_bounds_and_its_mean_from_any_start(accumulates):
    radar = Radar(pri_s=1e-3, pulse_width_s=1e-6, jitter=0.2, jitter_accumulates=accumulates)
    times_s = radar.pulse_times_s(0, 5)
    intervals = np.diff(times_s) / 1e-3 - 1
    assert 0.19 < np.abs(intervals).max() <= 0.2
    assert abs(intervals.mean()) < 1e-3
    assert np.array_equal(radar.pulse_times_s(3.5, 3.6), times_s[(times_s > 3.5) & (times_s < 3.6)])
    assert (np.abs(times_s - np.round(times_s, 3)).max() > 0.2e-3) == accumulates


@pytest.mark.parametrize("name", TEST_SIGNALS)
def test_a_test_signal_is_one_whole_burst(name):
    rng = np.random.default_rng(0)
    for _ in range(20):
        radar = draw_test_signal(rng, name, record_s=0.12)
        assert len(radar.pulse_times_s(0, 0.12)) == radar.pulses >= 2
        assert (len(radar.levels_s) > 1) == name.startswith("etsi")


def test_nist_snr_of_a_long_pulse_counts_a_tenth_of_the_noise_and_the_overshoot():
    assert nist_snr_offset_db(PLAIN, 10e6) == pytest.approx(-10 - 20 * np.log10(1.089), abs=0.1)


@pytest.mark.parametrize("family", PAPER_FAMILIES)
def test_the_papers_trains_carry_the_power_of_their_duty(family):
    radar = draw_paper_train(np.random.default_rng(1), family, duty=0.5)
    signal = rendered(radar, round(20 * radar.frame_s * 50e6), 50e6, snr_db=0)
    assert np.mean(np.abs(signal) ** 2) == pytest.approx(0.5, rel=0.03)
