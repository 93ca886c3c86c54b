"""How weak a radar is found, in white noise."""

import math

import numpy as np

from lpiwatch.detection.dwell import DEFAULT_DWELL_S, dwell_samples
from lpiwatch.detection.pacf.geometry import MAX_PRI_S
from lpiwatch.lab.detector.experiments.rig import Rig
from lpiwatch.lab.detector.radars import HELD_OUT_FAMILIES, STYLES, draw_radar, limit_snr_db
from lpiwatch.lab.detector.scenarios import draw_seed
from lpiwatch.lab.report import Check, Checks, Proportion, at_least
from lpiwatch.lab.trials import Trials
from lpiwatch.sim.keyed import log_uniform
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.radar_draws import (
    PAPER_FAMILIES,
    PAPER_RATE_HZ,
    TEST_SIGNALS,
    draw_paper_train,
    draw_test_signal,
    draw_waveform,
    nist_snr_offset_db,
)

TEST_RATE_HZ = 10e6
NIST_RECORD_S, NIST_SNR_DB, NIST_FALSE_ALARMS = 0.08, 11.0, 0.0209
NIST_BINS = [name for name in TEST_SIGNALS if name.startswith("ntia")]
COVERAGE_MARGIN_DB = 10.0


def paper_trains(trials: Trials, rig: Rig) -> Checks:
    rows = [
        at_least(work, Proportion.of(rig.run(trials, work, _paper_train, family, phase, snr)), 0.9)
        for phase, snr in (("locked", -24), ("random", -19))
        for family in PAPER_FAMILIES
        for work in [f"{family}, {phase} phase, {snr} dB"]
    ]
    return Checks("The paper's trains: 50 % duty, 100 ms at 50 MS/s", rows)


def continuous_waves(trials: Trials, rig: Rig) -> Checks:
    rows = [
        at_least(work, Proportion.of(rig.run(trials, work, _continuous, family)), 0.9)
        for family in (*HELD_OUT_FAMILIES, "lfm")
        for work in ["FMCW, 1 ms sweep" if family == "lfm" else f"{family}, not trained on"]
    ]
    note = "Periods of 10 us to 1 ms, bandwidths of 2 to 25 MHz, any carrier."
    return Checks("Continuous waves at -25 dB: 100 ms at 50 MS/s", rows, note)


def single_bursts(trials: Trials, rig: Rig) -> Checks:
    rows = [
        at_least(work, Proportion.of(rig.run(trials, work, _burst, name, snr_db)), 0.9)
        for name in TEST_SIGNALS
        if name not in NIST_BINS
        for snr_db in [-3 if name in ("fcc3", "fcc4") else 3]
        for work in [f"{name}, {snr_db:+d} dB"]
    ]
    note = "A burst starts anywhere in a dwell, so that many are cut in two."
    return Checks("One burst modelled on each FCC and ETSI signal, at 10 MS/s", rows, note)


def nist_benchmark(trials: Trials, rig: Rig) -> Checks:
    # The setting that lets this share of records raise a false alarm.
    per_hour = NIST_FALSE_ALARMS * 3600 / DEFAULT_DWELL_S
    hits = {name: rig.run(trials, f"NIST {name}", _nist, name, per_hour) for name in NIST_BINS}
    alarms = trials.run("NIST noise", _nist, 5 * rig.count, rig, None, per_hour)
    rows = [
        at_least("All five bins", Proportion.of(np.concatenate(list(hits.values()))), 0.97),
        *(Check(name, Proportion.of(found), "", None) for name, found in hits.items()),
        Check(
            "False alarms",
            Proportion.of(alarms),
            "<= 2.09 %",
            bool(np.mean(alarms) <= NIST_FALSE_ALARMS),
        ),
    ]
    note = "Records are simulated from the benchmark's description. Any detection counts, as there."
    return Checks("NIST's benchmark at 11 dB by its definition", rows, note)


def coverage(trials: Trials, rig: Rig) -> Checks:
    rows = [
        Check(style, Proportion.of(rig.run(trials, f"any {style}", _any_radar, style)), "", None)
        for style in STYLES
    ]
    rows += [
        Check(work, Proportion.of(rig.run(trials, work, _slow_sweep, *case)), "", None)
        for work, case in {
            "FMCW, 9.5 ms sweep, 2 MS/s, -14 dB": (2e6, MAX_PRI_S, -14),
            "FMCW, 2.5 ms sweep, 50 MS/s, -21 dB": (50e6, 2.5e-3, -21),
        }.items()
    ]
    note = (
        "Any PRI, duty, carrier and phase in the coverage, at 100 kS/s to 5 MS/s, "
        f"{COVERAGE_MARGIN_DB:g} dB above a rough bound for the signal's energy."
    )
    return Checks("Across the coverage", rows, note)


def _is_found(
    rng: np.random.Generator, rig: Rig, radar: Radar, rate_hz: float, dwells: int = 1
) -> bool:
    noise = white_noise(draw_seed(rng), 0, dwells * dwell_samples(rate_hz))
    return rig.found(noise, rate_hz, radar, draw_seed(rng)) is not None


def _paper_train(rng: np.random.Generator, rig: Rig, family: str, phase: str, snr_db: int) -> bool:
    radar = draw_paper_train(rng, family, duty=0.5).replace(phase=phase, snr_db=snr_db)
    return _is_found(rng, rig, radar, PAPER_RATE_HZ)


def _continuous(rng: np.random.Generator, rig: Rig, family: str) -> bool:
    pri_s = 1e-3 if family == "lfm" else log_uniform(rng, 10e-6, 1e-3)
    return _is_found(rng, rig, _wave(rng, family, pri_s, PAPER_RATE_HZ, -25), PAPER_RATE_HZ)


def _slow_sweep(
    rng: np.random.Generator, rig: Rig, rate_hz: float, pri_s: float, snr_db: int
) -> bool:
    return _is_found(rng, rig, _wave(rng, "lfm", pri_s, rate_hz, snr_db), rate_hz)


def _wave(
    rng: np.random.Generator, family: str, pri_s: float, rate_hz: float, snr_db: float
) -> Radar:
    bandwidth_hz = rate_hz * rng.uniform(0.04, 0.5)
    return Radar(
        waveform=draw_waveform(rng, family, pri_s, bandwidth_hz),
        pri_s=pri_s * (1 + rng.uniform(-1e-4, 0)),  # no whole number of samples
        offset_hz=(0.9 * rate_hz - bandwidth_hz) * rng.uniform(-0.5, 0.5),
        start_s=-rng.uniform(0, pri_s),
        phase="free",
        snr_db=snr_db,
    )


def _burst(rng: np.random.Generator, rig: Rig, name: str, snr_db: int) -> bool:
    radar = draw_test_signal(rng, name, TEST_RATE_HZ)
    radar = radar.replace(snr_db=snr_db, start_s=rng.uniform(0, DEFAULT_DWELL_S))
    dwells = math.ceil((radar.start_s + radar.burst_s) / DEFAULT_DWELL_S)
    return _is_found(rng, rig, radar, TEST_RATE_HZ, dwells)


def _nist(rng: np.random.Generator, rig: Rig, name: str | None, per_hour: float) -> bool:
    signal = white_noise(draw_seed(rng), 0, round(NIST_RECORD_S * TEST_RATE_HZ))
    if name is not None:
        radar = draw_test_signal(rng, name, TEST_RATE_HZ, NIST_RECORD_S)
        snr_db = NIST_SNR_DB + nist_snr_offset_db(radar, TEST_RATE_HZ)
        radar.add_to(signal, TEST_RATE_HZ, seed=draw_seed(rng), snr_db=snr_db)
    return bool(rig.analyse(signal, TEST_RATE_HZ, per_hour)[0].detections)


def _any_radar(rng: np.random.Generator, rig: Rig, style: str) -> bool:
    rate_hz = log_uniform(rng, 1e5, 5e6)
    radar = draw_radar(rng, rate_hz, DEFAULT_DWELL_S, style).replace(antenna=None)
    snr_db = limit_snr_db(radar, rate_hz, DEFAULT_DWELL_S) + COVERAGE_MARGIN_DB
    return _is_found(rng, rig, radar.replace(snr_db=snr_db), rate_hz)
