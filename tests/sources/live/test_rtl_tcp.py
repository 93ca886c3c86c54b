import socket
import struct
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest

from lpiwatch.errors import BadInput
from lpiwatch.sources.live import open_live
from lpiwatch.sources.options import SourceOptions
from support.live import in_place, lost, ramp, read_samples

GREETING = b"RTL0" + struct.pack(">II", 5, 29)


@contextmanager
def receiver(*sessions, **options):
    """Yield a source connected to a server that runs one function for each connection."""

    def serve():
        for session in sessions:
            with server.accept()[0] as client:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                session(client)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        url = f"rtl_tcp://127.0.0.1:{server.getsockname()[1]}"
        with closing(open_live(url, SourceOptions(**options))) as source:
            yield source


def sends(count, commands=None, expected=1):
    def session(client):
        for part in (GREETING[:5], GREETING[5:]):
            client.sendall(part)
            time.sleep(0.02)
        received = client.recv(5 * expected, socket.MSG_WAITALL)
        if commands is not None:
            commands.extend(struct.iter_unpack(">BI", received))
        data = ramp(0, count, np.uint8).tobytes()
        for part in (data[:333], data[333:]):  # between an I and its Q
            client.sendall(part)
            time.sleep(0.02)

    return session


def test_it_tunes_and_keeps_pairs_together():
    commands = []
    with receiver(sends(5000, commands, 4), rate_hz=1e6, frequency_hz=1.09e9, gain_db=-1) as source:
        blocks = read_samples(source.blocks(), 5000)
    assert commands == [(2, 1_000_000), (1, 1_090_000_000), (3, 1), (4, 2**32 - 10)]
    assert in_place(blocks)
    assert (blocks[0].samples.dtype, blocks[0].frequency_hz) == (np.uint8, 1.09e9)


def test_it_comes_back_tuned_and_counts_the_outage():
    commands = []
    stranger = lambda client: client.sendall(b"SSH-2.0-something")  # noqa: E731
    with receiver(sends(1000), stranger, sends(1000, commands)) as source:
        started = time.monotonic()
        blocks = read_samples(source.blocks(), 2000)
        elapsed_s = time.monotonic() - started
        assert source.rejected == {"malformed": 1}
    assert commands == [(2, 2_048_000)]
    assert 0.9 < lost(blocks) / 2_048_000 < elapsed_s  # two pauses of half a second


def test_it_says_that_it_is_alive_while_the_server_is_silent():
    with receiver(lambda client: client.recv(1)) as source:
        stream = source.blocks()
        assert [next(stream), next(stream)] == [None, None]


@pytest.mark.parametrize("options", [{"rate_hz": 500e3}, {"frequency_hz": 5.6e9}])
def test_what_the_server_would_ignore_is_refused(options):
    with pytest.raises(BadInput, match="rtl_tcp takes"), receiver(**options):
        pass
