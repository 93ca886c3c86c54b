"""Checks a long run's messages as they come, keeping none of them."""

import statistics
import time
from collections.abc import Iterator

from lpiwatch.iq.clock import SampleClock, rfc3339
from lpiwatch.lab.figure import Figure
from lpiwatch.lab.running import Map, is_accounted

MAX_GROWTH = 0.05
WARM_UP_SHARE = 0.2


class Audit:
    def __init__(self, clock: SampleClock | None = None) -> None:
        """`clock` is the sender's, which every detection's time must agree with."""
        self._clock = clock
        self.statuses = self.unaccounted = self.detections = self.mistimed = self.labels = 0
        self.detected_start = -1  # of the latest detection
        self.stalled_at = 0.0
        self.memory_mb: list[float] = []

    def see(self, message: Map) -> None:
        self.labels += message["topic"] == "asp"
        if message["topic"] == "status":
            self.statuses += 1
            self.unaccounted += not is_accounted(message)
            if message["health"] == "stalled":
                self.stalled_at = time.monotonic()
        elif message["topic"] == "detection":
            self.detections += 1
            self.detected_start = message["sample_start"]
            if self._clock and (time_ns := self._clock.time_ns(self.detected_start)):
                self.mistimed += message["time"] != rfc3339(time_ns)

    def figures(self, last: Map, offered: int) -> Iterator[Figure]:
        wrong = self.unaccounted
        yield Figure("statuses that do not add up", wrong, "", f"of {self.statuses:,}", wrong > 0)
        unseen = offered - last["samples_processed"] - last["samples_lost"]
        yield Figure(
            "samples neither processed nor lost", unseen, "", f"of {offered:,}", unseen != 0
        )
        reasons = ", ".join(
            f"{n:,} {why}" for why, n in last["samples_lost_by_reason"].items() if n
        )
        yield Figure("samples lost", last["samples_lost"], "", reasons)
        yield Figure("detections", self.detections, "", "", not self.detections)
        yield Figure("asp messages", self.labels, "", "", not self.labels)
        if self._clock is not None:
            yield Figure("detections with a wrong time", self.mistimed, "", "", self.mistimed > 0)
        if len(warm := self.memory_mb[round(WARM_UP_SHARE * len(self.memory_mb)) :]) >= 8:
            quarter = len(warm) // 4
            early, late = statistics.median(warm[:quarter]), statistics.median(warm[-quarter:])
            growth, note = late / early - 1, f"{early:.0f} to {late:.0f} MB, all processes"
            yield Figure(
                "memory growth after warm-up", 100 * growth, "%", note, growth > MAX_GROWTH
            )
