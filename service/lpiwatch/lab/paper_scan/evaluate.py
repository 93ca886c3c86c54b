"""The scan paper's experiments: its printed figures, our rebuild, and the shipped model."""

import importlib.util
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from lpiwatch.lab.paper_scan import baselines
from lpiwatch.lab.paper_scan.windows import (
    MIXED_SNRS_DB,
    START_ANGLES_DEG,
    Windows,
    new_scenarios,
    paper_split,
    readings,
)
from lpiwatch.lab.report import Cell, Proportion, Section, Table
from lpiwatch.lab.scan.cases import OWN_PERIOD_S, SURELY_OTHER_S
from lpiwatch.lab.trials import Trials
from lpiwatch.scan.answer import Answer, Classifier, period_label
from lpiwatch.scan.classifier import load_classifier
from lpiwatch.scan.history import History
from lpiwatch.scan.paper import PERIODS_S, WINDOW_S
from lpiwatch.sim.keyed import generator

Row = tuple[Cell, ...]
Predictor = Callable[[Windows], np.ndarray]

# The paper's Tables 3, 4, 5 and 7, in percent.
PRINTED_BY_TRAINING_SNR = {  # at each of these SNRs as the test's
    5: (46, 48.5, 50.6, 46.9, 45, 46.4),
    10: (15, 63.5, 60.8, 50.6, 51.7, 49),
    20: (9, 9.6, 94.3, 52.9, 53.5, 53.1),
    30: (10.6, 42, 45.8, 94.7, 78.5, 62.7),
    40: (9, 9, 9.2, 25, 97.5, 83.8),
    50: (9.4, 9.4, 9.2, 11, 54.4, 99),
}
PRINTED_MIXED = {10: 54.8, 20: 96.4, 30: 97.0, 40: 97.4, 50: 97.4}
PRINTED_BY_WINDOW = {3: 80.4, 6: 93.4, 9: 97.9, 12: 98.2, 15: 98.3, 18: 98.5}
PRINTED_BY_THRESHOLD = {
    50: (31.5, 31.5),
    40: (42.4, 41.2),
    30: (54.8, 53.6),
    20: (60.6, 60.2),
    10: (50.9, 48.2),
    None: (76.6, 72.9),
}
DEVIATIONS_S = (-0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3)
DEVIATION_WINDOW_S = 9
STEPS = 400  # three passes over one SNR's images
COLUMNS = (
    "Paper, %",
    "Rebuilt, its split",
    "Rebuilt, new scenarios",
    "Shipped model, new scenarios",
)

METHOD = """\
Power is read as the service reads it, through the matched filter, from simulated histories.
"Its split" tests on a random tenth of the paper's windows, which overlap the training windows;
one constant answer scores 45 % there. "New scenarios" are balanced, with random starting angles
and fresh noise. Every model is scored on the likeliest of the three periods."""


def evaluate(
    trials: Trials, *, quick: bool, models_dir: Path | None, recordings: Path | None
) -> list[Section]:
    """No real recording holds a turning radar, so `recordings` is not used."""
    experiments = _Experiments(trials, quick, models_dir)
    tables, text = [experiments.mixed_snr(), experiments.methods()], METHOD
    if importlib.util.find_spec("torch"):
        tables += [experiments.single_snr(), experiments.window_length(), experiments.deviation()]
    else:
        text += "\n\nThe three experiments that retrain the CNN were not run: they need PyTorch."
    return [Section("The scan paper", text, tables)]


class _Experiments:
    def __init__(self, trials: Trials, quick: bool, models_dir: Path | None) -> None:
        self._trials, self._quick = trials, quick
        self._count = 45 if quick else 600
        self._served = load_classifier("paper", models_dir)
        self._shipped = load_classifier("default", models_dir)
        self._shipped_scores: dict[tuple[float, ...], Proportion] = {}

    def mixed_snr(self) -> Table:
        served = partial(_three_way, self._served)
        rows: list[Row] = [
            (snr, printed, *self._compare(served, snr, WINDOW_S))
            for snr, printed in PRINTED_MIXED.items()
        ]
        note = "The rebuild is the model of `--scan-model paper`."
        return Table("Trained on mixed SNRs, 15 s", ("Test SNR, dB", *COLUMNS), rows, note)

    def single_snr(self) -> Table:
        rows: list[Row] = []
        for trained_db, figures in PRINTED_BY_TRAINING_SNR.items():
            predictor = self._trained(paper_split(0, trained_db, WINDOW_S)[0], f"{trained_db} dB")
            for tested_db, printed in zip(PRINTED_BY_TRAINING_SNR, figures, strict=True):
                rows.append(
                    (trained_db, tested_db, printed, *self._compare(predictor, tested_db, WINDOW_S))
                )
        return Table(
            "Trained on one SNR, 15 s", ("Training SNR, dB", "Test SNR, dB", *COLUMNS), rows
        )

    def window_length(self) -> Table:
        rows: list[Row] = []
        for window_s, printed in PRINTED_BY_WINDOW.items():
            predictor = self._trained(paper_split(0, 20, window_s)[0], f"{window_s} s")
            rows.append((window_s, printed, *self._compare(predictor, 20, window_s)))
        return Table("Window length, 20 dB", ("Window, s", *COLUMNS), rows)

    def deviation(self) -> Table:
        parts = [
            paper_split(0, snr_db, DEVIATION_WINDOW_S, deviation_s)[0][:: len(MIXED_SNRS_DB)]
            for deviation_s in DEVIATIONS_S
            for snr_db in ((20,) if self._quick else MIXED_SNRS_DB)
        ]
        predictor = self._trained(Windows.join(parts), "deviations", 3 * STEPS)
        rows: list[Row] = [
            (
                off_s,
                "over 90" if abs(off_s) <= 0.1 else None,
                *self._compare(predictor, 20, DEVIATION_WINDOW_S, off_s),
            )
            for off_s in DEVIATIONS_S
        ]
        note = "Trained on all seven deviations at mixed SNRs. The paper only plots its figures."
        return Table("Period deviation, 9 s, 20 dB", ("Deviation, s", *COLUMNS), rows, note)

    def methods(self) -> Table:
        rng = generator(self._trials.seed, "paper scan, methods")
        runs = [
            (period_s, readings(rng, period_s, start_deg, snr_db, 60))
            for period_s in PERIODS_S
            for start_deg in START_ANGLES_DEG[:: 6 if self._quick else 1]
            for snr_db in MIXED_SNRS_DB
        ]

        def right(estimate: Callable[[np.ndarray], float | None]) -> Proportion:
            return Proportion.of(
                abs((estimate(power) or 0) - period_s) <= SURELY_OTHER_S for period_s, power in runs
            )

        rows: list[Row] = []
        for column, name, method in (
            (0, "NAC", baselines.nac_period_s),
            (1, "ATF", baselines.atf_period_s),
        ):
            for over_db, printed in PRINTED_BY_THRESHOLD.items():
                threshold = "adaptive" if over_db is None else f"{over_db} dB"
                rows.append(
                    (
                        f"{name}, {threshold}",
                        printed[column],
                        right(partial(_baseline, method, over_db)),
                    )
                )
        for name, model in (("Its CNN, last 15 s", self._served), ("Shipped model", self._shipped)):
            rows.append((name, None, right(partial(_published_period_s, model))))
        note = "Right is within 0.5 s. Fixed thresholds are over the noise in a reading."
        return Table("Methods, 60 s, 10 to 50 dB", ("Method", "Paper, %", "Rebuilt"), rows, note)

    def _trained(self, windows: Windows, name: str, steps: int = STEPS) -> Predictor:
        from lpiwatch.lab.paper_scan.train import QUICK_STEPS, fit, predict

        steps = QUICK_STEPS if self._quick else steps
        with self._trials.progress(f"scan paper: training on {name}", steps) as advance:
            return partial(predict, fit(windows, steps, self._trials.seed, advance))

    def _compare(
        self, predictor: Predictor, *setting: float
    ) -> tuple[Proportion, Proportion, Proportion]:
        """`setting` is the SNR, window and any deviation. The served model's split has seed 0."""
        own = paper_split(0, *setting)[1][: self._count]
        new = new_scenarios(self._trials.seed, self._count, *setting)
        if setting not in self._shipped_scores:
            self._shipped_scores[setting] = Proportion.of(
                _three_way(self._shipped, new) == new.classes
            )
        on_own, on_new = (
            Proportion.of(predictor(windows) == windows.classes) for windows in (own, new)
        )
        return on_own, on_new, self._shipped_scores[setting]


def _answer(model: Classifier, power: np.ndarray) -> Answer:
    return model.classify(History.of(power, np.ones_like(power)), OWN_PERIOD_S)


def _three_way(model: Classifier, windows: Windows) -> np.ndarray:
    answers = (_answer(model, power) for power in windows.power)
    return np.argmax(
        [[a.probabilities[period_label(s)] for s in PERIODS_S] for a in answers], axis=1
    )


def _published_period_s(model: Classifier, power: np.ndarray) -> float | None:
    return _answer(model, power).period_s


def _baseline(
    method: Callable[[np.ndarray, float], float | None], over_db: float | None, power: np.ndarray
) -> float | None:
    return method(
        power, baselines.adaptive_threshold(power) if over_db is None else 10 ** (over_db / 10)
    )
