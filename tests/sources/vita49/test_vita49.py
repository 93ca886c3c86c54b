import socket
from collections import Counter
from contextlib import closing, suppress
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lpiwatch.errors import BadInput
from lpiwatch.iq.clock import rfc3339
from lpiwatch.iq.samples import to_complex
from lpiwatch.sources.live import open_live
from lpiwatch.sources.open import open_source
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.timeline import Timeline
from lpiwatch.sources.vita49.capture import is_vita49
from lpiwatch.sources.vita49.stream import Vita49Stream
from support import vita49
from support.live import UNIX_NS, in_place, lost, ramp, read_samples, total

SIGNAL = ramp(0, 6000)
PACKETS = vita49.packets(SIGNAL)
CONTEXT = vita49.context()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vita49")

    def read(content, name="a.vita49", **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else b"".join(content))
        return list(open_source(folder / name, SourceOptions(**options)).blocks())

    return read


def joined(blocks):
    return np.concatenate([block.samples for block in blocks])


def on_time(blocks):
    return all(b.clock.time_ns(b.end) == UNIX_NS + b.end * 1000 for b in blocks)


@pytest.mark.parametrize("container", [vita49.pcap, vita49.pcapng])
@pytest.mark.parametrize(
    "form",
    [*({"link": link} for link in vita49.LINKS), {"order": ">"}, {"mtu": 200}, {"version": 6}],
    ids=str,
)
def test_every_kind_of_capture_gives_the_same(read, container, form):
    content = container([*PACKETS[:9], b"other traffic", CONTEXT, *PACKETS[9:]], **form)
    blocks = read(content, "no-suffix")
    assert np.array_equal(joined(blocks), SIGNAL)
    assert on_time(blocks)
    assert (blocks[0].clock.rate_hz, blocks[0].frequency_hz) == (1e6, 1.3e9)


@given(st.integers(4, 16), st.integers(1, 40), st.integers(0, 2**32))
def test_every_width_is_unpacked(read, bits, each, seed):
    half = 1 << bits - 1
    values = np.random.default_rng(seed).integers(-half, half, (3 * each, 2))
    flags = {"datatype": "ci16_be"} if bits == 16 else {}
    blocks = read([vita49.context(bits=bits), *vita49.packets(values, each, bits=bits)], **flags)
    assert np.array_equal(to_complex(joined(blocks)), values @ [1, 1j] / half)


@given(st.lists(st.integers(0, 59), max_size=40))
def test_with_stamps_any_order_and_loss_is_seen(read, order):
    blocks = read([CONTEXT, *(PACKETS[number] for number in [0, *order, 59])])
    assert in_place(blocks)
    assert on_time(blocks)
    assert (blocks[-1].end, blocks[-1].segment) == (6000, 0)


def test_without_stamps_the_count_shows_loss_repeats_and_swaps(read):
    packets = vita49.packets(SIGNAL, stamped=False)
    order = [0, 1, 1, 2, 4, 3, *range(5, 12), *range(26, 60)]
    blocks = read([CONTEXT, *(packets[number] for number in order)])
    assert in_place(blocks)
    assert (lost(blocks), blocks[0].clock.epoch_ns) == (1500, None)


def test_jittering_stamps_are_no_loss(read):
    jitter_ps = np.random.default_rng(2).integers(0, 20 * 10**6, 60).tolist()
    packets = [
        vita49.data(ramp(100 * n, 100), n, UNIX_NS * 1000 + n * 10**8 + jitter_ps[n])
        for n in range(60)
    ]
    blocks = read([part for packet in packets for part in (CONTEXT, packet)])
    assert (total(blocks), lost(blocks)) == (6000, 0)


def test_a_loss_before_the_packets_were_counted_shows_in_the_stamps(read):
    later = vita49.packets(ramp(1777, 500), start_ns=UNIX_NS + 1_777_000)
    blocks = read([CONTEXT, *PACKETS[:16], *later])
    assert in_place(blocks)
    assert lost(blocks) == 177


def test_a_retune_or_a_restart_starts_a_segment(read):
    earlier = vita49.packets(SIGNAL[:300], start_ns=UNIX_NS - 10**12)
    blocks = read([CONTEXT, *PACKETS[:5], vita49.context(1e6, 2e9), *PACKETS[5:9], *earlier])
    assert [(b.start, b.segment, b.frequency_hz) for b in blocks] == [
        (0, 0, 1.3e9), (500, 1, 2e9), (900, 2, 2e9),
    ]  # fmt: skip


def test_one_of_several_streams_is_read(read):
    other = vita49.packets(-SIGNAL, stream_id=7)
    content = [vita49.context(frequency_hz=5e9, stream_id=7), CONTEXT]
    content += [packet for pair in zip(PACKETS, other, strict=True) for packet in pair]
    assert np.array_equal(joined(read(content)), SIGNAL)
    blocks = read(content, stream_id=7, datatype="ci16_be")
    assert np.array_equal(joined(blocks), -SIGNAL)
    assert blocks[0].frequency_hz == 5e9
    with pytest.raises(BadInput, match="of stream 3"):
        read(content, stream_id=3)


def test_trailers_mark_invalid_and_inverted_samples(read):
    invalid, inverted = 1 << 30, 1 << 26 | 1 << 14
    packets = [
        vita49.data(ramp(100 * n, 100), n, trailer=trailer)
        for n, trailer in enumerate([0, invalid, inverted])
    ]
    blocks = read([CONTEXT, *packets])
    assert lost(blocks) == 100
    assert next(b for b in blocks if b.start == 200).gap_reason == "invalid"
    assert np.array_equal(joined(blocks)[100:], ramp(200, 100)[:, ::-1])


@pytest.mark.parametrize("level", [10, 300, 5000])
@pytest.mark.parametrize("swapped", [False, True])
def test_either_byte_order_gives_the_same(read, level, swapped):
    noise = np.random.default_rng(3).normal(0, level, (600, 2)).astype(np.int16)
    blocks = read([CONTEXT, *vita49.packets(noise.byteswap() if swapped else noise, 300)])
    assert np.array_equal(joined(blocks), noise)


def test_flags_stand_in_for_the_context_or_override_it(read):
    with pytest.raises(BadInput, match="--rate and --datatype"):
        read(PACKETS)
    assert in_place(read(PACKETS, rate_hz=1e6, datatype="ci16_be"))
    blocks = read([CONTEXT, *PACKETS], rate_hz=4e6)
    assert (blocks[0].clock.rate_hz, total(blocks), lost(blocks)) == (4e6, 6000, 0)


def test_files_that_cannot_be_read_say_why(read, caplog):
    assert total(read(b"".join([CONTEXT, *PACKETS])[:-9])) == 5900
    assert "cut short" in caplog.text
    for content, cause in [
        ([CONTEXT, *PACKETS, bytes(8)], "damaged at byte 25788"),
        ([vita49.context(format_word=0x800003CF), *PACKETS], "not I and Q"),
        (vita49.pcap([b"other traffic"]), "no whole VITA 49 data packets"),
    ]:
        with pytest.raises(BadInput, match=cause):
            read(content)


def test_bare_samples_are_not_taken_for_packets():
    assert is_vita49(b"".join(PACKETS))
    rng = np.random.default_rng(4)
    for level in (0, 1, 30, 3000):
        for dtype in ("i1", "<i2", ">i2", "<f4"):
            assert not is_vita49(rng.normal(0, level, 1 << 16).astype(int).astype(dtype).tobytes())


@given(
    st.sampled_from([b"".join, vita49.pcap, vita49.pcapng]),
    st.lists(st.tuples(st.integers(0, 1100), st.integers(0, 255)), max_size=6),
)
def test_damage_gives_ordered_blocks_or_a_message(read, container, damage):
    content = bytearray(container([CONTEXT, *vita49.packets(SIGNAL[:120], 4)]))
    for position, byte in damage:
        content[position] = byte
    with suppress(BadInput):
        blocks = read(bytes(content))
        assert all(a.end <= b.start for a, b in pairwise(blocks))


def test_junk_is_counted():
    rejected = Counter()
    stream = Vita49Stream(SourceOptions(), Timeline(), rejected)
    for junk in (b"", b"abc", PACKETS[0][:-4], PACKETS[0]):
        assert not list(stream.accept(np.frombuffer(junk, np.uint8)[None]))
    assert rejected == {"malformed": 3, "no_context": 1}


def test_udp():
    with (
        closing(open_live("vita49://127.0.0.1:0", SourceOptions())) as source,
        socket.socket(type=socket.SOCK_DGRAM) as radio,
    ):
        with pytest.raises(BadInput, match="already in use"):
            open_live(f"vita49://localhost:{source.address[1]}", SourceOptions())
        for packet in [CONTEXT, *PACKETS[:10], b"", b"junk", PACKETS[9], *PACKETS[26:]]:
            radio.sendto(packet, source.address)
        blocks = read_samples(source.blocks(), 4400)
    assert in_place(blocks)
    assert on_time(blocks)
    assert lost(blocks) == 1600  # just what the count cannot show
    assert source.rejected == {"malformed": 2, "out_of_order": 1}


@pytest.mark.parametrize(
    ("name", "rate_hz", "frequency_hz", "count", "second"),
    [
        ("difi_1Msps_8bit.pcapng", 1e6, 1950e6, 72_000, "2025-02-27T20:34:31"),
        ("difi_100Msps_12bit.pcapng", 100e6, 1300e6, 297_600, "2025-02-26T18:07:51"),
        ("iqengine_example.vita49", 40e6, 5805e6, 665 * 362 + 332, "2023-08-31T15:57:15"),
    ],
)
def test_real_captures(recordings, name, rate_hz, frequency_hz, count, second):
    source = open_source(recordings / "formats" / name)
    blocks = list(source.blocks())
    assert {(b.clock.rate_hz, b.frequency_hz) for b in blocks} == {(rate_hz, frequency_hz)}
    assert (total(blocks), lost(blocks), source.rejected) == (count, 0, {})
    assert rfc3339(blocks[0].clock.time_ns(0)).startswith(second)
