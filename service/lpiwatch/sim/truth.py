"""What a scene's radars really did, as stretches of samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from lpiwatch.sim.radar import Radar
from lpiwatch.sim.scene import Scene

MAX_BURSTS = 10_000  # of one radar; more are told as one stretch


@dataclass(frozen=True)
class Stretch:
    """Samples `start` to `end`, in which a radar transmits and no scan period changes."""

    radar: Radar
    start: int
    end: int
    scan_period_s: float | None
    own_scan_period_s: float | None


def stretches(scene: Scene, count: int) -> Iterator[Stretch]:
    """Yield the stretches within the first `count` samples."""
    for index, radar in enumerate(scene.radars):
        antennas = (radar.antenna, scene.antenna)
        changes_s = {change.at_s for each in antennas if each for change in each.changes}
        for from_s, to_s in _on_air(radar, count / scene.rate_hz, scene.radar_seed(index)):
            within_s = sorted(at_s for at_s in changes_s if from_s < at_s < to_s)
            for begin_s, end_s in pairwise([from_s, *within_s, to_s]):
                start, end = (round(t_s * scene.rate_hz) for t_s in (begin_s, end_s))
                its, ours = (each.period_at(begin_s) if each else None for each in antennas)
                if start < count:
                    yield Stretch(radar, start, max(end, start + 1), its, ours)


def _on_air(radar: Radar, length_s: float, seed: int) -> Iterator[tuple[float, float]]:
    until_s = length_s if radar.stop_s is None else min(radar.stop_s, length_s)
    spans = [(radar.start_s, until_s)]
    if radar.pulses:
        period_s = radar.burst_period_s
        first = max(0, math.floor(-radar.start_s / period_s)) if period_s else 0
        end = math.ceil((until_s - radar.start_s) / period_s) if period_s else 1
        if end - first <= MAX_BURSTS:
            spans = [radar.burst_span_s(number, seed) for number in range(first, end)]
    for from_s, to_s in spans:
        if max(from_s, 0) < min(to_s, until_s):
            yield max(from_s, 0), min(to_s, until_s)
