"""A probe: the filter through which one emitter's power is read."""

import dataclasses
import functools
from dataclasses import dataclass

import msgpack
import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.results import Measurement


@dataclass(frozen=True, slots=True, eq=False)
class Probe:
    """Lengths are in samples of the band that `shift` and `decimation` cut out."""

    made_for: Measurement
    rate_hz: float
    shift: float  # centre of the band, in cycles per sample of the stream
    decimation: int
    period: float  # at which the filter's output is folded
    width: int  # of the template, or of the gate
    template: NDArray[np.complex64] | None = None  # of unit energy; None makes this a gate
    baseline: float | None = None  # noise power, for a gate that never closes
    scale: float = 1.0  # from the filter's output to power, with full scale at 1
    power: float = 0.0  # its reading of the dwell that it was last fitted to
    margin: float = 0.0  # that reading over its floor

    def pack(self) -> bytes:
        fields = dataclasses.asdict(self)
        fields["template"] = None if self.template is None else self.template.tobytes()
        return msgpack.packb(fields, default=float)

    @staticmethod
    @functools.lru_cache(maxsize=64)
    def unpack(packed: bytes) -> "Probe":
        fields = msgpack.unpackb(packed, use_list=False)
        fields["made_for"] = Measurement(**fields["made_for"])
        if fields["template"] is not None:
            fields["template"] = np.frombuffer(fields["template"], np.complex64)
        return Probe(**fields)
