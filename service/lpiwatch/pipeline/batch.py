"""Captures at full speed, with nothing lost: over worker processes, or all in this one."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from lpiwatch.errors import BadInput, LpiwatchError
from lpiwatch.pipeline.analysis import Analysis, Failure, Job
from lpiwatch.pipeline.arena import Arena, Gatherer
from lpiwatch.pipeline.buffer import Dwell, Gap, SlidingBuffer
from lpiwatch.pipeline.collector import Collector
from lpiwatch.pipeline.sink import Ended, Output
from lpiwatch.pipeline.streams import Input, Opened, describe
from lpiwatch.settings import DetectionSettings
from lpiwatch.sources.base import Source
from lpiwatch.sources.captures.formats import input_files

# Below both, starting workers takes longer than the work.
SMALL_FILES = 16
SMALL_BYTES = 16 << 20
_ONE_AT_A_TIME = threading.Lock()  # FFT plans and their arrays are shared within a process


def detect_all(inputs: Sequence[Input], settings: DetectionSettings) -> Iterator[Output]:
    inputs = [_finite(each, settings) for each in inputs]
    for pipe in (each for each in inputs if each.is_pipe):
        pipe.open()  # here, so that this process and the ingest stage share the one opening
    alone = settings.workers == 1 or (settings.workers is None and _is_small(inputs))
    return (in_this_process if alone else over_workers)(inputs, settings, Analysis(settings))


def _finite(each: Input, settings: DetectionSettings) -> Input:
    def open_scene() -> Source:
        if (source := each.open()).sample_count is None:
            raise BadInput(f"{' + '.join(each.files)}: this scene never ends; give --duration")
        return source

    return replace(each, open=open_scene) if each.is_scene and not settings.duration else each


def _is_small(inputs: Sequence[Input]) -> bool:
    if len(inputs) > SMALL_FILES or any(each.is_scene or each.is_pipe for each in inputs):
        return False
    paths = [path for each in inputs for name in each.files for path in input_files(name)]
    return sum(path.stat().st_size for path in paths if path.is_file()) < SMALL_BYTES


def over_workers(
    inputs: Sequence[Input], settings: DetectionSettings, analysis: Analysis
) -> Iterator[Output]:
    from lpiwatch.pipeline.engine import Engine  # a small capture needs no ZeroMQ
    from lpiwatch.pipeline.supervisor import Supervisor

    with Supervisor() as supervisor:
        engine = Engine(supervisor, analysis, inputs, settings)
        while not engine.done:
            supervisor.poll()
            engine.advance()
            yield from _drained(engine.outputs)


def in_this_process(
    inputs: Sequence[Input], settings: DetectionSettings, analysis: Analysis
) -> Iterator[Output]:
    arena = Arena()
    for each in inputs:
        outputs: list[Output] = []
        collector, ended = None, Ended(each.spec)
        try:
            with closing(each.open()) as source:
                stream = describe(each.spec, Opened.of(source), settings, analysis)
                collector = Collector(stream, outputs.append, settings.ignore)
                yield stream
                # Each dwell is done with before the next begins, so all can lie at offset 0.
                buffer = SlidingBuffer(Gatherer(arena, lambda _: 0), settings.dwell, live=False)
                for block in filter(None, source.blocks()):
                    for span in buffer.push(block):
                        _take(span, collector, analysis, arena)
                        yield from _drained(outputs)
        except (LpiwatchError, OSError) as error:
            ended = Ended.by(each.spec, error)
        if collector is not None:
            for span in buffer.finish():
                _take(span, collector, analysis, arena)
            collector.finish()
        yield from [*outputs, ended]


def _take(span: Dwell | Gap, collector: Collector, analysis: Analysis, arena: Arena) -> None:
    collector.ledger.enter(span)
    ready_at = time.monotonic()
    with _ONE_AT_A_TIME:
        if isinstance(span, Gap):
            collector.take_gap(span)
        elif isinstance(outcome := analysis.work(Job(span, collector.probes), arena), Failure):
            collector.take_failure(span, outcome)
        else:
            latency_s = {"queue": 0.0, "pacf": outcome.work_s, "collect": 0.0}
            collector.take_dwell(span, outcome, latency_s, ready_at)
        if collector.question is not None:
            collector.take_answers(analysis.answer(collector.question))


def _drained(outputs: list[Output]) -> list[Output]:
    taken = outputs.copy()
    outputs.clear()
    return taken
