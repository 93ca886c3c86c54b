"""Real `lpiwatch` processes for tests."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request

import msgpack
import psutil
import zmq
from prometheus_client.parser import text_string_to_metric_families

LPIWATCH = [sys.executable, "-m", "lpiwatch"]
DEADLINE_S = 120  # room for compiling kernels on a loaded machine


def lpiwatch(*arguments, **options):
    """Run a command to its end, and return the CompletedProcess with its output as text."""
    command = [*LPIWATCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_s=DEADLINE_S, explain=lambda: ""):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout_s} s\n{explain()}"
        time.sleep(0.05)
    return value


class Service:
    """`lpiwatch run` on free ports, with a plain subscriber that fills `messages`."""

    def __init__(self, folder, *arguments, env=None, program=LPIWATCH, **popen):
        folder.mkdir(parents=True, exist_ok=True)
        self.endpoint = f"tcp://127.0.0.1:{free_port()}"
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.messages = []
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        self._closing = threading.Event()
        self._subscriber = threading.Thread(target=self._subscribe, daemon=True)
        self._subscriber.start()
        ports = ["--publish", self.endpoint, "--http", self.address]
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                [*program, "run", *ports, *map(str, arguments)],
                stdout=stdout,
                stderr=stderr,
                env=os.environ | (env or {}),
                start_new_session=True,
                **popen,
            )

    def _subscribe(self):
        with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
            subscriber.linger, subscriber.rcvhwm, subscriber.reconnect_ivl = 0, 0, 20
            subscriber.subscribe(b"")
            subscriber.connect(self.endpoint)
            while subscriber.poll(200) or not self._closing.is_set():
                if subscriber.poll(0):
                    self.messages.append(msgpack.unpackb(subscriber.recv_multipart()[1]))

    @property
    def stdout(self):
        return self._stdout.read_text()

    @property
    def stderr(self):
        return self._stderr.read_text()

    def received(self, topic):
        return [message for message in self.messages if message["topic"] == topic]

    def wait_until(self, condition, timeout_s=DEADLINE_S):
        """Wait for `condition()`, and fail at once if the service has ended without it."""

        def check():
            if self.process.poll() is not None:
                return wait_until(condition, 2, lambda: f"the service ended:\n{self.stderr}")
            return condition()

        return wait_until(check, timeout_s, lambda: self.stderr)

    def wait_for(self, topic, where=lambda message: True, timeout_s=DEADLINE_S, new=False):
        """Return the first message of `topic` that meets `where`; with `new`, from now on."""
        skip = len(self.received(topic)) if new else 0
        return self.wait_until(
            lambda: next(filter(where, self.received(topic)[skip:]), None), timeout_s
        )

    def get(self, path, headers=None):
        """Return the HTTP status and the body, or (None, "") while nothing listens."""
        request = urllib.request.Request(self.url + path, headers=headers or {})
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(request, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def wait_ready(self):
        self.wait_until(lambda: self.get("/readyz")[0] == 200)
        return self

    def metric(self, name, **labels):
        """Return the sum of the series that have this name and these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def stages(self, name=""):
        """Return the child processes of a stage: ingest, pacf, asp or output."""
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if _name(child).startswith(f"lpiwatch-{name}")]

    def stop(self, with_signal=signal.SIGTERM):
        self.process.send_signal(with_signal)
        return self.wait()

    def wait(self, timeout_s=DEADLINE_S):
        """Return the exit status, once every message has been received."""
        status = self.process.wait(timeout_s)
        self._closing.set()
        self._subscriber.join()
        return status

    def close(self):
        self.process.kill()
        self.wait()


def _name(process):
    try:
        return process.name() if process.status() != psutil.STATUS_ZOMBIE else ""
    except psutil.NoSuchProcess:
        return ""
