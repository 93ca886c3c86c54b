"""The live service through ZeroMQ, with a sender, a subscriber and a console beside it."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import NS_PER_S, SampleClock
from lpiwatch.iq.samples import Samples
from lpiwatch.iq.timestamps import parse_time_ns
from lpiwatch.lab.bench.plan import LOOP_S, PULSES, Plan, loop, repeats
from lpiwatch.lab.figure import Figure
from lpiwatch.lab.running import Map, RunningService, free_port, is_accounted
from lpiwatch.sources.live.iq_sender import IqSender
from lpiwatch.transport.access import Access

BLOCKS_PER_LOOP = 25  # of 20 ms, as from `lpiwatch send`
WARM_UP_S = 1.0
MAX_LAG_S = 0.25  # a sender that ends further behind did not offer the rate
CLOSE_ENOUGH = 1.05  # the ratio at which bisection stops
LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 100e3, 320e6
LOW_RATE_HZ = 2e6


@dataclass
class Trial:
    sent: int = 0
    processed: int = 0
    lag_s: float = 0.0
    cores: float = 0.0
    idle_cores: float = 0.0
    asp_messages: int = 0
    radars: set[int] = field(default_factory=set)  # by their pulses per loop
    latencies_s: list[float] = field(default_factory=list)
    memory_mb: list[float] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return self.processed == self.sent and self.lag_s <= MAX_LAG_S

    def see(self, message: Map) -> None:
        self.asp_messages += message["topic"] == "asp"
        if message["topic"] == "detection":
            age_s = (time.time_ns() - parse_time_ns(message["time"])) / NS_PER_S
            self.latencies_s.append(age_s - message["sample_count"] / message["sample_rate_hz"])
            pulses = LOOP_S / (message["pri_s"] or math.inf)
            self.radars |= {count for count in PULSES if abs(pulses / count - 1) < 0.01}


def _play(sender: IqSender, samples: Samples, start: int, seconds: float) -> tuple[int, float]:
    """Send each block when its last sample is due. Return the next index, and the final lag."""
    parts, rate_hz = np.array_split(samples, BLOCKS_PER_LOOP), len(samples) / LOOP_S
    clock, began = SampleClock(rate_hz, time.time_ns(), start), time.monotonic()
    for part in parts * repeats(seconds):
        block, start = Block(part, start, clock), start + len(part)
        due = began + (block.end - clock.epoch_index) / rate_hz
        time.sleep(max(0, due - time.monotonic()))
        sender.send(block)
    return start, time.monotonic() - due


def _console(service: RunningService, trial: Trial, done: threading.Event) -> None:
    """Ask for what an open console does, and note the memory every two seconds."""
    with contextlib.suppress(OSError), service.open("/console/updates") as updates:
        for number, _ in enumerate(updates):
            if done.is_set():
                return
            if number % 4 == 0:
                service.get("/console/emitters/E1")
            if number % 8 == 0:
                trial.memory_mb.append(service.memory_mb())


def run_trial(
    plan: Plan, rate_hz: float, seconds: float, idle_s: float = 0.0, radars: int = 2
) -> Trial:
    """With `idle_s` there is no console, and the CPU used without a sender is measured too."""
    trial, done, source = Trial(), threading.Event(), f"tcp://127.0.0.1:{free_port()}"
    with (
        RunningService(plan.folder, source, *plan.worker_flags, on_message=trial.see) as service,
        IqSender(source, Access(), lossless=False) as sender,
    ):

        def settle(index: int) -> None:
            service.wait_until(lambda: service.status.get("samples_expected") == index, 30)
            service.wait_until(lambda: not service.status["samples_in_flight"])

        samples = loop(rate_hz, radars)
        service.wait_until(lambda: service.status)
        sender.wait_for_service()
        start, _ = _play(sender, samples, 0, WARM_UP_S)
        settle(start)
        processed, cpu_s = service.status["samples_processed"], service.cpu_s()
        trial.latencies_s.clear()
        if not idle_s:
            threading.Thread(target=_console, args=(service, trial, done), daemon=True).start()
        end, trial.lag_s = _play(sender, samples, start, seconds)
        done.set()
        trial.cores = (service.cpu_s() - cpu_s) * rate_hz / (end - start)
        sender.finish()
        settle(end)
        if idle_s:
            cpu_s = service.cpu_s()
            time.sleep(idle_s)
            trial.idle_cores = (service.cpu_s() - cpu_s) / idle_s
        service.stop()
    trial.sent = end - start
    trial.processed = is_accounted(service.status) * (
        service.status["samples_processed"] - processed
    )
    return trial


def realtime(plan: Plan) -> Iterator[Figure]:
    trial = run_trial(plan, plan.rate_hz, plan.seconds)
    name = f"{plan.rate_hz / 1e6:g} MS/s live"
    lost = trial.sent - trial.processed
    yield Figure(f"{name}: samples lost", lost, "", f"of {trial.sent:,}", lost != 0)
    yield Figure(f"{name}: sender's lag", 1e3 * trial.lag_s, "ms", "", trial.lag_s > MAX_LAG_S)
    yield Figure(f"{name}: radars found", len(trial.radars), "", "of 2", len(trial.radars) != 2)
    yield Figure(f"{name}: asp messages", trial.asp_messages, "", "", not trial.asp_messages)
    if trial.latencies_s:
        median, p99 = 1e3 * np.percentile(trial.latencies_s, [50, 99])
        note = f"median {median:.0f} ms, last sample to subscriber"
        yield Figure(f"{name}: latency, p99", p99, "ms", note)
    if memory := trial.memory_mb:
        note = f"{memory[len(memory) // 10]:.0f} MB a tenth of the way in; all processes"
        yield Figure(f"{name}: memory, peak", max(memory), "MB", note)
    yield Figure(f"{name}: CPU", trial.cores, "cores", "without the sender")


def limit(plan: Plan) -> Iterator[Figure]:
    """Double or halve the rate until the limit is bracketed, then bisect."""
    good_hz, bad_hz, rate_hz, seconds = 0.0, math.inf, plan.rate_hz, max(4, plan.seconds / 6)
    while bad_hz > CLOSE_ENOUGH * good_hz and LOWEST_RATE_HZ <= rate_hz <= HIGHEST_RATE_HZ:
        passes = 0
        while passes < plan.trials and run_trial(plan, rate_hz, seconds).passed:
            passes += 1
        name = f"{rate_hz / 1e6:g} MS/s for {seconds:g} s"
        yield Figure(name, passes, "trials", f"of {plan.trials} without loss")
        good_hz, bad_hz = (rate_hz, bad_hz) if passes == plan.trials else (good_hz, rate_hz)
        rate_hz = float(f"{min(2 * rate_hz, (good_hz + bad_hz) / 2):.3g}")
    note = f"{bad_hz / 1e6:g} MS/s failed" if bad_hz < math.inf else "no higher rate was tried"
    yield Figure("highest loss-free live rate", good_hz / 1e6, "MS/s", note)


def low_rate(plan: Plan) -> Iterator[Figure]:
    seconds, rate_hz = max(2, plan.seconds / 3), min(LOW_RATE_HZ, plan.rate_hz)
    for radars in (2, 0):
        trial = run_trial(plan, rate_hz, seconds, seconds / 2, radars)
        name = f"{rate_hz / 1e6:g} MS/s live, {radars} radars: CPU"
        yield Figure(name, 100 * trial.cores, "% core", "", not trial.passed)
    yield Figure("no sender: CPU", 100 * trial.idle_cores, "% core")
