"""A sender, two instances and a subscriber on four hosts, which are network namespaces."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from datetime import datetime

import pytest

from lpiwatch.lab.running import is_accounted
from lpiwatch.sources.live import open_live
from lpiwatch.sources.options import SourceOptions
from lpiwatch.transport.keys import make_keys
from support import vita49
from support.deploy import needs, output_of
from support.live import ramp, read_samples
from support.service import LPIWATCH, wait_until

pytestmark = pytest.mark.slow

RATE_HZ = 200_000
CUT_S = 8  # longer than a connection survives in silence
SCENE = f"""
rate_hz = {RATE_HZ}
datatype = "ci16_le"
[[radars]]
waveform = {{ kind = "lfm", bandwidth_hz = "80k" }}
pri_s = "2 ms"
pulse_width_s = "400 us"
snr_db = 8
"""


class Hosts(ExitStack):
    """The namespaces have only the links made here, so nothing in them reaches any other host."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self._links = 0

    def _name(self, host):
        return f"lpiwatch-test-{os.getpid()}-{host}"

    def ip(self, host, *arguments):
        output_of("ip", "-n", self._name(host), *arguments)

    def add(self, host):
        made = subprocess.run(["ip", "netns", "add", self._name(host)], capture_output=True)
        if made.returncode:
            pytest.skip(f"cannot make a network namespace: {made.stderr.decode()}")
        self.callback(output_of, "ip", "netns", "delete", self._name(host))
        self.ip(host, "link", "set", "lo", "up")

    def link(self, server, client):
        """Return the server's address. Each end is named after the host at the other."""
        self._links += 1
        peer = ("peer", "name", server, "netns", self._name(client))
        self.ip(server, "link", "add", client, "type", "veth", *peer)
        for number, (host, end) in enumerate([(server, client), (client, server)], 1):
            self.ip(host, "address", "add", f"10.0.{self._links}.{number}/24", "dev", end)
            self.ip(host, "link", "set", end, "up")
        return f"10.0.{self._links}.1"

    def start(self, host, log, *arguments, program=LPIWATCH):
        command = ["ip", "netns", "exec", self._name(host), *program, *map(str, arguments)]
        with (self._folder / log).open("w") as out, (self._folder / f"{log}.err").open("w") as err:
            process = self.enter_context(subprocess.Popen(command, stdout=out, stderr=err))
        self.callback(process.kill)
        return process


def test_a_cut_link_is_counted_and_everything_recovers(tmp_path):
    needs("ip", root=True)
    make_keys(tmp_path, ["receiver", "console"])
    (tmp_path / "scene.toml").write_text(SCENE)

    def received(receiver, topic):
        messages = map(json.loads, (tmp_path / "watch").read_text().split("\n")[:-1])
        return [m for m in messages if (m["receiver"], m["topic"]) == (receiver, topic)]

    def wait_for(receiver, topic, where=lambda message: True):
        """Return the next such message."""
        skip = len(received(receiver, topic))
        return wait_until(
            lambda: next(filter(where, received(receiver, topic)[skip:]), None),
            explain=lambda: "".join(path.read_text() for path in tmp_path.glob("*.err")),
        )

    with Hosts(tmp_path) as hosts:
        for host in ("sender", "north", "south", "console"):
            hosts.add(host)
        inputs, outputs, senders = {}, {}, {}
        for name in ("north", "south"):
            inputs[name] = f"tcp://{hosts.link(name, 'sender')}:7555"
            outputs[name] = f"tcp://{hosts.link(name, 'console')}:7556"
            flags = ["--publish", outputs[name], "--receiver", name, "--workers", 1]
            flags += ["--keys", tmp_path / "service", "--journal", tmp_path / f"{name}.jsonl"]
            hosts.start(name, name, "run", inputs[name], *flags)
        keys = ["--keys", tmp_path / "clients/console"]
        hosts.start("console", "watch", "watch", *outputs.values(), "--json", "--from-start", *keys)
        for name in inputs:
            wait_for(name, "status")
            arguments = [
                tmp_path / "scene.toml",
                inputs[name],
                "--keys",
                tmp_path / "clients/receiver",
            ]
            senders[name] = hosts.start("sender", f"send-{name}", "send", *arguments)
        before = {name: wait_for(name, "detection") for name in inputs}

        # North loses its sender, and the console loses South.
        hosts.ip("north", "link", "set", "sender", "down")
        hosts.ip("south", "link", "set", "console", "down")
        cut_at = time.monotonic()
        wait_for("north", "status", lambda status: status["health"] == "stalled")
        time.sleep(max(0, cut_at + CUT_S - time.monotonic()))
        hosts.ip("north", "link", "set", "sender", "up")
        hosts.ip("south", "link", "set", "console", "up")

        wait_for("north", "status", lambda status: status["samples_lost_by_reason"]["upstream"])
        after = {name: wait_for(name, "detection") for name in inputs}
        statuses = {name: wait_for(name, "status") for name in inputs}
        assert all(sender.poll() is None for sender in senders.values())
        senders["north"].send_signal(signal.SIGTERM)
        assert senders["north"].wait(60) == 0

    assert all(map(is_accounted, statuses.values()))
    assert statuses["north"]["samples_lost_by_reason"]["upstream"] > (CUT_S - 2) * RATE_HZ
    assert statuses["south"]["samples_lost_by_reason"]["upstream"] == 0
    for name in inputs:
        assert after[name]["emitter"] == before[name]["emitter"]
        times = [datetime.fromisoformat(m[name]["time"]) for m in (before, after)]
        samples = after[name]["sample_start"] - before[name]["sample_start"]
        assert (times[1] - times[0]).total_seconds() == pytest.approx(samples / RATE_HZ, abs=1e-3)
        # The console has fetched what it missed while it was cut off.
        numbers = [message["seq"] for message in received(name, "detection")]
        assert numbers == list(range(len(numbers)))


MULTICAST_RADIO = """
import socket, sys, time
with socket.socket(type=socket.SOCK_DGRAM) as radio:
    while not time.sleep(0.05):
        for packet in sys.argv[1:]:
            radio.sendto(bytes.fromhex(packet), ("239.1.2.3", 4991))
"""


def test_vita49_by_multicast_is_relayed(tmp_path):
    needs("ip", root=True)
    packets = [packet.hex() for packet in (vita49.context(), *vita49.packets(ramp(0, 8000)))]
    relay = ["send", "vita49://239.1.2.3", f"ipc://{tmp_path}/iq", "--open"]
    with Hosts(tmp_path) as hosts, closing(open_live(relay[2], SourceOptions())) as source:
        for host in ("radio", "relay"):
            hosts.add(host)
        hosts.link("relay", "radio")
        for host, end in (("radio", "relay"), ("relay", "radio")):
            hosts.ip(host, "route", "add", "239.0.0.0/8", "dev", end)
        hosts.start("relay", "relay", *relay)
        hosts.start("radio", "radio", *packets, program=[sys.executable, "-c", MULTICAST_RADIO])
        block = read_samples(source.blocks(), 1)[0]
    assert (block.clock.rate_hz, block.frequency_hz) == (1e6, 1.3e9)
