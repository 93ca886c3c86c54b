"""Real recordings, in the folders `quiet`, `comms` and `repeating`."""

from functools import cache
from pathlib import Path

import numpy as np

from lpiwatch.detection.dwell import dwell_samples
from lpiwatch.iq.samples import to_complex
from lpiwatch.lab.detector.experiments.rig import Rig, confirmed, emitters
from lpiwatch.lab.detector.scenarios import draw_seed, mean_power
from lpiwatch.lab.report import Check, Checks, Proportion, at_least
from lpiwatch.lab.trials import Trials
from lpiwatch.sim.keyed import log_uniform
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.phasor import Signal
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.waveforms import Lfm
from lpiwatch.sources.open import SourceOptions, open_source

# The periods of the public recordings that the docs name.
KNOWN_PRIS_S = {
    "pluto_fmcw": 1e-3,
    "gps_l1": 1e-3,
    "sawtooth_chirp": 8.97e-6,
    "swept_pulses": 9.09e-6,
}
LIMIT_RANGE_DB = (-20.0, 12.0)
MAX_PENALTY_DB = 2.0


def quiet(trials: Trials, rig: Rig, folder: Path) -> Checks:
    rows = []
    for path in _captures(folder / "quiet"):
        count = sum(len(result.detections) for result in rig.analyse(*_read(path)))
        rows.append(Check(f"{path.stem}: detections", count, "0", count == 0))
        limits_db = rig.run(trials, f"limit in {path.stem}", _limits_db, path)
        real_db, white_db = np.quantile(limits_db, 0.9, axis=0)
        penalty_db = float(real_db - white_db)
        work = f"{path.stem}: more SNR needed than in white noise, for Pd 0.9"
        rows.append(Check(work, f"{penalty_db:+.1f} dB", "<= 2 dB", penalty_db <= MAX_PENALTY_DB))
    return Checks("Quiet receivers", rows, "The added radar is as under traffic, below.")


def comms(trials: Trials, rig: Rig, folder: Path) -> Checks:
    rows = []
    for path in _captures(folder / "comms"):
        signal, rate_hz = _read(path)
        found = emitters(rig.analyse(signal, rate_hz), rate_hz)
        result = f"{confirmed(found)} confirmed, {len(found) - confirmed(found)} tentative"
        rows.append(Check(f"{path.stem}: emitters", result, "0 confirmed", not confirmed(found)))
        work = f"{path.stem}: an added radar"
        rows.append(at_least(work, Proportion.of(rig.run(trials, work, _found_in, path)), 0.9))
    note = "A chirp of 5 % duty, PRI 0.2 to 5 ms, whose pulses have the recording's mean power."
    return Checks("Real traffic", rows, note)


def repeating(rig: Rig, folder: Path) -> Checks:
    rows = []
    for path in _captures(folder / "repeating"):
        signal, rate_hz = _read(path)
        pris_s = [e.measurement.pri_s or 0 for e in emitters(rig.analyse(signal, rate_hz), rate_hz)]
        known_s = KNOWN_PRIS_S.get(path.stem)
        met = len(pris_s) == 1 and (known_s is None or abs(pris_s[0] / known_s - 1) <= 0.01)
        result = ", ".join(f"{pri_s * 1e6:.2f} us" for pri_s in pris_s) or "none"
        target = "one emitter" + (f" at {known_s * 1e6:g} us" if known_s else "")
        rows.append(Check(path.stem, result, target, met))
    return Checks("Real repeating signals", rows)


def _captures(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.sigmf-meta"), *folder.glob("*.wav")])


@cache
def _read(path: Path) -> tuple[Signal, float]:
    source = open_source(str(path), SourceOptions())
    parts = [(to_complex(block.samples), block.clock.rate_hz) for block in source.blocks() if block]
    source.close()
    return np.concatenate([part for part, _ in parts]), parts[0][1]


def _one_dwell(rng: np.random.Generator, path: Path) -> tuple[Signal, float, float, Radar]:
    """Draw a dwell of a recording, and a radar to add; also return its rate and mean power."""
    signal, rate_hz = _read(path)
    count = min(len(signal), dwell_samples(rate_hz))
    start = int(rng.integers(len(signal) - count + 1))
    pri_s, bandwidth_hz = log_uniform(rng, 0.2e-3, 5e-3), rate_hz * rng.uniform(0.1, 0.5)
    radar = Radar(
        waveform=Lfm(bandwidth_hz=bandwidth_hz),
        pri_s=pri_s,
        pulse_width_s=0.05 * pri_s,
        offset_hz=(0.8 * rate_hz - bandwidth_hz) * rng.uniform(-0.5, 0.5),
        start_s=-rng.uniform(0, pri_s),
        snr_db=0,
    )
    return signal[start : start + count], rate_hz, _mean_power(path), radar


@cache
def _mean_power(path: Path) -> float:
    return mean_power(_read(path)[0])


def _found_in(rng: np.random.Generator, rig: Rig, path: Path) -> bool:
    dwell, rate_hz, power, radar = _one_dwell(rng, path)
    return rig.found(dwell, rate_hz, radar, draw_seed(rng), power) is not None


def _limits_db(rng: np.random.Generator, rig: Rig, path: Path) -> list[float]:
    dwell, rate_hz, power, radar = _one_dwell(rng, path)
    white = white_noise(draw_seed(rng), 0, len(dwell), power)
    return [rig.limit_db(noise, rate_hz, radar, LIMIT_RANGE_DB, power) for noise in (dwell, white)]
