"""Dwells of simulated radars, and what a detector would say about them."""

import numpy as np

from lpiwatch.detection.results import Measurement
from lpiwatch.iq.samples import from_complex
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.waveforms import Lfm

RATE_HZ = 2e6
DWELL = 200_000
NOISE = 1e-4
CHIRP = Radar(waveform=Lfm(bandwidth_hz=1e6), pri_s=3.5003e-3, pulse_width_s=200e-6)


def dwell(index, *radars, dtype=np.int16, plus=0.0):
    """Each radar is a pair of a Radar and its SNR. `plus` is in units of the noise's amplitude."""
    signal = white_noise(5, index * DWELL, DWELL, NOISE)
    for radar, snr_db in radars:
        radar.add_to(signal, RATE_HZ, start=index * DWELL, noise_power=NOISE, snr_db=snr_db)
    return from_complex(signal + plus * NOISE**0.5, dtype)


def measurement(radar, snr_db, pri_error=5e-4):
    return Measurement(
        pri_s=radar.frame_s * (1 + pri_error),
        jittered=radar.jitter > 0,
        pulse_width_s=radar.width_s,
        offset_hz=radar.offset_hz,
        bandwidth_hz=radar.bandwidth_hz + radar.hop_hz,
        snr_db=snr_db,
        coherent=radar.phase != "random" and not radar.jitter,
    )
