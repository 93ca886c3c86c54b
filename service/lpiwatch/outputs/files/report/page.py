"""Writes the report, one capture at a time."""

from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from lpiwatch.iq.clock import rfc3339
from lpiwatch.outputs.files.report.section import Section
from lpiwatch.outputs.files.truth import TruthSink
from lpiwatch.outputs.files.writing import TextFile
from lpiwatch.outputs.text import decibels, quantity


class Report:
    def __init__(self, path: Path) -> None:
        templates = Environment(
            loader=PackageLoader("lpiwatch.outputs.files.report", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters.update(decibels=decibels, quantity=quantity, rfc3339=rfc3339)
        self._parts = vars(templates.get_template("report.html").module)
        self._file = TextFile(path)
        self._file.write(self._parts["head"](version("lpiwatch")))

    def add(self, section: Section, truth: TruthSink | None) -> None:
        self._file.write(self._parts["capture"](section, truth))

    def close(self, unread: list[str], verdict: str | None) -> None:
        self._file.write(self._parts["foot"](unread, verdict))
        self._file.close()
