"""The IQ around each new emitter, kept as SigMF within a disk budget."""

import logging
import queue
import re
import threading
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from lpiwatch.outputs.files.annotations import annotation
from lpiwatch.pipeline.sink import Sink, Snapshot, Stream
from lpiwatch.sources.captures.sigmf_writer import SigmfWriter, recording_paths

log = logging.getLogger(__name__)

# Only files named like this count towards the budget, and only they are ever deleted.
_NAME = re.compile(r"snapshot_\d{8}T\d{12}Z_E\d+\.sigmf-(?:data|meta)")
_METADATA_BYTES = 1024  # room kept for the metadata, and again for each annotation
_WAITING_BYTES = 256 << 20
_CLOSE_S = 2.0


class SnapshotSink(Sink):
    """Writes on its own thread, so a slow disk delays nothing. The oldest snapshots make room."""

    def __init__(self, folder: Path, budget_bytes: int, stream: Stream) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._budget_bytes, self._stream = folder, budget_bytes, stream
        self._queue: queue.SimpleQueue[Snapshot | None] = queue.SimpleQueue()
        self._offered_bytes = self._written_bytes = 0  # each has one writer, so no lock
        self._problem: str | None = None
        self._thread = threading.Thread(target=self._write_all, name="snapshots", daemon=True)
        self._thread.start()

    def snapshot(self, snapshot: Snapshot) -> None:
        if self._offered_bytes - self._written_bytes > _WAITING_BYTES:
            self._fail("the disk is too slow, so one was left out")
            return
        self._offered_bytes += snapshot.block.samples.nbytes
        self._queue.put(snapshot)

    def problems(self) -> list[str]:
        return [self._problem] if self._problem else []

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(_CLOSE_S if self._stream.live else None)

    def _fail(self, cause: str) -> None:
        self._problem = f"snapshots: {cause}"
        log.warning(self._problem)

    def _write_all(self) -> None:
        while snapshot := self._queue.get():
            stamp = f"{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}"
            stem = self._folder / f"snapshot_{stamp}_{snapshot.detections[0].emitter}"
            try:
                self._write(snapshot, stem)
            except OSError as error:
                self._fail(error.strerror or str(error))
                with suppress(OSError):
                    _delete(stem)
            self._written_bytes += snapshot.block.samples.nbytes

    def _write(self, snapshot: Snapshot, stem: Path) -> None:
        block, found = snapshot.block, snapshot.detections[0]
        metadata_bytes = _METADATA_BYTES * (1 + len(snapshot.detections)) + 6 * len(found.receiver)
        room = self._budget_bytes - metadata_bytes
        if block.samples.nbytes > room:  # the dwell alone still replays
            dwell = block.samples[found.sample_start - block.start :][: found.sample_count]
            block = replace(block, samples=dwell, start=found.sample_start)
        if block.samples.nbytes > room:
            self._fail(f"one dwell takes {block.samples.nbytes / 1e6:.3g} MB, more than the budget")
            return
        self._shrink_to(room - block.samples.nbytes)
        description = f"Around the first detection of {found.emitter} by {found.receiver}"
        with SigmfWriter(stem, f"{description}, run {found.run}") as writer:
            writer.write(block)
            for detection in snapshot.detections:
                writer.annotate(annotation(detection, writer.file_index))
        self._problem = None
        log.info("saved %s", writer.meta_path)

    def _shrink_to(self, size_bytes: int) -> None:
        """Count what is there now: earlier runs add files, and testers take some away."""
        sizes: dict[Path, int] = {}
        for path in sorted(self._folder.iterdir()):
            if _NAME.fullmatch(path.name):
                stem = path.with_suffix("")
                sizes[stem] = sizes.get(stem, 0) + path.stat().st_size
        excess = sum(sizes.values()) - size_bytes
        for stem, size in sizes.items():
            if excess <= 0:
                break
            _delete(stem)
            excess -= size


def _delete(stem: Path) -> None:
    for path in recording_paths(stem):
        path.unlink(missing_ok=True)
