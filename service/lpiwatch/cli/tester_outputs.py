"""The flags of `detect` that write files for testers and set pass marks."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lpiwatch.errors import LpiwatchError

if TYPE_CHECKING:
    from lpiwatch.pipeline.sink import Sink, Stream
    from lpiwatch.sources.base import Source


def _probability(text: str) -> float:
    from lpiwatch import units

    value = units.parse(text, units.FRACTION)
    if not 0 <= value <= 1:
        raise ValueError("expected a probability, such as 0.9 or 90%")
    return value


def _path(metavar: str, description: str) -> dict[str, Any]:
    return {"type": click.Path(path_type=Path), "metavar": metavar, "help": description}


_OPTIONS: dict[str, dict[str, Any]] = {
    "csv": _path("FILE", "Write every detection as CSV."),
    "scores": _path("FILE", "Write every dwell's best score as CSV, to explain a miss."),
    "annotations": _path("DIR", "Write the detections of each capture as SigMF annotations."),
    "report": _path("FILE", "Write a self-contained HTML report."),
    "truth": {"is_flag": True, "help": "Score the run against each capture's own annotations."},
    "truth_from": _path("FILE", "Score it against the annotations in this SigMF metadata."),
    "min_pd": {
        "type": _probability,
        "metavar": "P",
        "help": "Score it, and exit with 1 if the probability of detection is lower.",
    },
    "max_false_alarms": {
        "type": click.IntRange(min=0),
        "metavar": "N",
        "help": "Score it, and exit with 1 if there are more false alarms.",
    },
}


class Tester:
    def __init__(self, flags: dict[str, Any]) -> None:
        from lpiwatch.outputs.files.tester import Requests, TesterOutputs

        self._outputs = TesterOutputs(Requests(**flags))

    def check(self, specs: Sequence[str]) -> None:
        self._outputs.begin(specs)

    def open(self, stream: "Stream", open_source: Callable[[], "Source"]) -> "Sink":
        return self._outputs.open(stream, open_source)

    def finish(self, as_json: bool = False, unread: Sequence[str] = ()) -> None:
        """Print the scores, and raise LpiwatchError for a failed pass mark."""
        from lpiwatch.logs import printable

        lines, failure = self._outputs.finish(unread)
        for line in lines:
            click.echo(printable(line), err=as_json)
        if failure:
            raise LpiwatchError(f"failed: {failure}")


def tester_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a command, which receives them as one `tester`."""

    @functools.wraps(command)
    def with_tester(*arguments: Any, **flags: Any) -> None:
        tester = Tester({name: flags.pop(name) for name in _OPTIONS})
        command(*arguments, tester=tester, **flags)

    decorated: Callable[..., None] = with_tester
    for name, option in reversed(_OPTIONS.items()):
        decorated = click.option("--" + name.replace("_", "-"), **option)(decorated)
    return decorated
