"""SigMF metadata: read within limits, and checked."""

import json
from typing import IO, Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, ValidationError

from lpiwatch.errors import BadInput
from lpiwatch.iq.timestamps import parse_time_ns

MAX_METADATA_BYTES = 64 << 20  # about 200,000 annotations
MAX_NESTING = 64

Count = Annotated[int, Field(ge=0, lt=2**63)]


def _time_ns(value: Any) -> int | None:
    return parse_time_ns(str(value)) if value else None


class Entry(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: f"core:{name}", defer_build=True)


class Global(Entry):
    datatype: str | None = None
    sample_rate: float | None = None
    num_channels: Annotated[int, Field(ge=1)] = 1
    offset: Count = 0
    trailing_bytes: Count = 0
    dataset: str | None = None
    metadata_only: bool = False


class Segment(Entry):
    sample_start: Count = 0
    global_index: Count | None = None
    header_bytes: Count = 0
    frequency: float | None = None
    datetime: Annotated[int | None, BeforeValidator(_time_ns)] = None  # UNIX nanoseconds


class Annotation(Entry):
    sample_start: Count
    sample_count: Count | None = None
    label: str | None = None
    generator: str | None = None
    freq_lower_edge: FiniteFloat | None = None
    freq_upper_edge: FiniteFloat | None = None
    pri_s: FiniteFloat | None = Field(None, alias="lpiwatch:pri_s", gt=0)
    scan_period_s: FiniteFloat | None = Field(None, alias="lpiwatch:scan_period_s", ge=1e-3)
    own_scan_period_s: FiniteFloat | None = Field(None, alias="lpiwatch:own_scan_period_s", ge=1e-3)


class Metadata(BaseModel):
    model_config = ConfigDict(defer_build=True)

    fields: Global = Field(alias="global")
    captures: list[Segment] = Field([], fail_fast=True)


class Annotations(BaseModel):
    """Apart from Metadata, so that a faulty annotation does not stop a replay."""

    model_config = ConfigDict(defer_build=True)

    annotations: list[Annotation] = Field([], fail_fast=True)


def load_document(file: IO[bytes]) -> dict[str, Any]:
    data = file.read(MAX_METADATA_BYTES + 1)
    if len(data) > MAX_METADATA_BYTES:
        raise BadInput(f"the metadata is larger than {MAX_METADATA_BYTES >> 20} MiB")
    too_deep = BadInput(f"the metadata is nested deeper than {MAX_NESTING} levels")
    try:
        document = json.loads(data)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise BadInput(f"the metadata is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise BadInput("the metadata is not a JSON object")
    level: list[Any] = [document]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if child and isinstance(child, dict | list)
        ]
    if level:
        raise too_deep
    return document


def parse_metadata(document: dict[str, Any]) -> Metadata:
    try:
        return Metadata.model_validate(document)
    except ValidationError as error:
        raise _first_fault(error) from None


def parse_annotations(document: dict[str, Any]) -> list[Annotation]:
    try:
        return Annotations.model_validate(document).annotations
    except ValidationError as error:
        raise _first_fault(error) from None


def _first_fault(error: ValidationError) -> BadInput:
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    return BadInput(f"in the metadata, {place}: {fault['msg'][:200]}")
