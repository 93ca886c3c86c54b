import numpy as np
import pytest

from lpiwatch.detection.results import Measurement
from lpiwatch.iq.samples import to_complex
from lpiwatch.scan.baseband import baseband
from lpiwatch.scan.extraction import extract_probe
from lpiwatch.scan.probe import Probe
from lpiwatch.scan.readings import read_power
from lpiwatch.sim.waveforms import Barker, Plain
from support.dwells import CHIRP, DWELL, NOISE, RATE_HZ, dwell, measurement

HOPPER = CHIRP.replace(waveform=Plain(), pulse_width_s=20e-6, hop_hz=1e6, phase="random")


def snr_db(samples, probe):
    """Return the mean reading and its floor, over the noise."""
    return 10 * np.log10(read_power(samples, probe).mean(axis=0) / NOISE)


def probe_of(radar, level_db, *others, **options):
    samples = dwell(0, (radar, level_db), *others, **options)
    return extract_probe(samples, RATE_HZ, measurement(radar, level_db))[0]


@pytest.mark.parametrize("decimation", [1, 7])
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_baseband_matches_plain_mixing(decimation, dtype):
    samples = dwell(0, (CHIRP, 10), dtype=dtype)[:8000]
    signal = to_complex(samples).astype(complex)
    mixed = (signal - signal.mean()) * np.exp(-2j * np.pi * 0.123 * np.arange(8000))
    expected = mixed[: 8000 // decimation * decimation].reshape(-1, decimation).mean(axis=1)
    np.testing.assert_allclose(baseband(samples, 0.123, decimation), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("radar", "level_db", "matched"),
    [
        pytest.param(CHIRP, -11, True, id="chirp"),
        pytest.param(CHIRP.replace(phase="free", offset_hz=313e3), -11, True, id="off centre"),
        pytest.param(CHIRP.replace(phase="random"), -7, True, id="random phase"),
        pytest.param(CHIRP.replace(pri_s=1e-3, pulse_width_s=None), -15, True, id="continuous"),
        pytest.param(CHIRP.replace(pri_s=(1e-3, 1.3e-3, 1.7e-3)), -5, True, id="staggered"),
        pytest.param(CHIRP.replace(pri_s=40e-6, pulse_width_s=20e-6), -15, True, id="fast"),
        pytest.param(CHIRP.replace(jitter=0.1), 3, False, id="jittered"),
        pytest.param(HOPPER, 3, False, id="hopping"),
    ],
)
def test_a_probe_follows_the_power_of_later_dwells(radar, level_db, matched):
    probe = Probe.unpack(probe_of(radar, level_db).pack())
    assert (probe.template is not None) == matched
    weak, strong = (
        snr_db(dwell(n, (radar, level_db + up)), probe)[0] for n, up in [(7, 0), (9, 20)]
    )
    assert weak == pytest.approx(level_db, abs=2)
    assert strong - weak == pytest.approx(20, abs=1)
    silence, floor = snr_db(dwell(11), probe)
    assert silence == pytest.approx(floor, abs=1.5)
    assert floor < level_db - 8


def test_readings_go_on_far_below_the_detection_limit():
    assert snr_db(dwell(50, (CHIRP, -20)), probe_of(CHIRP, 0))[0] == pytest.approx(-20, abs=1.5)


def test_a_probe_needs_nothing_but_the_pri():
    seen = Measurement(pri_s=CHIRP.frame_s * 1.001)
    probe, _ = extract_probe(dwell(0, (CHIRP, -6)), RATE_HZ, seen)
    assert probe.period == pytest.approx(CHIRP.frame_s * RATE_HZ, abs=0.05)
    assert snr_db(dwell(3), probe)[1] < -22


@pytest.mark.parametrize("waveform", [CHIRP.waveform, Barker(length=13)])
def test_a_stronger_radar_in_the_same_band_does_not_leak_in(waveform):
    neighbour = (CHIRP.replace(pri_s=2.3e-3, waveform=waveform), 20)
    probe = probe_of(CHIRP, -8, neighbour)
    present = snr_db(dwell(4, (CHIRP, -8), neighbour), probe)[0]
    assert present == pytest.approx(-8, abs=2)
    assert snr_db(dwell(5, neighbour), probe)[0] < present - 10


def test_dc_and_a_spur_do_not_become_the_template():
    faults = 3 + np.exp(0.4j * np.arange(DWELL))
    probe = probe_of(CHIRP, -8, plus=faults)
    assert snr_db(dwell(2, (CHIRP, -8), plus=faults), probe)[0] == pytest.approx(-8, abs=1)
    assert snr_db(dwell(3, plus=faults), probe)[0] < -21


@pytest.mark.parametrize(
    ("samples", "seen"),
    [
        pytest.param(dwell(0), Measurement(), id="no PRI"),
        pytest.param(dwell(0)[:20_000], measurement(CHIRP, 0), id="too few pulses"),
        pytest.param(np.zeros((DWELL, 2), np.int16), measurement(CHIRP, 0), id="silence"),
    ],
)
def test_there_is_no_probe_without_pulses_to_work_with(samples, seen):
    assert extract_probe(samples, RATE_HZ, seen) is None


def test_odd_measurements_of_noise_give_finite_readings():
    rng = np.random.default_rng(1)
    for _ in range(60):
        pri_s = 16 / RATE_HZ * 200 ** rng.random()
        known = {
            "pulse_width_s": pri_s * rng.choice([1, 0.01 ** rng.random()]),
            "offset_hz": rng.uniform(-1e6, 1e6),
            "bandwidth_hz": 2e6 * 0.001 ** rng.random(),
        }
        seen = Measurement(
            pri_s=pri_s,
            jittered=rng.random() < 0.2,
            coherent=rng.random() < 0.5,
            **{name: value for name, value in known.items() if rng.random() < 0.7},
        )
        samples = dwell(0)[: rng.integers(4096, 30_000)]
        if found := extract_probe(samples, RATE_HZ, seen):
            assert np.isfinite(found[1]).all()
            assert np.isfinite(read_power(samples[:4096], found[0])).all()
            assert np.isfinite(read_power(np.zeros_like(samples), found[0])).all()
