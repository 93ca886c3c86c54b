"""The JSON Schema of the published messages."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter

from lpiwatch.pipeline.messages import FORMAT_VERSION, Message


@cache
def json_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"An lpiwatch message, version {FORMAT_VERSION}",
        **TypeAdapter(Message).json_schema(mode="serialization"),
    }
