"""Random dwells for training: receivers, traffic and radars, alone and together."""

import math
from dataclasses import dataclass

import numpy as np

from lpiwatch.detection.dwell import dwell_samples
from lpiwatch.detection.pacf.geometry import FAST_WINDOW_S, Geometry
from lpiwatch.detection.results import MIN_DWELL_SAMPLES
from lpiwatch.iq.samples import Samples, from_complex
from lpiwatch.lab.detector.radars import draw_margin_db, draw_radar, limit_snr_db
from lpiwatch.sim.impairments import Impairments, Ripple, Spur, draw_impairments
from lpiwatch.sim.keyed import log_uniform
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.phasor import Signal
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.radar_draws import (
    draw_waveform,
)
from lpiwatch.sim.traffic.draws import KINDS, draw_traffic

SMALL_RATES_HZ = (1e5, 4e5)
# Every feature is relative to noise, so most dwells can be at the rates that cost least.
RATE_RANGES_HZ = {(1e5, 1e6): 0.35, (1e6, 4e6): 0.5, (4e6, 2e7): 0.125, (2e7, 1e8): 0.025}
COMMON_RATES_HZ = (1e5, 2.5e5, 1e6, 1.92e6, 2e6, 2.048e6, 2.4e6, 3.84e6, 4e6, 1e7, 2e7, 5e7)
TRAFFIC_KINDS = (*KINDS, "lte", "lte", "nbiot", "fsk")  # more of those most like radar


@dataclass(frozen=True, slots=True)
class Scenario:
    samples: Samples
    geometry: Geometry
    radars: list[Radar]


def draw_scenario(rng: np.random.Generator, contents: str) -> Scenario:
    """`contents` has any of the words receiver, traffic and radars, and small for a low rate."""
    rate_hz, count = _draw_size(rng, small="small" in contents)
    signal = white_noise(draw_seed(rng), 0, count)
    if "traffic" in contents:
        for _ in range(rng.choice([1, 1, 1, 2, 3])):
            traffic = draw_traffic(rng, rate_hz, str(rng.choice(TRAFFIC_KINDS)))
            traffic.add_to(signal, rate_hz, start=int(rng.integers(1 << 24)), seed=draw_seed(rng))
    background = mean_power(signal)
    radars: list[Radar] = []
    if "radars" in contents:
        for _ in range(rng.choice([1, 1, 1, 1, 2, 3])):
            radar = draw_radar(rng, rate_hz, count / rate_hz)
            radars.append(_add_radar(rng, signal, rate_hz, radar, background))
    if rng.random() < (0.9 if "receiver" in contents else 0.5):
        impair(rng, signal, rate_hz)
    # Short windows at any rate teach what the highest rates look like, for much less work.
    window_s = FAST_WINDOW_S if rate_hz > 1e6 and rng.random() < 0.12 else None
    return Scenario(from_complex(signal), Geometry.of(count, rate_hz, window_s), radars)


def draw_noise(rng: np.random.Generator, rate_hz: float, count: int, *, impaired: bool) -> Samples:
    signal = white_noise(draw_seed(rng), 0, count)
    if impaired:
        impair(rng, signal, rate_hz)
    return from_complex(signal)


def draw_receiver(
    rng: np.random.Generator, rate_hz: float, count: int, impaired: bool = True
) -> Scenario:
    samples = draw_noise(rng, rate_hz, count, impaired=impaired)
    return Scenario(samples, Geometry.of(count, rate_hz), [])


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))


def mean_power(signal: Signal) -> float:
    """Return the power without DC."""
    return float(np.vdot(signal, signal).real / len(signal) - abs(signal.mean()) ** 2)


def impair(rng: np.random.Generator, signal: Signal, rate_hz: float) -> None:
    """Pass `signal`, whose noise has power 1, through a random receiver."""
    receiver = draw_impairments(rng, rate_hz, len(signal) / rate_hz)
    spurs, ripples = list(receiver.spurs), list(receiver.ripples)
    if rng.random() < 0.2:
        spurs += related_spurs(rng, rate_hz)
    if rng.random() < 0.2:  # a switching supply
        frequency_hz, depth = rate_hz * log_uniform(rng, 0.02, 0.45), log_uniform(rng, 0.005, 0.2)
        ripples.append(
            Ripple(frequency_hz=frequency_hz, depth=depth, harmonics=int(rng.integers(1, 4)))
        )
    receiver = Impairments(**{**dict(receiver), "spurs": spurs, "ripples": ripples})
    # The gain is set for what comes in, so that a strong signal is not always clipped.
    level = max(1.0, mean_power(signal) * log_uniform(rng, 0.3, 10)) if receiver.quantiser else 1.0
    receiver.apply(signal, rate_hz, seed=draw_seed(rng), noise_power=level)


def related_spurs(rng: np.random.Generator, rate_hz: float) -> list[Spur]:
    """Draw the products of a few clocks: scattered lines, some of them on a common grid."""
    steps_hz = rate_hz * np.array(
        [log_uniform(rng, 0.002, 0.15) for _ in range(rng.integers(1, 4))]
    )
    centre_hz, level_db = rng.choice([0, rng.uniform(-0.4, 0.4)]) * rate_hz, rng.uniform(-35, -5)
    spurs = []
    for step_hz in steps_hz:
        reach = int(rng.choice([3, 8, 0.5 * rate_hz / step_hz + 3]))
        for order in np.unique(rng.integers(-reach, reach + 1, rng.integers(3, 12))):
            offset_hz = (centre_hz + order * step_hz + rate_hz / 2) % rate_hz - rate_hz / 2
            spurs.append(Spur(offset_hz=offset_hz, snr_db=level_db - rng.uniform(0, 15)))
    return spurs


def _draw_size(rng: np.random.Generator, *, small: bool) -> tuple[float, int]:
    ranges = list(RATE_RANGES_HZ)
    low_hz, high_hz = ranges[rng.choice(len(ranges), p=list(RATE_RANGES_HZ.values()))]
    if small:
        low_hz, high_hz = SMALL_RATES_HZ
    common_hz = [rate_hz for rate_hz in COMMON_RATES_HZ if low_hz <= rate_hz < high_hz]
    rate_hz = rng.choice(common_hz) if rng.random() < 0.5 else log_uniform(rng, low_hz, high_hz)
    count = dwell_samples(rate_hz)
    if small and rng.random() < 0.3:  # a very short capture, at any rate
        return log_uniform(rng, 1e5, 1e8), round(log_uniform(rng, MIN_DWELL_SAMPLES, 12_000))
    if rng.random() < (0.2 if rate_hz < 1e7 else 0.45):
        count = round(log_uniform(rng, MIN_DWELL_SAMPLES, count))
    return float(rate_hz), count


def _add_radar(
    rng: np.random.Generator, signal: Signal, rate_hz: float, radar: Radar, background: float
) -> Radar:
    duration_s = len(signal) / rate_hz
    snr_db = limit_snr_db(radar, rate_hz, duration_s) + draw_margin_db(rng)
    if background > 1.2:
        background_db = 10 * math.log10(background)
        near_traffic = background_db + rng.uniform(-6, 8)
        snr_db = (
            near_traffic if rng.random() < 0.4 else snr_db + background_db * rng.uniform(0.5, 1)
        )
    radar = radar.replace(snr_db=min(snr_db, 60))
    seed = draw_seed(rng)
    if len(signal) < 600_000 and rng.random() < 0.12:
        # A receiver whose filter lets in aliases, so that no two periods are sampled alike.
        oversampled = np.zeros(2 * len(signal), np.complex64)
        radar.add_to(oversampled, 2 * rate_hz, seed=seed)
        signal += oversampled[::2]
        return radar
    radar.add_to(signal, rate_hz, seed=seed)
    if rng.random() < 0.12:  # an echo
        late_s = radar.start_s + log_uniform(rng, 1 / rate_hz, radar.frame_s / 20 + 2 / rate_hz)
        echo = radar.replace(start_s=late_s, snr_db=min(snr_db, 60) - rng.uniform(3, 25))
        echo.add_to(signal, rate_hz, seed=seed)
    elif radar.pulse_width_s is None and rng.random() < 0.2:
        _add_constellation(rng, signal, rate_hz, radar, min(snr_db, 60))
    return radar


def _add_constellation(
    rng: np.random.Generator, signal: Signal, rate_hz: float, radar: Radar, snr_db: float
) -> None:
    """Add codes of the same period with other Doppler shifts, whose PACFs beat with each other."""
    for _ in range(rng.integers(1, 5)):
        bandwidth_hz = min(radar.bandwidth_hz, rate_hz / 2)
        radar.replace(
            waveform=draw_waveform(rng, "random_code", radar.width_s, bandwidth_hz),
            offset_hz=radar.offset_hz + rng.uniform(-4, 4) / radar.frame_s,
            phase="free",
            snr_db=snr_db - rng.uniform(0, 8),
        ).add_to(signal, rate_hz, seed=draw_seed(rng))
