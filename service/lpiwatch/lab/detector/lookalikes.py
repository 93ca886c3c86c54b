"""Dwells from the border between radars and the rest, which random scenarios seldom reach."""

import numpy as np

from lpiwatch.detection.dwell import dwell_samples
from lpiwatch.detection.pacf.geometry import Geometry
from lpiwatch.iq.samples import from_complex
from lpiwatch.lab.detector.scenarios import (
    Scenario,
    draw_receiver,
    draw_seed,
    impair,
    related_spurs,
)
from lpiwatch.sim.impairments import Impairments, Impulses, Quantiser, RollOff, Spur
from lpiwatch.sim.keyed import log_uniform
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.phasor import Signal
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.radar_draws import draw_waveform
from lpiwatch.sim.traffic.draws import draw_traffic

Rng = np.random.Generator
Drawn = tuple[Signal, float, list[Radar]]


def draw_lookalike(rng: Rng) -> Scenario:
    draws = {_distorted_tones: 0.3, _many_spurs: 0.25, _telemetry: 0.33, _sweep: 0.07, _codes: 0.05}
    signal, rate_hz, radars = list(draws)[rng.choice(len(draws), p=list(draws.values()))](rng)
    return Scenario(from_complex(signal), Geometry.of(len(signal), rate_hz), radars)


def _noise(rng: Rng) -> tuple[Signal, float]:
    """Mostly at the lowest rates, which cost least."""
    rate_hz = 1e5 * log_uniform(rng, 1, 3 if rng.random() < 0.85 else 30)
    return white_noise(draw_seed(rng), 0, dwell_samples(rate_hz)), rate_hz


def _distorted_tones(rng: Rng) -> Drawn:
    """The harmonics of an overdriven tone fold into the band as an even comb."""
    signal, rate_hz = _noise(rng)
    spurs = [
        Spur(
            offset_hz=rate_hz * rng.choice([-1, 1]) * log_uniform(rng, 0.002, 0.5),
            snr_db=rng.uniform(3, 28) - 15 * rng.random() * number,
            drift_hz=rate_hz * log_uniform(rng, 1e-8, 1e-4),
        )
        for number in range(rng.choice([1, 1, 1, 2, 3]))
    ]
    quantiser = Quantiser(
        bits=int(rng.choice([2, 3, 4, 8])),
        noise_lsb=log_uniform(rng, 0.15, 1.5),
        level_at_zero=bool(rng.integers(2)),
    )
    Impairments(
        spurs=tuple(spurs),
        quantiser=quantiser,
        dc_db=rng.uniform(-30, 10),
        iq_gain_db=rng.uniform(-1, 1),
        clip_db=rng.uniform(2, 20) if rng.random() < 0.4 else None,
    ).apply(signal, rate_hz, seed=draw_seed(rng))
    return signal, rate_hz, []


def _many_spurs(rng: Rng) -> Drawn:
    """Spurs beat with each other in the envelope, and some fall on a grid by chance."""
    signal, rate_hz = _noise(rng)
    strongest_db = rng.uniform(-20, 5)
    spurs = [
        Spur(offset_hz=rate_hz * rng.uniform(-0.5, 0.5), snr_db=strongest_db - rng.uniform(0, 18))
        for _ in range(rng.integers(2, 25))
    ]
    for spur in spurs[: rng.integers(4)]:  # sidebands, as a supply's ripple gives an oscillator
        step_hz = rate_hz * log_uniform(rng, 1e-3, 0.05)
        spurs += [
            Spur(
                offset_hz=spur.offset_hz + order * step_hz, snr_db=spur.snr_db - rng.uniform(0, 12)
            )
            for order in (-1, 1)[: rng.integers(1, 3)]
        ]
    if rng.random() < 0.3:
        spurs += related_spurs(rng, rate_hz)
    Impairments(spurs=tuple(spurs)).apply(signal, rate_hz, seed=draw_seed(rng))
    impair(rng, signal, rate_hz)
    return signal, rate_hz, []


def _telemetry(rng: Rng) -> Drawn:
    """Preambles, keyed bursts and hopping tones repeat for a while, as a radar does."""
    signal, rate_hz = _noise(rng)
    traffic = draw_traffic(rng, rate_hz, str(rng.choice(["fsk", "fsk", "ook", "ook", "nbiot"])))
    traffic.add_to(signal, rate_hz, start=int(rng.integers(1 << 24)), seed=draw_seed(rng))
    if rng.random() < 0.3:
        impair(rng, signal, rate_hz)
    return signal, rate_hz, []


def _sweep(rng: Rng) -> Drawn:
    """A few sweeps of a nearby FMCW radar, with its echoes, shaped by the receiver's passband."""
    pri_s = rng.choice([5e-4, 1e-3, 2e-3, log_uniform(rng, 2e-4, 2.4e-3)])
    duration_s = pri_s * log_uniform(rng, 5, 40)
    rate_hz = min(log_uniform(rng, 1e5, 8e5) / duration_s, 1e8)
    signal = white_noise(draw_seed(rng), 0, round(duration_s * rate_hz))
    bandwidth_hz = rate_hz * log_uniform(rng, 0.15, 1.5)
    radar = Radar(
        waveform=draw_waveform(rng, str(rng.choice(["lfm", "triangle"])), pri_s, bandwidth_hz),
        pri_s=pri_s * (1 + rng.normal(0, 2e-5)),
        offset_hz=rate_hz * rng.uniform(-0.25, 0.25),
        start_s=-rng.uniform(0, pri_s),
        phase=rng.choice(["locked", "free"]),
        snr_db=(snr_db := rng.uniform(-10, 25)),
    )
    radar.add_to(signal, rate_hz)
    for _ in range(rng.integers(3)):  # an echo, or the part that differs from sweep to sweep
        radar.replace(
            start_s=radar.start_s + log_uniform(rng, 0.3, 300) / rate_hz,
            phase=rng.choice([radar.phase, "random"]),
            snr_db=snr_db - rng.uniform(3, 20),
        ).add_to(signal, rate_hz, seed=draw_seed(rng))
    passband = RollOff(
        edge_db=rng.uniform(1, 20), flat=rng.uniform(0, 0.9), tilt_db=rng.uniform(-8, 8)
    )
    Impairments(roll_off=passband).apply(signal, rate_hz)
    if rng.random() < 0.5:
        impair(rng, signal, rate_hz)
    return signal, rate_hz, [radar]


def _codes(rng: Rng) -> Drawn:
    """Weak phase codes with one round period and several Doppler shifts, as from satellites."""
    rate_hz, pri_s = log_uniform(rng, 5e5, 5e6), rng.choice([1e-3, 1e-3, 2e-3, 4e-3, 5e-4])
    signal = white_noise(draw_seed(rng), 0, dwell_samples(rate_hz))
    chip_rate_hz, centre_hz = rate_hz * rng.uniform(0.1, 0.6), rate_hz * rng.uniform(-0.2, 0.2)
    strongest_db = 10 * np.log10(rng.uniform(5, 30) / np.sqrt(len(signal)))
    for number in range(rng.integers(1, 8)):
        radar = Radar(
            waveform=draw_waveform(rng, "random_code", pri_s, chip_rate_hz),
            pri_s=pri_s * (1 + rng.normal(0, 1e-6)),
            offset_hz=centre_hz + rng.uniform(-5e3, 5e3),
            start_s=-rng.uniform(0, pri_s),
            phase="free",
            snr_db=strongest_db - (rng.uniform(0, 8) if number else 0),
        )
        radar.add_to(signal, rate_hz)
    if rng.random() < 0.7:
        impair(rng, signal, rate_hz)
    return signal, rate_hz, [radar]


def draw_fast_receiver(rng: Rng) -> Scenario:
    """A poor receiver at a higher rate, where fainter spurs and ripple stand out of the noise."""
    rate_hz = float(
        rng.choice([1e6, 2e6, 2.4e6, 4e6, 1e7, 5e7], p=[0.2, 0.3, 0.2, 0.12, 0.16, 0.02])
    )
    return draw_receiver(rng, rate_hz, dwell_samples(rate_hz))


def draw_busy_receiver(rng: Rng) -> Scenario:
    """Dozens of spurs from a few clocks, which give a receiver's highest scores."""
    rate_hz = float(rng.choice([4e5, 1e6, 2e6, 1e7], p=[0.2, 0.2, 0.55, 0.05]))
    signal = white_noise(draw_seed(rng), 0, dwell_samples(rate_hz))
    Impairments(spurs=tuple(related_spurs(rng, rate_hz))).apply(
        signal, rate_hz, seed=draw_seed(rng)
    )
    impair(rng, signal, rate_hz)
    return Scenario(from_complex(signal), Geometry.of(len(signal), rate_hz), [])


def draw_comb(rng: Rng) -> Scenario:
    """A few spurs of like power on one grid: of all that a receiver adds, most like a radar."""
    rate_hz = float(rng.choice([1e5, 4e5, 2e6, 1e7], p=[0.4, 0.25, 0.33, 0.02]))
    signal = white_noise(draw_seed(rng), 0, dwell_samples(rate_hz))
    step_hz, centre_hz = rate_hz * log_uniform(rng, 0.002, 0.07), rate_hz * rng.uniform(-0.4, 0.4)
    reach, level_db = int(rng.choice([3, 3, 5, 8, 8, 14])), rng.uniform(-32, -5)
    orders = np.unique(rng.integers(-reach, reach + 1, rng.integers(5, 13)))
    offsets_hz = (centre_hz * rng.integers(2) + orders * step_hz + rate_hz / 2) % rate_hz
    spread_db = rng.uniform(7, 15)
    spurs = [
        Spur(offset_hz=offset_hz - rate_hz / 2, snr_db=level_db - rng.uniform(0, spread_db))
        for offset_hz in offsets_hz
    ]
    Impairments(spurs=tuple(spurs)).apply(signal, rate_hz, seed=draw_seed(rng))
    if rng.random() < 0.7:
        impair(rng, signal, rate_hz)
    return Scenario(from_complex(signal), Geometry.of(len(signal), rate_hz), [])


def draw_impulses(rng: Rng) -> Scenario:
    """Many weak impulses, some of which fall into step by chance."""
    rate_hz = float(rng.choice([2e6, 1e7], p=[0.4, 0.6]))
    signal = white_noise(draw_seed(rng), 0, dwell_samples(rate_hz))
    impulses = Impulses(
        rate_hz=log_uniform(rng, 50, 3000),
        snr_db=rng.uniform(4, 18),
        decay_s=log_uniform(rng, 1, 30) / rate_hz,
    )
    passband = RollOff(edge_db=log_uniform(rng, 1, 40), flat=rng.uniform(0, 0.9))
    receiver = Impairments(impulses=impulses, roll_off=passband if rng.random() < 0.4 else None)
    receiver.apply(signal, rate_hz, seed=draw_seed(rng))
    return Scenario(from_complex(signal), Geometry.of(len(signal), rate_hz), [])
