"""A block: consecutive samples, and where they stand in their stream."""

from dataclasses import dataclass
from typing import Literal

from lpiwatch.iq.clock import SampleClock
from lpiwatch.iq.samples import Samples

LossReason = Literal["upstream", "overload", "invalid", "incomplete", "fault"]


@dataclass(frozen=True, slots=True)
class Block:
    """Indices count lost samples too and never go back, so a jump in `start` is a loss.

    `segment` goes up at a retune, a change of rate or datatype, and a loop.
    """

    samples: Samples
    start: int
    clock: SampleClock
    frequency_hz: float | None = None
    segment: int = 0
    gap_reason: LossReason = "upstream"  # why any samples just before this block are missing

    @property
    def end(self) -> int:
        return self.start + len(self.samples)
