"""Training examples: the candidates that the real search meets in a dwell, with the truth."""

import numpy as np

from lpiwatch.detection.features import features
from lpiwatch.detection.pacf.front_end import reduce
from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.detection.pacf.views import GATES, Candidate, Views
from lpiwatch.detection.search import search
from lpiwatch.lab.detector.scenarios import Scenario
from lpiwatch.sim.radar import Radar

RIGHT, NEAR = 0.0015, 0.006  # errors of a period; those in between are neither right nor wrong
JITTERED_FROM, JITTERED_RIGHT = 0.005, 0.08
CLEAR_EVIDENCE = 15.0  # above its gate: a trained network would accept it, and the search go on
NO_RADAR, WRONG_PERIOD, NEARLY_RIGHT, RIGHT_PERIOD = range(4)  # what a candidate can be


def examples(scenario: Scenario) -> list[tuple[np.ndarray, ...]]:
    """Run the search with the truth in the network's place; return steps, context and truths."""
    rounds: list[tuple[np.ndarray, ...]] = []
    unfound = list(scenario.radars)

    def truth(views: Views, candidates: list[Candidate]) -> Floats:
        for period in views.removed:
            last = Candidate(period, "jitter", 0.0)
            unfound[:] = [r for r in unfound if _error(last, r, views.geometry.rate_hz) > NEAR]
        errors = np.array(
            [
                min((_error(c, radar, views.geometry.rate_hz) for radar in unfound), default=1.0)
                for c in candidates
            ]
        )
        mistaken = [c.origin == "jitter" and not _any_jittered(unfound) for c in candidates]
        right = (errors <= RIGHT) & ~np.array(mistaken)
        wrong = np.where((errors > NEAR) | mistaken, WRONG_PERIOD, NEARLY_RIGHT)
        truths = np.where(right, RIGHT_PERIOD, wrong if scenario.radars else NO_RADAR)
        steps, context = features(views, candidates)
        rounds.append((steps.astype(np.float16), context, truths.astype(np.int8)))
        margins = np.array([c.evidence - GATES[c.origin] - CLEAR_EVIDENCE for c in candidates])
        return np.where(right, np.minimum(margins, 3 + margins / 1e3), -1).astype(np.float32)

    if (dwell := reduce(scenario.samples, scenario.geometry)) is not None:
        search(Views(dwell), truth, 0.0, 0.0)
    return rounds


def is_right(candidate: Candidate, radars: list[Radar], rate_hz: float) -> bool:
    return any(_error(candidate, radar, rate_hz) <= RIGHT for radar in radars)


def _any_jittered(radars: list[Radar]) -> bool:
    return any(radar.jitter > JITTERED_FROM for radar in radars)


def _error(candidate: Candidate, radar: Radar, rate_hz: float) -> float:
    """Return the relative error of a period, less what no measurement could avoid."""
    period = radar.frame_s * rate_hz
    slack = 0.0
    if radar.pulses:  # a short burst fixes its period only to part of a pulse width
        slack = max(radar.width_s * rate_hz, 4) / radar.pulses
    if candidate.origin == "jitter" and radar.jitter > JITTERED_FROM:
        slack = JITTERED_RIGHT * period
    return max(0.0, abs(candidate.period - period) - slack) / period
