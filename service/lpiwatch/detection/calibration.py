"""What noise scores in dwells of each size, and so the threshold for a false-alarm rate."""

import math
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from lpiwatch.detection.tail import Tail
from lpiwatch.errors import BadInput

SECONDS_PER_HOUR = 3600
MAX_PROBABILITY = 0.5  # of a false alarm in one dwell
MAX_FILE_BYTES = 1 << 20
SAME_RATE = 0.01


class SizedTail(BaseModel):
    rate_hz: Annotated[FiniteFloat, Field(gt=0)]
    samples: int = Field(gt=0)
    tail: Tail


class Calibration(BaseModel):
    """Tails for some sizes of dwell. The worst of a size counts; sizes between are interpolated."""

    tails: list[SizedTail] = Field(min_length=1)

    def threshold(self, probability: float, samples: int) -> float:
        return sum(
            share * max(tail.threshold(probability) for tail in tails)
            for share, tails in self._near(samples)
        )

    def probability(self, score: float, samples: int) -> float:
        return math.prod(
            max(tail.probability(score) for tail in tails) ** share
            for share, tails in self._near(samples)
        )

    def _near(self, samples: int) -> list[tuple[float, list[Tail]]]:
        sizes = sorted({sized.samples for sized in self.tails})
        position = float(np.interp(math.log(samples), np.log(sizes), np.arange(len(sizes))))
        below, above = sizes[int(position)], sizes[math.ceil(position)]
        return [
            (share, [sized.tail for sized in self.tails if sized.samples == size])
            for share, size in ((1 - position % 1, below), (position % 1, above))
        ]


class SiteCalibration(SizedTail):
    """The file that `lpiwatch calibrate` writes: the scores of one receiver at one site."""

    format: Literal[1] = 1
    model_version: str

    def fits(self, samples: int, rate_hz: float) -> bool:
        """A capture's last dwell has another length, but the site's interference is still in it."""
        return abs(rate_hz / self.rate_hz - 1) <= SAME_RATE and samples < 2 * self.samples

    @classmethod
    def load(cls, path: Path, model_version: str) -> "SiteCalibration":
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES).decode("utf-8-sig", "replace")
        try:
            site = cls.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join([*map(str, first["loc"]), first["msg"]])
            raise BadInput(
                f"{path}: not a calibration from `lpiwatch calibrate` ({cause})"
            ) from error
        if site.model_version != model_version:
            raise BadInput(
                f"{path}: made for model {site.model_version}, not {model_version}; "
                "run `lpiwatch calibrate` again"
            )
        return site


def dwell_probability(false_alarms_per_hour: float, dwell_s: float) -> float:
    """Return the chance of a false alarm that each dwell may have."""
    return min(false_alarms_per_hour * dwell_s / SECONDS_PER_HOUR, MAX_PROBABILITY)
