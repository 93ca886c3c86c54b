"""The child's side of a stage: its link to the main process, and its pulse."""

import contextlib
import ctypes
import logging
import multiprocessing
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import zmq
from numpy.typing import NDArray

from lpiwatch.pipeline import wire
from lpiwatch.transport.sockets import connect

log = logging.getLogger(__name__)

QUEUE = 1024  # messages each way; every sender keeps to a smaller window of its own
MAX_FRAME_BYTES = 1 << 30  # a snapshot of three of the largest dwells
BEAT_S = 0.5
MAX_BLOCKED_S = 5.0  # a worker may wait this long while another plans a transform
MAX_TASK_CPU_S = 120.0  # several times what compiling the kernels takes
STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_PR_SET_PDEATHSIG = 1


def link_endpoint(folder: str) -> str:
    return f"ipc://{folder}/link"


class Link:
    def __init__(self, folder: str) -> None:
        self._socket = connect(
            zmq.PAIR, link_endpoint(folder), queue=QUEUE, max_frame_bytes=MAX_FRAME_BYTES
        )
        self.folder = folder
        self.bound: str | None = None  # an endpoint to clear away if the main process is killed
        self.task_began_cpu_s: float | None = None

    def send(self, message: object) -> None:
        self._socket.send(wire.encode(message), copy=False)

    def receive(self, timeout_s: float | None = None) -> Any:
        """Return the next message, or None if there is none in time."""
        if timeout_s is None or self._socket.poll(round(1000 * timeout_s)):
            return wire.decode(self._socket.recv())
        return None

    def tasks(self) -> Iterator[Any]:
        """Yield messages. While one is handled, the pulse beats only if the work goes on."""
        while True:
            self.task_began_cpu_s = None
            message = self.receive()
            self.task_began_cpu_s = time.thread_time()
            yield message


def become(
    name: str, main: Callable[[Link], None], folder: str, pulse: NDArray[np.float64], parent: int
) -> NoReturn:
    """Turn a new fork into a stage. It waits to be killed, so its last messages arrive."""
    try:
        # SIGCONT, so that even a stopped child wakes up to find itself an orphan.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCONT})
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGCONT)
        # A terminal and systemd signal the whole group, but only the main process knows the order.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        with contextlib.suppress(OSError):
            Path("/proc/self/comm").write_text(f"lpiwatch-{name}")
        multiprocessing.current_process().name = name  # where log records take it from
        link = Link(folder)
        clock = time.pthread_getcpuclockid(threading.get_ident())
        threading.Thread(target=_beat, args=(link, clock, pulse, parent), daemon=True).start()
        link.send(None)  # says that it is connected
        main(link)
        for _ in link.tasks():
            pass
    except BaseException as error:
        log.error("the %s stage failed: %r", name, error)
        log.debug("its traceback", exc_info=error)
    os._exit(1)


def _beat(link: Link, clock: int, pulse: NDArray[np.float64], parent: int) -> NoReturn:
    """Going by CPU time tells a deadlock or an endless loop from slow work on a busy machine."""
    before_s, idle_beats = 0.0, 0
    while os.getppid() == parent:
        cpu_s, began_s = time.clock_gettime(clock), link.task_began_cpu_s
        idle_beats = idle_beats + 1 if cpu_s == before_s else 0
        blocked = idle_beats * BEAT_S > MAX_BLOCKED_S
        if began_s is None or not (blocked or cpu_s > began_s + MAX_TASK_CPU_S):
            pulse[:] = time.monotonic(), time.process_time()
        before_s = cpu_s
        signal.sigtimedwait({signal.SIGCONT}, BEAT_S)
    try:
        shutil.rmtree(link.folder, ignore_errors=True)
        if link.bound is not None and link.bound.startswith("ipc://"):
            _remove_if_ours(link.bound.removeprefix("ipc://"))
    finally:
        os._exit(0)


def _remove_if_ours(path: str) -> None:
    import psutil

    if any(str(each.laddr) == str(Path(path)) for each in psutil.Process().net_connections("unix")):
        Path(path).unlink()
