"""The journal: results as JSON lines, in files that rotate. Each record has its own version."""

import codecs
import fcntl
import json
import logging
import os
import re
import stat
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from lpiwatch.errors import BadInput
from lpiwatch.outputs.text import Map, json_line

TOPICS = ("detection", "emitter", "asp")
MAX_WAITING = 20_000  # records held while the disk is full: about 12 MB
MAX_RECORD_BYTES = 1 << 16
_RECORD_START = b'{"topic":'
_PATIENCE_S = 0.05  # for a write, before the disk counts as slow and is no longer waited for
_RETRY_S = 1.0

log = logging.getLogger(__name__)


def rotated_files(path: Path) -> list[Path]:
    """Return FILE.000001, FILE.000002 and so on, oldest first."""
    name = re.compile(re.escape(path.name) + r"\.\d{6,}")
    found = [other for other in path.parent.iterdir() if name.fullmatch(other.name)]
    return sorted(found, key=_number)


def _number(rotated: Path) -> int:
    return int(rotated.suffix[1:])


def parse_record(line: bytes) -> dict[str, Any] | None:
    """Return the record on this line, or None if it is not a whole one."""
    with suppress(ValueError, RecursionError):
        record = json.loads(line)
        if isinstance(record, dict) and isinstance(record.get("seq"), int):
            return record
    return None


def read_journal(path: str | Path) -> Iterator[dict[str, Any]]:
    """Yield every complete record, oldest first, from the rotated files and then from `path`."""
    for file in [*rotated_files(Path(path)), Path(path)]:
        with file.open("rb") as lines:
            for number, line in enumerate(iter(lambda: lines.readline(MAX_RECORD_BYTES), b""), 1):
                if record := parse_record(line):
                    yield record
                elif line.strip():
                    log.warning("%s: line %d is not a complete record", file, number)


class Journal:
    """Writes on its own thread, so that a full or hung disk stops nothing else."""

    def __init__(self, path: Path, rotate_bytes: int, keep_files: int) -> None:
        self.path = path
        self.written = 0
        self.failures = 0  # attempts to write
        self.dropped = 0  # records that will never be written
        self._failure: str | None = None
        self._rotate_bytes, self._keep_files = rotate_bytes, keep_files
        self._waiting: deque[bytes] = deque()
        self._changed = threading.Condition()
        self._closing = False
        try:
            self._file: int | None = _open(path)
        except OSError as error:
            raise BadInput(f"cannot keep a journal in {path}: {error.strerror}") from None
        self._writer = threading.Thread(target=self._keep_writing, name="journal", daemon=True)
        self._writer.start()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def failure(self) -> str | None:
        """Why records are not being written, while that is so."""
        slow = self.waiting >= MAX_WAITING // 10
        return self._failure or ("the disk is too slow" if slow else None)

    def add(self, record: Map) -> None:
        """On a healthy disk, return once the record would survive the death of this process."""
        line = json_line(record).encode() + b"\n"
        with self._changed:
            if len(self._waiting) >= MAX_WAITING:
                self.dropped += 1
                return
            self._waiting.append(line)
            if len(self._waiting) == 1:
                self._changed.notify_all()
                self._changed.wait_for(lambda: not self._waiting or self._failure, _PATIENCE_S)

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._writer.join(2)
        if missing := self.waiting + self.dropped:
            log.error("the journal lacks %d records: %s", missing, self.failure or "disk trouble")

    def _keep_writing(self) -> None:
        while True:
            with self._changed:
                if self._failure:
                    self._changed.wait_for(lambda: self._closing, _RETRY_S)
                self._changed.wait_for(lambda: self._waiting or self._closing)
                closing, lines = self._closing, list(islice(self._waiting, 1000))
            self._attempt(lines)
            if closing and (self._failure or not self._waiting):
                return self._release()

    def _attempt(self, lines: list[bytes]) -> None:
        failure = None
        try:
            for line in lines:
                self._append(line)
                self.written += 1
                self._waiting.popleft()
        except (OSError, BadInput) as error:
            self.failures += 1
            failure = getattr(error, "strerror", None) or str(error)
        with self._changed:
            before, self._failure = self._failure, failure
            self._changed.notify_all()
        if failure and failure != before:
            log.error("cannot write the journal %s: %s; trying on", self.path, failure)
        elif before and not failure:
            log.info("the journal is being written again")

    def _append(self, line: bytes) -> None:
        if self._file is not None and not _is_at(self._file, self.path):
            self._release()  # someone moved or deleted it
        if self._file is None:
            self._file = _open(self.path)
        size = os.fstat(self._file).st_size
        if size and size + len(line) > self._rotate_bytes:
            self._rotate()
            return self._append(line)
        try:
            while line:
                line = line[os.write(self._file, line) :]
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._file, size)  # leave no half record
            self._release()
            raise

    def _rotate(self) -> None:
        older = rotated_files(self.path)
        number = _number(older[-1]) + 1 if older else 1
        older.append(self.path.rename(f"{self.path}.{number:06d}"))
        self._release()
        for file in older[: -self._keep_files]:
            file.unlink()
            log.info("removed %s, the oldest journal file", file)

    def _release(self) -> None:
        if self._file is not None:
            file, self._file = self._file, None
            with suppress(OSError):  # a device or a pipe has nothing to sync
                os.fsync(file)
            os.close(file)


def _is_at(file: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file), path.stat())
    except FileNotFoundError:
        return False


def _open(path: Path) -> int:
    """Open a journal for appending, alone, after its last complete record."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o640)
    with ExitStack() as on_failure:
        on_failure.callback(os.close, file)
        if stat.S_ISREG(os.fstat(file).st_mode):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BadInput(f"{path} is the journal of another running service") from None
            head = os.pread(file, 64, 0).removeprefix(codecs.BOM_UTF8)
            if not _RECORD_START.startswith(head[: len(_RECORD_START)]):
                raise BadInput(f"{path} exists and is not a journal")
            _mend_end(file, path)
        on_failure.pop_all()
    return file


def _mend_end(file: int, path: Path) -> None:
    size = os.fstat(file).st_size
    rest = os.pread(file, MAX_RECORD_BYTES, max(size - MAX_RECORD_BYTES, 0)).rpartition(b"\n")[2]
    if parse_record(rest) or len(rest) == MAX_RECORD_BYTES:
        os.write(file, b"\n")
    elif rest:
        os.ftruncate(file, size - len(rest))
        log.warning("%s ended in half a record (%d bytes), now removed", path, len(rest))
