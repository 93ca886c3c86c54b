"""One check for every capture parser: any bytes either play or are refused in one line.

The property tests call it. To fuzz, install atheris and run, from tests/:
    python -m support.fuzz_captures CORPUS_DIR -max_total_time=60
"""

import logging
import sys
import tempfile
from itertools import islice
from pathlib import Path

SUFFIXES = [".wav", ".blue", ".npy", ".sigmf-meta", ".sigmf", ".sigmf.gz", ".sigmf.zip"]


def seeds(folder):
    """Return a small valid file, or several, for each suffix."""
    from support import forms

    signal = forms.radar(16)
    data = forms.encode(signal, "i16_le")
    captures = [
        forms.core(sample_start=2, header_bytes=4, frequency=1e9, datetime=forms.TIME),
        forms.core(sample_start=9, global_index=20, datetime="2024-03-05T06:07:09.5Z"),
    ]
    found = [
        (".wav", forms.wav(forms.auxi(), forms.chunk(b"data", data), tag=0xFFFE)),
        (".wav", forms.wav(forms.chunk(b"data", data, 0xFFFFFFFF), long_size=len(data))),
        (".wav", forms.wav(*3 * [forms.chunk(b"kiwi", b"\1" * 10), forms.chunk(b"data", data)])),
        (".blue", forms.blue(data)),
        (".npy", forms.npy(folder / "seed.npy", signal.reshape(2, 8)).read_bytes()),
        (".sigmf-meta", forms.metadata(captures=captures, offset=2, num_channels=2).encode()),
    ]
    for suffix in SUFFIXES[-3:]:
        content = forms.archive(folder / f"seed{suffix}", {"a": data}).read_bytes()
        found.append((suffix, content[:3072]))
    return found


def check(folder, suffix, content):
    """Return how many samples were played, or None for a refusal."""
    from lpiwatch.errors import BadInput
    from lpiwatch.iq.clock import rfc3339
    from lpiwatch.iq.samples import LEVELS
    from lpiwatch.sources.captures.description import describe
    from lpiwatch.sources.open import open_source
    from lpiwatch.sources.options import SourceOptions

    (folder / "fuzz.sigmf-data").write_bytes(bytes(range(256)))
    path = folder / f"fuzz{suffix}"
    path.write_bytes(content)
    try:
        source = open_source(path, SourceOptions(rate_hz=1e6 if suffix == ".npy" else None))
        describe(source)
        end = count = 0
        for block in islice(source.blocks(), 200):
            assert block.start >= end
            assert block.samples.dtype in LEVELS and block.samples.shape[1:] == (2,)
            assert block.samples.flags.c_contiguous and block.samples.flags.aligned
            rfc3339(block.clock.time_ns(block.end) or 0)
            end, count = block.end, count + len(block.samples)
        return count
    except BadInput as refusal:
        assert str(refusal)
        return None
    finally:
        path.unlink()


def main():
    import atheris

    with atheris.instrument_imports(include=["lpiwatch.sources", "lpiwatch.iq"]):
        import lpiwatch.sources.open  # noqa: F401

    logging.disable()
    corpus = Path(sys.argv[1])
    corpus.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, (suffix, content) in enumerate(seeds(folder)):
            (corpus / f"seed{number}").write_bytes(bytes([SUFFIXES.index(suffix)]) + content)
        atheris.Setup(
            sys.argv,
            lambda data: data and check(folder, SUFFIXES[data[0] % len(SUFFIXES)], data[1:]),
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
