"""The paper's experiment: detection against SNR for each pulse width, and each method's cost."""

import time
from collections.abc import Sequence

import numpy as np

from lpiwatch.lab.paper_detector import records
from lpiwatch.lab.paper_detector.methods import PAPER, Method
from lpiwatch.lab.report import Cell, Curve, Plot, Proportion, Section, Table
from lpiwatch.lab.trials import Trials
from lpiwatch.sim.radar_draws import PAPER_FAMILIES

WIDTHS_US = (10, 20, 30)
FALSE_ALARM_PROBABILITIES = (0.1, 0.001)
SNRS_DB = (*range(-20, 3, 2), 6, 10)
DUTY = 0.5
PAPER_RANKING = (PAPER, "STFT-CNN", "ACF-1DCNN")  # and then the methods without a network
PRINTED_OPERATIONS = {PAPER: 37_200, "STFT-CNN": 16_800_000, "ACF-1DCNN": 1_100_000}
_NOISE_BATCH = 20  # records of one length, scored at once
_TIMED_SAMPLES, _TIMED_RECORDS = 4000, 64


def experiment(trials: Trials, quick: bool, methods: Sequence[Method]) -> Section:
    signals, noises = (20, 3000) if quick else (500, 20_000)
    curves: dict[tuple[float, int], list[Curve]] = {}
    alarms = {pfa: np.zeros(len(methods), int) for pfa in FALSE_ALARM_PROBABILITIES}
    for width_us in WIDTHS_US:
        label, arguments = f"paper: {width_us} us", (methods, width_us * 1e-6)
        batches = trials.run(f"{label}, noise", _noise, 3 * noises // 2 // _NOISE_BATCH, *arguments)
        calibration, check = np.split(np.hstack(batches), [noises], axis=1)
        scores = np.array(
            [
                trials.run(f"{label}, {family}", _signals, signals, *arguments, family)
                for family in PAPER_FAMILIES
            ]
        ).reshape(-1, len(methods), len(SNRS_DB))
        for pfa in FALSE_ALARM_PROBABILITIES:
            thresholds = np.quantile(calibration, 1 - pfa, axis=1, keepdims=True)
            alarms[pfa] += np.sum(check > thresholds, axis=1)
            curves[pfa, width_us] = [
                Curve(method.name, SNRS_DB, [Proportion(int(hits), len(scores)) for hits in row])
                for method, row in zip(methods, np.sum(scores > thresholds, axis=0), strict=True)
            ]

    items: list[Table | Plot] = []
    for pfa in FALSE_ALARM_PROBABILITIES:
        measured = [Proportion(int(hits), len(WIDTHS_US) * noises // 2) for hits in alarms[pfa]]
        items.append(_ranking(pfa, [curves[pfa, width] for width in WIDTHS_US], measured))
    items.append(_costs(methods))
    items += [
        Plot(f"{width_us} us pulses, Pfa {pfa}", "SNR, dB", "Pd", each)
        for (pfa, width_us), each in sorted(curves.items(), key=lambda item: -item[0][0])
    ]
    text = (
        f"Trains from the paper's Table 2 at 50 % duty and 50 MS/s, one to three PRIs long: "
        f"{signals} each of LFM, Costas and Barker at each SNR. Each method's threshold comes from "
        f"{noises} records of noise per pulse width, and its Pfa is measured on others."
    )
    return Section("The detection paper's experiment", text, items)


def _noise(rng: np.random.Generator, methods: Sequence[Method], width_s: float) -> np.ndarray:
    length = records.draw_length(rng, width_s / DUTY)
    some = records.draw_noise(rng, _NOISE_BATCH * length).reshape(-1, length)
    return np.array([method.score(rng, some) for method in methods])


def _signals(
    rng: np.random.Generator, methods: Sequence[Method], width_s: float, family: str
) -> np.ndarray:
    clean = records.draw_clean(rng, family, DUTY, width_s)
    some = np.array(
        [records.at_snr(clean, records.draw_noise(rng, len(clean)), s) for s in SNRS_DB]
    )
    return np.array([method.score(rng, some) for method in methods])


def _ranking(pfa: float, by_width: list[list[Curve]], measured: list[Proportion]) -> Table:
    rows: list[tuple[float, str, list[Cell]]] = []
    for curves, alarms in zip(zip(*by_width, strict=True), measured, strict=True):
        limits_db = [curve.reaches(0.9) for curve in curves]
        cells = [None if limit is None else round(limit, 1) for limit in limits_db]
        mean_db = float(np.mean([SNRS_DB[-1] if limit is None else limit for limit in limits_db]))
        rows.append((mean_db, curves[0].label, [curves[0].label, *cells, alarms]))
    rows.sort(key=lambda row: row[0])
    in_paper = (*PAPER_RANKING, "spectral entropy", "visibility graph")
    ours = [name for _, name, _ in rows if name.split(" (")[0] in in_paper]
    agrees = tuple(ours[: len(PAPER_RANKING)]) == PAPER_RANKING
    note = (
        f"Best first; a dash means not within {SNRS_DB[0]} to {SNRS_DB[-1]} dB. The paper ranks "
        f"{', '.join(PAPER_RANKING)}, then the methods without a network. Ours "
        + ("agrees." if agrees else f"differs: {', '.join(ours)}.")
    )
    columns = ("Method", *(f"{width} us" for width in WIDTHS_US), "Measured Pfa")
    return Table(f"SNR in dB for Pd 0.9, at Pfa {pfa}", columns, [row[2] for row in rows], note)


def _costs(methods: Sequence[Method]) -> Table:
    rng = np.random.default_rng(0)
    some = records.draw_noise(rng, _TIMED_RECORDS * _TIMED_SAMPLES).reshape(_TIMED_RECORDS, -1)
    rows: list[list[Cell]] = []
    for method in methods:
        timings = []
        for _ in range(6):
            began = time.process_time()
            prepared = method.prepare(some)
            between = time.process_time()
            method.decide(prepared)
            timings.append((between - began, time.process_time() - between))
        prepare_us, network_us = (np.min(timings, axis=0) * 1e6 / _TIMED_RECORDS).round(1).tolist()
        counts = method.multiply_adds, PRINTED_OPERATIONS.get(method.name)
        rows.append([method.name, *counts, prepare_us, network_us if method.network else None])
    return Table(
        "Cost of one record",
        (
            "Method",
            "Network's multiply-adds",
            "The paper's",
            "Input or statistic, us",
            "Network, us",
        ),
        rows,
        f"Least CPU time in six batches of {_TIMED_RECORDS} records of {_TIMED_SAMPLES} samples, "
        "with the networks in ONNX Runtime on one thread.",
    )
