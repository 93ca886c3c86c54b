"""Write a stream of blocks as a SigMF recording, in constant memory."""

import json
from pathlib import Path
from typing import Any, Self

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import rfc3339
from lpiwatch.iq.datatypes import datatype_of

SIGMF_VERSION = "1.2.5"
EXTENSION = {"name": "lpiwatch", "version": "1.0.0", "optional": True}
META_SUFFIX = ".sigmf-meta"
DATA_SUFFIX = ".sigmf-data"


def recording_paths(path: Path) -> tuple[Path, Path]:
    """Return the metadata and data files of a recording named by either, or by its stem."""
    named = path.suffix.lower() in (META_SUFFIX, DATA_SUFFIX, ".sigmf")
    stem = path.stem if named else path.name
    return path.parent / (stem + META_SUFFIX), path.parent / (stem + DATA_SUFFIX)


def write_metadata(
    path: Path, fields: dict[str, Any], captures: list[dict], annotations: list[dict]
) -> None:
    """Write a metadata file whole or not at all. Fields that are None are left out."""

    def known(entry: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in entry.items() if value is not None}

    others = [item for item in fields.get("core:extensions", []) if item["name"] != "lpiwatch"]
    ours = {"core:version": SIGMF_VERSION, "core:extensions": [*others, EXTENSION]}
    document = {
        "global": known(fields | ours),
        "captures": [known(capture) for capture in captures],
        "annotations": sorted(map(known, annotations), key=lambda note: note["core:sample_start"]),
    }
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_text(json.dumps(document, indent=2) + "\n")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class SigmfWriter:
    """The first block fixes rate and datatype. A gap or a retune begins a new capture segment."""

    def __init__(self, path: Path, description: str | None = None) -> None:
        self.meta_path, self.data_path = recording_paths(path)
        self.sample_count = 0
        self._fields: dict[str, Any] = {
            "core:description": description,
            "core:recorder": "lpiwatch",
        }
        self._captures: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []
        self._next: tuple[int, int, float | None] | None = None
        if self.data_path.is_symlink():  # never write through a link to some other recording
            self.data_path.unlink()
        self._data = self.data_path.open("wb")

    def write(self, block: Block) -> None:
        if not len(block.samples):
            return
        form = {
            "core:datatype": datatype_of(block.samples.dtype).name,
            "core:sample_rate": float(block.clock.rate_hz),
        }
        if any(self._fields.setdefault(key, value) != value for key, value in form.items()):
            raise BadInput("the sample rate or datatype changes, which SigMF cannot hold")
        if self._next != (block.start, block.segment, block.frequency_hz):
            time_ns = block.clock.time_ns(block.start)
            self._captures.append(
                {
                    "core:sample_start": self.sample_count,
                    "core:global_index": block.start,
                    "core:frequency": block.frequency_hz,
                    "core:datetime": None if time_ns is None else rfc3339(time_ns),
                }
            )
        self._data.write(block.samples.data)
        self.sample_count += len(block.samples)
        self._next = (block.end, block.segment, block.frequency_hz)

    def file_index(self, index: int) -> int:
        """Return how many of the samples written come before `index` of the stream."""
        end = self.sample_count
        for capture in reversed(self._captures):
            if index >= capture["core:global_index"]:
                return min(end, capture["core:sample_start"] + index - capture["core:global_index"])
            end = capture["core:sample_start"]
        return 0

    def annotate(self, annotation: dict[str, Any]) -> None:
        self._annotations.append(annotation)

    def close(self) -> None:
        """Write the metadata, which describes whatever was written so far."""
        self._data.close()
        self._fields.setdefault("core:datatype", "cf32_le")
        write_metadata(self.meta_path, self._fields, self._captures, self._annotations)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
