"""The shipped detector on single dwells. `lpiwatch evaluate` measures its limits."""

import numpy as np
import pytest

from lpiwatch.detection.load import load_detector
from lpiwatch.errors import BadInput
from lpiwatch.iq.samples import from_complex
from lpiwatch.sim.impairments import GainStep, Impairments, Impulses, Quantiser, RollOff, Spur
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.traffic.draws import KINDS, draw_traffic
from lpiwatch.sim.waveforms import Barker, Fsk, Lfm, Polyphase

RATE_HZ = 2e6
CHIRP = Radar(
    waveform=Lfm(bandwidth_hz=4e5), pri_s=1.2345e-3, pulse_width_s=1e-4, offset_hz=3e5, snr_db=0
)


@pytest.fixture(scope="module")
def detector():
    return load_detector()


@pytest.fixture
def find(detector):
    def measurements(*signals, count=200_000, rate_hz=RATE_HZ, receiver=None):
        dwell = white_noise(7, 0, count)
        for number, signal in enumerate(signals):
            signal.add_to(dwell, rate_hz, seed=number)
        if receiver:
            receiver.apply(dwell, rate_hz)
        found = detector.analyse(from_complex(dwell), rate_hz).detections
        return sorted((each.measurement for each in found), key=lambda m: (m.pri_s, m.offset_hz))

    return measurements


def test_a_pulsed_chirp_is_measured(find):
    [found] = find(CHIRP.replace(start_s=2e-4))
    assert found.pri_s == pytest.approx(1.2345e-3, rel=1e-4)
    assert found.pulse_width_s == pytest.approx(1e-4, rel=0.05)
    assert found.pulse_start_s == pytest.approx(2e-4, abs=3e-6)
    assert found.offset_hz == pytest.approx(3e5, abs=3e4)
    assert found.bandwidth_hz == pytest.approx(4e5, rel=0.2)
    assert found.snr_db == pytest.approx(0, abs=0.7)
    assert found.coherent
    assert found.pri_levels_s is None


def test_a_continuous_code_that_was_never_trained_on_is_found_far_below_the_noise(find):
    code = Radar(waveform=Polyphase(code="p4", order=12), pri_s=2.0013e-4, snr_db=-12)
    [found] = find(code)
    assert found.pri_s == found.pulse_width_s == pytest.approx(2.0013e-4, rel=1e-4)
    assert found.snr_db == pytest.approx(-12, abs=2)


def test_what_the_snr_cannot_support_is_none(find):
    [found] = find(Radar(waveform=Lfm(bandwidth_hz=1.5e6), pri_s=1e-4, snr_db=-17.5))
    assert found.pri_s == pytest.approx(1e-4, rel=1e-3)
    assert found.pulse_width_s is found.snr_db is None


@pytest.mark.parametrize("pri_s", [1e-5, 2e-3, 4e-3, 9.5e-3])
@pytest.mark.parametrize("snr_db", [-3, 30])
def test_a_sweep_gives_one_emitter_at_its_own_period(find, pri_s, snr_db):
    [found] = find(Radar(waveform=Lfm(bandwidth_hz=1e6), pri_s=pri_s, snr_db=snr_db))
    assert found.pri_s == pytest.approx(pri_s, rel=1e-3)


def test_pulses_with_a_random_phase_and_carrier_are_found(find):
    [found] = find(CHIRP.replace(phase="random", hop_hz=1e6, offset_hz=0))
    assert found.pri_s == pytest.approx(CHIRP.pri_s, rel=1e-3)
    assert not found.coherent


def test_a_stagger_gives_its_frame_and_levels(find):
    levels_s = (1.1e-3, 1.7e-3, 1.3e-3)
    [found] = find(Radar(pri_s=levels_s, pulse_width_s=1e-5, offset_hz=2e5, snr_db=6))
    assert found.pri_s == pytest.approx(sum(levels_s), rel=1e-3)
    assert found.pri_levels_s == pytest.approx(levels_s, abs=2e-6)


def test_a_jittered_train_gives_its_mean(find):
    [found] = find(Radar(pri_s=1e-3, pulse_width_s=1e-5, jitter=0.2, snr_db=12, phase="random"))
    assert found.jittered
    assert found.pri_s == pytest.approx(1e-3, rel=0.04)


def test_one_short_burst_is_found(find):
    burst = Radar(pri_s=2e-4, pulse_width_s=2e-6, pulses=25, start_s=0.061, snr_db=3, phase="free")
    [found] = find(burst, count=1_000_000, rate_hz=1e7)
    assert found.pri_s == pytest.approx(2e-4, rel=1e-3)
    assert found.snr_db == pytest.approx(3, abs=1.5)


def test_a_strong_radar_does_not_hide_weak_ones(find):
    code = Radar(waveform=Barker(length=13), pri_s=7.77e-4, pulse_width_s=6.5e-5, snr_db=12)
    weak = Radar(waveform=Lfm(bandwidth_hz=8e5), pri_s=3.1e-4, offset_hz=-2e5, snr_db=-8)
    found = find(CHIRP.replace(snr_db=22), code, weak)
    assert [m.pri_s for m in found] == pytest.approx([3.1e-4, 7.77e-4, 1.2345e-3], rel=1e-3)


@pytest.mark.parametrize("snr_db", [-5, -2, 3])
def test_radars_whose_periods_share_a_multiple_keep_their_own_measurements(find, snr_db):
    sweep = Radar(waveform=Lfm(bandwidth_hz=2e5), pri_s=1e-3, offset_hz=7.5e5, snr_db=-12)
    search = Radar(waveform=Lfm(bandwidth_hz=1e6), pri_s=3.5e-3, pulse_width_s=2e-4, snr_db=snr_db)
    found = find(sweep, search)
    assert [m.pulse_width_s for m in found] == pytest.approx([1e-3, 2e-4], rel=0.1)
    assert found[0].offset_hz == pytest.approx(7.5e5, abs=5e4)


def test_long_pulses_that_overlap_in_time_keep_their_own_bands(find):
    lower = Radar(waveform=Lfm(bandwidth_hz=2.5e6), pri_s=8.157e-4, pulse_width_s=2.4e-4)
    upper = lower.replace(pri_s=1.3193e-3, pulse_width_s=4e-4, offset_hz=1e7, snr_db=0)
    found = find(lower.replace(offset_hz=-1e7, snr_db=0), upper, count=5_000_000, rate_hz=5e7)
    assert [m.offset_hz for m in found] == pytest.approx([-1e7, 1e7], abs=3e5)
    assert [m.bandwidth_hz for m in found] == pytest.approx([2.5e6] * 2, rel=0.2)


@pytest.mark.parametrize(("width_s", "late_s"), [(1e-4, 0), (1e-4, 5e-4), (None, 0)])
def test_the_same_pri_in_separate_bands_is_two_signals(find, width_s, late_s):
    upper = CHIRP.replace(offset_hz=5e5, pulse_width_s=width_s)
    found = find(upper, upper.replace(offset_hz=-5e5, start_s=late_s))
    assert [m.pri_s for m in found] == pytest.approx([CHIRP.pri_s] * 2, rel=1e-3)
    assert sorted(m.offset_hz for m in found) == pytest.approx([-5e5, 5e5], abs=5e4)


def test_the_two_tones_of_one_code_are_one_signal(find):
    assert (
        len(find(Radar(waveform=Fsk(tones=2, hops=32, spacing_hz=8e5), pri_s=1e-3, snr_db=0))) == 1
    )


def test_a_poor_receiver_is_quiet_and_still_hears(find):
    receiver = Impairments(
        dc_db=10,
        spurs=[Spur(offset_hz=hz, snr_db=-10, drift_hz=200) for hz in (-7e5, -1.3e5, 4.1e5)],
        roll_off=RollOff(),
        gain_steps=[GainStep(at_s=0.04, gain_db=3)],
        impulses=Impulses(rate_hz=300, snr_db=20),
        iq_gain_db=1,
        quantiser=Quantiser(bits=4, noise_lsb=0.8),
    )
    assert find(receiver=receiver) == []
    [found] = find(CHIRP, receiver=receiver)
    assert found.pri_s == pytest.approx(CHIRP.pri_s, rel=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_traffic_is_no_radar_but_a_radar_in_it_is(find, kind):
    traffic = draw_traffic(np.random.default_rng(11), RATE_HZ, kind).replace(snr_db=8)
    assert find(traffic) == []
    [found] = find(traffic, CHIRP.replace(snr_db=9))
    assert found.pri_s == pytest.approx(CHIRP.pri_s, rel=1e-3)


@pytest.mark.parametrize("rate_hz", [1e5, 1e8])
def test_the_shortest_capture_gets_an_answer(find, rate_hz):
    period_s = 550.5 / rate_hz if rate_hz > 1e7 else 200.5 / rate_hz
    radar = Radar(waveform=Lfm(bandwidth_hz=rate_hz / 2), pri_s=period_s, snr_db=0)
    assert find(count=4096, rate_hz=rate_hz) == []
    [found] = find(radar, count=4096, rate_hz=rate_hz)
    assert found.pri_s == pytest.approx(period_s, rel=2e-3)


def test_a_shorter_capture_gets_the_reason(detector):
    with pytest.raises(BadInput, match="4095 samples are too few"):
        detector.analyse(from_complex(white_noise(0, 0, 4095)), RATE_HZ)


def test_a_dead_receiver_has_no_noise_floor(detector):
    result = detector.analyse(np.full((10_000, 2), 127, np.uint8), 1e5)
    assert result.noise_floor_dbfs is None
    assert result.detections == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["huge", "tiny", "one sample", "tone", "no noise", "half silent"])
def test_odd_samples_give_a_finite_score(detector, kind):
    signal = white_noise(5, 0, 200_000)
    match kind:
        case "huge":
            signal[123_456] = 3e38
        case "tiny":
            signal *= np.float32(1e-30)
        case "one sample":
            signal[1:] = 0
        case "tone":
            signal = np.exp(0.37j * np.arange(len(signal)))
        case "no noise":
            signal[:] = 0
            CHIRP.add_to(signal, RATE_HZ)
        case "half silent":
            signal[:130_000] = 0
    result = detector.analyse(from_complex(signal), RATE_HZ)
    assert np.isfinite([result.score, *result.spectrum_dbfs]).all()
    assert len(result.detections) == (kind == "no noise")


def test_noise_floor_and_clipping_are_reported(detector):
    signal = white_noise(6, 0, 200_000, 1e-3)
    result = detector.analyse(from_complex(signal, np.int16), RATE_HZ)
    assert result.noise_floor_dbfs == pytest.approx(-30, abs=0.2)
    assert result.clipped_fraction == 0
    # Each of I and Q is beyond one standard deviation 32 % of the time.
    loud = detector.analyse(from_complex(signal * np.float32(2000**0.5), np.int16), RATE_HZ)
    assert loud.clipped_fraction == pytest.approx(1 - 0.683**2, abs=0.02)
