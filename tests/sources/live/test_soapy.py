"""SoapySDR's real bindings and its real Red Pitaya driver, with a stand-in for the board."""

import socket
import struct
import sys
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from lpiwatch.errors import BadInput
from lpiwatch.sources.live import open_live, soapy
from lpiwatch.sources.options import SourceOptions
from support.live import UNIX_NS, in_place, lost, ramp, read_samples

OPTIONS = SourceOptions(rate_hz=250e3, frequency_hz=14e6, gain_db=10)
COUNT = 4096


@pytest.fixture
def bindings(monkeypatch):
    """Debian installs them for its own Python; they load in any of the same version."""
    monkeypatch.setattr(sys, "path", [*sys.path, "/usr/lib/python3/dist-packages"])
    module = pytest.importorskip("SoapySDR", reason="needs python3-soapysdr for this Python")
    if not any("RedPitaya" in Path(name).name for name in module.listModules()):
        pytest.skip("needs soapysdr-module-redpitaya")
    return module


@pytest.fixture
def board():
    """Yield a URL and the commands received. Each opening gets COUNT samples, then silence."""
    commands, links = [], []

    def serve():
        for _ in range(2):
            try:
                control, data = server.accept()[0], server.accept()[0]
            except OSError:
                return
            links.extend([control, data])
            commands.append(struct.unpack("=3I", control.recv(12, socket.MSG_WAITALL)))
            data.sendall(ramp(0, COUNT, np.float32).tobytes())

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"soapy://driver=redpitaya,addr=127.0.0.1,port={server.getsockname()[1]}", commands
        server.shutdown(socket.SHUT_RDWR)
    for link in links:
        link.close()


@pytest.mark.slow
def test_it_tunes_reads_and_opens_a_silent_radio_again(bindings, board, monkeypatch):
    monkeypatch.setattr(soapy, "_DEAD_S", 1.0)
    url, commands = board
    with closing(open_live(url, OPTIONS)) as source:
        stream = source.blocks()
        first = read_samples(stream, COUNT)
        second = read_samples(stream, COUNT)
    assert commands == [(0, 14_000_000, 1 << 28 | 3)] * 2  # receive, frequency, fourth rate
    assert in_place(first)
    assert (first[0].clock.rate_hz, first[0].frequency_hz) == (250e3, 14e6)
    assert lost(first + second) > 1.9 * 250e3
    assert source.rejected == {"device": 1}


@pytest.mark.slow
def test_stamps_measure_an_overflow(bindings, board, monkeypatch):
    """This driver has neither, so they are added to what the bindings return."""
    device_class = bindings.Device.__base__  # which is what Device(...) returns
    read_stream, starts = device_class.readStream, iter([0, 1024, None, 5000, 6024])

    def stamped(device, *arguments, **options):
        if (start := stamped.pending) is None:
            result = bindings.StreamResult()
            result.ret = bindings.SOAPY_SDR_OVERFLOW
        elif (result := read_stream(device, *arguments, **options)).ret > 0:
            result.flags, result.timeNs = bindings.SOAPY_SDR_HAS_TIME, UNIX_NS + start * 4000
        else:
            return result
        stamped.pending = next(starts, 0)
        return result

    stamped.pending = next(starts)
    monkeypatch.setattr(device_class, "readStream", stamped)
    with closing(open_live(board[0], OPTIONS)) as source:
        blocks = read_samples(source.blocks(), COUNT)
    assert lost(blocks) == 5000 - 2048
    assert blocks[-1].clock.time_ns(5000) == UNIX_NS + 5000 * 4000


@pytest.mark.slow
def test_an_unknown_driver_is_named(bindings):
    with pytest.raises(BadInput, match="cannot open soapy://driver=nothing"):
        open_live("soapy://driver=nothing", OPTIONS)


def test_missing_bindings_are_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "SoapySDR", None)
    with pytest.raises(BadInput, match="python3-soapysdr"):
        open_live("soapy://driver=nothing", OPTIONS)
