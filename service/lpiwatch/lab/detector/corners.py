"""Radars from the corners of the coverage, which random scenarios seldom reach."""

import numpy as np

from lpiwatch.detection.dwell import DEFAULT_DWELL_S, dwell_samples
from lpiwatch.detection.pacf.geometry import FAST_WINDOW_S, MAX_PRI_S, MIN_PRI_S, Geometry
from lpiwatch.iq.samples import from_complex
from lpiwatch.lab.detector.lookalikes import Drawn, Rng
from lpiwatch.lab.detector.radars import (
    MAX_FAST_CONTINUOUS_PRI_S,
    ROUND_PRIS_S,
    draw_radar,
    limit_snr_db,
)
from lpiwatch.lab.detector.scenarios import (
    PUBLIC_RATES_HZ,
    Scenario,
    draw_public,
    draw_seed,
    impair,
)
from lpiwatch.sim.keyed import log_uniform
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.radar_draws import draw_test_signal, draw_waveform


def draw_faint(rng: Rng) -> Scenario:
    """A radar just above its limit at a high rate: costly, so rare among the random scenarios."""
    contents = str(rng.choice(["test signal", "paper train", "any"], p=[0.55, 0.2, 0.25]))
    rate_hz = PUBLIC_RATES_HZ.get(contents) or float(
        rng.choice([2e6, 1e7, 5e7], p=[0.45, 0.3, 0.25])
    )
    if contents == "any":
        style = "continuous" if rate_hz > 1e7 else None
        radar = draw_radar(rng, rate_hz, DEFAULT_DWELL_S, style)
    else:
        radar = draw_public(rng, contents)
    signal = white_noise(draw_seed(rng), 0, dwell_samples(rate_hz))
    snr_db = limit_snr_db(radar, rate_hz, DEFAULT_DWELL_S) + rng.uniform(1, 7)
    radar.add_to(signal, rate_hz, seed=draw_seed(rng), snr_db=snr_db)
    if rng.random() < 0.15:
        impair(rng, signal, rate_hz)
    return Scenario(from_complex(signal), Geometry.of(len(signal), rate_hz), [radar])


def draw_extreme(rng: Rng) -> Scenario:
    """A radar at either end of the coverage: very few, sparse pulses, or very fast sweeps."""
    signal, rate_hz, radars = (_cut_burst if rng.random() < 0.5 else _fast_sweep)(rng)
    return Scenario(from_complex(signal), Geometry.of(len(signal), rate_hz), radars)


def _cut_burst(rng: Rng) -> Drawn:
    rate_hz = PUBLIC_RATES_HZ["test signal"]
    radar = draw_test_signal(rng, str(rng.choice(["etsi5", "etsi5", "etsi6", "etsi6", "fcc1"])))
    outside_s = radar.burst_s * rng.uniform(0, 0.5)
    early = rng.random() < 0.5
    start_s = -outside_s if early else DEFAULT_DWELL_S - radar.burst_s + outside_s
    radar = radar.replace(start_s=start_s, snr_db=rng.uniform(1.5, 6))
    signal = white_noise(draw_seed(rng), 0, dwell_samples(rate_hz))
    radar.add_to(signal, rate_hz, seed=draw_seed(rng))
    return signal, rate_hz, [radar]


def _fast_sweep(rng: Rng) -> Drawn:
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
    return signal, rate_hz, [radar]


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
        [*["pulsed"] * 6, "continuous", "staggered", "jittered", "jittered", "burst"], 4
    )
    radars = [
        draw_radar(rng, rate_hz, DEFAULT_DWELL_S, s) for s in styles[: rng.choice([2, 3, 3, 4])]
    ]
    for radar in radars:
        snr_db = limit_snr_db(radar, rate_hz, DEFAULT_DWELL_S) + rng.uniform(6, 35)
        if radar.width_s > 0.6 * radar.frame_s:  # or nothing could be found beneath it
            snr_db = min(snr_db, rng.uniform(-8, 8))
        radar.add_to(signal, rate_hz, seed=draw_seed(rng), snr_db=snr_db)
    if rng.random() < 0.15:
        impair(rng, signal, rate_hz)
    return Scenario(from_complex(signal), Geometry.of(len(signal), rate_hz), radars)
