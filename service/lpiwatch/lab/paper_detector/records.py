"""The paper's records: one to three PRIs of a train from its Table 2, in white noise."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from lpiwatch.detection.paper_features import pooled_db
from lpiwatch.sim.fields import power_ratio
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.phasor import Signal
from lpiwatch.sim.radar_draws import PAPER_FAMILIES, PAPER_RATE_HZ, draw_paper_train

SNR_RANGE_DB = (-20, 10)
ACQUISITION_PRIS = (1, 3)


def draw_length(rng: np.random.Generator, pri_s: float) -> int:
    return round(rng.uniform(*ACQUISITION_PRIS) * pri_s * PAPER_RATE_HZ)


def draw_noise(rng: np.random.Generator, count: int) -> Signal:
    return white_noise(int(rng.integers(2**63)), 0, count)


def draw_clean(
    rng: np.random.Generator, family: str, duty: float | None = None, width_s: float | None = None
) -> Signal:
    """Return a record without noise, with pulses of power 1. It begins anywhere in the PRI."""
    radar = draw_paper_train(rng, family, duty, width_s)
    signal = np.zeros(draw_length(rng, radar.frame_s), np.complex64)
    start = int(rng.uniform(1, 2) * radar.frame_s * PAPER_RATE_HZ)
    radar.add_to(signal, PAPER_RATE_HZ, start=start, seed=int(rng.integers(2**63)), snr_db=0)
    return signal


def at_snr(clean: Signal, noise: Signal, snr_db: float) -> Signal:
    return noise + np.float32(power_ratio(snr_db / 2)) * clean


def draw_pair(rng: np.random.Generator) -> Signal:
    """Return a training record of noise, and the same noise with a signal, as (2, samples)."""
    clean = draw_clean(rng, str(rng.choice(PAPER_FAMILIES)))
    noise = draw_noise(rng, len(clean))
    return np.stack([noise, at_snr(clean, noise, rng.uniform(*SNR_RANGE_DB))])


def pacf_features(records: Signal) -> NDArray[np.float32]:
    """As the service computes them, but for any length, without planning a transform for each."""
    powers = np.abs(scipy.fft.fft(records)) ** 2
    return pooled_db(scipy.fft.rfft(powers), records.shape[1])


def pair_features(rng: np.random.Generator) -> NDArray[np.float32]:
    return pacf_features(draw_pair(rng))
