"""From what a user typed to a source of samples."""

import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from lpiwatch.errors import BadInput
from lpiwatch.sources.base import Source
from lpiwatch.sources.captures import archive
from lpiwatch.sources.captures.capture import Capture
from lpiwatch.sources.captures.formats import looks_like_capture, open_capture
from lpiwatch.sources.captures.sigmf import find_metadata, find_sidecar
from lpiwatch.sources.captures.sigmf_writer import DATA_SUFFIX, META_SUFFIX
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.wrappers import Joined, shaped

log = logging.getLogger(__name__)

_ANNOTATIONS = re.compile(r"-detections(-\d+)?\.(sigmf-meta|sigmf-data|samples)$")
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+_.-]*://")
_DEFAULTS = SourceOptions()


def open_source(spec: str | Path | None, options: SourceOptions = _DEFAULTS) -> Source:
    """Open a capture, a scene, a URL, "-" for standard input, or None for the default scene."""
    return shaped(_open_whole(spec, options), options)


def open_joined(specs: Sequence[str | Path], options: SourceOptions = _DEFAULTS) -> Source:
    """Open split files as one stream, in the order given."""
    parts = [_open_whole(spec, options) for spec in specs]
    for spec, part in zip(specs, parts[:-1], strict=False):
        if isinstance(part, Capture) and part.layout.cut_bytes and part.layout.format == "raw":
            raise BadInput(
                f"{spec}: it ends inside a sample, so the next file may begin inside one; "
                "pipe them all through cat into standard input"
            )
    return shaped(Joined(parts), options)


def expand(specs: Iterable[str | Path]) -> list[str]:
    """List each recording once: open up folders and archives, and pair the files of SigMF."""
    expanded: list[str] = []
    pairs: dict[Path, str] = {}
    for spec in map(str, specs):
        for name in [spec] if _URL.match(spec) else _contents(spec):
            stem = _sigmf_stem(Path(name))
            if stem is None or pairs.setdefault(stem, name) == name:
                expanded.append(name)
    return expanded


def _sigmf_stem(path: Path) -> Path | None:
    """Return what all files of one SigMF recording share, whatever its dataset is called."""
    if path.suffix.lower() in (META_SUFFIX, DATA_SUFFIX):
        return path.with_suffix("")
    with suppress(BadInput, OSError):  # reported when it is opened
        if path.is_file() and (meta := find_sidecar(path)):
            return meta.with_suffix("")
    return None


def _contents(spec: str) -> list[str]:
    path = Path(spec)
    try:
        if spec and path.is_dir() and not find_metadata(path.absolute()):
            return [name for file in _captures_in(path) for name in _contents(str(file))] or [spec]
        names = archive.recording_names(path) if archive.is_archive(path) else []
    except (BadInput, OSError):
        return [spec]  # reported when it is opened, like any other bad file
    return [f"{spec}/{name}" for name in names] if len(names) > 1 else [spec]


def _captures_in(folder: Path) -> list[Path]:
    captures: list[Path] = []
    others: list[Path] = []
    for path in sorted(folder.rglob("*"), key=_natural_order):
        if path.is_file() and not path.name.startswith(".") and not _is_our_annotation(path):
            (captures if looks_like_capture(path) else others).append(path)
    if others:
        names = ", ".join(path.name for path in others[:3])
        log.warning("%s: passed over %d file(s) of no known format: %s", folder, len(others), names)
    return captures


def _is_our_annotation(path: Path) -> bool:
    """What `detect --annotations` wrote has no samples of its own."""
    data = path.with_suffix(DATA_SUFFIX)
    return bool(_ANNOTATIONS.search(path.name)) and (data.is_symlink() or not data.exists())


def _natural_order(path: Path) -> str:
    """Put part2 before part10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _open_whole(spec: str | Path | None, options: SourceOptions) -> Source:
    source = _open_kind(spec, options)
    if options.channel and not isinstance(source, Capture):
        source.close()
        raise BadInput(
            f"{spec or 'the default scene'}: it has one channel, so no {options.channel}"
        )
    return source


def _open_kind(spec: str | Path | None, options: SourceOptions) -> Source:
    if isinstance(spec, str) and _URL.match(spec):
        from lpiwatch.sources.live import open_live

        return open_live(spec, options)
    if spec is None or Path(spec).suffix.lower() == ".toml":
        from lpiwatch.sources.scene import open_scene

        return open_scene(None if spec is None else Path(spec), options)
    return open_capture(Path(spec), options)
