"""The CPU time of each stage per dwell, against FFTW's forward transform alone."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from lpiwatch.detection.dwell import dwell_samples
from lpiwatch.detection.fft import complex_plan
from lpiwatch.errors import LpiwatchError
from lpiwatch.iq.clock import SampleClock
from lpiwatch.lab.bench.plan import Plan, loop, scene
from lpiwatch.lab.figure import Figure
from lpiwatch.pipeline import wire
from lpiwatch.pipeline.analysis import Analysis, Failure, Job, Outcome
from lpiwatch.pipeline.arena import Arena, Place
from lpiwatch.pipeline.buffer import Dwell
from lpiwatch.pipeline.collector import Collector
from lpiwatch.pipeline.sink import Stream
from lpiwatch.settings import DetectionSettings

WINDOW = 1 << 18  # the same as in benchmarks/gnuradio_flowgraph.py
REPEATS = 15
HISTORY_DWELLS = 600  # a full history, which is the ASP worker's dearest question


def _cost_s(work: Callable[[], object]) -> float:
    work()
    costs_s = []
    for _ in range(REPEATS):
        began = time.thread_time()
        work()
        costs_s.append(time.thread_time() - began)
    return float(np.median(costs_s))


def _fftw_cost_s(count: int) -> float:
    plan = complex_plan(WINDOW)
    plan.input_array[:] = 0  # it may overwrite its input, and only zeros never overflow
    return _cost_s(plan.execute) * count / WINDOW


def stages(plan: Plan) -> Iterator[Figure]:
    count, clock = dwell_samples(plan.rate_hz), SampleClock(plan.rate_hz)
    samples, arena, analysis = loop(plan.rate_hz)[:count], Arena(), Analysis(DetectionSettings())
    collector = Collector(Stream(None, "bench", "", False, None, {}), lambda _: None)
    arena.write(0, samples)

    def next_dwell() -> Dwell:
        start = collector.now.end if collector.now else 0
        return Dwell(start, count, clock, None, 0, Place(None, 0, samples.dtype.str, count))

    def work(job: Job) -> Outcome:
        if isinstance(outcome := analysis.work(job, arena), Failure):
            raise LpiwatchError(outcome.cause)
        return outcome

    for _ in range(3):  # until the probes have settled
        outcome = work(job := Job(next_dwell(), collector.probes))
        collector.take_dwell(job.dwell, outcome, {}, 0)

    def collect() -> None:
        wire.decode(wire.encode(job))
        collector.question = None
        collector.take_dwell(next_dwell(), wire.decode(wire.encode(outcome)), {}, 0)

    survey_s = _cost_s(lambda: work(Job(job.dwell, job.probes, outcome.result)))
    costs_s = {
        "FFTW forward alone (the limit)": _fftw_cost_s(count),
        "copy into shared memory (not for captures)": _cost_s(lambda: arena.write(0, samples)),
        "detector": _cost_s(lambda: work(job)) - survey_s,
        f"power readings, {len(job.probes)} emitters": survey_s,
        "collector and msgpack": _cost_s(collect),
    }
    while job.probes and (collector.ledger.dwells < HISTORY_DWELLS or not collector.question):
        collect()
    if question := collector.question:
        costs_s["ASP worker"] = _cost_s(lambda: analysis.answer(question)) * count / plan.rate_hz
    limit_s, *parts_s = costs_s.values()
    costs_s["all stages"] = sum(parts_s)
    played = scene(plan.rate_hz)
    costs_s["simulator"] = _cost_s(lambda: played.render(0, WINDOW)) * count / WINDOW
    for name, cost_s in costs_s.items():
        note = f"{count / cost_s / 1e6:,.0f} MS/s per core, {cost_s / limit_s:.2f} x FFTW"
        yield Figure(name, 1e3 * cost_s, "ms/dwell", note)
