"""Trials on simulated histories. Each returns None if its radar is never detected."""

import dataclasses
import functools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from lpiwatch.lab.scan.cases import (
    CLASSES_S,
    OWN_PERIOD_S,
    Case,
    draw_change,
    draw_scenario,
    measured,
)
from lpiwatch.lab.scan.examples import PERIOD_RANGE_S
from lpiwatch.lab.scan.histories import Chain, Scenario, first_detection_s, snr, trace
from lpiwatch.scan.answer import Answer
from lpiwatch.scan.change import MIN_CHANGE, HeldPeriod
from lpiwatch.scan.classifier import load_classifier
from lpiwatch.sim.antenna import PeriodChange

LEAK_DB = -35.0  # what a probe lets through of the same pulse at another PRI
PAIR_HISTORY_S = 30.0
CALM_RUN_S = 300
WATCHED_BEFORE_S = 15  # classifying starts this long before a change, to save time

classifier = functools.cache(functools.partial(load_classifier, "default"))


@dataclass(frozen=True, slots=True)
class Outcome:
    period_s: float | None  # the truth
    answer: Answer


def answer_after(
    scenario: Scenario, length_s: float, models_dir: Path | None, neighbour: Scenario | None = None
) -> Outcome | None:
    if (detected_s := first_detection_s(scenario)) is None:
        return None
    leak = 0.0 if neighbour is None else snr(neighbour, detected_s, length_s) * 10 ** (LEAK_DB / 10)
    history = trace(scenario, detected_s, length_s, leak).history(length_s)
    return Outcome(scenario.radar.period_s, classifier(models_dir).classify(history, OWN_PERIOD_S))


def case_trial(
    rng: Generator, case: Case, part: int, varied: bool, models_dir: Path | None
) -> Outcome | None:
    return answer_after(*case.draw(rng, part, varied), models_dir)


def detection_trial(
    rng: Generator, period_s: float, snr_db: float, limit_db: float
) -> float | None:
    scenario = draw_scenario(rng, period_s, snr_db, varied=False)
    return first_detection_s(dataclasses.replace(scenario, chain=Chain(detection_db=limit_db)))


def any_answer_trial(
    rng: Generator, snr_db: float, varied: bool, models_dir: Path | None
) -> Outcome | None:
    """One answer, at any moment of the first minute, about a radar with any of the five labels."""
    period_s = (*CLASSES_S, rng.uniform(*PERIOD_RANGE_S), None)[rng.integers(5)]
    scenario = draw_scenario(rng, period_s, snr_db, varied)
    return answer_after(scenario, float(rng.integers(3, 61)), models_dir)


def draw_pair(rng: Generator, varied: bool) -> list[Scenario]:
    """Two radars at 20 dB, with two of the three periods, each on its own bearing."""
    periods_s = rng.choice(CLASSES_S, 2, replace=False)
    one, other = (draw_scenario(rng, float(period_s), 20.0, varied) for period_s in periods_s)
    own = other.own.model_copy(update={"clockwise": one.own.clockwise})
    return [one, dataclasses.replace(other, own=own)]


def pair_trial(rng: Generator, varied: bool, models_dir: Path | None) -> bool | None:
    return both_right(draw_pair(rng, varied), models_dir)


def both_right(pair: list[Scenario], models_dir: Path | None) -> bool | None:
    outcomes = [answer_after(pair[n], PAIR_HISTORY_S, models_dir, pair[1 - n]) for n in (0, 1)]
    if not all(outcomes):
        return None
    return all(outcome and measured(outcome.answer, outcome.period_s) for outcome in outcomes)


def change_trial(rng: Generator, varied: bool, models_dir: Path | None) -> float | None:
    scenario = draw_scenario(rng, rng.uniform(*PERIOD_RANGE_S), 20.0, varied)
    if (detected_s := first_detection_s(scenario)) is None:
        return None
    return turns_to_report(with_change(rng, scenario, detected_s)[0], detected_s, models_dir)


def turns_to_report(scenario: Scenario, detected_s: float, models_dir: Path | None) -> float:
    """Return how many turns at the new period pass before it is reported; infinity after three."""
    [change] = scenario.radar.changes
    assert change.period_s is not None
    before_s = change.at_s - detected_s
    end_s = math.floor(before_s + 3 * change.period_s)
    readings, held = trace(scenario, detected_s, end_s), HeldPeriod()
    for now_s in range(int(before_s) - WATCHED_BEFORE_S, end_s):
        answer = classifier(models_dir).classify(readings.history(now_s), OWN_PERIOD_S)
        if held.update(answer) and is_near(answer.period_s, change.period_s):
            return (now_s + 1 - before_s) / change.period_s  # it is published a second later
    return math.inf


def with_change(
    rng: Generator, scenario: Scenario, detected_s: float
) -> tuple[Scenario, float, float]:
    """Add a change after three turns or more; return how long after detection, and to what."""
    assert scenario.radar.period_s is not None
    before_s = max(20, 3 * scenario.radar.period_s) + rng.uniform(5, 35)
    period_s = draw_change(rng, scenario.radar.period_s)
    change = PeriodChange(at_s=detected_s + before_s, period_s=period_s)
    radar = scenario.radar.model_copy(update={"changes": (change,)})
    return dataclasses.replace(scenario, radar=radar), before_s, period_s


def is_near(found_s: float | None, period_s: float) -> bool:
    return found_s is not None and bool(abs(np.log(found_s / period_s)) < MIN_CHANGE)


def calm_trial(rng: Generator, varied: bool, models_dir: Path | None) -> bool | None:
    """Return whether a change is reported in five minutes of one period."""
    scenario = draw_scenario(rng, rng.uniform(*PERIOD_RANGE_S), 20.0, varied)
    if (detected_s := first_detection_s(scenario)) is None:
        return None
    readings, held = trace(scenario, detected_s, CALM_RUN_S), HeldPeriod()
    histories = (readings.history(now_s) for now_s in range(3, CALM_RUN_S + 1))
    return any(held.update(classifier(models_dir).classify(h, OWN_PERIOD_S)) for h in histories)
