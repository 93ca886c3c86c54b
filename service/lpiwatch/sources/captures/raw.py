"""Bare samples, from a file or a pipe."""

import sys
from functools import partial
from pathlib import Path

from lpiwatch.errors import BadInput
from lpiwatch.iq.datatypes import parse_datatype
from lpiwatch.sources.captures.layout import Layout, Run
from lpiwatch.sources.captures.names import read_name
from lpiwatch.sources.captures.store import MappedStore, StreamStore
from lpiwatch.sources.options import SourceOptions

STANDARD_INPUT = Path("-")

# Suffixes that could mean real or complex (.u8, .s16, .f32) or anything (.iq, .dat) are left out.
SUFFIXES = {
    suffix: datatype
    for datatype, suffixes in {
        "cu8": ".cu8",
        "ci8": ".ci8 .cs8 .sc8",
        "ci16_le": ".ci16 .cs16 .sc16 .ci16_le",
        "ci32_le": ".ci32 .cs32",
        "cf32_le": ".cf32 .fc32 .cfile .cf32_le",
        "cf64_le": ".cf64 .fc64",
    }.items()
    for suffix in suffixes.split()
}


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or read_name(path.name).writer == "gqrx"


def read_raw(path: Path, options: SourceOptions) -> Layout:
    named = read_name(path.name)
    by_name = SUFFIXES.get(path.suffix.lower(), "cf32_le" if named.writer == "gqrx" else None)
    name = options.datatype or by_name
    if name is None:
        rate = "" if options.rate_hz or named.rate_hz else " and --rate"
        raise BadInput(
            "not a known capture format; for raw samples give --datatype (such as cu8, ci8, "
            f"ci16_le or cf32_le){rate}"
        )
    datatype = parse_datatype(name)
    if path != STANDARD_INPUT and path.is_file():
        count, cut_bytes = divmod(path.stat().st_size, datatype.sample_bytes)
        store = partial(MappedStore, path)
        return Layout("raw", datatype, None, [Run(0, count)], store, [path], cut_bytes=cut_bytes)
    return Layout("raw", datatype, None, [Run(0, None)], partial(_open_pipe, path), [])


def _open_pipe(path: Path) -> StreamStore:
    return StreamStore(sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb"))
