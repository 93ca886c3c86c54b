"""All views of one dwell, the periods that they suggest, and the removal of what was found."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.pacf.carrier import mean_turn
from lpiwatch.detection.pacf.complex_view import ComplexView
from lpiwatch.detection.pacf.envelope_view import Envelope, EnvelopeView
from lpiwatch.detection.pacf.fold import best_box, fold
from lpiwatch.detection.pacf.front_end import Reduced, reduce
from lpiwatch.detection.pacf.pulse_view import pulse_scales
from lpiwatch.detection.pacf.series import Series
from lpiwatch.detection.pacf.slow_trains import slow_trains
from lpiwatch.detection.pacf.trains import jittered_trains, steady_trains

Origin = Literal["complex", "lines", "harmonics", "envelope", "fold", "train", "jitter"]

# The evidence that makes a period worth scoring. Noise passes each in about one dwell of ten.
GATES: dict[Origin, float] = {
    "complex": 0.0,
    "lines": 1.0,
    "harmonics": 0.5,
    "envelope": -1.0,
    "fold": 0.0,
    "train": 2.0,
    "jitter": 2.0,
}
PER_ORIGIN, COMPLEX_CANDIDATES = 3, 5  # a cellular frame alone gives three complex ones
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
        duty = int(np.count_nonzero(self.cells)) / len(self.cells)
        return duty < MAX_CUT and self.pulse_power > self.noise_power * max(2, LOUD / duty)


class Views:
    """`remove` takes a signal out of the samples and the envelope, and `renew` out of the rest."""

    def __init__(self, dwell: Reduced) -> None:
        self.dwell, self.geometry = dwell, dwell.geometry
        self.complex = ComplexView(dwell)
        self.envelope = Envelope(dwell.envelope, self.geometry.cell)
        self.repeats = EnvelopeView(self.envelope, self.geometry, [])
        self.scales = pulse_scales(dwell.envelope, self.geometry)
        self.removed: list[float] = []  # periods
        self._coherent: list[float] = []  # those to keep out of the complex view
        self._cut = np.zeros(len(dwell.envelope), bool)  # cells
        self._cut_since_renewal = False

    @cached_property
    def turn(self) -> complex:
        return mean_turn(self.dwell)

    def candidates(self, origins: Iterable[Origin] = GATES) -> list[Candidate]:
        return [c for origin in origins for c in self._distinct(origin, self._suggested(origin))]

    def remove(self, period: float, coherent: bool, blanking: Blanking | None) -> None:
        """Take out a detected signal, so that it neither hides others nor is found again."""
        self.removed.append(period)
        if blanking is not None and blanking.is_loud:
            self._cut_out(blanking.cells)
        elif coherent:
            self._coherent.append(period)
        if blanking is not None:
            self._blank(blanking)

    def renew(self) -> None:
        if self._cut_since_renewal:
            self._transform_again()
        self.complex.remove(self._coherent)
        self.repeats = EnvelopeView(self.envelope, self.geometry, self.removed)
        self.scales = pulse_scales(self.envelope.cells, self.geometry)

    def pulse_height(self, period: float) -> float:
        """Return how far the unclipped envelope, folded at `period`, stands out."""
        cells = period / self.geometry.cell
        return best_box(fold(self.envelope.cells, cells), self.envelope.folded_deviation(cells)).z

    def _blank(self, blanking: Blanking) -> None:
        cells, hidden = self.envelope.cells.copy(), self.envelope.hidden
        if blanking.pulse_power > blanking.noise_power:
            hidden = blanking.cells if hidden is None else hidden | blanking.cells
        else:  # other radars' pulses survive beneath it
            cells -= blanking.cells * np.float32(blanking.pulse_power)
        if hidden is not None:
            # Anew each time: an earlier level held this signal too, and would now stand out.
            shown = len(cells) - np.count_nonzero(hidden)
            level = np.einsum("i,i", cells, ~hidden) / shown if shown else blanking.noise_power
            np.copyto(cells, level, where=hidden)
        self.envelope = Envelope(cells, self.geometry.cell, hidden)

    def _cut_out(self, cells: NDArray[np.bool_]) -> None:
        """Silence these cells, in which a loud radar drowns the rest."""
        flat, cell = self.dwell.flat.copy(), self.geometry.cell
        zero = self.dwell.levels[:2]
        zero = np.tile(zero if flat.dtype.kind == "f" else zero.round(), cell).astype(flat.dtype)
        whole = np.dtype((np.void, zero.nbytes))  # one item for each cell is much faster
        flat[: 2 * cell * len(cells)].view(whole)[cells] = zero.view(whole)
        flat.flags.writeable = False  # as it came, since kernels are compiled for each type
        self.dwell = replace(self.dwell, flat=flat)
        self._cut |= cells
        self._cut_since_renewal = True

    def _transform_again(self) -> None:
        before, self._cut_since_renewal = self.dwell, False
        if (after := reduce(before.flat.reshape(-1, 2), self.geometry)) is None:
            return
        # In the same units as before, and as if the gaps held noise like the rest.
        kept = max(1 - np.count_nonzero(self._cut) / len(self._cut), 1e-3)
        gain = np.float32(before.full_scale_power / after.full_scale_power / kept)
        self.dwell = replace(before, spectrum=after.spectrum * gain)
        self.complex = ComplexView(self.dwell)
        self.__dict__.pop("turn", None)

    def _suggested(self, origin: Origin) -> Iterable[tuple[float, float]]:
        match origin:
            case "complex":
                return self._combs(origin, self.complex.clipped, COMPLEX_TEETH)
            case "lines":
                return self._combs(origin, self.complex.lines, COMPLEX_TEETH)
            case "harmonics":
                return self._combs(origin, self.repeats.harmonics, HARMONIC_TEETH)
            case "envelope":
                pacfs = zip(self.repeats.pacfs, ENVELOPE_TEETH, strict=True)
                return [comb for pacf, teeth in pacfs for comb in self._combs(origin, pacf, teeth)]
            case "fold":
                return slow_trains(self.repeats.harmonics, self.scales, self.geometry)
            case "train":
                return steady_trains(self.scales, self.geometry)
            case "jitter":
                return jittered_trains(self.scales, self.geometry)

    def _combs(
        self, origin: Origin, series: Series | None, teeth: tuple[int, ...]
    ) -> Iterable[tuple[float, float]]:
        periods = (self.geometry.min_period, self.geometry.max_period)
        return series.combs(periods, teeth, GATES[origin], _most(origin)) if series else ()

    def _distinct(self, origin: Origin, found: Iterable[tuple[float, float]]) -> list[Candidate]:
        tolerance = 0.05 if origin == "jitter" else SAME_PERIOD
        kept: list[Candidate] = []
        for period, evidence in sorted(found, key=lambda pair: -pair[1]):
            taken = [*self.removed, *(candidate.period for candidate in kept)]
            if evidence >= GATES[origin] and all(abs(period / p - 1) > tolerance for p in taken):
                kept.append(Candidate(period, origin, evidence))
        return kept[: _most(origin)]


def _most(origin: Origin) -> int:
    return COMPLEX_CANDIDATES if origin == "complex" else PER_ORIGIN
