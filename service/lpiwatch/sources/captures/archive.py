"""SigMF archives: a tar, plain or compressed, or a zip. Nothing is ever unpacked to disk."""

import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from lpiwatch.errors import BadInput
from lpiwatch.sources.captures.layout import Layout
from lpiwatch.sources.captures.sigmf import Dataset, layout_of
from lpiwatch.sources.captures.sigmf_metadata import load_document
from lpiwatch.sources.captures.sigmf_writer import DATA_SUFFIX, META_SUFFIX
from lpiwatch.sources.captures.store import DAMAGE, MappedStore, StreamStore
from lpiwatch.sources.options import SourceOptions

SUFFIXES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
MAX_MEMBERS = 10_000
_DAMAGE = (*DAMAGE, tarfile.TarError, ValueError, NotImplementedError, RuntimeError, OverflowError)


class _Archive:
    """The regular files in an archive, each with its size and, if stored as it is, its offset."""

    def __init__(self, path: Path, file: IO[bytes], stack: ExitStack) -> None:
        self.members: dict[PurePosixPath, tuple[int, int | None]] = {}
        self._openers: dict[PurePosixPath, Callable[[], Any]] = {}
        if path.suffix.lower() == ".zip":
            bundle = stack.enter_context(zipfile.ZipFile(file))
            for entry in bundle.infolist():
                self.members[PurePosixPath(entry.filename)] = (entry.file_size, None)
                self._openers[PurePosixPath(entry.filename)] = partial(bundle.open, entry)
        else:
            tar = stack.enter_context(tarfile.open(fileobj=file))  # noqa: SIM115
            for member in filter(tarfile.TarInfo.isfile, _members_before_cut(tar)):
                name, size, offset = PurePosixPath(member.name), member.size, None
                if tar.fileobj is file and not member.issparse():
                    offset = member.offset_data
                self.members[name] = (size, offset)
                self._openers[name] = partial(tar.extractfile, member)
        if len(self.members) > MAX_MEMBERS:
            raise BadInput(f"the archive holds more than {MAX_MEMBERS} files")

    def open(self, name: PurePosixPath) -> IO[bytes]:
        return self._openers[name]()

    def recordings(self) -> dict[str, PurePosixPath]:
        # macOS adds a "._" companion to each file.
        metas = [
            name
            for name in self.members
            if name.suffix.lower() == META_SUFFIX and not name.name.startswith("._")
        ]
        if not metas:
            raise BadInput("the archive holds no SigMF metadata")
        short = {meta.stem: meta for meta in metas}
        if len(short) == len(metas):
            return short
        return {str(meta.with_suffix("")).replace("/", "-"): meta for meta in metas}


def _members_before_cut(tar: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    try:
        yield from islice(tar, 2 * MAX_MEMBERS)
    except tarfile.ReadError:
        return  # a cut archive may still hold its metadata and some samples


@contextmanager
def _opened(path: Path) -> Iterator[tuple[_Archive, ExitStack]]:
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        try:
            yield _Archive(path, file, stack), stack
        except _DAMAGE:
            raise BadInput("not a SigMF archive, or a damaged one") from None


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and path.is_file()


def recording_names(path: Path) -> list[str]:
    with _opened(path) as (archive, _):
        return list(archive.recordings())


def read_archive(path: Path, recording: str | None, options: SourceOptions) -> Layout:
    with _opened(path) as (archive, _):
        recordings = archive.recordings()
        if recording is None and len(recordings) == 1:
            (recording,) = recordings
        if recording not in recordings:
            names = ", ".join(islice(recordings, 10))
            raise BadInput(f"name one of its recordings, as {path.name}/NAME: {names}")
        meta = recordings[recording]

        def find_dataset(name: str | None) -> Dataset:
            data = meta.with_name(name) if name else meta.with_suffix(DATA_SUFFIX)
            if data not in archive.members:
                raise BadInput(f"its samples are missing: the archive has no {data.name}")
            size, offset = archive.members[data]
            if offset is None:
                return Dataset(partial(_open_member, path, data), 0, size, [path])
            present = min(size, path.stat().st_size - offset)
            return Dataset(partial(MappedStore, path), offset, present, [path], present < size)

        return layout_of(load_document(archive.open(meta)), find_dataset, options, "SigMF archive")


def _open_member(path: Path, name: PurePosixPath) -> StreamStore:
    with _opened(path) as (archive, stack):
        return StreamStore(archive.open(name), stack.pop_all().close)
