"""Every scan-period target: large sweeps on simulated histories, and a sample from IQ."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from lpiwatch.lab.report import (
    Check,
    Checks,
    Curve,
    Plot,
    Proportion,
    Section,
    Table,
    at_least,
    at_most,
)
from lpiwatch.lab.scan import from_iq, sweeps
from lpiwatch.lab.scan.cases import CASES, CLASSES_S, labelled, measured, three_way
from lpiwatch.lab.scan.histories import Chain
from lpiwatch.lab.scan.sweeps import Outcome
from lpiwatch.lab.trials import Trials
from lpiwatch.scan.answer import UNKNOWN

Item = Checks | Table | Plot

DWELL_SNRS_DB = tuple(range(-14, -6))
DETECTED_TARGETS = {0.0: 0.78, 10.0: 0.90, 20.0: 0.99}
CALIBRATION_SNRS_DB = (0.0, 5.0, 10.0, 20.0, 30.0)
CONFIDENT = 0.9
PAIR = "two radars, 30 s, 20 dB: both right"
CHANGE = "a change of 10 % or more, 20 dB: reported in three turns"

METHOD = """\
The radar is the scan paper's (200 us, 1 MHz LFM, PRI 3.5 ms) at 2 MS/s. Our antenna has the
paper's pattern and turns in 12 s. Starting angles and directions are random. SNR is per sample,
with both antennas facing. History counts from the first detection, and radars that are not
detected in 60 s are left out. Three-way rows score the likeliest of 10, 12 and 15 s; the others
score the published label, where `unknown` is a miss."""


def evaluate(
    trials: Trials, *, quick: bool, models_dir: Path | None, recordings: Path | None
) -> list[Section]:
    """No real recording holds a turning radar, so `recordings` is not used."""
    parts = (simulated, detection, sampled)
    items = [item for part in parts for item in part(trials, quick, models_dir)]
    return [Section("Scan periods", METHOD, items)]


def simulated(trials: Trials, quick: bool, models_dir: Path | None) -> list[Item]:
    count = 30 if quick else 400
    paper, answers = _targets(trials, count, False, models_dir)
    varied, _ = _targets(trials, count // 2, True, models_dir)
    return [
        Checks(
            "Targets, on simulated histories",
            paper,
            f"A history starts at a dwell of {Chain().detection_db:g} dB.",
        ),
        Table(
            "The same work with radar antennas that the model does not know",
            ("Work", "Result"),
            [(check.work, check.result) for check in varied],
            "Beams of 1 to 10 degrees, sidelobes of -13 to -35 dB, up to 3 dB of fading on half.",
        ),
        _reliability(answers),
        _uncertainty(answers),
    ]


def detection(trials: Trials, quick: bool, models_dir: Path | None) -> list[Item]:
    """Measure the detector's limit from IQ, and find how often the radar rises above it."""
    dwells = [
        trials.run(
            f"IQ: a dwell at {snr_db} dB",
            from_iq.dwell_trial,
            10 if quick else 100,
            snr_db,
            models_dir,
        )
        for snr_db in DWELL_SNRS_DB
    ]
    curve = Curve("default detector", DWELL_SNRS_DB, [Proportion.of(found) for found in dwells])
    plot = Plot("Detection of one dwell of the radar, from IQ", "SNR, dB", "Detected", [curve])
    if (limit_db := curve.reaches(0.5)) is None:
        return [
            Checks("First detection", [Check("the detector's limit", "off the plot", "", None)]),
            plot,
        ]
    checks, rows = [], []
    for snr_db, target in DETECTED_TARGETS.items():
        times_s = []
        for period_s in CLASSES_S:
            label = f"detection, {period_s:g} s, {snr_db:g} dB"
            times_s += trials.run(
                label, sweeps.detection_trial, 60 if quick else 800, period_s, snr_db, limit_db
            )
        found_s = [time_s for time_s in times_s if time_s is not None]
        work = f"detected within 60 s, {snr_db:g} dB"
        checks.append(at_least(work, Proportion(len(found_s), len(times_s)), target))
        rows.append((snr_db, *np.percentile(found_s, (50, 90, 99)).round(1).tolist()))
    return [
        Checks("First detection", checks, f"Half of the dwells are detected at {limit_db:.1f} dB."),
        Table("Time to first detection, s", ("SNR, dB", "Median", "90 %", "99 %"), rows),
        plot,
    ]


def sampled(trials: Trials, quick: bool, models_dir: Path | None) -> list[Item]:
    count = 1 if quick else 4
    runs = {
        case.work: trials.run(f"IQ: {case.work}", from_iq.case_trial, count, case, models_dir)
        for case in (CASES[:4] if quick else CASES)
    }
    runs[PAIR] = trials.run(f"IQ: {PAIR}", from_iq.pair_trial, 1 if quick else 16, models_dir)
    if not quick:
        runs[CHANGE] = trials.run(f"IQ: {CHANGE}", from_iq.change_trial, 3, models_dir)
    runs["all"] = [twins for each in runs.values() for twins in each]
    delays_s = [twins.delay_s for twins in runs["all"] if twins.delay_s is not None]
    table = Table(
        "The same scenarios from IQ and from simulated histories",
        ("Work", "Right from IQ", "Right when simulated", "Same outcome"),
        [
            (
                work,
                Proportion.of(t.from_iq for t in each if t.from_iq is not None),
                Proportion.of(t.simulated for t in each if t.simulated is not None),
                Proportion.of(t.from_iq == t.simulated for t in each),
            )
            for work, each in runs.items()
        ],
        "The IQ runs go through the engine of `lpiwatch detect`. First detection from IQ came at "
        f"most 0.5 s after the simulated one in {Proportion.of(d < 0.55 for d in delays_s)}.",
    )
    return [table]


def _targets(
    trials: Trials, count: int, varied: bool, models_dir: Path | None
) -> tuple[list[Check], list[Outcome]]:
    """Return the checks, and the answers behind those on confidence."""

    def run(work: str, trial: Callable[..., object], times: int, *arguments: object) -> list:
        label = f"{work}, other antennas" if varied else work
        outcomes = trials.run(label, trial, times, *arguments, varied, models_dir)
        return [outcome for outcome in outcomes if outcome is not None]

    checks = []
    for case in CASES:
        if varied and case.score is three_way:
            continue
        parts = [run(f"{case.work} ({n + 1})", sweeps.case_trial, count, case, n) for n in range(3)]
        right = Proportion.of(case.score(o.answer, o.period_s) for part in parts for o in part)
        checks.append(at_least(case.work, right, case.target))

    by_snr = {
        snr_db: run(f"any answer, {snr_db:g} dB", sweeps.any_answer_trial, 2 * count, snr_db)
        for snr_db in CALIBRATION_SNRS_DB
    }
    answers = [outcome for each in by_snr.values() for outcome in each]
    work = f"wrong label with confidence above {CONFIDENT:g}"
    worst_db = max(by_snr, key=lambda snr_db: _confidently_wrong(by_snr[snr_db]).value)
    turns = run(CHANGE, sweeps.change_trial, count // 2)
    return [
        *checks,
        at_most(f"{work}, 0 to 30 dB", _confidently_wrong(answers), 0.01),
        at_most(f"{work}, worst SNR ({worst_db:g} dB)", _confidently_wrong(by_snr[worst_db]), 0.02),
        at_least(PAIR, Proportion.of(run(PAIR, sweeps.pair_trial, count)), 0.95),
        at_least(CHANGE, Proportion.of(taken <= 3 for taken in turns), 0.95),
        at_most(
            "a false change in five minutes, 20 dB",
            Proportion.of(run("five minutes", sweeps.calm_trial, count // (4 if varied else 2))),
            0.01,
        ),
    ], answers


def _confidently_wrong(outcomes: list[Outcome]) -> Proportion:
    return Proportion.of(
        o.answer.confidence > CONFIDENT and not labelled(o.answer, o.period_s) for o in outcomes
    )


def _reliability(outcomes: list[Outcome]) -> Plot:
    named = [o for o in outcomes if o.answer.label != UNKNOWN]
    bins = np.digitize([o.answer.confidence for o in named], (0.8, 0.9, 0.97, 0.995))
    groups = [[o for o, at in zip(named, bins, strict=True) if at == n] for n in np.unique(bins)]
    stated = [float(np.mean([o.answer.confidence for o in group])) for group in groups]
    right = [Proportion.of(labelled(o.answer, o.period_s) for o in group) for group in groups]
    curves = [Curve("measured", stated, right), Curve("ideal", stated, stated)]
    return Plot(
        "Calibration of the confidence", "Confidence", "Share of labels that are right", curves
    )


def _uncertainty(outcomes: list[Outcome]) -> Table:
    stated = [o for o in outcomes if o.period_s and o.answer.period_s]
    errors = [
        abs((o.answer.period_s or 0) - (o.period_s or 0)) / (o.answer.period_error_s or 1)
        for o in stated
    ]
    return Table(
        "Published periods, at any moment of the first minute, 0 to 30 dB",
        ("Within 1 %", "Within one stated error", "Within three"),
        [
            (
                Proportion.of(measured(o.answer, o.period_s) for o in stated),
                Proportion.of(error <= 1 for error in errors),
                Proportion.of(error <= 3 for error in errors),
            )
        ],
    )
