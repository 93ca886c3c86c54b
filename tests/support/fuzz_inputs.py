"""Checks for the parsers of all but captures: any bytes are either understood or refused."""

from contextlib import suppress
from itertools import pairwise

import msgpack

from lpiwatch.errors import BadInput
from lpiwatch.iq.clock import rfc3339
from lpiwatch.iq.timestamps import parse_time_ns
from lpiwatch.outputs import feed
from lpiwatch.outputs.journal import parse_record
from lpiwatch.outputs.text import json_line
from lpiwatch.settings import Layers
from lpiwatch.sim.scene import load_scene
from lpiwatch.sources.captures.names import read_name
from lpiwatch.sources.live.gnuradio import GnuRadioStream
from lpiwatch.sources.live.iq_blocks import Sequencer
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.refusals import Refused
from lpiwatch.units import HERTZ, parse
from support.gnuradio import tagged
from support.live import UNIX_NS, FakeWall

BETWEEN = b"\n--\n"  # the messages of one stream
SETTINGS = b"""rate = "2 MS/s"
http = "127.0.0.1:7580"
speed = "max"
ignore = [{ pri = "1 ms", frequency = ["1.2 GHz", "1.3 GHz"] }, "pri=2ms,offset=-1k..1k"]
"""
SCENE = b"""rate_hz = "2M"
radars = [{ waveform = { kind = "lfm", bandwidth_hz = 1e5 }, pri_s = ["1 ms", 2e-3], snr_db = 3 }]
traffic = [{ kind = "fsk", baud = "9.6k", packets = { duty = "20 %" } }]
"""


def _stream(accept, content):
    blocks = []
    for message in content.split(BETWEEN):
        with suppress(Refused):
            blocks += accept(memoryview(message))
    assert all(a.end <= b.start for a, b in pairwise(blocks))
    for block in blocks:
        rfc3339(block.clock.time_ns(block.end) or 0)
    return blocks


def iq_blocks(folder, content):
    sequencer = Sequencer(SourceOptions(), FakeWall())
    return _stream(lambda header: sequencer.accept([header, memoryview(bytes(64))]), content)


def gnuradio(folder, content):
    with suppress(BadInput):
        return _stream(GnuRadioStream(SourceOptions(), FakeWall()).accept, content)


def _from_file(read):
    def check(folder, content):
        (path := folder / "fuzz.toml").write_bytes(content)
        with suppress(BadInput):
            return read(path)

    return check


def _from_text(read, *refusals):
    def check(folder, content):
        with suppress(*refusals):
            return read(content.decode(errors="replace"))

    return check


def _header(index):
    fields = {"v": 1, "stream": "a", "index": index, "rate_hz": 1e3, "datatype": "ci16_le"}
    return msgpack.packb(fields | {"time_ns": UNIX_NS + index * 10**6, "frequency_hz": 1e9})


_TAGS = [(0, "rx_rate", 1e3), (0, "rx_time", (1_800_000_000, 0.25)), (1, "other", {"a": 1})]

# By name: a check that returns what it understood, and one valid input.
PARSERS = {
    "IQ blocks": (iq_blocks, BETWEEN.join(map(_header, (0, 16, 48)))),
    "GNU Radio": (gnuradio, BETWEEN.join([tagged(0, 4, *_TAGS), tagged(6, 2, (7, "rx_freq", 9))])),
    "settings": (_from_file(lambda path: Layers({}, path).load()), SETTINGS),
    "scene": (_from_file(load_scene), SCENE),
    "quantity": (_from_text(lambda text: parse(text, HERTZ), ValueError), b"-2.5e3 kHz"),
    "time": (_from_text(parse_time_ns, ValueError), b"2024-03-05T06:07:09.123456789+01:00"),
    "file name": (
        _from_text(read_name, BadInput),
        b"gqrx_20240305_060709_433920000_250000_fc.raw",
    ),
    "journal": (lambda _, line: parse_record(line), b'{"topic":"asp","seq":1,"period_s":10.0}\n'),
    "message": (lambda _, frame: json_line(feed._unpack([frame])), msgpack.packb({"seq": [1.5]})),
}
