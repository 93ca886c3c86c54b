"""What stages say to each other, as msgpack. Only classes marked `portable` can be decoded."""

import dataclasses
from typing import Any, TypeVar

import msgpack
import numpy as np
from pydantic import BaseModel

from lpiwatch.detection.results import Detection, DwellResult, Measurement
from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import SampleClock
from lpiwatch.pipeline import sink
from lpiwatch.pipeline.messages import TOPICS

T = TypeVar("T", bound=type)

_TAG = ""  # the key that holds a class's name; no field can be called this
_CLASSES: dict[str, type] = {}


def portable(kind: T) -> T:
    """Let a dataclass or a pydantic model travel. Its lists arrive as tuples."""
    assert kind.__name__ not in _CLASSES
    _CLASSES[kind.__name__] = kind
    return kind


def encode(value: object) -> bytes:
    return msgpack.packb(value, default=_flatten, unicode_errors="surrogateescape")


def decode(data: bytes) -> Any:
    return msgpack.unpackb(
        data, object_hook=_rebuild, use_list=False, unicode_errors="surrogateescape"
    )


def _flatten(value: Any) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        data = np.ascontiguousarray(value).data
        return {_TAG: "array", "dtype": value.dtype.str, "shape": value.shape, "data": data}
    if isinstance(value, int):  # past 64 bits, as a time far from today is
        return {_TAG: "integer", "digits": str(value)}
    if isinstance(value, BaseModel):
        return {_TAG: type(value).__name__, **vars(value)}
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {_TAG: type(value).__name__, **fields}


def _rebuild(fields: dict[str, Any]) -> object:
    match fields.pop(_TAG, None):
        case None:
            return fields
        case "array":
            return np.frombuffer(fields["data"], fields["dtype"]).reshape(fields["shape"])
        case "integer":
            return int(fields["digits"])
        case name:
            return _CLASSES[name](**fields)


for _kind in (
    *(Block, SampleClock, Detection, DwellResult, Measurement),
    *(sink.Stream, sink.Ended, sink.DwellView, sink.HistoryView, sink.Snapshot, sink.Telemetry),
    *TOPICS.values(),
):
    portable(_kind)
