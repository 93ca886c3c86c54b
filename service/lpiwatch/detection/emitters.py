"""From detections, dwell by dwell, to emitters with stable ids."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lpiwatch.detection.identity import in_separate_bands, pri_ratio
from lpiwatch.detection.results import Detection, Measurement

LOST_AFTER_S = 90.0  # three turns of the slowest antenna
MAX_EMITTERS = 256
NEAR_BEST_DB = 3.0
MAX_PRI_VOTES = 8  # how many dwells it takes to overturn a settled PRI

State = Literal["tentative", "confirmed", "lost"]


@dataclass(slots=True)
class Emitter:
    id: str
    measurement: Measurement  # the latest known value of each parameter
    first_seen_s: float
    last_seen_s: float
    state: State = "tentative"
    detection_count: int = 1
    pri_votes: int = 1  # the lead of this PRI over its multiples and fractions
    best_snr_db: float = -math.inf

    def observe(self, seen: Measurement, now_s: float) -> None:
        self.state, self.last_seen_s = "confirmed", now_s
        self.detection_count += 1
        same_pri = pri_ratio(self.measurement, seen) == 1
        if not same_pri and self.pri_votes > 1:
            self.pri_votes -= 1
            return
        self.pri_votes = min(self.pri_votes + same_pri, MAX_PRI_VOTES)
        self.measurement = _updated(self.measurement, self._keeping_band(self._averaged(seen)))
        self.best_snr_db = max(_snr_db(seen), self.best_snr_db)

    def _averaged(self, seen: Measurement) -> Measurement:
        """One poor dwell moves a settled PRI little."""
        if seen.pri_s is None or (held_s := self.measurement.pri_s) is None:
            return seen
        return dataclasses.replace(seen, pri_s=held_s + (seen.pri_s - held_s) / self.pri_votes)

    def _keeping_band(self, seen: Measurement) -> Measurement:
        """A weak dwell shows only part of a band."""
        narrower = (seen.bandwidth_hz or 0) < (self.measurement.bandwidth_hz or 0)
        if narrower and _snr_db(seen) <= self.best_snr_db - NEAR_BEST_DB:
            return dataclasses.replace(seen, offset_hz=None, bandwidth_hz=None)
        return seen


def _updated(held: Measurement, seen: Measurement) -> Measurement:
    known = {name: value for name, value in dataclasses.asdict(seen).items() if value is not None}
    if seen.pulse_width_s is not None:  # the pulses were visible, so no levels means none
        known["pri_levels_s"] = seen.pri_levels_s
    return dataclasses.replace(held, **known)


def _snr_db(seen: Measurement) -> float:
    return -math.inf if seen.snr_db is None else seen.snr_db


@dataclass(frozen=True, slots=True)
class Sighting:
    emitter: Emitter
    detection: Detection
    changed: bool  # the emitter is new or newly confirmed


class Tracker:
    """Times are seconds of signal, from any fixed origin."""

    def __init__(self) -> None:
        self.emitters: dict[str, Emitter] = {}
        self._issued = 0

    def update(
        self, detections: Sequence[Detection], now_s: float, rate_hz: float
    ) -> list[Sighting]:
        """Take one dwell's detections, and return at most one sighting per emitter."""
        sightings: dict[str, Sighting] = {}
        for detection in sorted(detections, key=lambda found: -found.score):
            seen = detection.measurement
            matches = self._matches(seen, rate_hz)
            emitter = next((match for match in matches if match.id not in sightings), None)
            if emitter is not None:
                changed = emitter.state == "tentative"
                emitter.observe(seen, now_s)
            elif matches:
                continue  # a second view of an emitter that this dwell has shown already
            else:
                self._issued += 1
                emitter, changed = Emitter(f"E{self._issued}", seen, now_s, now_s), True
                emitter.best_snr_db = _snr_db(seen)
                self.emitters[emitter.id] = emitter
            sightings[emitter.id] = Sighting(emitter, detection, changed)
        return list(sightings.values())

    def expire(self, now_s: float) -> list[Emitter]:
        """Drop and return those unseen for too long, and any beyond MAX_EMITTERS."""
        by_worth = sorted(
            self.emitters.values(), key=lambda e: (e.state == "tentative", -e.last_seen_s)
        )
        recent = [e for e in by_worth if now_s - e.last_seen_s < LOST_AFTER_S]
        return self._keep_only({emitter.id for emitter in recent[:MAX_EMITTERS]})

    def lose_all(self) -> list[Emitter]:
        """Drop and return every emitter, as at a retune. Their ids are not used again."""
        return self._keep_only(set())

    def _keep_only(self, ids: set[str]) -> list[Emitter]:
        lost = [emitter for emitter in self.emitters.values() if emitter.id not in ids]
        for emitter in lost:
            emitter.state = "lost"
            del self.emitters[emitter.id]
        return lost

    def _matches(self, seen: Measurement, rate_hz: float) -> list[Emitter]:
        """Return the emitters that `seen` could be: the same PRI first, then the oldest."""
        ranked = [
            (ratio, emitter.first_seen_s, emitter)
            for emitter in self.emitters.values()
            if (ratio := pri_ratio(emitter.measurement, seen)) is not None
            and not in_separate_bands(emitter.measurement, seen, rate_hz)
        ]
        return [emitter for *_, emitter in sorted(ranked, key=lambda row: row[:2])]
