"""A live service under random faults, with the time that each recovery takes."""

import random
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import zmq

from lpiwatch.lab.figure import Figure
from lpiwatch.lab.running import RunningService, free_port
from lpiwatch.lab.soak.audit import Audit
from lpiwatch.lab.soak.radio import Radio
from lpiwatch.pipeline.supervisor import STAGES
from lpiwatch.transport.sockets import connect

CALM_S = (4.0, 12.0)  # between faults; much less would rightly end the service as "keeps dying"
KILL_S, HANG_S, RECEIVER_S, STOP_S = 5.0, 15.0, 2.0, 5.0  # the longest that each may take
RUSH_S = 40.0  # of signal at once: more than the live buffer holds, less than loses an emitter
SUBSCRIBERS = 50
CROWD = f"{SUBSCRIBERS} subscribers not reading"


class Faults:
    """Each fault returns the time from which its recovery counts."""

    def __init__(self, service: RunningService, radio: Radio, audit: Audit, seed: int) -> None:
        self._service, self._radio, self._audit = service, radio, audit
        self.random = random.Random(seed)
        self.taken_s: defaultdict[tuple[str, float], list[float]] = defaultdict(list)
        self.kinds: list[tuple[str, float, Callable[[], float | None]]] = [
            *((f"{s} killed", KILL_S, partial(self._signal, s, signal.SIGKILL)) for s in STAGES),
            *((f"{s} hung", HANG_S, partial(self._signal, s, signal.SIGSTOP)) for s in STAGES),
            ("receiver silent", RECEIVER_S, self._silence),
            ("receiver restarted", RECEIVER_S, radio.restart),
            ("block repeated", RECEIVER_S, radio.repeat),
            ("blocks reordered", RECEIVER_S, radio.reorder),
            ("malformed frame", RECEIVER_S, partial(radio.babble, oversized=False)),
            ("oversized frame", RECEIVER_S, partial(radio.babble, oversized=True)),
            ("overload", RECEIVER_S, partial(radio.rush, RUSH_S)),
            (CROWD, RECEIVER_S, self._crowd),
        ]

    def suffer(self, name: str, limit_s: float, fault: Callable[[], float | None]) -> None:
        """Recovery ends with a detection in samples that were sent after the fault."""
        began = fault() or time.monotonic()
        index = self._radio.index
        self._service.wait_until(lambda: self._audit.detected_start >= index)
        self.taken_s[f"{name}: recovery", limit_s].append(time.monotonic() - began)

    def _signal(self, stage: str, number: int) -> float:
        stages, began = self._service.stages(stage), time.monotonic()
        (victim := self.random.choice(stages)).send_signal(number)
        self._service.wait_until(
            lambda: not victim.is_running() and len(self._service.stages(stage)) == len(stages)
        )
        return began

    def _silence(self) -> None:
        self._radio.silent, began = True, time.monotonic()
        self._service.wait_until(lambda: self._audit.stalled_at > began)
        self.taken_s["receiver silent: report", RECEIVER_S].append(self._audit.stalled_at - began)
        time.sleep(self.random.uniform(0, 3))
        self._radio.silent = False

    def _crowd(self) -> None:
        with ExitStack() as stack:
            for _ in range(SUBSCRIBERS):
                stack.enter_context(connect(zmq.SUB, self._service.endpoint, queue=1)).subscribe(
                    b""
                )
            time.sleep(1)
            self.suffer(CROWD, RECEIVER_S, lambda: None)


def with_faults(
    folder: Path, duration_s: float, rate_hz: float, seed: int, advance: Callable[[float], None]
) -> Iterator[Figure]:
    source = f"tcp://127.0.0.1:{free_port()}"
    radio = Radio(source, rate_hz)
    audit = Audit(radio.clock)
    arguments = (source, "--workers", 2, "--journal", folder / "journal.jsonl")
    with RunningService(folder, *arguments, on_message=audit.see) as service, ExitStack() as stack:
        stack.callback(radio.end)
        service.wait_until(lambda: service.status)
        radio.start()
        service.wait_until(lambda: audit.detections)
        faults, began, done_s = Faults(service, radio, audit, seed), time.monotonic(), 0.0
        deck: list[tuple[str, float, Callable[[], float | None]]] = []
        while done_s < duration_s:
            deck = deck or faults.random.sample(faults.kinds, len(faults.kinds))
            faults.suffer(*deck.pop())
            time.sleep(faults.random.uniform(*CALM_S))
            audit.memory_mb.append(service.data_mb())
            advance((now_s := time.monotonic() - began) - done_s)
            done_s = now_s
        stack.close()
        time.sleep(1)  # for the last blocks to arrive
        began = time.monotonic()
        service.process.terminate()
        service.process.wait()
        faults.taken_s["SIGTERM: exit", STOP_S].append(time.monotonic() - began)
        exit_status = service.wait()
    yield Figure("exit status", exit_status, "", "", exit_status != 0)
    yield from audit.figures(service.status, radio.index)
    for (name, limit_s), times_s in sorted(faults.taken_s.items()):
        note = f"worst of {len(times_s)}; the limit is {limit_s:g} s"
        yield Figure(name, max(times_s), "s", note, max(times_s) > limit_s)
