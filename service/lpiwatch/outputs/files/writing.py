"""Writing whose failure names the file. The system's own error for a full disk does not."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lpiwatch.errors import LpiwatchError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.filename is not None:
            raise
        raise LpiwatchError(f"{path}: {error.strerror}") from error


class TextFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("w", newline="", encoding="utf-8", errors="backslashreplace")

    def write(self, text: str) -> None:
        with writing(self._path):
            self._file.write(text)

    def flush(self) -> None:
        with writing(self._path):
            self._file.flush()

    def close(self) -> None:
        with writing(self._path):
            self._file.close()
