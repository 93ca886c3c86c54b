"""The files and pass marks that a tester asked of `detect`, across all its captures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lpiwatch.errors import BadInput
from lpiwatch.outputs.files import tables
from lpiwatch.outputs.files.annotations import AnnotationSink
from lpiwatch.outputs.files.truth import Score, TruthSink, load_truth, place_truth
from lpiwatch.pipeline.sink import Sink, Sinks, Stream
from lpiwatch.sources.base import Source
from lpiwatch.sources.captures.formats import input_files, looks_like_capture
from lpiwatch.sources.captures.sigmf import find_metadata
from lpiwatch.sources.captures.sigmf_writer import META_SUFFIX
from lpiwatch.sources.wrappers import parts_of

if TYPE_CHECKING:
    from lpiwatch.outputs.files.report.page import Report


@dataclass(frozen=True, slots=True)
class Requests:
    csv: Path | None = None
    scores: Path | None = None
    annotations: Path | None = None
    report: Path | None = None
    truth: bool = False
    truth_from: Path | None = None
    min_pd: float | None = None
    max_false_alarms: int | None = None

    @property
    def scoring(self) -> bool:
        marks = (self.truth_from, self.min_pd, self.max_false_alarms)
        return self.truth or any(mark is not None for mark in marks)


class _AtClose(Sink):
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def close(self) -> None:
        self._action()


class TesterOutputs:
    """Call `begin`, then `open` for each capture in turn, then `finish`."""

    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self._tables: list[tuple[tables.Table, Callable[[tables.Table, Stream], Sink]]] = []
        self._report: Report | None = None
        self._truth_document: dict[str, Any] | None = None
        self._inputs: set[Path] = set()
        self._annotated: set[Path] = set()
        self._scores: list[tuple[str, Score]] = []

    def begin(self, specs: Sequence[str]) -> None:
        """Refuse any output that would replace an input, and then create the files."""
        asked = self._requests
        files = [path for path in (asked.csv, asked.scores, asked.report) if path]
        if files or asked.annotations:
            self._inputs = {path.resolve() for spec in specs for path in input_files(spec)}
        if asked.truth_from:
            self._truth_document = load_truth(asked.truth_from)
            self._inputs.add((find_metadata(asked.truth_from) or asked.truth_from).resolve())
        if len({path.resolve() for path in files}) < len(files):
            raise BadInput("--csv, --scores and --report each need a file of their own")
        for path in files:
            if path == Path("-"):
                raise BadInput("-: --csv, --scores and --report each take the name of a file")
            # `--csv *.cu8` would take the first capture as the output.
            if path.resolve() in self._inputs or looks_like_capture(path):
                raise BadInput(f"{path}: it is a capture, and will not be written over")
        for folder in filter(None, [asked.annotations, *(path.parent for path in files)]):
            folder.mkdir(parents=True, exist_ok=True)
        for output, columns, rows in (
            (asked.csv, tables.DETECTION_COLUMNS, tables.DetectionRows),
            (asked.scores, tables.SCORE_COLUMNS, tables.ScoreRows),
        ):
            if output:
                self._tables.append((tables.Table(output, columns), rows))
        if asked.report:
            from lpiwatch.outputs.files.report.page import Report  # Jinja is slow to import

            self._report = Report(asked.report)

    def open(self, stream: Stream, open_source: Callable[[], Source]) -> Sink:
        source = cache(open_source)  # opened only if an output needs it
        sinks = [rows(table, stream) for table, rows in self._tables]
        if folder := self._requests.annotations:
            paths = [self._annotation_path(folder, part.name) for _, part in parts_of(source())]
            sinks.append(AnnotationSink(source(), paths))
        truth = None
        if self._requests.scoring:
            truth = TruthSink(place_truth(source(), self._truth_document))
            name = stream.spec or stream.receiver
            sinks += [truth, _AtClose(lambda: self._scores.append((name, truth.score())))]
        if report := self._report:
            from lpiwatch.outputs.files.report.section import Section

            section = Section(stream, source())
            sinks += [section, _AtClose(lambda: report.add(section, truth))]
        return Sinks(sinks)

    def _annotation_path(self, folder: Path, name: str) -> Path:
        path, number = folder / f"{name}-detections{META_SUFFIX}", 1
        while path in self._annotated or path.resolve() in self._inputs:
            number += 1
            path = folder / f"{name}-detections-{number}{META_SUFFIX}"
        self._annotated.add(path)
        return path

    def finish(self, unread: Sequence[str] = ()) -> tuple[list[str], str | None]:
        """Close the files. Return the lines that score the run, and any mark that it failed."""
        total = sum((score for _, score in self._scores), Score())
        lines = [f"{name} against the truth: {score}" for name, score in self._scores]
        if len(lines) > 1:
            lines.append(f"All files against the truth: {total}")
        failure = self._failure(total) if self._scores else None
        for table, _ in self._tables:
            table.close()
        if self._report:
            verdict = lines[-1] + (f". Failed: {failure}" if failure else "") if lines else None
            self._report.close(list(unread), verdict)
        return lines, failure

    def _failure(self, total: Score) -> str | None:
        least_pd, most = self._requests.min_pd, self._requests.max_false_alarms
        failures = []
        if least_pd is not None and total.pd is None:
            failures.append("--min-pd needs truth annotations, and there are none")
        elif least_pd is not None and (total.pd or 0) < least_pd:
            failures.append(f"Pd {total.pd:.3f} is below --min-pd {least_pd:g}")
        if most is not None and total.false_alarms > most:
            failures.append(f"{total.false_alarms} false alarm(s), over --max-false-alarms {most}")
        return "; ".join(failures) or None
