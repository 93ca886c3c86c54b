"""The radars that the detector is trained on, at strengths around its limit and far above."""

import math

import numpy as np

from lpiwatch.detection.pacf.geometry import FAST_RATE_HZ, MAX_PRI_S, MIN_PRI_S, MIN_PRI_SAMPLES
from lpiwatch.sim.antenna import Antenna
from lpiwatch.sim.keyed import log_uniform
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.radar_draws import FAMILIES, draw_waveform

HELD_OUT_FAMILIES = ("nlfm", "frank", "p1", "p2", "p3", "p4")
TRAINED_FAMILIES = tuple(family for family in FAMILIES if family not in HELD_OUT_FAMILIES)
STYLES = {"continuous": 0.26, "pulsed": 0.36, "burst": 0.2, "staggered": 0.1, "jittered": 0.08}
ROUND_PRIS_S = (1e-4, 2e-4, 2.5e-4, 5e-4, 1e-3, 1e-3, 1.25e-3, 2e-3, 2.5e-3, 4e-3, 5e-3)
MIN_DUTY = 5e-4
MAX_FAST_CONTINUOUS_PRI_S = 2.5e-3


def draw_radar(
    rng: np.random.Generator,
    rate_hz: float,
    duration_s: float,
    style: str | None = None,
    families: tuple[str, ...] = TRAINED_FAMILIES,
) -> Radar:
    """Draw a radar from anywhere in the detector's coverage, without an SNR."""
    style = style or str(rng.choice(list(STYLES), p=list(STYLES.values())))
    pri_s = _draw_pri(rng, rate_hz, duration_s, style)
    width_s = None
    if style != "continuous":
        narrowest_s = max(MIN_DUTY * pri_s, 1 / rate_hz, min(0.5e-6, pri_s / 10))
        widest_s = max(narrowest_s, pri_s * (0.9 if style == "pulsed" else 0.15))
        width_s = log_uniform(rng, narrowest_s, widest_s)
        if style == "pulsed" and rng.random() < 0.5:
            width_s = pri_s * rng.choice([0.05, 0.5, *rng.uniform(0.1, 0.9, 2)])
            width_s = max(width_s, narrowest_s)
    length_s = width_s or pri_s
    bandwidth_hz = rate_hz * log_uniform(rng, 0.02, 0.95)
    modulated = [family for family in families if family != "plain"]
    plain = width_s is not None and (width_s * bandwidth_hz < 4 or rng.random() < 0.25)
    if length_s * rate_hz > 1500 and width_s is None:  # 13 chips would be a mere tone
        modulated = [family for family in modulated if family != "barker"]
    family = "plain" if plain else str(rng.choice(modulated))
    if family in ("lfm", "triangle") and rng.random() < 0.15:
        bandwidth_hz = rate_hz * log_uniform(rng, 1, 4)  # seen only as it crosses the band
    bandwidth_hz = max(bandwidth_hz, min(8 / length_s, 0.9 * rate_hz))
    radar = Radar(
        name=family,
        waveform=draw_waveform(rng, family, length_s, bandwidth_hz),
        pri_s=pri_s,
        pulse_width_s=width_s,
        phase=rng.choice(["locked", "free", "random"][: 2 if width_s is None else 3]),
        start_s=-rng.uniform(0, pri_s),
    )
    room_hz = max(0.0, 0.95 * rate_hz - radar.bandwidth_hz)
    hop_hz = room_hz * rng.random() if radar.phase == "random" and rng.random() < 0.35 else 0.0
    radar = radar.replace(hop_hz=hop_hz, offset_hz=(room_hz - hop_hz) * rng.uniform(-0.5, 0.5))
    return _with_timing(rng, radar, duration_s, style)


def limit_snr_db(radar: Radar, rate_hz: float, duration_s: float) -> float:
    """Return roughly the lowest SNR at which any detector of this kind could find `radar`."""
    pulses = max(1, len(radar.pulse_times_s(0, duration_s)))
    width = radar.width_s * rate_hz * min(1, rate_hz / radar.bandwidth_hz)
    samples = duration_s * rate_hz
    duty = min(0.999, width * len(radar.levels_s) / (radar.frame_s * rate_hz))
    limits = [(8 / math.sqrt(pulses * width * (1 - duty))) + 12 / (pulses * width)]
    if duty < 0.02 or radar.pulses:
        limits[0] = max(limits[0], 2.2 / math.sqrt(width) + 1.5 / width)
    if radar.jitter > 0.005:
        limits[0] = 6 / math.sqrt(width) + 12 / width
    elif radar.phase != "random":
        few_peaks = 1 + radar.frame_s / 6e-3
        limits.append(3.5 * few_peaks * math.sqrt(samples) / (pulses * width))
    return 10 * math.log10(min(limits))


def draw_margin_db(rng: np.random.Generator) -> float:
    """Draw how far above its limit a radar is."""
    low, high = [(-1, 7), (7, 20), (20, 50)][rng.choice(3, p=[0.5, 0.3, 0.2])]
    return rng.uniform(low, high)


def _draw_pri(rng: np.random.Generator, rate_hz: float, duration_s: float, style: str) -> float:
    shortest_s = max(MIN_PRI_S, MIN_PRI_SAMPLES / rate_hz)
    longest_s = min(MAX_PRI_S, duration_s / (3 if style in ("continuous", "pulsed") else 8))
    if style == "continuous" and rate_hz >= FAST_RATE_HZ:
        longest_s = min(longest_s, MAX_FAST_CONTINUOUS_PRI_S)
    if style in ("burst", "staggered", "jittered") or rng.random() < 0.3:
        shortest_s = max(shortest_s, min(100e-6, longest_s / 4))
    if style == "continuous" and rng.random() < 0.25:  # only one or two peaks fit in a window
        shortest_s = max(shortest_s, longest_s / 3)
    round_s = [pri_s for pri_s in ROUND_PRIS_S if shortest_s <= pri_s <= longest_s]
    if round_s and rng.random() < 0.2:  # as cellular frames have, so these alone prove nothing
        return float(rng.choice(round_s) * (1 + rng.normal(0, 1e-5)))
    return log_uniform(rng, shortest_s, max(shortest_s, longest_s))


def _with_timing(rng: np.random.Generator, radar: Radar, duration_s: float, style: str) -> Radar:
    pri_s = radar.frame_s
    if style == "staggered":
        shares = 1 + rng.uniform(-1, 1, rng.choice([2, 2, 3, 3, 4, 5])) * rng.uniform(0.1, 0.5)
        frame_s = min(pri_s * len(shares), rng.uniform(0.6, 1.05) * MAX_PRI_S, duration_s / 4)
        levels_s = shares / shares.sum() * max(frame_s, pri_s)
        width_s = min(radar.width_s, levels_s.min() / 4)
        radar = radar.replace(pri_s=tuple(levels_s), pulse_width_s=width_s)
    elif style == "jittered":
        jitter = log_uniform(rng, 0.01, 0.3)
        radar = radar.replace(jitter=jitter, jitter_accumulates=bool(rng.random() < 0.7))
    elif rng.random() < 0.15:  # a clock that wanders
        radar = radar.replace(jitter=log_uniform(rng, 1e-6, 2e-3 if pri_s < 5e-5 else 2e-5))
    if style == "burst" or (style in ("staggered", "jittered") and rng.random() < 0.35):
        frames = round(log_uniform(rng, 2 if style == "burst" else 8, 45))
        radar = radar.replace(pulses=frames * len(radar.levels_s))
        slack_s = max(0.0, duration_s - radar.burst_s)
        return radar.replace(start_s=rng.uniform(0, slack_s))
    if rng.random() < 0.25:  # a beam that passes during the dwell
        period_s, beam_deg = log_uniform(rng, 2, 30), log_uniform(rng, 1, 10)
        start_deg = rng.uniform(-0.5, 0.5) * (beam_deg + 360 * duration_s / period_s)
        start_deg -= 180 * duration_s / period_s
        antenna = Antenna(period_s=period_s, beamwidth_deg=beam_deg, start_deg=start_deg)
        return radar.replace(antenna=antenna)
    return radar
