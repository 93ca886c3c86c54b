"""One check for every capture parser: any bytes either play or are refused in one line."""

from itertools import islice

from lpiwatch.errors import BadInput
from lpiwatch.iq.clock import rfc3339
from lpiwatch.iq.samples import LEVELS
from lpiwatch.sources.captures.description import describe
from lpiwatch.sources.open import open_source
from lpiwatch.sources.options import SourceOptions
from support import forms, vita49
from support.live import ramp


def seeds(folder):
    """Return a small valid file, or several, for each suffix."""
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
    packets = [vita49.context(), *vita49.packets(ramp(0, 24), 4)]
    found += [(".vita49", join(packets)) for join in (b"".join, vita49.pcap, vita49.pcapng)]
    for suffix in (".sigmf", ".sigmf.gz", ".sigmf.zip"):
        content = forms.archive(folder / f"seed{suffix}", {"a": data}).read_bytes()
        found.append((suffix, content[:3072]))
    return found


def check(folder, suffix, content):
    """Return how many samples were played, or None for a refusal."""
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
