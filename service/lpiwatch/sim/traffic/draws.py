"""Random traffic of every kind, scaled so that it falls in a receiver's band."""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field

from lpiwatch.sim.antenna import Fading
from lpiwatch.sim.keyed import log_uniform, pick
from lpiwatch.sim.traffic.channel import Echo
from lpiwatch.sim.traffic.digital import Packets
from lpiwatch.sim.traffic.fm import Fm
from lpiwatch.sim.traffic.keying import LINE_CODES, Frames, FskLink, ModeS, Ook
from lpiwatch.sim.traffic.linear import Ofdm, Psk
from lpiwatch.sim.traffic.lte import BLOCKS, Lte
from lpiwatch.sim.traffic.nbiot import NbIot

Traffic = Annotated[
    Fm | FskLink | Ook | Psk | Ofdm | Lte | NbIot | ModeS, Field(discriminator="kind")
]
Rng = np.random.Generator

# Frames that recur faster than LTE's do are, to a receiver, a coded radar.
SHORTEST_FRAME_S = 0.011


def draw_traffic(rng: Rng, rate_hz: float, kind: str | None = None) -> Traffic:
    """Draw one of KINDS, from 8 dB under the noise to 35 dB over it within its own band."""
    traffic, bandwidth_hz = _DRAWS[kind or pick(rng, KINDS)](rng, rate_hz)
    room_hz = abs(rate_hz - bandwidth_hz) / 2 + 0.1 * min(rate_hz, bandwidth_hz)
    centred = isinstance(traffic, ModeS) or rng.random() < (0.6 if bandwidth_hz > rate_hz else 0.3)
    tuning_hz = min(rate_hz * 0.03, 60e3)  # how far off a cheap oscillator is
    delay_s = min(8 / min(bandwidth_hz, rate_hz), 5e-6)
    echoes = [
        Echo(delay_s=rng.uniform(0, delay_s), gain_db=rng.uniform(-20, -1), phase_deg=angle)
        for angle in rng.uniform(0, 360, rng.integers(4))
    ]
    fading = Fading(depth_db=log_uniform(rng, 0.3, 5), time_s=log_uniform(rng, 0.01, 1))
    return traffic.replace(
        snr_db=rng.uniform(-8, 35) + 10 * math.log10(min(bandwidth_hz / rate_hz, 1)) * rng.random(),
        offset_hz=rng.uniform(-1, 1) * (tuning_hz if centred else room_hz),
        clock_error=rng.normal() * log_uniform(rng, 1e-7, 5e-5),
        echoes=echoes,
        fading=fading if rng.random() < 0.4 else None,
    )


def _bandwidth_hz(rng: Rng, rate_hz: float, narrowest_hz: float, widest_hz: float) -> float:
    widest_hz = min(widest_hz, rate_hz)
    return log_uniform(rng, min(max(narrowest_hz, rate_hz / 2000), widest_hz / 2), widest_hz)


def _packets(rng: Rng, shortest_s: float, longest_s: float, bandwidth_hz: float) -> Packets:
    return Packets(
        length_s=log_uniform(rng, shortest_s, max(shortest_s, longest_s)),
        duty=log_uniform(rng, 0.08, 0.95),
        senders=int(log_uniform(rng, 1, 8)),
        level_spread_db=rng.uniform(0, 25),
        carrier_spread_hz=bandwidth_hz * log_uniform(rng, 1e-4, 0.05),
    )


def _frames(rng: Rng, bit_s: float, periodic: bool) -> Frames:
    bits = round(log_uniform(rng, 24, 600))
    if periodic:
        bits = max(bits, math.ceil(log_uniform(rng, 1, 5) * SHORTEST_FRAME_S / bit_s))
    return Frames(
        preamble_bits=min(pick(rng, [0, 8, 16, 32, 64, 128]), bits // 3),
        sync_bits=pick(rng, [8, 16, 32]),
        payload_bits=bits,
        changing=rng.choice([0, 0.1, 0.5, 1]) if bits * bit_s >= SHORTEST_FRAME_S else 1,
    )


def _fm(rng: Rng, rate_hz: float) -> tuple[Traffic, float]:
    dynamics_db = rng.uniform(0, 20)
    if rng.random() < 0.6:
        pilot_share = 0.09 * (rng.random() < 0.8)
        fm = Fm(deviation_hz=rng.uniform(30e3, 75e3), pilot_share=pilot_share)
    else:  # voice, perhaps with a squelch tone below it
        fm = Fm(
            deviation_hz=log_uniform(rng, 2e3, 25e3),
            audio_hz=rng.uniform(2.5e3, 6e3),
            pilot_hz=rng.uniform(67, 254),
            pilot_share=0.15 * (rng.random() < 0.5),
        )
    return fm.replace(dynamics_db=dynamics_db), 2 * (fm.deviation_hz + fm.audio_hz)


def _fsk(rng: Rng, rate_hz: float) -> tuple[Traffic, float]:
    index = float(rng.choice([0.5, 1, log_uniform(rng, 0.3, 2), log_uniform(rng, 1, 15)]))
    bandwidth_hz = _bandwidth_hz(rng, rate_hz, 2e3, 3e6)
    baud, line_code = bandwidth_hz / (index + 1), pick(rng, ["nrz", "manchester"])
    bursty, bit_s = rng.random() < 0.45, len(LINE_CODES[line_code][0]) / baud
    frames = _frames(rng, bit_s, not bursty) if bursty or rng.random() < 0.7 else None
    link = FskLink(
        baud=baud,
        index=index,
        line_code=line_code,
        bandwidth_time=rng.uniform(0.3, 1) if rng.random() < 0.6 else None,
        frames=frames,
        packets=_packets(rng, 1e-9, 1e-9, bandwidth_hz) if bursty else None,  # one frame each
    )
    return link, bandwidth_hz


def _ook(rng: Rng, rate_hz: float) -> tuple[Traffic, float]:
    baud, line_code = log_uniform(rng, 1e3, min(rate_hz / 4, 200e3)), pick(rng, list(LINE_CODES))
    bit_s, repeats = len(LINE_CODES[line_code][0]) / baud, pick(rng, [1, 3, 6])
    frames = _frames(rng, bit_s, repeats > 1)
    length_s = repeats * frames.bits * bit_s if repeats > 1 else 1e-9
    ook = Ook(
        baud=baud,
        line_code=line_code,
        frames=frames,
        pause_chips=int(rng.integers(4, 40)),
        packets=_packets(rng, length_s, length_s, 10 * baud).replace(duty=rng.uniform(0.4, 0.95)),
    )
    return ook, 2 * baud


def _psk(rng: Rng, rate_hz: float) -> tuple[Traffic, float]:
    bandwidth_hz, roll_off = _bandwidth_hz(rng, rate_hz, 5e3, 50e6), rng.uniform(0.1, 0.6)
    baud = bandwidth_hz / (1 + roll_off)
    psk = Psk(
        baud=baud,
        order=pick(rng, [2, 4, 4, 8, 16, 64]),
        roll_off=roll_off,
        preamble_symbols=pick(rng, [0, 16, 32, 64]),
        packets=_packets(rng, 100 / baud, 0.02, bandwidth_hz) if rng.random() < 0.5 else None,
    )
    return psk, bandwidth_hz


def _ofdm(rng: Rng, rate_hz: float) -> tuple[Traffic, float]:
    bandwidth_hz = _bandwidth_hz(rng, 1.5 * rate_hz, rate_hz / 20, 80e6)
    subcarriers = int(min(log_uniform(rng, 24, 7000), max(24, bandwidth_hz / 250)))
    spacing_hz = bandwidth_hz / subcarriers
    ofdm = Ofdm(
        spacing_hz=spacing_hz,
        subcarriers=subcarriers,
        prefix=rng.choice([1 / 4, 1 / 8, 1 / 16, 1 / 32]),
        order=pick(rng, [4, 16, 64]),
        packets=_packets(rng, 8 / spacing_hz, 0.02, spacing_hz) if rng.random() < 0.2 else None,
    )
    return ofdm, bandwidth_hz


def _wifi(rng: Rng, rate_hz: float) -> tuple[Traffic, float]:
    """True to scale from 10 MS/s up, and slowed down below that."""
    spacing_hz = 312.5e3 if rate_hz >= 10e6 else rate_hz * rng.uniform(0.3, 1.5) / 52
    packets = _packets(rng, 8 / spacing_hz, min(500 / spacing_hz, 0.02), 4 * spacing_hz)
    return Ofdm(spacing_hz=spacing_hz, packets=packets), 52 * spacing_hz


def _lte(rng: Rng, rate_hz: float) -> tuple[Traffic, float]:
    lte = Lte(
        bandwidth_hz=rng.choice(list(BLOCKS), p=[0.1, 0.1, 0.15, 0.25, 0.1, 0.3]),
        load=rng.choice([0, log_uniform(rng, 0.005, 0.2), rng.random(), 1], p=[0.2, 0.4, 0.3, 0.1]),
        tdd=pick(rng, [0, 1, 1, 2, 2, 2, 3, 4, 5, 6]) if rng.random() < 0.4 else None,
        special_symbols=pick(rng, [3, 3, 9, 10, 11, 12]),
        ports=pick(rng, [1, 2, 2, 2, 4]),
        cells=pick(rng, [1, 1, 2, 2, 3]),
        pilot_boost_db=rng.choice([0, 0, 3, 6]),
    )
    return lte, 0.9 * lte.bandwidth_hz


def _nbiot(rng: Rng, rate_hz: float) -> tuple[Traffic, float]:
    return NbIot(tones=pick(rng, [0, 0, 1, 1, 3, 6, 12]), duty=rng.uniform(0.2, 1)), 180e3


def _mode_s(rng: Rng, rate_hz: float) -> tuple[Traffic, float]:
    packets = Packets(
        duty=min(log_uniform(rng, 0.003, 3), 0.98),
        senders=int(log_uniform(rng, 1, 60)),
        level_spread_db=rng.uniform(3, 30),
        carrier_spread_hz=log_uniform(rng, 20e3, 600e3),
    )
    return ModeS(packets=packets), 2e6


_DRAWS: dict[str, Callable[[Rng, float], tuple[Traffic, float]]] = {
    "fm": _fm,
    "fsk": _fsk,
    "ook": _ook,
    "psk": _psk,
    "ofdm": _ofdm,
    "wifi": _wifi,
    "lte": _lte,
    "nbiot": _nbiot,
    "mode_s": _mode_s,
}
KINDS = tuple(_DRAWS)
