"""The same trials from samples, through the engine of `lpiwatch detect` at default settings."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from numpy.random import Generator

from lpiwatch.detection.load import load_detector
from lpiwatch.detection.results import Detector
from lpiwatch.iq.samples import from_complex
from lpiwatch.lab.scan import sweeps
from lpiwatch.lab.scan.cases import OWN_PERIOD_S, Case, draw_scenario, measured
from lpiwatch.lab.scan.examples import PERIOD_RANGE_S
from lpiwatch.lab.scan.histories import DWELL_CELLS, SEARCH_S, Scenario, first_detection_s
from lpiwatch.pipeline.batch import detect_all
from lpiwatch.pipeline.messages import AspMessage, DetectionMessage, EmitterMessage, Message
from lpiwatch.pipeline.sink import Ended
from lpiwatch.pipeline.streams import Input
from lpiwatch.scan.answer import Answer
from lpiwatch.scan.history import CELL_S
from lpiwatch.settings import DetectionSettings
from lpiwatch.sim.radar_draws import scan_paper_radar
from lpiwatch.sim.scene import Scene
from lpiwatch.sources.scene import SceneSource

RATE_HZ = 2e6
PRIS_S = (3.5e-3, 2.3e-3)  # the paper's, and a second radar's with the same pulse and carrier


@dataclass(frozen=True, slots=True)
class Twins:
    """One scenario, from samples and from a simulated history. None is not detected."""

    from_iq: bool | None
    simulated: bool | None
    delay_s: float | None  # of the first detection from samples, after the simulated one


def case_trial(rng: Generator, case: Case, models_dir: Path | None) -> Twins:
    scenario, length_s = case.draw(rng, int(rng.integers(len(case.periods_s))), varied=False)
    period_s, expected_s = scenario.radar.period_s, first_detection_s(scenario)
    twin = sweeps.answer_after(scenario, length_s, models_dir)
    simulated = None if twin is None else case.score(twin.answer, period_s)
    [(detected_s, answer)] = _answers([scenario], length_s, models_dir)
    if detected_s is None:
        return Twins(None, simulated, None)
    delay_s = None if expected_s is None else detected_s - expected_s
    return Twins(answer is not None and case.score(answer, period_s), simulated, delay_s)


def pair_trial(rng: Generator, models_dir: Path | None) -> Twins:
    pair = sweeps.draw_pair(rng, varied=False)
    found = _answers(pair, sweeps.PAIR_HISTORY_S, models_dir)
    right = all(
        answer is not None and measured(answer, scenario.radar.period_s)
        for (_, answer), scenario in zip(found, pair, strict=True)
    )
    detected = all(detected_s is not None for detected_s, _ in found)
    return Twins(right if detected else None, sweeps.both_right(pair, models_dir), None)


def change_trial(rng: Generator, models_dir: Path | None) -> Twins:
    """A success is one change message, of the right period, within three turns."""
    scenario = draw_scenario(rng, rng.uniform(PERIOD_RANGE_S[0], 15), 20.0, varied=False)
    if (detected_s := first_detection_s(scenario)) is None:
        return Twins(None, None, None)
    scenario, before_s, period_s = sweeps.with_change(rng, scenario, detected_s)
    simulated = sweeps.turns_to_report(scenario, detected_s, models_dir) <= 3
    changes = (
        (now_s, message.period_s)
        for now_s, message in _messages(
            [scenario], detected_s + before_s + 3 * period_s, models_dir
        )
        if isinstance(message, EmitterMessage) and message.change == "scan_period"
    )
    reported_s, found_s = next(changes, (-math.inf, None))
    right = reported_s > detected_s + before_s and sweeps.is_near(found_s, period_s)
    return Twins(right, simulated, None)


def dwell_trial(rng: Generator, snr_db: float, models_dir: Path | None) -> bool:
    """Return whether one dwell of the radar is detected, which simulated histories must assume."""
    radar = scan_paper_radar(None, 0, snr_db)
    scene = Scene(rate_hz=RATE_HZ, seed=int(rng.integers(2**62)), radars=(radar,))
    signal = scene.render(int(rng.integers(10**6)), round(DWELL_CELLS * CELL_S * RATE_HZ))
    return bool(_detector(models_dir).analyse(from_complex(signal), RATE_HZ).detections)


@functools.cache
def _detector(models_dir: Path | None) -> Detector:
    return load_detector("default", false_alarms_per_hour=1, models_dir=models_dir)


def _answers(
    scenarios: Sequence[Scenario], length_s: float, models_dir: Path | None
) -> list[tuple[float | None, Answer | None]]:
    """Return each radar's first detection, and the last answer within `length_s` of it."""
    first: dict[int, tuple[float, str]] = {}
    answers: dict[str, Answer] = {}
    for now_s, message in _messages(scenarios, SEARCH_S + length_s, models_dir):
        if isinstance(message, DetectionMessage) and now_s <= SEARCH_S:
            for n, pri_s in enumerate(PRIS_S[: len(scenarios)]):
                if abs((message.pri_s or 0) / pri_s - 1) < 0.01:
                    first.setdefault(n, (message.sample_start / RATE_HZ, message.emitter))
        ends_s = {emitter: detected_s + length_s for detected_s, emitter in first.values()}
        if isinstance(message, AspMessage) and now_s <= ends_s.get(message.emitter, 0) + 1e-6:
            answers[message.emitter] = Answer(
                message.label, message.confidence, message.probabilities, message.period_s
            )
        searched_s = 0 if len(first) == len(scenarios) else SEARCH_S
        if now_s > max([searched_s, *ends_s.values()]):
            break
    return [
        (first[n][0], answers.get(first[n][1])) if n in first else (None, None)
        for n in range(len(scenarios))
    ]


def _messages(
    scenarios: Sequence[Scenario], duration_s: float, models_dir: Path | None
) -> Iterator[tuple[float, Message]]:
    """Yield each message with the signal time up to which it speaks."""
    own = scenarios[0].own
    radars = tuple(
        scan_paper_radar(None, 0, scenario.snr_db).replace(
            pri_s=pri_s, antenna=scenario.radar, bearing_deg=own.start_deg - scenario.own.start_deg
        )
        for scenario, pri_s in zip(scenarios, PRIS_S, strict=False)
    )
    scene = Scene(
        rate_hz=RATE_HZ, duration_s=duration_s, seed=scenarios[0].seed, antenna=own, radars=radars
    )
    settings = DetectionSettings(workers=1, own_scan_period=OWN_PERIOD_S, models=models_dir)
    latest_s = 0.0
    for output in detect_all([Input("trial", lambda: SceneSource(scene))], settings):
        if isinstance(output, Ended):
            output.raise_error()
        elif isinstance(output, DetectionMessage | AspMessage):
            now_s = (output.sample_start + output.sample_count) / RATE_HZ
            latest_s = max(latest_s, now_s)
            yield now_s, output
        elif isinstance(output, Message):
            latest_s = max(latest_s, getattr(output, "samples_processed", 0) / RATE_HZ)
            yield latest_s, output
