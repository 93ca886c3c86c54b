"""Follows `detect` capture by capture: lines, progress, the tester's files and a summary."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext

import click

from lpiwatch.cli.printing import Lines, summary_lines
from lpiwatch.cli.tester_outputs import Tester
from lpiwatch.errors import LpiwatchError
from lpiwatch.logs import printable
from lpiwatch.pipeline.messages import Message, StatusMessage
from lpiwatch.pipeline.sink import DwellView, Ended, Output, Sink, Sinks, Stream
from lpiwatch.pipeline.streams import Input
from lpiwatch.pipeline.summary import Summary, verdict
from lpiwatch.sources.base import Source

CLEAR_LINE = "\r\x1b[K"  # of the progress bar, which is drawn again below what is printed


def report(
    outputs: Iterator[Output], inputs: Sequence[Input], tester: Tester, as_json: bool
) -> list[Ended]:
    """Return the captures that failed."""
    bar = nullcontext(lambda _: None)
    if sys.stderr.isatty():  # Rich is slow to import
        from lpiwatch.cli.progress import progress_bar

        bar = progress_bar("Detecting", len(inputs))  # type: ignore[assignment]
    with bar as advance:
        ends = [_capture(outputs, each, tester, _Printer(as_json, advance)) for each in inputs]
    next(outputs, None)  # lets the engine close
    return [ended for ended in ends if ended.error]


class _Printer(Sink):
    def __init__(self, as_json: bool, advance: Callable[[float], None]) -> None:
        self._as_json, self._advance, self._lines = as_json, advance, Lines(as_json)
        self._share_left = 1.0
        self.sample_count: int | None = None

    def message(self, message: Message) -> None:
        line = self._lines.of(message)
        if line and (self._as_json or not isinstance(message, StatusMessage)):
            _print(line)

    def dwell(self, view: DwellView) -> None:
        if self.sample_count:
            self._share_left -= view.count / self.sample_count
            self._advance(view.count / self.sample_count)

    def end(self, ended: Ended, summary: Summary) -> None:
        self._advance(self._share_left)
        if summary.status and summary.status.samples_processed:
            for line in summary_lines(str(ended.spec), summary):
                _print(line, err=self._as_json)
        if ended.error:
            _print(f"lpiwatch: {printable(ended.error)}", err=True)


def _print(line: str, err: bool = False) -> None:
    if sys.__stderr__ and sys.__stderr__.isatty():
        click.echo(CLEAR_LINE, sys.__stderr__, nl=False)
    click.echo(line, sys.__stderr__ if err else None)


def _capture(outputs: Iterator[Output], each: Input, tester: Tester, printer: _Printer) -> Ended:
    summary, refused = Summary(), None
    sink: Sink = Sink()
    with ExitStack() as stack:
        while not isinstance(output := next(outputs), Ended):
            if not isinstance(output, Stream):
                sink.take(output)
                continue
            printer.sample_count = output.sample_count
            try:
                files = tester.open(output, lambda: stack.enter_context(closing(_again(each))))
            except LpiwatchError as error:  # such as truth that does not fit this capture
                files, refused = Sink(), Ended.by(each.spec, error)
            sink = Sinks([printer, summary, stack.enter_context(closing(files))])
    ended = verdict(refused or output, summary.status)
    printer.end(ended, summary)
    return ended


def _again(each: Input) -> Source:
    """Open a capture for its metadata. The ingest stage has given its notices already."""
    logging.disable(logging.WARNING)
    try:
        return each.open()
    finally:
        logging.disable(logging.NOTSET)
