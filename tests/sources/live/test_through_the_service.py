"""One signal from each kind of receiver, through a real `lpiwatch run`."""

import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing

import numpy as np
import pytest
import zmq

from lpiwatch.iq.samples import from_complex
from lpiwatch.lab.running import is_accounted
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.scene import Scene
from lpiwatch.sim.waveforms import Lfm
from lpiwatch.sources.live import open_live
from lpiwatch.sources.options import SourceOptions
from lpiwatch.transport.sockets import bind
from support import vita49
from support.deploy import ROOT
from support.live import UNIX_NS, lost, read_until, total
from support.service import free_port

RATE_HZ, PRI_S, STEP = 250_000, 2e-3, 1000
RADAR = Radar(waveform=Lfm(bandwidth_hz=80e3), pri_s=PRI_S, pulse_width_s=400e-6, snr_db=6)
SCENE = Scene(rate_hz=RATE_HZ, noise_dbfs=-20, radars=(RADAR,))


def in_real_time(stop):
    started, start = time.monotonic(), 0
    while not stop.wait(started + start / RATE_HZ - time.monotonic()):
        yield start, SCENE.render(start, STEP)
        start += STEP


def rtl_tcp(port, stop):
    with socket.create_server(("127.0.0.1", port)) as server, server.accept()[0] as client:
        client.sendall(b"RTL0" + bytes(8))
        for _, signal in in_real_time(stop):
            client.sendall(from_complex(signal, np.uint8))


def gnuradio(port, stop):
    with bind(zmq.PUB, f"tcp://127.0.0.1:{port}", queue=1000) as sink:
        for _, signal in in_real_time(stop):
            sink.send(signal)


def difi(port, stop):
    with socket.socket(type=socket.SOCK_DGRAM) as radio:
        for start, signal in in_real_time(stop):
            time_ps = UNIX_NS * 1000 + start * 10**12 // RATE_HZ
            data = vita49.data(from_complex(signal, np.int8), start // STEP, time_ps, bits=8)
            for packet in (vita49.context(RATE_HZ, bits=8), data):
                radio.sendto(packet, ("127.0.0.1", port))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheme", "radio"), [("rtl_tcp", rtl_tcp), ("gnuradio+tcp", gnuradio), ("vita49", difi)]
)
def test_the_radar_is_found(start_service, scheme, radio):
    SCENE.render(0, STEP)  # compiled before the clock starts
    port, stop = free_port(), threading.Event()
    flags = [] if radio is difi else ["--rate", RATE_HZ, "--frequency", "1.3G"]
    service = start_service(f"{scheme}://127.0.0.1:{port}", "--workers", 1, *flags)
    service.wait_for("status")
    thread = threading.Thread(target=radio, args=(port, stop), daemon=True)
    thread.start()
    try:
        emitter = service.wait_for("emitter", lambda emitter: emitter["state"] == "confirmed")
        assert is_accounted(service.wait_for("status", new=True))
    finally:
        stop.set()
        thread.join(30)
    assert emitter["pri_s"] == pytest.approx(PRI_S, rel=0.01)
    assert emitter["frequency_hz"] == pytest.approx(1.3e9, abs=40e3)
    assert service.stop() == 0


@pytest.mark.slow
def test_gnuradio_without_a_rate_ends_the_service_with_the_flag_named(start_service):
    with bind(zmq.PUSH, "tcp://127.0.0.1:0", queue=1) as sink:
        service = start_service(f"gnuradio+{sink.last_endpoint.decode()}", "--workers", 1)
        assert sink.poll(120_000, zmq.POLLOUT)
        sink.send(bytes(800))
        assert service.wait() == 2
    assert "give --rate" in service.stderr.splitlines()[-1]


def test_the_sender_in_the_manual_works():
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/receivers.md").read_text(), re.DOTALL)[1]
    with closing(open_live("tcp://127.0.0.1:0", SourceOptions())) as source:
        code = code.replace("tcp://127.0.0.1:7555", source.endpoint)
        with subprocess.Popen([sys.executable, "-c", code]) as sender:
            blocks = read_until(source.blocks(), lambda blocks: blocks and blocks[-1].segment)
    assert (sender.returncode, total(blocks), lost(blocks)) == (0, 1_000_000, 0)
