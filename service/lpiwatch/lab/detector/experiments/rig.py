"""The detector as users run it, and what its experiments share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from lpiwatch.detection.detector import PacfDetector
from lpiwatch.detection.dwell import dwell_samples
from lpiwatch.detection.emitters import Emitter, Tracker
from lpiwatch.detection.results import MIN_DWELL_SAMPLES, DwellResult, Measurement
from lpiwatch.iq.samples import from_complex
from lpiwatch.lab.trials import Trials
from lpiwatch.sim.phasor import Signal
from lpiwatch.sim.radar import Radar

RIGHT_PRI = 0.01
FULL_TRIALS, QUICK_TRIALS = 200, 4
LIMIT_STEPS = 6


@dataclass(frozen=True)
class Rig:
    """Goes to each trial, in whichever process it runs."""

    models_dir: Path | None
    quick: bool

    @property
    def count(self) -> int:
        return QUICK_TRIALS if self.quick else FULL_TRIALS

    def detector(self, false_alarms_per_hour: float = 1.0) -> PacfDetector:
        return _detector(false_alarms_per_hour, self.models_dir)

    def run(self, trials: Trials, label: str, trial: Callable, *arguments: object) -> list:
        return trials.run(label, trial, self.count, self, *arguments)

    def analyse(
        self, signal: Signal, rate_hz: float, false_alarms_per_hour: float = 1.0
    ) -> list[DwellResult]:
        """Return the result of each dwell."""
        samples, dwell = from_complex(signal), dwell_samples(rate_hz)
        starts = range(dwell, len(samples) - MIN_DWELL_SAMPLES + 1, dwell)
        detector = self.detector(false_alarms_per_hour)
        return [detector.analyse(part, rate_hz) for part in np.split(samples, list(starts))]

    def found(
        self, background: Signal, rate_hz: float, radar: Radar, seed: int, noise_power: float = 1.0
    ) -> Measurement | None:
        """Add `radar` to a copy of `background`, and return any detection with its PRI."""
        signal = background.copy()
        radar.add_to(signal, rate_hz, seed=seed, noise_power=noise_power)
        return matching(self.analyse(signal, rate_hz), radar)

    def limit_db(
        self,
        background: Signal,
        rate_hz: float,
        radar: Radar,
        range_db: tuple[float, float],
        noise_power: float = 1.0,
    ) -> float:
        """Bisect for the SNR from which `radar` is found; the range's top if it never is."""
        low_db, high_db = range_db
        for _ in range(LIMIT_STEPS):
            middle_db = (low_db + high_db) / 2
            found = self.found(background, rate_hz, radar.replace(snr_db=middle_db), 0, noise_power)
            low_db, high_db = (low_db, middle_db) if found else (middle_db, high_db)
        return high_db


@cache
def _detector(false_alarms_per_hour: float, models_dir: Path | None) -> PacfDetector:
    return PacfDetector(false_alarms_per_hour, models_dir)


def matching(results: Iterable[DwellResult], radar: Radar) -> Measurement | None:
    tolerance = max(RIGHT_PRI, radar.jitter / 3)
    for result in results:
        for detection in result.detections:
            pri_s = detection.measurement.pri_s
            if pri_s is not None and abs(pri_s / radar.frame_s - 1) <= tolerance:
                return detection.measurement
    return None


def emitters(results: Iterable[DwellResult], rate_hz: float) -> list[Emitter]:
    """Return every emitter that consecutive dwells give, each as it was last seen."""
    tracker, seen = Tracker(), {}
    for number, result in enumerate(results):
        now_s = number * dwell_samples(rate_hz) / rate_hz
        for sighting in tracker.update(result.detections, now_s, rate_hz):
            seen[sighting.emitter.id] = sighting.emitter
        tracker.expire(now_s)
    return list(seen.values())


def confirmed(found: Iterable[Emitter]) -> int:
    return sum(emitter.detection_count > 1 for emitter in found)
