"""Training examples: random antennas, periods, fading, gaps and neighbours."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lpiwatch.errors import BadInput
from lpiwatch.lab.scan.histories import Chain, Scenario, Trace, first_detection_s, snr, trace
from lpiwatch.scan import periods
from lpiwatch.scan.evidence import PATTERN_LIMIT_DB, PATTERN_REACH
from lpiwatch.scan.history import CELL_S, History
from lpiwatch.scan.repeats import PATTERN_POINTS, ripple
from lpiwatch.sim.antenna import Antenna, Fading, PeriodChange
from lpiwatch.sim.keyed import log_uniform

PERIOD_RANGE_S = (2.0, 30.0)
MIN_LABEL_SPACING = 0.03  # four bins of the period axis
STRONG_DB = 38.0  # over the floor
KINDS = {"turning": 0.64, "changing": 0.2, "steady": 0.11, "no period": 0.05}


@dataclass(frozen=True, slots=True)
class Site:
    """What a user knows beforehand. It weights the training, which still covers everything else."""

    periods_s: tuple[float, ...] = (10.0, 12.0, 15.0)
    beamwidth_deg: float | None = None  # of the radars; by default the scan paper's
    own_beamwidth_deg: float | None = None
    own_period_s: float = 12.0

    def __post_init__(self) -> None:
        low, high = PERIOD_RANGE_S
        if not self.periods_s or not all(low <= period <= high for period in self.periods_s):
            raise BadInput(f"scan periods must be from {low:g} to {high:g} s")
        if np.any(np.diff(np.log(sorted(self.periods_s))) < MIN_LABEL_SPACING):
            raise BadInput(f"scan periods must differ by {MIN_LABEL_SPACING:.0%} or more")
        for beamwidth in (self.beamwidth_deg, self.own_beamwidth_deg):
            if beamwidth is not None and not 0.5 <= beamwidth <= 180:
                raise BadInput("a beamwidth must be from 0.5 to 180 degrees")
        if not 1 <= self.own_period_s <= 120:
            raise BadInput("our own scan period must be from 1 to 120 s")

    def lobes(self) -> NDArray[np.float32]:
        """Return the radar's pattern as the evidence would show it at a typical period."""
        points, period_s = 16 * PATTERN_POINTS, float(np.median(self.periods_s))
        antenna = Antenna(period_s=period_s, beamwidth_deg=self.beamwidth_deg)
        gain = antenna.gain(np.arange(points) * period_s / points)
        cell = CELL_S / period_s * points
        db = 10 * np.log10(_round_mean(gain, cell) + 1e-4)
        wide = _round_mean(_round_mean(db, (PATTERN_REACH + 1) * cell), (PATTERN_REACH + 1) * cell)
        series = np.fft.rfft(ripple(db, wide, PATTERN_LIMIT_DB))[: PATTERN_POINTS // 2]
        return np.round(np.fft.irfft(series, PATTERN_POINTS) / 16, 4)


@dataclass(frozen=True, slots=True)
class Example:
    history: History
    own_period_s: float | None
    target: float  # an output of the network; between two of them for a period
    hidden_change: bool  # the period changed, and the history shows too little of the new one


def draw_example(rng: Generator, site: Site) -> Example:
    kind = rng.choice(list(KINDS), p=list(KINDS.values()))
    while True:
        scenario = _draw_scenario(rng, site, kind)
        if (detected_s := first_detection_s(scenario)) is not None:
            break
    period_s = scenario.radar.period_s
    length_s = min(rng.choice([log_uniform(rng, 3.5, 30), rng.uniform(5, 70)], p=[0.35, 0.65]), 60)
    if kind == "changing":
        scenario, period_s, length_s = _with_change(rng, scenario, detected_s)
    length_s = round(length_s, 1)
    if length_s == 60 and kind != "changing" and rng.random() < 0.6:  # the window has moved on
        detected_s += rng.uniform(0, 60)
    readings = trace(scenario, detected_s, length_s, _draw_leak(rng, scenario, length_s))
    target = periods.STEADY_OUTPUT if period_s is None else periods.position(period_s)
    if kind == "no period":
        target = periods.UNKNOWN_OUTPUT
        if period_s is None:
            _switch_off(rng, readings)
    _spoil(rng, readings)
    own_period_s = scenario.own.period_s and scenario.own.period_s * (1 + rng.normal(0, 0.001))
    hidden = kind == "changing" and _turns_shown(scenario, readings) < 2
    return Example(readings.history(length_s), own_period_s, target, hidden)


def draw_finishing_example(rng: Generator, site: Site) -> Example:
    """Draw no hidden change, and fewer strong signals, which have been learnt by now.

    A network that expects hidden changes doubts a period whenever our antenna faces away.
    """
    while True:
        example = draw_example(rng, site)
        strong = np.nanmax(example.history.power_db - example.history.floor_db) > STRONG_DB
        if not example.hidden_change and not (strong and rng.random() < 0.4):
            return example


def draw_antenna(rng: Generator, period_s: float | None, **pattern: object) -> Antenna:
    """Return an antenna at a random angle, turning either way."""
    pointing = {"start_deg": rng.uniform(0, 360), "clockwise": bool(rng.random() < 0.5)}
    return Antenna.model_validate({"period_s": period_s, **pointing, **pattern})


def _draw_scenario(rng: Generator, site: Site, kind: str) -> Scenario:
    own = _draw_own(rng, site)
    if kind == "steady" or (kind == "no period" and rng.random() < 0.7):
        radar = Antenna()
    else:
        period_s = rng.uniform(36, 90) if kind == "no period" else _draw_period(rng, site, own)
        radar = draw_antenna(rng, period_s, beamwidth_deg=site.beamwidth_deg)
    snr_db = rng.choice([rng.uniform(-4, 24), rng.uniform(-8, 50)], p=[0.75, 0.25])
    scenario = Scenario(radar, own, snr_db, seed=int(rng.integers(2**62)))
    changes: dict[str, object] = {}
    if rng.random() < 0.55:  # an antenna that the model does not know
        wide = own.period_s is None and rng.random() < 0.1
        beamwidth_deg = log_uniform(rng, 10, 30) if wide else log_uniform(rng, 0.9, 12)
        sidelobe_db = None if rng.random() < 0.4 else rng.uniform(-45, -13)
        shape = {
            "beamwidth_deg": rng.choice([beamwidth_deg, rng.uniform(1, 10)]),
            "sidelobe_db": sidelobe_db,
        }
        changes["radar"] = radar.model_copy(update=shape)
        changes["roughness_db"] = rng.uniform(-50, -25) if rng.random() < 0.45 else None
        changes["wobble"] = log_uniform(rng, 0.0005, 0.005) if rng.random() < 0.3 else 0.0
    if rng.random() < 0.3:
        changes["fading"] = Fading(depth_db=rng.uniform(0.3, 4), time_s=log_uniform(rng, 0.4, 8))
    if rng.random() < 0.4:  # another waveform or sample rate
        changes["chain"] = Chain(
            gain_db=rng.uniform(14, 31),
            pulses=int(log_uniform(rng, 4, 200)),
            lags=log_uniform(rng, 50, 10_000),
        )
    return dataclasses.replace(scenario, **changes)  # type: ignore[arg-type]


def _draw_own(rng: Generator, site: Site) -> Antenna:
    if rng.random() < 0.2:
        return Antenna(pattern="receiver")
    period_s = site.own_period_s if rng.random() < 0.6 else log_uniform(rng, 3, 40)
    if rng.random() < 0.65:
        return draw_antenna(rng, period_s, pattern="receiver", beamwidth_deg=site.own_beamwidth_deg)
    sidelobe_db = None if rng.random() < 0.5 else rng.uniform(-30, -13)
    return draw_antenna(
        rng, period_s, beamwidth_deg=log_uniform(rng, 25, 160), sidelobe_db=sidelobe_db
    )


def _draw_period(rng: Generator, site: Site, own: Antenna) -> float:
    low, high = PERIOD_RANGE_S[0] * 0.95, PERIOD_RANGE_S[1] * 1.07
    choice = rng.random()
    if choice < 0.25:
        return float(np.clip(rng.choice(site.periods_s) + rng.uniform(-0.35, 0.35), low, high))
    if choice < 0.33 and own.period_s:  # in step with our antenna: the hardest case
        period_s = own.period_s * rng.choice([1, 1, 1, 1, 1 / 2, 1 / 3, 2 / 3, 3 / 2, 2])
        if low < period_s < high:
            return float(period_s)
    return log_uniform(rng, low, high) if choice < 0.75 else rng.uniform(low, high)


def _with_change(
    rng: Generator, scenario: Scenario, detected_s: float
) -> tuple[Scenario, float | None, float]:
    """Return a scenario whose period changed a few turns ago, the new period and the length."""
    assert scenario.radar.period_s is not None
    period_s: float | None = None
    since_s = rng.uniform(20, 55)
    while period_s is None and rng.random() < 0.98:  # else the antenna stops
        step = rng.uniform(0.07, 0.25) if rng.random() < 0.55 else rng.uniform(0.25, 1.6)
        trial = scenario.radar.period_s * math.exp(step * rng.choice([-1, 1]))
        if PERIOD_RANGE_S[0] <= trial <= PERIOD_RANGE_S[1]:
            period_s = trial
            since_s = (
                trial * rng.uniform(0.9, 3.2) if rng.random() < 0.8 else rng.uniform(trial, 58)
            )
    before_s = rng.uniform(20, 100)
    change = PeriodChange(at_s=detected_s + before_s, period_s=period_s)
    radar = scenario.radar.model_copy(update={"changes": (change,)})
    snr_db = max(scenario.snr_db, rng.uniform(-10, 25))
    return dataclasses.replace(scenario, radar=radar, snr_db=snr_db), period_s, before_s + since_s


def _turns_shown(scenario: Scenario, readings: Trace) -> int:
    """Return how many turns since the change of period stand well out of the noise."""
    times_s = readings.detected_s + CELL_S * np.flatnonzero(readings.power > 10 * readings.floor)
    angles_deg = scenario.radar.angle_deg(times_s[times_s > scenario.radar.changes[0].at_s])
    turns = len(np.unique(np.rint(angles_deg / 360)))
    return turns if scenario.radar.changes[0].period_s else 2 * turns  # a stop shows at once


def _draw_leak(rng: Generator, scenario: Scenario, length_s: float) -> np.ndarray | float:
    """Return what a probe lets through of a second radar."""
    if rng.random() > 0.15:
        return 0.0
    neighbour = draw_antenna(rng, log_uniform(rng, *PERIOD_RANGE_S))
    leak = Scenario(neighbour, scenario.own, scenario.snr_db - rng.uniform(24, 45), seed=0)
    cells = snr(leak, rng.uniform(0, 60), length_s)
    return cells * rng.exponential(size=len(cells))


def _switch_off(rng: Generator, readings: Trace) -> None:
    """Make a steady emitter into a burst, or a few at random times."""
    on = np.zeros(len(readings.power), bool)
    for start in (0, *rng.integers(len(on), size=rng.choice([0, 0, 1, 2, 4, 8]))):
        on[start : start + int(log_uniform(rng, 1, min(60, len(on) / 3)))] = True
    silent = readings.floor * (1 + 0.1 * (rng.gumbel(size=len(on)) - 0.5))
    readings.power[~on] = silent[~on]


def _spoil(rng: Generator, readings: Trace) -> None:
    """Add gaps, and the slow ripple of pulses that drift between samples."""
    power = readings.power
    if rng.random() < 0.2:
        drift = np.sin(np.arange(len(power)) * log_uniform(rng, 0.01, 3))
        power *= np.where(power > 2 * readings.floor, 1 + rng.uniform(0, 0.12) * drift, 1)
    if rng.random() < 0.2:
        longest = rng.choice([4, 20, len(power) / 5])
        for start in rng.integers(
            2, len(power), size=int(rng.uniform(0.1, 0.6) * len(power) / longest) + 1
        ):
            power[start : start + int(rng.uniform(2, longest))] = np.nan
        readings.floor[np.isnan(power)] = np.nan


def _round_mean(values: np.ndarray, length: float) -> np.ndarray:
    """Return the running mean over `length` points, round a circle."""
    response = np.sinc(np.fft.rfftfreq(len(values)) * length)
    return np.maximum(np.fft.irfft(np.fft.rfft(values) * response), values.min())
