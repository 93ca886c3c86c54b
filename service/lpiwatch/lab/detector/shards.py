"""Simulated dwells as examples, kept on disk in shards so that an interrupted run goes on."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lpiwatch.lab.detector.examples import examples
from lpiwatch.lab.detector.scenarios import Scenario
from lpiwatch.lab.trials import Trials

Draw = Callable[[np.random.Generator], Scenario]

SHARD_DWELLS = 2000


class Examples(NamedTuple):
    """A row for each candidate."""

    steps: np.ndarray
    context: np.ndarray
    truths: np.ndarray
    dwells: np.ndarray  # which one it is from


def simulate(trials: Trials, kind: str, draw: Draw, dwells: int, folder: Path) -> Examples:
    folder.mkdir(parents=True, exist_ok=True)
    shards = []
    for first in range(0, dwells, SHARD_DWELLS):
        count = min(SHARD_DWELLS, dwells - first)
        path = folder / f"{kind}-seed{trials.seed}-{first}-{count}.npz"
        if not path.exists():
            drawn = trials.run(f"{kind}, from {first}", _trial, count, draw)
            parts = [
                Examples(steps, context, truths, np.full(len(truths), dwell))
                for dwell, rounds in enumerate(drawn, first)
                for steps, context, truths in rounds
            ]
            unfinished = path.with_suffix(".part.npz")
            np.savez(unfinished, *joined(parts))
            unfinished.replace(path)
        with np.load(path) as columns:
            shards.append(Examples(*columns.values()))
    return joined(shards)


def joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _trial(rng: np.random.Generator, draw: Draw) -> list[tuple[np.ndarray, ...]]:
    return examples(draw(rng))
