"""Power histories simulated directly, without the samples behind them.

A reading is modelled as the service takes it: the mean of a cell's pulses at the right lag, or
the highest lag of noise if that is more. `lab.scan.from_iq` checks this against real readings.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lpiwatch.scan.history import CELL_S, MAX_CELLS, History
from lpiwatch.scan.readings import noise_peak
from lpiwatch.sim.antenna import Antenna, Fading

DWELL_CELLS = 2
SEARCH_S = 60.0  # a radar that is not detected in this time is left out
MAX_POINTS_PER_CELL = 14
ROUGHNESS_POINTS = 2048


@dataclass(frozen=True, slots=True)
class Chain:
    """From a sample's SNR to a reading. The defaults are for the scan paper's radar at 2 MS/s."""

    gain_db: float = 25.5  # 400 samples in a pulse, less what a noisy template loses
    pulses: int = 14  # in a cell
    lags: float = 7000.0
    detection_db: float = -11.0  # the SNR at which a dwell is detected half of the time


@dataclass(frozen=True, slots=True)
class Scenario:
    radar: Antenna
    own: Antenna
    snr_db: float  # with both antennas facing
    seed: int
    fading: Fading | None = None
    roughness_db: float | None = None  # random lobes of a real aperture, relative to the beam
    wobble: float = 0.0  # rms error of the radar's speed, as in wind
    chain: Chain = Chain()


@dataclass(frozen=True, slots=True)
class Trace:
    """Readings from the first detection on, in units of the noise, NaN in a gap."""

    detected_s: float
    power: NDArray[np.float64]
    floor: NDArray[np.float64]

    def history(self, length_s: float) -> History:
        """Return the history as it stands `length_s` after the first detection."""
        end = round(length_s / CELL_S)
        kept = slice(max(0, end - MAX_CELLS), end)
        return History.of(self.power[kept], self.floor[kept])


def first_detection_s(scenario: Scenario) -> float | None:
    for from_s, span_s in ((0.0, 10.0), (10.0, SEARCH_S - 10.0)):  # most are found early
        if len(found := np.flatnonzero(_detected(scenario, snr(scenario, from_s, span_s)))):
            return from_s + int(found[0]) * DWELL_CELLS * CELL_S
    return None


def trace(
    scenario: Scenario, detected_s: float, length_s: float, extra: np.ndarray | float = 0.0
) -> Trace:
    """Simulate the readings. `extra` is SNR per cell that leaks in from other emitters."""
    chain, rng = scenario.chain, np.random.default_rng([scenario.seed, 1])
    level = (snr(scenario, detected_s, length_s) + extra) * 10 ** (chain.gain_db / 10)
    level += rng.normal(size=len(level)) * np.sqrt((1 + 2 * level) / chain.pulses)
    floor = noise_peak(chain.pulses, chain.lags)
    spread = noise_peak(chain.pulses, math.e * chain.lags) - floor
    power = np.maximum(level, floor + spread * (rng.gumbel(size=len(level)) - 0.5))
    return Trace(detected_s, power, np.full_like(power, floor))


def snr(scenario: Scenario, from_s: float, length_s: float) -> NDArray[np.float64]:
    """Return the mean SNR of a sample in each cell."""
    radar = scenario.radar
    times = from_s + (np.arange(round(length_s / CELL_S)) + 0.5) * CELL_S
    slow = 10 ** (scenario.snr_db / 10) * scenario.own.gain(times)
    if scenario.fading is not None:
        slow *= np.interp(times, times[::2], scenario.fading.gain(times[::2], scenario.seed))
    periods_s = [p for p in (radar.period_s, *(c.period_s for c in radar.changes)) if p]
    beam_s = min(periods_s, default=1e3) * (radar.beamwidth_deg or 8.0) / 360
    points = min(math.ceil(8 * CELL_S / beam_s), MAX_POINTS_PER_CELL, scenario.chain.pulses)
    rng = np.random.default_rng([scenario.seed, 0])
    speed, phase = rng.uniform(0.1, 0.6), rng.uniform(0, 2 * np.pi)
    times += scenario.wobble * 2**0.5 / speed * np.sin(speed * times + phase)
    times = times[:, None] + ((np.arange(points) + 0.5) / points - 0.5) * CELL_S
    gain = radar.gain(times)
    if scenario.roughness_db is not None and radar.period_s:
        harmonics = min(int(300 / (radar.beamwidth_deg or 8.0)), ROUGHNESS_POINTS // 4)
        series = rng.normal(size=(2 * harmonics, 2)) @ (1, 1j) / (4 * harmonics) ** 0.5
        errors = np.fft.fft(series, ROUGHNESS_POINTS) * 10 ** (scenario.roughness_db / 20)
        at = (radar.angle_deg(times) * (ROUGHNESS_POINTS / 360)).astype(np.int64)
        gain = np.abs(np.sqrt(gain) + errors[at % ROUGHNESS_POINTS]) ** 2
    return slow * gain.mean(axis=1)


def _detected(scenario: Scenario, cells: np.ndarray) -> NDArray[np.bool_]:
    dwells = cells[: len(cells) // DWELL_CELLS * DWELL_CELLS].reshape(-1, DWELL_CELLS).mean(axis=1)
    return dwells > 10 ** (scenario.chain.detection_db / 10)
