from contextlib import closing, suppress
from itertools import pairwise

import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import SampleClock
from lpiwatch.sources.live import iq_format, open_live
from lpiwatch.sources.live.iq_blocks import Sequencer
from lpiwatch.sources.live.iq_sender import IqSender
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.refusals import Refused
from lpiwatch.transport.access import Access
from lpiwatch.transport.keys import make_keys
from lpiwatch.transport.sockets import connect
from support.live import UNIX_NS, FakeWall, in_place, lost, ramp, read_samples, read_until, total
from support.service import lpiwatch

ANY_PORT = "tcp://127.0.0.1:0"


def message(at, count=100, **fields):
    header = {"v": 1, "stream": "a", "index": at, "rate_hz": 1000, "datatype": "ci16_le"}
    return [msgpack.packb(header | fields), ramp(at, count).tobytes()]


class Feed:
    def __init__(self):
        self.wall, self.blocks, self.refused = FakeWall(), [], []
        self._sequencer = Sequencer(SourceOptions(), self.wall)

    def __call__(self, frames):
        try:
            self.blocks += self._sequencer.accept([memoryview(frame) for frame in frames])
        except Refused as refusal:
            self.refused.append(refusal.reason)


@given(st.lists(st.integers(0, 30)))
def test_whatever_the_order_each_sample_is_in_place_or_counted(order):
    feed = Feed()
    for number in [0, *order, 31]:
        feed(message(100 * number, time_ns=UNIX_NS + number * 10**8))
    assert in_place(feed.blocks)
    assert total(feed.blocks) + lost(feed.blocks) == 3200
    assert len(feed.blocks) + len(feed.refused) == len(order) + 2
    assert all(b.clock.time_ns(b.start) == UNIX_NS + b.start * 10**6 for b in feed.blocks)


@pytest.mark.parametrize("stream", ["a", "b"])
def test_a_restart_counts_the_silence(stream):
    feed = Feed()
    feed(message(0))
    feed.wall.now_s = 2.1
    feed(message(0, stream=stream))
    assert [(b.start, b.segment) for b in feed.blocks] == [(0, 0), (2100, 0)]


def test_a_stream_that_ended_on_purpose_loses_only_its_own_tail():
    feed = Feed()
    feed(message(0))
    feed(message(300, 0, end=True))
    feed.wall.now_s = 60
    feed(message(0, stream="b"))
    assert lost(feed.blocks) == 200
    assert feed.blocks[-1].segment > feed.blocks[-2].segment > 0


def test_the_newer_of_two_senders_wins():
    feed = Feed()
    for stream, at in [("a", 0), ("b", 0), ("a", 100), ("b", 100)]:
        feed(message(at, stream=stream))
    assert feed.refused == ["second_sender"]
    assert feed.blocks[-1].start == feed.blocks[-2].end


def test_one_corrupt_index_neither_counts_as_years_nor_stops_the_stream():
    feed = Feed()
    feed(message(0))
    feed(message(0, index=2**62))
    for number in range(1, 20):
        feed.wall.now_s += 0.1
        feed(message(100 * number))
    assert feed.blocks[-1].end == pytest.approx(2100, abs=110)


@pytest.mark.parametrize(
    "change", [{"rate_hz": 2000}, {"frequency_hz": 1e9}, {"datatype": "ci8"}, {"segment": 1}]
)
def test_any_change_starts_a_segment(change):
    feed = Feed()
    feed(message(0))
    feed(message(100, **change))
    assert [block.segment for block in feed.blocks] == [0, 1]


@pytest.mark.parametrize(
    ("frames", "reason"),
    [
        (message(0)[:1], "malformed"),
        ([b"\xc1", b""], "malformed"),
        ([b"\x91" * 4000, b""], "malformed"),
        ([message(0)[0], b"123"], "malformed"),
        (message(0, v=2), "version"),
        (message(0, note="x" * 5000), "oversized"),
        (message(0, rate_hz=float("nan")), "malformed"),
        (message(0, rate_hz=None), "malformed"),
        (message(0, index=-1), "malformed"),
        (message(0, datatype="ri16_le"), "malformed"),
    ],
)
def test_bad_messages_are_refused(frames, reason):
    feed = Feed()
    feed(frames)
    assert (feed.blocks, feed.refused) == ([], [reason])


_VALUES = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text()


@given(st.lists(st.dictionaries(st.sampled_from(iq_format.Header.__slots__), _VALUES, max_size=2)))
def test_odd_headers_never_take_the_stream_backwards(changes):
    feed = Feed()
    for number, change in enumerate(changes):
        feed(message(100 * number, **change))
    assert len(feed.blocks) + len(feed.refused) >= len(changes)
    assert all(a.end <= b.start for a, b in pairwise(feed.blocks))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, np.float32])
def test_blocks_cross_a_socket_unchanged(dtype, tmp_path):
    clock = SampleClock(1e6 / 3, UNIX_NS + 1)
    with (
        closing(open_live(f"ipc://{tmp_path}/iq", SourceOptions())) as source,
        IqSender(source.endpoint, Access(), lossless=True) as sender,
    ):
        sender.send(Block(ramp(0, 300_000, dtype), 0, clock, 9.4e9))
        sender.send(Block(ramp(400_000, 7, dtype), 400_000, clock, 9.4e9))
        blocks = read_samples(source.blocks(), 300_007)
    assert in_place(blocks)
    assert {(b.samples.dtype, b.frequency_hz) for b in blocks} == {(np.dtype(dtype), 9.4e9)}
    assert blocks[-1].clock.time_ns(400_000) == clock.time_ns(400_000)


def test_the_stream_goes_on_after_an_oversized_frame(monkeypatch):
    monkeypatch.setattr(iq_format, "MAX_BLOCK_BYTES", 1000)
    with (
        closing(open_live(ANY_PORT, SourceOptions())) as source,
        connect(zmq.PUSH, source.endpoint, queue=10) as sender,
    ):
        stream = source.blocks()
        sender.send_multipart(message(0))
        blocks = read_samples(stream, 100)
        sender.send_multipart(message(100, 5000))
        read_until(stream, lambda _: source.rejected["cut_or_oversized"])
        sender.send_multipart(message(5100))
        blocks += read_samples(stream, 100)
    assert lost(blocks) == 5000


def test_a_sender_without_the_key_gets_nothing_in(tmp_path):
    make_keys(tmp_path, ["roof"])
    options = SourceOptions(access=Access(tmp_path / "service"))
    with closing(open_live(ANY_PORT, options)) as source:
        stream = source.blocks()
        with connect(zmq.PUSH, source.endpoint, queue=10) as stranger:
            with suppress(zmq.Again):
                stranger.send_multipart(message(0), zmq.DONTWAIT)
            assert not read_until(stream, lambda _: source.rejected["handshake"])
        with IqSender(source.endpoint, Access(tmp_path / "clients/roof"), True) as sender:
            sender.send(Block(ramp(0, 10), 0, SampleClock(1e3)))
            assert total(read_samples(stream, 10)) == 10


def test_a_paced_sender_drops_what_nobody_takes(tmp_path):
    with IqSender(f"ipc://{tmp_path}/nobody", Access(), lossless=False) as sender:
        for start in range(0, 1000, 100):
            sender.send(Block(ramp(start, 100), start, SampleClock(1e3)))
    assert (sender.samples_sent, sender.samples_dropped) == (0, 1000)


def test_the_send_command_delivers_a_whole_file(tmp_path):
    ramp(0, 50_000).tofile(tmp_path / "a.ci16")
    with closing(open_live(ANY_PORT, SourceOptions())) as source:
        flags = ["--rate", "1M", "--frequency", "3G", "--speed", "max"]
        sent = lpiwatch("send", tmp_path / "a.ci16", source.endpoint, *flags)
        assert sent.returncode == 0, sent.stderr
        blocks = read_until(source.blocks(), lambda blocks: blocks and blocks[-1].segment)
    assert in_place(blocks)
    assert (total(blocks), lost(blocks), blocks[0].frequency_hz) == (50_000, 0, 3e9)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://127.0.0.1:1", "no such kind"),
        ("tcp://0.0.0.0:0", "--keys"),
        ("vita49://0.0.0.0:0", "--open"),
        ("vita49://127.0.0.1:port", "HOST:PORT"),
        ("rtl_tcp://127.0.0.1:1?rate=2M", "--rate"),
        ("gnuradio+tcp://127.0.0.1", "HOST:PORT"),
        ("soapy://driver=null", "--rate"),
    ],
)
def test_a_bad_url_is_named(url, cause):
    with pytest.raises(BadInput, match=cause):
        open_live(url, SourceOptions())
