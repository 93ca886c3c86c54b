"""Seeded trials, in one process or several, with the same results either way."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, Self, TypeVar

from lpiwatch.sim.keyed import generator

T = TypeVar("T")

# Called with a description and a total; yields a function that advances by an amount.
Progress = Callable[[str, float | None], AbstractContextManager[Callable[[float], None]]]


@contextmanager
def no_progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    yield lambda amount: None


class Trials:
    """`purpose` keeps the random numbers of training, calibration and evaluation apart."""

    def __init__(
        self, purpose: str, seed: int = 0, processes: int = 1, progress: Progress = no_progress
    ) -> None:
        self.purpose, self.seed, self.processes, self.progress = purpose, seed, processes, progress
        self._pool: ProcessPoolExecutor | None = None

    def run(self, label: str, trial: Callable[..., T], count: int, *arguments: Any) -> list[T]:
        """Return `trial(rng, *arguments)` `count` times. Each label has its own random numbers.

        `trial` must be a module's own function, and its arguments must be fit to send to a process.
        """
        one = partial(_run_one, trial, arguments, self.seed, f"{self.purpose}/{label}")
        if self.processes == 1:
            outcomes: Iterator[T] = map(one, range(count))
        else:
            batch = max(1, min(count // (16 * self.processes), 64))
            outcomes = self._workers().map(one, range(count), chunksize=batch)
        results = []
        with self.progress(label, count) as advance:
            for outcome in outcomes:
                results.append(outcome)
                advance(1)
        return results

    def _workers(self) -> ProcessPoolExecutor:
        if self._pool is None:  # an interrupt is the parent's to handle
            self._pool = ProcessPoolExecutor(
                self.processes,
                multiprocessing.get_context("spawn"),
                initializer=signal.signal,
                initargs=(signal.SIGINT, signal.SIG_IGN),
            )
        return self._pool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None


def _run_one(
    trial: Callable[..., T], arguments: tuple[Any, ...], seed: int, label: str, index: int
) -> T:
    return trial(generator(seed, label, index), *arguments)
