"""What the detector is trained on, and how much each kind of mistake counts."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lpiwatch.lab.detector import corners, lookalikes
from lpiwatch.lab.detector.scenarios import draw_scenario
from lpiwatch.lab.detector.shards import Draw, Examples

EPOCHS = 13
FALSE_RADAR_COST = 6.0
WRONG_PERIOD_COST = 2.0  # a wrong PRI of a real radar does less harm


class Kind(NamedTuple):
    draw: Draw
    dwells: int
    miss_cost: float = 1.0


def _random(contents: str) -> Draw:
    return partial(draw_scenario, contents=contents)


# False alarms must be very rare, so most dwells are small ones without a radar, which cost little.
KINDS = {
    "small receivers": Kind(_random("small receiver"), 56_000),
    "small traffic": Kind(_random("small traffic"), 10_000),
    "lookalikes": Kind(lookalikes.draw_lookalike, 22_000, 2.0),
    "combs": Kind(lookalikes.draw_comb, 14_000),
    "impulses": Kind(lookalikes.draw_impulses, 4000),
    "receivers": Kind(_random("receiver"), 1000),
    "fast receivers": Kind(lookalikes.draw_fast_receiver, 8000),
    "busy receivers": Kind(lookalikes.draw_busy_receiver, 16_000),
    "traffic": Kind(_random("traffic"), 12_000),
    "radars": Kind(_random("radars"), 4000),
    "small radars": Kind(_random("small radars"), 4000),
    "radars in traffic": Kind(_random("radars in traffic"), 3000),
    "level with traffic": Kind(corners.draw_level_with_traffic, 4000, 6.0),
    "faint": Kind(corners.draw_faint, 6000, 3.0),
    "faint chirps": Kind(corners.draw_faint_chirps, 4000, 10.0),
    "faint and fast": Kind(corners.draw_faint_and_fast, 2000, 10.0),
    "bursts": Kind(corners.draw_burst, 8000, 10.0),
    "fast sweeps": Kind(corners.draw_fast_sweep, 1000, 4.0),
    "short periods": Kind(corners.draw_short_period, 2000, 4.0),
    "slow waves": Kind(corners.draw_slow_wave, 3000, 10.0),
    "clear": Kind(corners.draw_clear, 14_000, 8.0),
    "clear and uneven": Kind(corners.draw_clear_and_uneven, 10_000, 4.0),
    "crowds": Kind(corners.draw_crowd, 6000, 6.0),
}


def weights(kind: Kind, examples: Examples) -> np.ndarray:
    by_truth = [FALSE_RADAR_COST, WRONG_PERIOD_COST, 0, kind.miss_cost]
    return np.array(by_truth, np.float32)[examples.truths]
