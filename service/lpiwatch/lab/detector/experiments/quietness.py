"""How rarely the detector fires without a radar, and what the LSTM adds to its inputs."""

import math

import numpy as np

from lpiwatch.detection.calibration import SECONDS_PER_HOUR
from lpiwatch.detection.dwell import DEFAULT_DWELL_S, dwell_samples
from lpiwatch.detection.pacf.front_end import reduce
from lpiwatch.detection.pacf.views import GATES, Views
from lpiwatch.lab.detector.examples import is_right
from lpiwatch.lab.detector.experiments.rig import Rig, confirmed, emitters
from lpiwatch.lab.detector.scenarios import draw_noise, draw_scenario, draw_seed
from lpiwatch.lab.report import Cell, Check, Checks, Proportion, Table
from lpiwatch.lab.trials import Trials
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.traffic.draws import draw_traffic

# Sample rate, the setting in false alarms an hour, and hours of signal.
NOISE_RUNS = ((1e5, 1.0, 10.0), (5e7, 360.0, 1 / 60))
QUICK_NOISE_RUNS = ((1e5, 360.0, 1 / 60),)
TRAFFIC_RATE_HZ, TRAFFIC_SCENE_S, TRAFFIC_SCENES = 1.92e6, 6.0, 600
COMPARED_FALSE_ALARMS = 0.01


def false_alarms(trials: Trials, rig: Rig) -> Checks:
    rows = []
    for rate_hz, per_hour, hours in QUICK_NOISE_RUNS if rig.quick else NOISE_RUNS:
        dwells = round(hours * SECONDS_PER_HOUR / DEFAULT_DWELL_S)
        for kind in ("white", "impaired"):
            work = (
                f"{kind} noise, {rate_hz / 1e6:g} MS/s, {hours:.3g} h, set to {per_hour:g} an hour"
            )
            alarms = Proportion.of(trials.run(work, _fires, dwells, rig, rate_hz, per_hour, kind))
            low, high = (share * dwells / hours for share in alarms.interval)
            result = (
                f"{alarms.hits} in all: {alarms.hits / hours:.3g} an hour ({low:.2g}-{high:.3g})"
            )
            met = alarms.hits / hours <= 2 * per_hour
            rows.append(Check(work, result, f"<= {2 * per_hour:g} an hour", met))
    scenes = 1 if rig.quick else TRAFFIC_SCENES
    counts = np.sum(trials.run("traffic", _traffic_emitters, scenes, rig), axis=0)
    work = f"{scenes * TRAFFIC_SCENE_S:g} s of traffic at 1.92 MS/s, a new transmitter each 6 s"
    result = f"{counts[0]} confirmed, {counts[1] - counts[0]} tentative"
    rows.append(Check(work, result, "<= 1 confirmed in an hour", bool(counts[0] <= 1)))
    return Checks("False alarms", rows, "Each dwell of impaired noise is from another receiver.")


def what_the_lstm_adds(trials: Trials, rig: Rig) -> Table:
    count = 10 * rig.count
    radars = np.array(trials.run("radars", _best_scores, count // 2, rig, "radars"))
    columns = ["LSTM", "the best evidence of any view", *(f"`{origin}` alone" for origin in GATES)]
    rows: list[list[Cell]] = []
    for background, label in (("receiver", "receivers"), ("traffic", "traffic")):
        scores = np.array(trials.run(background, _best_scores, count, rig, background))
        thresholds = np.sort(scores, axis=0)[-1 - int(COMPARED_FALSE_ALARMS * count)]
        rows.append([label, *(Proportion.of(found) for found in (radars > thresholds).T)])
    note = (
        "Share of random radars, from under their limit to far above it, found with the right PRI "
        "when each statistic's threshold lets 1 % of dwells without a radar pass."
    )
    return Table("What the LSTM adds", ["Threshold set on", *columns], rows, note)


def _fires(rng: np.random.Generator, rig: Rig, rate_hz: float, per_hour: float, kind: str) -> bool:
    samples = draw_noise(rng, rate_hz, dwell_samples(rate_hz), impaired=kind == "impaired")
    return bool(rig.detector(per_hour).analyse(samples, rate_hz).detections)


def _traffic_emitters(rng: np.random.Generator, rig: Rig) -> tuple[int, int]:
    signal = white_noise(draw_seed(rng), 0, round(TRAFFIC_SCENE_S * TRAFFIC_RATE_HZ))
    draw_traffic(rng, TRAFFIC_RATE_HZ).add_to(signal, TRAFFIC_RATE_HZ, seed=draw_seed(rng))
    found = emitters(rig.analyse(signal, TRAFFIC_RATE_HZ), TRAFFIC_RATE_HZ)
    return confirmed(found), len(found)


def _best_scores(rng: np.random.Generator, rig: Rig, contents: str) -> list[float]:
    """Return each statistic's best value: of the right candidates, if there is a radar."""
    scenario = draw_scenario(rng, contents)
    best = [-math.inf] * (2 + len(GATES))
    dwell = reduce(scenario.samples, scenario.geometry)
    if dwell is not None and (candidates := (views := Views(dwell)).candidates()):
        for candidate, score in zip(
            candidates, rig.detector().score(views, candidates), strict=True
        ):
            if not scenario.radars or is_right(candidate, scenario.radars, views.geometry.rate_hz):
                own = 2 + list(GATES).index(candidate.origin)
                best[0], best[1] = max(best[0], score), max(best[1], candidate.evidence)
                best[own] = max(best[own], candidate.evidence)
    return best
