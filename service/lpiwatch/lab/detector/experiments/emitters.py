"""How well radars are measured and told apart."""

import numpy as np

from lpiwatch.detection.dwell import DEFAULT_DWELL_S, dwell_samples
from lpiwatch.detection.identity import MAX_MULTIPLE
from lpiwatch.lab.detector.experiments.rig import LIMIT_STEPS, Rig, emitters, matching
from lpiwatch.lab.detector.radars import draw_radar, limit_snr_db
from lpiwatch.lab.detector.scenarios import draw_seed
from lpiwatch.lab.report import Check, Checks, Proportion, at_least
from lpiwatch.lab.trials import Trials
from lpiwatch.sim.antenna import Antenna
from lpiwatch.sim.keyed import log_uniform
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.waveforms import Lfm

RATE_HZ = 2e6
LIMIT_RANGE_DB = (-4, 2**LIMIT_STEPS / 4 - 4)  # around the rough bound, in steps of 0.25 dB
TURNING_RATE_HZ, TURN_S, TURNS, TURNING_RUNS = 1e5, 30.0, 10, 10
DISTINCT_PRIS, MAX_DUTY = 0.01, 0.2


def measurements(trials: Trials, rig: Rig) -> Checks:
    runs = 1 if rig.quick else TURNING_RUNS
    exact = trials.run("PRI error", _pri_is_exact, 2 * rig.count, rig)
    turns = trials.run("ten turns", _emitters_of_one_radar, runs, rig)
    rows = [
        at_least(
            "PRI within 0.1 % or a sample, 6 dB above the radar's own limit",
            Proportion.of(map(bool, exact)),
            0.99,
        ),
        Check(
            "The same, of those detected",
            Proportion.of(e for e in exact if e is not None),
            "",
            None,
        ),
        at_least(
            "One id for ten turns of 30 s",
            Proportion.of(len(counts) == 1 and counts[0] >= _turns(rig) for counts in turns),
            1.0,
        ),
        Check(
            "The same, not counting emitters that were seen only once",
            Proportion.of(sum(count > 1 for count in counts) == 1 for counts in turns),
            "",
            None,
        ),
        at_least(
            "Three radars, 20 dB apart in all: three emitters with the right PRIs",
            Proportion.of(rig.run(trials, "three radars", _three_are_found, MAX_DUTY)),
            0.95,
        ),
        Check(
            "The same, with duties up to 90 %",
            Proportion.of(rig.run(trials, "three dense radars", _three_are_found, 0.9)),
            "",
            None,
        ),
    ]
    note = (
        "Steady pulsed and continuous radars from the whole coverage, at 2 MS/s. The three are "
        "pulsed, with up to 20 % duty, at 0, 10 and 20 dB in any bands, and are watched for 0.3 s."
    )
    return Checks("Measurements and emitters", rows, note)


def _steady_radar(rng: np.random.Generator) -> Radar:
    style = "pulsed" if rng.random() < 0.7 else "continuous"
    return draw_radar(rng, RATE_HZ, DEFAULT_DWELL_S, style).replace(antenna=None, jitter=0)


def _noise(rng: np.random.Generator, dwells: int = 1) -> np.ndarray:
    return white_noise(draw_seed(rng), 0, dwells * dwell_samples(RATE_HZ))


def _own_limit_db(rng: np.random.Generator, rig: Rig, radar: Radar) -> float:
    low_db, high_db = np.add(limit_snr_db(radar, RATE_HZ, DEFAULT_DWELL_S), LIMIT_RANGE_DB)
    noise = _noise(rng)
    if (limit_db := rig.limit_db(noise, RATE_HZ, radar, (low_db, high_db))) < high_db:
        return limit_db
    return rig.limit_db(noise, RATE_HZ, radar, (high_db, 2 * high_db - low_db))


def _pri_is_exact(rng: np.random.Generator, rig: Rig) -> bool | None:
    """Return None if the radar is missed."""
    radar = _steady_radar(rng)
    radar = radar.replace(snr_db=_own_limit_db(rng, rig, radar) + 6)
    found = rig.found(_noise(rng), RATE_HZ, radar, draw_seed(rng))
    if found is None or found.pri_s is None:
        return None
    return abs(found.pri_s - radar.frame_s) <= max(1e-3 * radar.frame_s, 1 / RATE_HZ)


def _turns(rig: Rig) -> int:
    return 2 if rig.quick else TURNS


def _emitters_of_one_radar(rng: np.random.Generator, rig: Rig) -> list[int]:
    """Return how often each was detected."""
    pri_s = log_uniform(rng, 1e-3, 5e-3)
    radar = Radar(
        waveform=Lfm(bandwidth_hz=TURNING_RATE_HZ / 2),
        pri_s=pri_s,
        pulse_width_s=pri_s / 10,
        snr_db=rng.uniform(10, 30),
        antenna=Antenna(period_s=TURN_S, start_deg=rng.uniform(0, 360)),
    )
    signal = white_noise(draw_seed(rng), 0, round(_turns(rig) * TURN_S * TURNING_RATE_HZ))
    radar.add_to(signal, TURNING_RATE_HZ, seed=draw_seed(rng))
    found = emitters(rig.analyse(signal, TURNING_RATE_HZ), TURNING_RATE_HZ)
    return [emitter.detection_count for emitter in found]


def _three_are_found(rng: np.random.Generator, rig: Rig, max_duty: float) -> bool:
    radars: list[Radar] = []
    while len(radars) < 3:
        radar = draw_radar(rng, RATE_HZ, DEFAULT_DWELL_S, "pulsed").replace(antenna=None, jitter=0)
        ratios = [max(r.frame_s / radar.frame_s, radar.frame_s / r.frame_s) for r in radars]
        related = any(
            abs(r / round(r) - 1) < DISTINCT_PRIS and r < MAX_MULTIPLE + 1 for r in ratios
        )
        clear = limit_snr_db(radar, RATE_HZ, DEFAULT_DWELL_S) < -10
        if clear and not related and radar.width_s <= max_duty * radar.frame_s:
            radars.append(radar)
    signal = _noise(rng, 3)
    for radar, snr_db in zip(radars, (0, 10, 20), strict=True):
        radar.add_to(signal, RATE_HZ, seed=draw_seed(rng), snr_db=snr_db)
    results = rig.analyse(signal, RATE_HZ)
    return len(emitters(results, RATE_HZ)) == 3 and all(matching(results, r) for r in radars)
