"""From what the user named to a described stream."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from lpiwatch.pipeline.analysis import Analysis
from lpiwatch.pipeline.sink import Stream
from lpiwatch.pipeline.wire import portable
from lpiwatch.settings import DetectionSettings
from lpiwatch.sources.base import Source
from lpiwatch.sources.open import open_joined, open_source


@dataclass(frozen=True, slots=True)
class Input:
    """A source that is opened by the process that reads it, and again by its replacement."""

    spec: str | None
    open: Callable[[], Source]
    files: Sequence[str] = ()

    @property
    def is_scene(self) -> bool:
        """Whether it is a scene, or has one joined to it."""
        return self.spec is None or any(
            n.lower().endswith(".toml") for n in (self.spec, *self.files)
        )

    @property
    def is_pipe(self) -> bool:
        return any(name == "-" or Path(name).is_fifo() for name in self.files)

    @classmethod
    def named(cls, spec: str | None, settings: DetectionSettings) -> "Input":
        named = cls(spec, partial(open_source, spec, settings.source_options()), [spec or ""])
        return replace(named, open=cache(named.open)) if named.is_pipe else named  # it opens once

    @classmethod
    def joined(cls, specs: Sequence[str], settings: DetectionSettings) -> "Input":
        return cls(specs[0], partial(open_joined, specs, settings.source_options()), specs)


@portable
@dataclass(frozen=True, slots=True)
class Opened:
    name: str
    live: bool
    sample_count: int | None

    @classmethod
    def of(cls, source: Source) -> "Opened":
        return cls(source.name, source.live, source.sample_count)


def describe(
    spec: str | None, opened: Opened, settings: DetectionSettings, analysis: Analysis
) -> Stream:
    # A file's name need not be Unicode, but a message must be.
    receiver = (settings.receiver or opened.name).encode(errors="replace").decode()
    run = uuid.uuid4().hex[:16]
    return Stream(spec, receiver, run, opened.live, opened.sample_count, analysis.versions)
