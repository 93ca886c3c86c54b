"""Training examples: the candidates that the real search meets in random dwells, with the truth."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path

import numpy as np

from lpiwatch.detection.features import EVIDENCE_COLUMN, EVIDENCE_UNIT, features
from lpiwatch.detection.pacf.front_end import Floats, reduce
from lpiwatch.detection.pacf.views import GATES, Candidate, Views
from lpiwatch.detection.search import search
from lpiwatch.lab.detector.corners import draw_crowd, draw_extreme, draw_faint, draw_slow_wave
from lpiwatch.lab.detector.lookalikes import draw_fast_receiver, draw_lookalike
from lpiwatch.lab.detector.scenarios import Scenario, draw_scenario
from lpiwatch.lab.trials import Trials
from lpiwatch.sim.radar import Radar

RIGHT, NEAR = 0.0015, 0.006  # errors of a period; those in between are neither right nor wrong
JITTERED_FROM, JITTERED_RIGHT = 0.005, 0.08
CLEAR_EVIDENCE = 15.0  # above its gate: a trained network would accept it, and the search go on
# How much an example counts. A wrong PRI of a real radar does less harm than a false radar.
WEIGHTS = {"radar": 1.0, "beside a radar": 2.0, "no radar": 6.0}


DRAWS: dict[str, Callable[[np.random.Generator], Scenario]] = {
    "dwells": draw_scenario,
    "lookalikes": draw_lookalike,
    "faint": draw_faint,
    "extremes": draw_extreme,
    "slow waves": draw_slow_wave,
    "crowds": draw_crowd,
    "fast receivers": draw_fast_receiver,
}
# What a missed radar costs. Those of the random dwells include many that nothing could find.
MISS_COSTS = {
    "dwells": 1.0,
    "lookalikes": 4.0,
    "faint": 6.0,
    "extremes": 8.0,
    "slow waves": 8.0,
    "crowds": 8.0,
}
FINDABLE_EVIDENCE = 25.0
COLUMNS = ("steps", "context", "labels", "weights")


def training_set(
    trials: Trials, shards: dict[str, int], dwells: int, folder: Path
) -> dict[str, np.ndarray]:
    """Simulate so many shards of each of DRAWS. Those that `folder` holds already are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    stored = []
    for kind, count in shards.items():
        for shard in range(count):
            path = folder / f"{kind}-seed{trials.seed}-{dwells}-{shard}.npz"
            if not path.exists():
                rounds = trials.run(f"{kind}, part {shard + 1}", _trial, dwells, kind)
                steps, *rest = map(np.concatenate, zip(*chain.from_iterable(rounds), strict=True))
                unfinished = path.with_suffix(".part.npz")
                np.savez(unfinished, steps.astype(np.float16), *rest)
                unfinished.replace(path)
            with np.load(path) as columns:
                steps, context, labels, weights = columns.values()
            # Noise often has as much evidence as the faintest radars, so they could never pass.
            evidence = np.sinh(context[:, EVIDENCE_COLUMN]) * EVIDENCE_UNIT
            cost = MISS_COSTS.get(kind, 1.0) * np.clip(evidence / FINDABLE_EVIDENCE, 0.2, 1) ** 2
            stored.append([steps, context, labels, weights * cost**labels])
    return {name: np.concatenate([s[n] for s in stored]) for n, name in enumerate(COLUMNS)}


def _trial(rng: np.random.Generator, kind: str) -> list[tuple[Floats, ...]]:
    return examples(DRAWS[kind](rng))


def examples(scenario: Scenario) -> list[tuple[Floats, ...]]:
    """Run the search with the truth in the network's place; return each round's examples."""
    rounds: list[tuple[Floats, ...]] = []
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
        wrong_weight = WEIGHTS["beside a radar" if scenario.radars else "no radar"]
        weights = np.where(right, WEIGHTS["radar"], wrong_weight * ((errors > NEAR) | mistaken))
        rounds.append(
            (*features(views, candidates), right.astype("float32"), weights.astype("float32"))
        )
        margins = np.array([c.evidence - GATES[c.origin] - CLEAR_EVIDENCE for c in candidates])
        return np.where(right, np.minimum(margins, 3 + margins / 1e3), -1).astype(np.float32)

    if (dwell := reduce(scenario.samples, scenario.geometry)) is not None:
        search(Views(dwell), truth, 0.0)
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
