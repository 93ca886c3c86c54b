"""`lpiwatch detect` on captures: its steady rate, and how long it takes to start."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lpiwatch.errors import LpiwatchError
from lpiwatch.iq.clock import NS_PER_S
from lpiwatch.iq.timestamps import parse_time_ns
from lpiwatch.lab.bench.plan import Plan, loop, write_sigmf
from lpiwatch.lab.figure import Figure
from lpiwatch.lab.running import LPIWATCH, RunningService

SMALL_RATE_HZ, SMALL_S = 2e6, 0.5


def timed(*arguments: object, **popen: Any) -> tuple[float, str]:
    """Run an lpiwatch command, and return its wall time and its output."""
    with tempfile.TemporaryFile("w+") as output:  # a pipe's reader would compete for the cores
        began, command = time.perf_counter(), [*LPIWATCH, *map(str, arguments)]
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True, **popen)
        wall_s = time.perf_counter() - began
        if done.returncode:
            raise LpiwatchError(f"lpiwatch {arguments[0]} failed: {done.stderr.strip()}")
        output.seek(0)
        return wall_s, output.read()


def steady_rate(plan: Plan, *arguments: object, **popen: Any) -> float:
    """Return the MS/s of one `detect`, from its first `status` to its last."""
    _, output = timed("detect", "--json", *plan.worker_flags, *arguments, **popen)
    maps = [json.loads(line) for line in output.splitlines()]
    first, *_, last = statuses = [each for each in maps if each["topic"] == "status"]
    samples = sum(status["samples_processed"] for status in statuses if status["final"])
    wall_ns = parse_time_ns(last["published"]) - parse_time_ns(first["published"])
    return (samples - first["samples_processed"]) / 1e6 * NS_PER_S / wall_ns


def long_capture(plan: Plan) -> Path:
    seconds = max(3, plan.seconds / 6)
    path = write_sigmf(plan.folder / "long", loop(plan.rate_hz), seconds, plan.rate_hz)
    with path.open() as file:
        os.fsync(file)  # or writing it back would compete with the first trial
    return path


def spread(name: str, values: list[float], unit: str) -> Figure:
    note = f"median of {len(values)}, from {min(values):.3g} to {max(values):.3g}"
    return Figure(name, statistics.median(values), unit, note)


def detect(plan: Plan) -> Iterator[Figure]:
    capture = long_capture(plan)
    steady_rate(plan, capture)  # compiles kernels and plans transforms
    rates = [steady_rate(plan, capture) for _ in range(plan.trials)]
    capture.unlink()
    yield spread(f"detect, {plan.rate_hz / 1e6:g} MS/s ci16, two radars", rates, "MS/s")


def start(plan: Plan) -> Iterator[Figure]:
    small = write_sigmf(plan.folder / "small", loop(SMALL_RATE_HZ), SMALL_S, SMALL_RATE_HZ)
    for name, arguments in (("--help", ["--help"]), ("detect, small file", ["detect", small])):
        timed(*arguments)
        yield spread(name, [timed(*arguments)[0] for _ in range(plan.trials)], "s")
    with tempfile.TemporaryDirectory(dir=plan.folder) as cache:
        env = os.environ | {"LPIWATCH_CACHE_DIR": cache, "NUMBA_CACHE_DIR": ""}
        for name in ("first ever start", "second start"):
            yield Figure(f"{name} to first detection", _first_detection_s(plan, env), "s")


def _first_detection_s(plan: Plan, env: dict[str, str]) -> float:
    began, seen_at = time.perf_counter(), dict[str, float]()

    def see(message: dict[str, Any]) -> None:
        seen_at.setdefault(message["topic"], time.perf_counter())

    with RunningService(plan.folder, *plan.worker_flags, on_message=see, env=env) as service:
        service.wait_until(lambda: "asp" in seen_at)  # by then every kernel is in the cache
    return seen_at["detection"] - began
