"""The Python API. Its names are also those of the package: `lpiwatch.detect(...)`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lpiwatch import toml_file
from lpiwatch.errors import BadInput
from lpiwatch.pipeline.batch import detect_all
from lpiwatch.pipeline.messages import (
    AspMessage,
    DetectionMessage,
    EmitterMessage,
    Message,
    StatusMessage,
)
from lpiwatch.pipeline.sink import Ended
from lpiwatch.pipeline.streams import Input
from lpiwatch.pipeline.summary import Summary, verdict
from lpiwatch.settings import DetectionSettings
from lpiwatch.sources.array import open_array

Capture = str | os.PathLike[str] | NDArray[Any]


@dataclass(frozen=True, slots=True)
class Result:
    emitters: list[EmitterMessage]  # the last word on each
    detections: list[DetectionMessage]
    asp: list[AspMessage]
    status: StatusMessage  # the final one


def messages(capture: Capture, **settings: Any) -> Iterator[Message]:
    """Yield what `lpiwatch detect --json` would print, in constant memory.

    `capture` is a path, a complex array, or an (n, 2) array of I and Q. `settings` are those of
    `detect`, such as `rate=2e6` or `false_alarms_per_hour=10`; no variable or file is read. It
    works in this process unless `workers` is 2 or more. Unusable input raises BadInput.
    """
    own = toml_file.validate(DetectionSettings, {"workers": 1} | settings, "settings")
    if isinstance(capture, np.ndarray):
        each = Input("array", lambda: open_array(capture, own.source_options()))
    elif isinstance(capture, str | os.PathLike) and "://" not in os.fspath(capture):
        each = Input.named(os.fspath(capture), own)
    else:
        raise BadInput(f"expected a capture's path or a NumPy array, not {capture!r:.60}")
    summary = Summary()
    for output in detect_all([each], own):
        if isinstance(output, Ended):
            verdict(output, summary.status).raise_error()
        elif isinstance(output, Message):
            summary.message(output)
            yield output


def detect(capture: Capture, **settings: Any) -> Result:
    """Find the radars in a capture or an array. The arguments are those of `messages`."""
    summary, detections, asp = Summary(), [], []
    for message in messages(capture, **settings):
        summary.message(message)
        if isinstance(message, DetectionMessage):
            detections.append(message)
        elif isinstance(message, AspMessage):
            asp.append(message)
    assert summary.status is not None
    return Result(list(summary.emitters.values()), detections, asp, summary.status)


def simulate(
    scene: str | os.PathLike[str] | None = None, duration_s: float | None = None
) -> tuple[NDArray[np.complex64], float]:
    """Return the samples of a scene file, or of the default scene, and their rate."""
    from lpiwatch.sim.scene import default_scene, load_scene

    loaded = default_scene() if scene is None else load_scene(Path(scene))
    count = loaded.sample_count if duration_s is None else round(duration_s * loaded.rate_hz)
    if count is None or count <= 0:
        raise BadInput("give a duration_s above 0, since the scene has no end of its own")
    return loaded.render(0, count), loaded.rate_hz
