"""Radars from the corners of the coverage, which random scenarios seldom reach."""

import numpy as np

from lpiwatch.detection.dwell import DEFAULT_DWELL_S, dwell_samples
from lpiwatch.detection.pacf.geometry import (
    FAST_WINDOW_S,
    MAX_PRI_S,
    MIN_PRI_S,
    MIN_PRI_SAMPLES,
    Geometry,
)
from lpiwatch.iq.samples import from_complex
from lpiwatch.lab.detector.lookalikes import Rng
from lpiwatch.lab.detector.radars import (
    MAX_FAST_CONTINUOUS_PRI_S,
    ROUND_PRIS_S,
    TRAINED_FAMILIES,
    draw_radar,
    limit_snr_db,
)
from lpiwatch.lab.detector.scenarios import (
    TRAFFIC_KINDS,
    Scenario,
    draw_seed,
    impair,
    mean_power,
)
from lpiwatch.sim.keyed import log_uniform
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.radar_draws import (
    PAPER_FAMILIES,
    PAPER_RATE_HZ,
    TEST_SIGNALS,
    draw_paper_train,
    draw_test_signal,
    draw_waveform,
)
from lpiwatch.sim.traffic.draws import draw_traffic
from lpiwatch.sim.waveforms import Lfm

MIN_BURST_PULSES = 5  # fewer fall into step by chance too often


def draw_faint(rng: Rng) -> Scenario:
    """A radar near its limit at a low rate, where dwells cost little."""
    rate_hz = float(rng.choice([2e6, log_uniform(rng, 1e5, 4e6)]))
    radar = draw_radar(rng, rate_hz, DEFAULT_DWELL_S, "pulsed" if rng.random() < 0.4 else None)
    if rng.random() < 0.25:
        radar = _long_chirps(rng, rate_hz)
    return _near_its_limit(rng, radar, rate_hz, (-1.5, 5))


def draw_clear(rng: Rng) -> Scenario:
    """A steady radar well above its limit, where even the odd ones must not be missed."""
    rate_hz = float(rng.choice([2e6, log_uniform(rng, 2e5, 4e6)]))
    style = "continuous" if rng.random() < 0.6 else "pulsed"
    radar = draw_radar(rng, rate_hz, DEFAULT_DWELL_S, style).replace(antenna=None)
    return _near_its_limit(rng, radar, rate_hz, (4, 26))


def draw_clear_and_uneven(rng: Rng) -> Scenario:
    """Clear pulses that are jittered, staggered or few, as packets and impulses are too."""
    rate_hz = log_uniform(rng, 1e5, 5e6)
    style = str(rng.choice(["jittered", "burst", "staggered"], p=[0.6, 0.25, 0.15]))
    radar = draw_radar(rng, rate_hz, DEFAULT_DWELL_S, style).replace(antenna=None)
    if radar.pulses and radar.pulses < MIN_BURST_PULSES:
        radar = radar.replace(pulses=MIN_BURST_PULSES)
    return _near_its_limit(rng, radar, rate_hz, (4, 30))


def draw_faint_chirps(rng: Rng) -> Scenario:
    rate_hz = float(rng.choice([2e6, log_uniform(rng, 1e5, 4e6)]))
    return _near_its_limit(rng, _long_chirps(rng, rate_hz), rate_hz, (-1.5, 1.5))


def _long_chirps(rng: Rng, rate_hz: float) -> Radar:
    """As from a surveillance radar."""
    pri_s = log_uniform(rng, 5e-4, 6e-3)
    return Radar(
        waveform=Lfm(bandwidth_hz=rate_hz * rng.uniform(0.1, 0.8)),
        pri_s=pri_s,
        pulse_width_s=pri_s * log_uniform(rng, 0.02, 0.2),
        phase=rng.choice(["locked", "free", "random"]),
        start_s=-rng.uniform(0, pri_s),
    )


def draw_faint_and_fast(rng: Rng) -> Scenario:
    """A dense train or a continuous wave near its limit, at a high rate."""
    if rng.random() < 0.55:
        radar = draw_paper_train(rng, str(rng.choice(PAPER_FAMILIES)))
        radar = radar.replace(phase=str(rng.choice(["locked", "random"])))
    else:
        radar = draw_radar(rng, PAPER_RATE_HZ, DEFAULT_DWELL_S, "continuous")
    return _near_its_limit(rng, radar.replace(antenna=None), PAPER_RATE_HZ, (-2, 5))


def draw_burst(rng: Rng) -> Scenario:
    """One burst of a public test signal, which an end of the dwell may cut."""
    name = str(rng.choice([*TEST_SIGNALS, "fcc0", "fcc1", "etsi5", "etsi5", "etsi5", "etsi6"]))
    radar = draw_test_signal(rng, name, record_s=DEFAULT_DWELL_S)
    if rng.random() < 0.55:
        outside_s = radar.burst_s * rng.uniform(0, 0.5)
        late_s = DEFAULT_DWELL_S - radar.burst_s + outside_s
        radar = radar.replace(start_s=rng.choice([-outside_s, late_s]))
    return _near_its_limit(rng, radar, 10e6, (0, 6))


def _near_its_limit(
    rng: Rng, radar: Radar, rate_hz: float, margins_db: tuple[float, float]
) -> Scenario:
    signal = white_noise(draw_seed(rng), 0, dwell_samples(rate_hz))
    margin_db = rng.uniform(*margins_db) if rng.random() < 0.88 else rng.uniform(5, 35)
    snr_db = limit_snr_db(radar, rate_hz, DEFAULT_DWELL_S) + margin_db
    radar.add_to(signal, rate_hz, seed=draw_seed(rng), snr_db=snr_db)
    if rng.random() < 0.15:
        impair(rng, signal, rate_hz)
    return Scenario(from_complex(signal), Geometry.of(len(signal), rate_hz), [radar])


def draw_level_with_traffic(rng: Rng) -> Scenario:
    """Pulses about as strong as the traffic around them."""
    rate_hz = float(rng.choice([1e5, 2.5e5, 1.92e6, log_uniform(rng, 1e5, 3e6)]))
    signal = white_noise(draw_seed(rng), 0, dwell_samples(rate_hz))
    traffic = draw_traffic(rng, rate_hz, str(rng.choice(TRAFFIC_KINDS)))
    traffic.add_to(signal, rate_hz, start=int(rng.integers(1 << 24)), seed=draw_seed(rng))
    pri_s, bandwidth_hz = log_uniform(rng, 1.7e-4, 8e-3), rate_hz * rng.uniform(0.05, 0.7)
    width_s = pri_s * log_uniform(rng, 0.025, 0.2)
    family = "lfm" if width_s * bandwidth_hz < 8 else str(rng.choice(TRAINED_FAMILIES))
    radar = Radar(
        waveform=draw_waveform(rng, family, width_s, bandwidth_hz),
        pri_s=pri_s,
        pulse_width_s=width_s,
        offset_hz=(0.9 * rate_hz - bandwidth_hz) * rng.uniform(-0.5, 0.5),
        phase=rng.choice(["locked", "free", "random"], p=[0.45, 0.35, 0.2]),
        start_s=-rng.uniform(0, pri_s),
        snr_db=rng.uniform(-3, 5),
    )
    radar.add_to(signal, rate_hz, seed=draw_seed(rng), noise_power=mean_power(signal))
    if rng.random() < 0.4:
        impair(rng, signal, rate_hz)
    return Scenario(from_complex(signal), Geometry.of(len(signal), rate_hz), [radar])


def draw_fast_sweep(rng: Rng) -> Scenario:
    """A free-running oscillator's sweep, which can overdrive the receiver and alias."""
    rate_hz, count = log_uniform(rng, 1e6, 3e7), round(log_uniform(rng, 2e4, 6e5))
    pri_s = max(MIN_PRI_S, 30 / rate_hz) * log_uniform(rng, 1, 10)
    bandwidth_hz = rate_hz * log_uniform(rng, 0.4, 5)
    radar = Radar(
        waveform=draw_waveform(rng, str(rng.choice(["lfm", "triangle"])), pri_s, bandwidth_hz),
        pri_s=pri_s,
        jitter=log_uniform(rng, 1e-6, 3e-3),
        offset_hz=rate_hz * rng.uniform(-0.3, 0.3),
        phase=rng.choice(["locked", "free", "free", "random"][: 3 + (bandwidth_hz > rate_hz)]),
        snr_db=rng.uniform(0, 30),
    )
    signal, fine = white_noise(draw_seed(rng), 0, count), np.zeros(2 * count, np.complex64)
    radar.add_to(signal, rate_hz, seed=1)
    radar.add_to(fine, 2 * rate_hz, seed=1)
    signal += np.float32(rng.choice([0, rng.random()])) * fine[::2]
    if rng.random() < 0.8:
        impair(rng, signal, rate_hz)
    return Scenario(from_complex(signal), Geometry.of(len(signal), rate_hz), [radar])


def draw_short_period(rng: Rng) -> Scenario:
    """A period of few samples has few spectral lines, as a comb of spurs has."""
    rate_hz = float(rng.choice([2e6, log_uniform(rng, 1e5, 3e6)]))
    period = log_uniform(rng, MIN_PRI_SAMPLES, 80)
    period = round(period) if rng.random() < 0.25 else period
    bandwidth_hz = rate_hz * rng.uniform(8.5 / period, 0.95)
    width_s = period / rate_hz * rng.uniform(0.1, 0.9) if rng.random() < 0.3 else None
    radar = Radar(
        waveform=Lfm(bandwidth_hz=bandwidth_hz),
        pri_s=period / rate_hz,
        pulse_width_s=width_s,
        offset_hz=(0.95 * rate_hz - bandwidth_hz) * rng.uniform(-0.5, 0.5) * (rng.random() < 0.8),
        phase=rng.choice(["locked", "free"]),
    )
    return _near_its_limit(rng, radar, rate_hz, (3, 22))


def draw_slow_wave(rng: Rng) -> Scenario:
    """A continuous wave with few periods in a window, whose mirrored peaks suggest wrong ones."""
    rate_hz = float(rng.choice([2.5e5, 1e6, 2e6, 2.4e6, log_uniform(rng, 1e5, 8e6)]))
    window_s = FAST_WINDOW_S if rate_hz > 1e6 and rng.random() < 0.25 else None
    longest_s = MAX_FAST_CONTINUOUS_PRI_S if window_s else MAX_PRI_S
    pri_s = longest_s * (rng.uniform(0.3, 1) if rng.random() < 0.7 else log_uniform(rng, 0.03, 0.3))
    if rng.random() < 0.4:
        pri_s = rng.choice([p for p in (*ROUND_PRIS_S, 2e-3, 3e-3, 6e-3, 8e-3) if p <= longest_s])
        pri_s = max(pri_s, 5e-4)
    family = str(rng.choice(["lfm", "lfm", "lfm", "triangle", "random_code", "fsk", "costas"]))
    bandwidth_hz = rate_hz * (rng.uniform(0.1, 0.95) if rng.random() < 0.7 else 0.05)
    radar = Radar(
        waveform=draw_waveform(rng, family, pri_s, bandwidth_hz),
        pri_s=pri_s,
        offset_hz=(0.95 * rate_hz - bandwidth_hz) * rng.uniform(-0.5, 0.5),
        start_s=-rng.uniform(0, pri_s),
        phase=rng.choice(["locked", "free"]),
    )
    signal = white_noise(draw_seed(rng), 0, dwell_samples(rate_hz))
    snr_db = limit_snr_db(radar, rate_hz, DEFAULT_DWELL_S) + log_uniform(rng, 3, 50)
    radar.add_to(signal, rate_hz, seed=draw_seed(rng), snr_db=snr_db)
    if rng.random() < 0.3:
        impair(rng, signal, rate_hz)
    return Scenario(from_complex(signal), Geometry.of(len(signal), rate_hz, window_s), [radar])


def draw_crowd(rng: Rng) -> Scenario:
    """Several clear radars, so that the last is scored among the remains of the others."""
    rate_hz = float(rng.choice([5e5, 1e6, 2e6, 2e6, log_uniform(rng, 2e5, 4e6)]))
    signal = white_noise(draw_seed(rng), 0, dwell_samples(rate_hz))
    styles = rng.choice(
        [*["pulsed"] * 10, "continuous", "staggered", "jittered", "jittered", "burst"], 4
    )
    radars = [
        draw_radar(rng, rate_hz, DEFAULT_DWELL_S, s) for s in styles[: rng.choice([2, 3, 3, 4])]
    ]
    for radar in radars:
        limit_db = limit_snr_db(radar, rate_hz, DEFAULT_DWELL_S)
        snr_db = max(limit_db + rng.uniform(6, 15), rng.uniform(-10, 25))
        if radar.width_s > 0.85 * radar.frame_s:  # or nothing could be found beneath it
            snr_db = min(snr_db, rng.uniform(-8, 8))
        radar.add_to(signal, rate_hz, seed=draw_seed(rng), snr_db=snr_db)
    if rng.random() < 0.15:
        impair(rng, signal, rate_hz)
    return Scenario(from_complex(signal), Geometry.of(len(signal), rate_hz), radars)
