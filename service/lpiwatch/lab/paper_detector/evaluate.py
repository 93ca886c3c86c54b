"""The detection paper beside its baselines, and beside the default detector."""

import importlib.util
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from lpiwatch.detection.dwell import dwell_samples
from lpiwatch.detection.results import MIN_DWELL_SAMPLES
from lpiwatch.iq.samples import Samples, from_complex
from lpiwatch.lab.paper_detector import records
from lpiwatch.lab.paper_detector.experiment import experiment
from lpiwatch.lab.paper_detector.methods import ready_methods, trained_methods
from lpiwatch.lab.paper_detector.streams import Name, detector, streams
from lpiwatch.lab.report import Cell, Proportion, Section, Table
from lpiwatch.lab.trials import Trials
from lpiwatch.sources.open import expand, open_source
from lpiwatch.sources.options import SourceOptions

NOISE_RATES_HZ = (2e6, 3.6e6, 8e6)  # windows of a calibrated length, and of two in between
LOOSE_PROBABILITY = 0.05
RECORDED_S = 10.0


def evaluate(
    trials: Trials, *, quick: bool, models_dir: Path | None, recordings: Path | None
) -> list[Section]:
    methods = ready_methods(trials, quick, models_dir)
    has_torch = all(map(importlib.util.find_spec, ("torch", "onnx")))
    with tempfile.TemporaryDirectory() as folder:
        if has_torch:
            methods += trained_methods(trials, quick, Path(folder))
        first = experiment(trials, quick, methods)
        second = streams(trials, quick, methods, models_dir)
    if not has_torch:
        first = replace(first, text=f"{first.text} The CNNs are left out: they need PyTorch.")
    tables = [_false_alarms(trials, 40 if quick else 600, models_dir)]
    if recordings is not None:
        tables.append(_recorded(recordings, models_dir))
    return [first, replace(second, items=[*second.items, *tables])]


def _false_alarms(trials: Trials, dwells: int, models_dir: Path | None) -> Table:
    rows: list[list[Cell]] = []
    for rate_hz in NOISE_RATES_HZ:
        label = f"{rate_hz / 1e6:g} MS/s"
        alarms = trials.run(f"paper: noise at {label}", _alarm, dwells, rate_hz, models_dir)
        rows.append([label, Proportion.of(alarms)])
    title = f"False alarms of `--detector paper` in white noise, set to {LOOSE_PROBABILITY} a dwell"
    return Table(title, ("Rate", "Dwells with a false alarm"), rows)


def _alarm(rng: np.random.Generator, rate_hz: float, models_dir: Path | None) -> bool:
    noise = from_complex(records.draw_noise(rng, dwell_samples(rate_hz)))
    result = detector("paper", models_dir).analyse(noise, rate_hz)
    return result.false_alarm_probability < LOOSE_PROBABILITY


def _recorded(recordings: Path, models_dir: Path | None) -> Table:
    names: tuple[Name, Name] = ("default", "paper")
    rows: list[list[Cell]] = []
    for kind in ("quiet", "comms", "repeating"):
        for spec in expand([recordings / kind]) if (recordings / kind).is_dir() else ():
            fired = [
                [bool(detector(name, models_dir).analyse(*dwell).detections) for name in names]
                for dwell in _dwells(spec)
            ]
            counts = [f"{sum(column)} of {len(column)}" for column in zip(*fired, strict=True)]
            rows.append([f"{kind}/{Path(spec).stem}", *(counts or ["too short"] * 2)])
    note = f"Up to {RECORDED_S:g} s of each. Only `repeating` holds anything to detect."
    columns = ("Recording", "Default detector", "`--detector paper`")
    return Table("Dwells with a detection in real recordings", columns, rows, note)


def _dwells(spec: str) -> Iterator[tuple[Samples, float]]:
    with closing(open_source(spec, SourceOptions(duration_s=RECORDED_S))) as source:
        blocks = [(block.samples.copy(), block.clock.rate_hz) for block in source.blocks() if block]
    samples, rate_hz = np.concatenate([samples for samples, _ in blocks]), blocks[0][1]
    size = dwell_samples(rate_hz)
    for start in range(0, len(samples) - MIN_DWELL_SAMPLES + 1, size):
        yield samples[start : start + size], rate_hz
