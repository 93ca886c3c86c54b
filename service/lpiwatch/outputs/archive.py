"""Past messages by run, topic and seq: recent ones from memory, older ones from the journal."""

import json
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgpack

from lpiwatch.outputs import journal
from lpiwatch.outputs.text import Map
from lpiwatch.pipeline.messages import TOPICS

KEPT_PER_TOPIC = 4000  # about 2 MB each
PAGE = 500  # messages in one answer
_CHUNK_BYTES = 1 << 20


class Archive:
    """One thread adds; any may read."""

    def __init__(self, run: str, journal_path: Path | None) -> None:
        self._run, self._journal_path = run, journal_path
        self._lock = threading.Lock()
        self._recent: dict[str, deque[tuple[int, bytes]]] = {
            topic: deque(maxlen=KEPT_PER_TOPIC) for topic in TOPICS
        }

    def add(self, topic: str, seq: int, packed: bytes) -> None:
        with self._lock:
            self._recent[topic].append((seq, packed))

    def page(self, run: str, topic: str, first_seq: int) -> list[Map]:
        """Return the next PAGE messages that still exist, from `first_seq` on, in order."""
        with self._lock:
            recent = list(self._recent.get(topic, ())) if run == self._run else []
        wanted = islice((entry for entry in recent if entry[0] >= first_seq), PAGE)
        found: dict[int, Map] = {seq: msgpack.unpackb(packed) for seq, packed in wanted}
        in_memory = recent and recent[0][0] <= first_seq
        if self._journal_path and topic in journal.TOPICS and not in_memory:
            older = _search(self._journal_path, run, topic, first_seq)
            found |= {record["seq"]: record for record in islice(older, PAGE)}
        return [found[seq] for seq in sorted(found)[:PAGE]]


def _search(path: Path, run: str, topic: str, first_seq: int) -> Iterator[Map]:
    """Yield journal records in order. Whole chunks are passed over without parsing them."""
    start = f'{{"topic":"{topic}",'.encode()
    mark = f',"run":{json.dumps(run)},'.encode()

    def records(lines: list[bytes]) -> Iterator[Map]:
        ours = (line for line in lines if line.startswith(start) and mark in line)
        return filter(None, map(journal.parse_record, ours))

    def chunks(file: Path) -> Iterator[list[bytes]]:
        with suppress(FileNotFoundError), file.open("rb") as data:
            while chunk := data.read(_CHUNK_BYTES) + data.readline(journal.MAX_RECORD_BYTES):
                if mark in chunk:
                    yield chunk.splitlines()

    if not path.is_file():
        return
    files = [path, *reversed(journal.rotated_files(path))]
    needed: list[Path] = []
    while files:
        needed.append(files.pop(0))
        oldest = next((record for lines in chunks(needed[-1]) for record in records(lines)), None)
        if oldest and oldest["seq"] <= first_seq:
            break
    # Listing again takes in a file that was rotated during the search.
    newer = [file for file in journal.rotated_files(path) if file not in files]
    for file in [*newer, path]:
        for lines in chunks(file):
            newest = next(records(lines[::-1]), None)
            if newest and newest["seq"] >= first_seq:
                yield from (record for record in records(lines) if record["seq"] >= first_seq)
