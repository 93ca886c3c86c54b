import numpy as np
import pytest

from lpiwatch.sim.traffic.digital import Packets
from lpiwatch.sim.traffic.draws import KINDS, draw_traffic
from lpiwatch.sim.traffic.fm import Fm
from lpiwatch.sim.traffic.keying import Frames, FskLink, ModeS, Ook
from lpiwatch.sim.traffic.linear import Ofdm, Psk
from lpiwatch.sim.traffic.lte import Lte
from lpiwatch.sim.traffic.nbiot import NbIot

RATE = 1.92e6


def rendered(traffic, seconds=0.05, rate=RATE):
    signal = np.zeros(round(seconds * rate), np.complex64)
    traffic.add_to(signal, rate, snr_db=0)
    return signal


def correlation(signal, lag_s, rate=RATE):
    lag = round(lag_s * rate)
    return abs(np.vdot(signal[:-lag], signal[lag:])) / np.vdot(signal[lag:], signal[lag:]).real


@pytest.mark.parametrize(
    ("traffic", "bandwidth_hz"),
    [
        (Fm(), 250e3),
        (FskLink(baud=50e3, bandwidth_time=0.5), 110e3),
        (Psk(baud=200e3, order=16), 270e3),
        (Ofdm(spacing_hz=2e3, subcarriers=300), 610e3),
        (Lte(bandwidth_hz=1.4e6, load=1, ports=1), 1.1e6),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_steady_traffic_has_its_power_in_its_band(traffic, bandwidth_hz):
    signal = rendered(traffic.replace(offset_hz=300e3))
    power = np.abs(np.fft.fft(signal) / len(signal)) ** 2
    inside = np.abs(np.fft.fftfreq(len(signal), 1 / RATE) - 300e3) < bandwidth_hz / 2
    # Even at full load, LTE's control region is part empty and its users' levels differ.
    assert power.sum() == pytest.approx(0.85 if traffic.kind == "lte" else 1, rel=0.05)
    assert power[inside].sum() > 0.99 * power.sum()


@pytest.mark.parametrize("traffic", [Fm(), FskLink(baud=50e3, index=0.7, bandwidth_time=0.5)])
def test_a_constant_envelope_shows_no_seam_between_segments(traffic):
    assert np.abs(np.abs(rendered(traffic, 0.1)) - 1).max() < 0.03


def test_fm_carries_its_pilot():
    signal = rendered(Fm(), 0.1)
    hz = np.angle(signal[1:] / signal[:-1]) / (2 * np.pi) * RATE
    pilot = np.mean(hz * np.exp(-2j * np.pi * 19e3 / RATE * np.arange(len(hz))))
    assert 2 * abs(pilot) == pytest.approx(0.09 * 75e3, rel=0.02)


def test_frames_repeat_unless_their_payload_changes():
    def at_one_frame(changing):
        frames = Frames(preamble_bits=16, sync_bits=8, payload_bits=216, changing=changing)
        signal = rendered(Ook(baud=48e3, frames=frames, line_code="manchester"))
        return correlation(np.abs(signal) - 0.5, 0.01)

    assert at_one_frame(0) > 0.99
    assert at_one_frame(1) < 0.25


def test_ofdm_correlates_at_its_prefix():
    assert correlation(rendered(Ofdm(spacing_hz=15e3)), 1 / 15e3) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("offset_hz", [0, 3.1e6])
def test_idle_lte_repeats_each_frame_and_at_a_third_of_a_symbol(offset_hz):
    signal = rendered(Lte(bandwidth_hz=20e6, load=0, offset_hz=offset_hz))
    assert correlation(signal, 0.01) > 0.7
    assert max(correlation(signal, lag / RATE) for lag in (42, 43)) > 0.15  # 22.2 us
    assert correlation(signal, 0.0073) < 0.05


def test_a_search_for_the_primary_sync_signal_finds_it_every_5_ms():
    signal, n = rendered(Lte(bandwidth_hz=5e6, load=0.2, offset_hz=-300e3), 0.02), np.arange(63)
    signal *= np.exp(2j * np.pi * 300e3 / RATE * np.arange(len(signal)))
    matches = []
    for root in (25, 29, 34):
        spectrum = np.zeros(128, complex)
        spectrum[n - 31] = np.exp(-1j * np.pi * root * n * (n + 1) / 63) * (n != 31)
        matches.append(np.abs(np.correlate(signal, np.fft.ifft(spectrum), "same")))
    by_half_frame = max(matches, key=np.max).reshape(4, 9600)
    assert np.ptp(by_half_frame.argmax(axis=1)) <= 1


def test_tdd_falls_silent_for_the_uplink():
    power = np.abs(rendered(Lte(load=1, tdd=1, special_symbols=3), 0.02)) ** 2
    on = power.reshape(-1, 32).mean(axis=1) > 0.05
    assert on.mean() == pytest.approx((2 * 14 + 3) / 70, abs=0.02)


@pytest.mark.parametrize(
    ("traffic", "mean_power"),
    [
        (Psk(baud=100e3, packets=Packets(duty=0.3)), 0.3),
        (ModeS(packets=Packets(duty=0.5)), 0.5 * 0.48 * 0.85),  # the filter trims its pulses
        (NbIot(duty=1), 0.8),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_bursts_fill_their_duty(traffic, mean_power):
    assert np.mean(np.abs(rendered(traffic, 0.3)) ** 2) == pytest.approx(mean_power, rel=0.25)


def test_an_echo_adds_a_late_copy():
    psk = Psk(baud=500e3, echoes=[{"delay_s": 50e-6, "gain_db": 0}])
    assert correlation(rendered(psk), 50e-6) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_draws_are_heard_at_any_rate(kind):
    rng = np.random.default_rng(0)
    for rate, seconds in ((100e3, 0.3), (2e6, 0.05)):
        peaks = [
            np.abs(rendered(draw_traffic(rng, rate, kind), seconds, rate)).max() for _ in range(5)
        ]
        assert 0.1 < max(peaks) < 30


def test_packets_are_sent_however_long_their_preamble_is():
    traffic = Psk(baud=100e3, preamble_symbols=4096, packets=Packets(duty=0.9))
    assert np.mean(np.abs(rendered(traffic, 0.4)) ** 2) > 0.3
