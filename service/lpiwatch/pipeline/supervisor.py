"""Starts the stages, carries their messages, and replaces any that dies or hangs."""

import contextlib
import logging
import math
import mmap
import os
import shutil
import signal
import tempfile
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import numpy as np
import zmq

from lpiwatch.errors import LpiwatchError
from lpiwatch.pipeline import wire
from lpiwatch.pipeline.stage import (
    MAX_FRAME_BYTES,
    QUEUE,
    STOP_SIGNALS,
    Link,
    become,
    link_endpoint,
)
from lpiwatch.transport.sockets import bind

log = logging.getLogger(__name__)

STAGES = ("ingest", "pacf", "asp", "output")
TICK_S = 0.25  # the longest wait, and so the delay in noticing a signal or a silence
STUCK_S = 2.5
HUNG_S = 8.0
MAX_DEATHS = 5  # of one process's place, within DEATH_WINDOW_S
DEATH_WINDOW_S = 60.0
MAX_FOLDER = 80  # characters; a socket's whole path has at most 107


class Stage:
    """One child process, and whatever replaces it.

    `main` runs in a fork, so it sees the main process as it is at each start. `on_restart` is
    called before the new child starts; what was sent to the old one is gone.
    """

    def __init__(
        self,
        name: str,
        main: Callable[[Link], None],
        on_message: Callable[[Any], None],
        on_restart: Callable[[], None],
    ) -> None:
        self.name, self._main = name, main
        self._on_message, self._on_restart = on_message, on_restart
        self._pulse = np.frombuffer(mmap.mmap(-1, 16))  # the time of a beat, and CPU time used
        self._earlier_cpu_s = 0.0
        self._deaths: deque[float] = deque(maxlen=MAX_DEATHS + 1)
        self._unsent: list[bytes] = []
        self._folder: str | None = None  # holds the socket file until the child has connected
        self._pid: int | None = None

    @property
    def cpu_s(self) -> float:
        return self._earlier_cpu_s + float(self._pulse[1])

    @property
    def beat_at(self) -> float:
        return float(self._pulse[0])

    def start(self) -> None:
        self._earlier_cpu_s = self.cpu_s
        self._pulse[:] = time.monotonic(), 0
        parent_folder = min(tempfile.gettempdir(), "/tmp", key=lambda path: len(path) > MAX_FOLDER)
        self._folder = tempfile.mkdtemp(prefix="lpiwatch-", dir=parent_folder)
        endpoint, parent = link_endpoint(self._folder), os.getpid()
        self.socket = bind(zmq.PAIR, endpoint, queue=QUEUE, max_frame_bytes=MAX_FRAME_BYTES)
        self.sentinel, child_end = os.pipe()  # readable once the child is gone
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            # Our other threads are ZeroMQ's, and the child makes a context of its own.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._pid = os.fork()
            if self._pid == 0:
                become(self.name, self._main, self._folder, self._pulse, parent)
        finally:
            os.close(child_end)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def send(self, message: object) -> None:
        self.send_encoded(wire.encode(message))

    def send_encoded(self, data: bytes) -> None:
        if self._folder is not None or self._pid is None:
            self._unsent.append(data)
        else:
            with contextlib.suppress(zmq.Again):  # the child is dead, and about to be replaced
                self.socket.send(data, zmq.NOBLOCK, copy=False)

    def receive(self) -> None:
        for _ in range(QUEUE):
            if not self.socket.poll(0):
                return
            message = wire.decode(self.socket.recv())
            if self._folder is None:
                self._on_message(message)
                continue
            self._remove_folder()
            unsent, self._unsent = self._unsent, []
            for data in unsent:
                self.send_encoded(data)

    def kill(self) -> str:
        """Return how the child ended."""
        self._remove_folder()
        self._unsent.clear()
        if (pid := self._pid) is None:
            return "never started"
        self._pid = None
        os.kill(pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        os.close(self.sentinel)
        self.socket.close()
        return f"died of signal {-status} ({signal.strsignal(-status)})" if status < 0 else "failed"

    def replace(self, hung: bool) -> None:
        ending = self.kill()
        cause = "hung" if hung else ending
        self._deaths.append(now := time.monotonic())
        if len(self._deaths) > MAX_DEATHS and now - self._deaths[0] < DEATH_WINDOW_S:
            raise LpiwatchError(
                f"the {self.name} stage keeps dying: {len(self._deaths)} times in "
                f"{now - self._deaths[0]:.0f} s; the last one {cause}"
            )
        log.warning("the %s stage %s; replacing it", self.name, cause)
        self._on_restart()
        self.start()

    def _remove_folder(self) -> None:
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = None


class Supervisor(contextlib.AbstractContextManager["Supervisor"]):
    def __init__(self) -> None:
        self.restarts: Counter[str] = Counter(dict.fromkeys(STAGES, 0))
        self.restarted_at: dict[str, float] = {}
        self._stages: list[Stage] = []
        self._polled_at = self._awake_since = time.monotonic()

    def __exit__(self, *_: object) -> None:
        for stage in self._stages:
            stage.kill()

    def start(self, stage: Stage) -> None:
        self._stages.append(stage)
        stage.start()

    def keep_only(self, name: str) -> None:
        for stage in self._stages:
            if stage.name != name:
                stage.kill()
        self._stages = [stage for stage in self._stages if stage.name == name]

    def poll(self, timeout_s: float = TICK_S) -> None:
        """Wait for a message or a death, and deal with all that there are."""
        watched = [
            (s, zmq.POLLIN) for stage in self._stages for s in (stage.socket, stage.sentinel)
        ]
        ready = dict(zmq.zmq_poll(watched, math.ceil(1000 * max(0, min(timeout_s, TICK_S)))))
        now = time.monotonic()
        if now - self._polled_at > STUCK_S:  # we were suspended, so the children may have been too
            self._awake_since = now
        self._polled_at = now
        for stage in self._stages:
            if stage.socket in ready:
                stage.receive()
            if (dead := stage.sentinel in ready) or self._silent_s(stage) > HUNG_S:
                stage.replace(hung=not dead)
                self.restarts[stage.name] += 1
                self.restarted_at[stage.name] = now

    def stuck(self) -> tuple[str, ...]:
        return tuple({s.name: None for s in self._stages if self._silent_s(s) > STUCK_S})

    def cpu_s(self) -> dict[str, float]:
        used = {name: sum(s.cpu_s for s in self._stages if s.name == name) for name in STAGES}
        return used | {"collect": time.process_time()}

    def _silent_s(self, stage: Stage) -> float:
        return self._polled_at - max(stage.beat_at, self._awake_since)
