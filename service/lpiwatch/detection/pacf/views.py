"""All views of one dwell, the periods that they suggest, and the removal of what was found."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.pacf.carrier import mean_turn
from lpiwatch.detection.pacf.complex_view import ComplexView
from lpiwatch.detection.pacf.envelope_view import EnvelopeView
from lpiwatch.detection.pacf.fold import best_box, fold
from lpiwatch.detection.pacf.front_end import Reduced, reduce
from lpiwatch.detection.pacf.pulse_view import pulse_scales
from lpiwatch.detection.pacf.trains import jittered_trains, steady_trains

Origin = Literal["complex", "lines", "harmonics", "envelope", "train", "jitter"]

# The evidence that makes a period worth scoring. Noise passes each in about one dwell of ten.
GATES: dict[Origin, float] = {
    "complex": 0.0,
    "lines": 1.0,
    "harmonics": 0.5,
    "envelope": -1.0,
    "train": 2.0,
    "jitter": 2.0,
}
PER_ORIGIN = 3
COMPLEX_TEETH = (1, 2, 3, 4, 6, 8)
HARMONIC_TEETH = (1, 2, 4, 8, 16)
ENVELOPE_TEETH = ((2, 4, 8, 12), (2, 4, 8, 12, 16, 24, 32), (2, 4, 8, 12, 16, 24, 32))
SAME_PERIOD = 1e-3
LOUD, MAX_CUT = 0.1, 0.75  # mean power over the noise, and the most of a dwell to cut out


class Candidate(NamedTuple):
    period: float  # in samples
    origin: Origin
    evidence: float


class Blanking(NamedTuple):
    """Where a detected signal's pulses lie in the envelope, and what they add to it."""

    cells: NDArray[np.bool_]
    pulse_power: float
    noise_power: float

    @property
    def is_loud(self) -> bool:
        duty = self.cells.mean()
        return bool(duty < MAX_CUT and self.pulse_power > self.noise_power * max(2, LOUD / duty))


class Views:
    def __init__(self, dwell: Reduced) -> None:
        self.dwell, self.geometry = dwell, dwell.geometry
        self.complex = ComplexView(dwell)
        self.cells = dwell.envelope
        self.removed: list[float] = []  # periods
        self._notched: list[float] = []
        self._look_at_envelope()

    @cached_property
    def turn(self) -> complex:
        return mean_turn(self.dwell)

    def candidates(self) -> list[Candidate]:
        geometry = self.geometry
        periods = (geometry.min_period, geometry.max_period)
        combs = [
            ("complex", self.complex.clipped, COMPLEX_TEETH),
            ("lines", self.complex.lines, COMPLEX_TEETH),
            ("harmonics", self.envelope.harmonics, HARMONIC_TEETH),
            *zip(("envelope",) * 3, self.envelope.pacfs, ENVELOPE_TEETH, strict=True),
        ]
        found: dict[str, list[tuple[float, float]]] = {origin: [] for origin in GATES}
        for origin, series, teeth in combs:
            if series is not None:
                found[origin] += series.combs(periods, teeth, GATES[origin], PER_ORIGIN)  # type: ignore[index]
        found["train"] += steady_trains(self.scales, geometry)
        found["jitter"] += jittered_trains(self.scales, geometry)
        return [c for origin in GATES for c in self._distinct(origin, found[origin])]

    def remove(self, period: float, coherent: bool, blanking: Blanking | None) -> None:
        """Take out a detected signal, so that it neither hides others nor is found again."""
        self.removed.append(period)
        if blanking is not None and blanking.is_loud:
            self._cut_out(blanking.cells)
        elif coherent:
            self.complex.remove(period)
            self._notched.append(period)
        if blanking is not None:
            self.cells = self.cells.copy()
            if blanking.pulse_power > blanking.noise_power:
                self.cells[blanking.cells] = blanking.noise_power
            else:  # other radars' pulses survive beneath it
                self.cells[blanking.cells] -= blanking.pulse_power
            self._look_at_envelope()
        self.envelope.remove(self.removed)

    def pulse_height(self, period: float) -> float:
        """Return how far the unclipped envelope, folded at `period`, stands out."""
        cells = period / self.geometry.cell
        deviation = self.envelope.deviation / math.sqrt(max(1, len(self.cells) / cells))
        return best_box(fold(self.cells, cells), deviation).z

    def _cut_out(self, cells: NDArray[np.bool_]) -> None:
        """Transform the dwell again without these cells, in which a loud radar drowns the rest."""
        before = self.dwell
        samples = before.flat.reshape(-1, 2).copy()
        zero = np.array([before.dc.real, before.dc.imag])
        zero = zero if samples.dtype.kind == "f" else zero.round()
        samples[: len(cells) * self.geometry.cell].reshape(len(cells), -1)[cells] = np.tile(
            zero, self.geometry.cell
        )
        if (after := reduce(samples, self.geometry)) is None:
            return
        # In the same units as before, and as if the gaps held noise like the rest.
        gain = (before.scale / after.scale) ** 2 / (1 - cells.mean())
        self.dwell = replace(before, flat=after.flat, spectrum=after.spectrum * np.float32(gain))
        self.complex = ComplexView(self.dwell)
        for period in self._notched:
            self.complex.remove(period)
        self.__dict__.pop("turn", None)

    def _look_at_envelope(self) -> None:
        self.envelope = EnvelopeView(self.cells, self.geometry)
        self.scales = pulse_scales(self.cells, self.geometry)

    def _distinct(self, origin: Origin, found: Iterable[tuple[float, float]]) -> list[Candidate]:
        tolerance = 0.05 if origin == "jitter" else SAME_PERIOD
        kept: list[Candidate] = []
        for period, evidence in sorted(found, key=lambda pair: -pair[1]):
            taken = [*self.removed, *(candidate.period for candidate in kept)]
            if evidence >= GATES[origin] and all(abs(period / p - 1) > tolerance for p in taken):
                kept.append(Candidate(period, origin, evidence))
        return kept[:PER_ORIGIN]
