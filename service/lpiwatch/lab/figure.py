"""One line of a benchmark's or a soak's result."""

import json
import signal
from collections.abc import Iterable
from dataclasses import asdict, dataclass

import click

from lpiwatch.errors import LpiwatchError


@dataclass(frozen=True, slots=True)
class Figure:
    name: str
    value: float
    unit: str
    note: str = ""
    failed: bool = False  # it shows a fault, not merely a slow machine

    def __str__(self) -> str:
        number = f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.3g}"
        note = f"FAILED {self.note}" if self.failed else self.note
        return f"{self.name:44} {number:>8} {self.unit:10} {note}".rstrip()


def print_figures(figures: Iterable[Figure], as_json: bool) -> None:
    """Print each as it comes, and then raise if any failed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it clears up after itself
    failed = []
    for figure in figures:
        click.echo(json.dumps(asdict(figure)) if as_json else str(figure))
        failed += [figure.name] * figure.failed
    if failed:
        raise LpiwatchError(f"failed: {'; '.join(failed)}")
