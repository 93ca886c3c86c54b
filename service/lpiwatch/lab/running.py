"""A real `lpiwatch run` on free loopback ports, seen from outside as a subscriber sees it."""

import contextlib
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import msgpack
import psutil
import zmq
from prometheus_client.parser import text_string_to_metric_families

from lpiwatch.errors import LpiwatchError

T = TypeVar("T")
Map = dict[str, Any]

LPIWATCH = [sys.executable, "-m", "lpiwatch"]
DEADLINE_S = 120.0  # room for compiling kernels on a loaded machine


def free_port(kind: int = socket.SOCK_STREAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(
    condition: Callable[[], T], timeout_s: float = DEADLINE_S, explain: Callable[[], str] = str
) -> T:
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise LpiwatchError(f"still waiting after {timeout_s:g} s. {explain()}")
        time.sleep(0.05)
    return value


class RunningService:
    """`on_message` is called on a thread of its own. The service's output goes to `folder`."""

    def __init__(
        self,
        folder: Path,
        *arguments: object,
        on_message: Callable[[Map], object] = bool,
        command: Sequence[str] = LPIWATCH,
        **popen: Any,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.endpoint = f"tcp://127.0.0.1:{free_port()}"
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.status: Map = {}  # the latest
        self._folder, self._on_message, self._closing = folder, on_message, threading.Event()
        self._subscriber = threading.Thread(target=self._subscribe, daemon=True)
        self._subscriber.start()
        ports = ["--publish", self.endpoint, "--http", self.address]
        with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
            self.process = subprocess.Popen(
                [*command, "run", *ports, *map(str, arguments)],
                stdout=stdout,
                stderr=stderr,
                **popen,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _subscribe(self) -> None:
        with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
            subscriber.linger, subscriber.rcvhwm, subscriber.reconnect_ivl = 0, 0, 20
            subscriber.subscribe(b"")
            subscriber.connect(self.endpoint)
            while (waiting := subscriber.poll(200)) or not self._closing.is_set():
                if waiting:
                    message = msgpack.unpackb(subscriber.recv_multipart()[1])
                    self._on_message(message)
                    self.status = message if message["topic"] == "status" else self.status

    @property
    def stdout(self) -> str:
        return (self._folder / "stdout").read_text()

    @property
    def stderr(self) -> str:
        return (self._folder / "stderr").read_text()

    def wait_until(self, condition: Callable[[], T], timeout_s: float = DEADLINE_S) -> T:
        """Wait for `condition()`, and fail at once if the service has ended without it."""

        def check() -> T:
            if self.process.poll() is not None:
                return wait_until(condition, 2, lambda: f"The service ended: {self.stderr}")
            return condition()

        return wait_until(check, timeout_s, lambda: self.stderr)

    def open(self, path: str, headers: dict[str, str] | None = None) -> Any:
        request = urllib.request.Request(self.url + path, headers=headers or {})
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(request, timeout=30)

    def get(self, path: str, headers: dict[str, str] | None = None) -> tuple[int | None, str]:
        """Return the HTTP status and the body, or (None, "") while nothing listens."""
        try:
            with self.open(path, headers) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metric(self, name: str, **labels: str) -> float:
        """Return the sum of the series that have this name and these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def stages(self, name: str = "") -> list[psutil.Process]:
        """Return the child processes of a stage: ingest, pacf, asp or output."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if child.name().startswith(f"lpiwatch-{name}") and child.status() != "zombie":
                    found.append(child)
        return found

    def memory_mb(self) -> float:
        """Of all its processes, with shared pages counted once (PSS)."""
        return self._total(lambda process: process.memory_full_info().pss) / 1e6

    def data_mb(self) -> float:
        """The same without mapped files, whose share depends on what else the machine runs."""

        def kibibytes(process: psutil.Process) -> float:
            with contextlib.suppress(OSError):  # it has just been killed
                rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
                return sum(map(int, re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", rollup)))
            return 0

        return self._total(kibibytes) * 1024 / 1e6

    def cpu_s(self) -> float:
        return self._total(lambda process: sum(process.cpu_times()[:4]))

    def _total(self, measure: Callable[[psutil.Process], float]) -> float:
        total = 0.0
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [psutil.Process(self.process.pid), *self.stages()]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    total += measure(process)
        return total

    def stop(self, with_signal: int = signal.SIGTERM) -> int:
        self.process.send_signal(with_signal)
        return self.wait()

    def wait(self, timeout_s: float = DEADLINE_S) -> int:
        """Return the exit status, once every message has been received."""
        status = self.process.wait(timeout_s)
        self._closing.set()
        self._subscriber.join()
        return status

    def close(self) -> None:
        self.process.kill()
        self.wait()


def is_accounted(status: Map) -> bool:
    parts = (status["samples_processed"], status["samples_in_flight"])
    lost = sum(status["samples_lost_by_reason"].values())
    return status["samples_lost"] == lost == status["samples_expected"] - sum(parts)
