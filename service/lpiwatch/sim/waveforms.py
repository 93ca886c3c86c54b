"""Modulations within a pulse. Each is a phase, in cycles, against the share of the pulse gone."""

from functools import cache
from itertools import permutations
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from lpiwatch.sim.fields import Frequency
from lpiwatch.sim.keyed import generator
from lpiwatch.toml_file import Table
from lpiwatch.units import Number

Floats = NDArray[np.float64]

BARKER_CODES = {
    2: "+-",
    3: "++-",
    4: "++-+",
    5: "+++-+",
    7: "+++--+-",
    11: "+++---+--+-",
    13: "+++++--++-+-+",
}


class Modulation(Table):
    def cycles(self, share: Floats, width_s: float) -> Floats:
        """Return the phase at each `share` (0 to 1) of a pulse, about a carrier of zero."""
        raise NotImplementedError

    def span_hz(self, width_s: float) -> float:
        """Return the nominal bandwidth: the sweep, the span of the tones, or the chip rate."""
        raise NotImplementedError


class Plain(Modulation):
    """No modulation."""

    kind: Literal["plain"] = "plain"

    def cycles(self, share: Floats, width_s: float) -> Floats:
        return np.zeros_like(share)

    def span_hz(self, width_s: float) -> float:
        return 1 / width_s


class _Sweep(Modulation):
    bandwidth_hz: Frequency
    down: bool = False

    def _area(self, share: Floats) -> Floats:
        """Return the integral of a frequency that runs within -1/2 and 1/2."""
        raise NotImplementedError

    def cycles(self, share: Floats, width_s: float) -> Floats:
        return (-1 if self.down else 1) * self.bandwidth_hz * width_s * self._area(share)

    def span_hz(self, width_s: float) -> float:
        return max(self.bandwidth_hz, 1 / width_s)


class Lfm(_Sweep):
    """A linear sweep; sawtooth FMCW when it fills the PRI."""

    kind: Literal["lfm"] = "lfm"

    def _area(self, share: Floats) -> Floats:
        return share * (share - 1) / 2


class Triangle(_Sweep):
    """A linear sweep up and back; triangular FMCW when it fills the PRI."""

    kind: Literal["triangle"] = "triangle"

    def _area(self, share: Floats) -> Floats:
        return (share - 0.5) * (0.5 - np.abs(share - 0.5))


class Nlfm(_Sweep):
    """Tangent FM: the sweep hurries at both ends, the more so as `curvature` nears 1."""

    kind: Literal["nlfm"] = "nlfm"
    curvature: Number = Field(default=0.8, ge=0.01, le=0.99)

    def _area(self, share: Floats) -> Floats:
        edge = self.curvature * np.pi / 2
        return np.log(np.cos(edge) / np.cos(edge * (2 * share - 1))) / (4 * edge * np.tan(edge))


class _Hops(Modulation):
    """Tones in turn, with a continuous phase."""

    spacing_hz: Frequency
    code_seed: int = 0

    def sequence(self) -> NDArray[np.int64]:
        raise NotImplementedError

    def cycles(self, share: Floats, width_s: float) -> Floats:
        tones = self.sequence()
        per_hop = (tones - (tones.min() + tones.max()) / 2) * self.spacing_hz * width_s / len(tones)
        return np.interp(share, np.linspace(0, 1, len(tones) + 1), np.r_[0, np.cumsum(per_hop)])

    def span_hz(self, width_s: float) -> float:
        tones = self.sequence()
        return float(np.ptp(tones)) * self.spacing_hz + len(tones) / width_s


class Costas(_Hops):
    """Each tone once, in an order in which no step in time and frequency recurs."""

    kind: Literal["costas"] = "costas"
    hops: Literal[3, 4, 5, 6, 7, 10, 12, 16, 18, 22, 28, 30] = 6

    def sequence(self) -> NDArray[np.int64]:
        codes = _costas_codes(self.hops)
        return np.array(codes[self.code_seed % len(codes)])


@cache
def _costas_codes(hops: int) -> list[tuple[int, ...]]:
    if hops <= 7:
        return [code for code in permutations(range(hops)) if _is_costas(code)]
    prime = hops + 1  # Welch's construction: the powers of a primitive root
    powers = [tuple(pow(root, at, prime) - 1 for at in range(hops)) for root in range(2, prime)]
    return [code for code in powers if len(set(code)) == hops]


def _is_costas(code: tuple[int, ...]) -> bool:
    return all(
        len({late - early for early, late in zip(code, code[gap:], strict=False)})
        == len(code) - gap
        for gap in range(1, len(code))
    )


class Fsk(_Hops):
    """A fixed pseudo-random sequence of tones."""

    kind: Literal["fsk"] = "fsk"
    tones: int = Field(default=4, ge=2, le=256)
    hops: int = Field(default=16, ge=2, le=65536)

    def sequence(self) -> NDArray[np.int64]:
        levels = np.rint(np.linspace(-0.49, self.tones - 0.51, self.hops)).astype(np.int64)
        return generator(self.code_seed, "fsk").permutation(levels)


class _Chips(Modulation):
    """Chips of equal length, each with its own phase."""

    def chip_cycles(self) -> Floats:
        raise NotImplementedError

    def cycles(self, share: Floats, width_s: float) -> Floats:
        chips = self.chip_cycles()
        return chips.take((share * len(chips)).astype(np.intp), mode="clip")

    def span_hz(self, width_s: float) -> float:
        return len(self.chip_cycles()) / width_s


class Barker(_Chips):
    """A Barker code."""

    kind: Literal["barker"] = "barker"
    length: Literal[2, 3, 4, 5, 7, 11, 13] = 13

    def chip_cycles(self) -> Floats:
        return np.array([0.0 if sign == "+" else 0.5 for sign in BARKER_CODES[self.length]])


class Polyphase(_Chips):
    """A Frank or P1 to P4 code of `order` squared chips."""

    kind: Literal["polyphase"] = "polyphase"
    code: Literal["frank", "p1", "p2", "p3", "p4"] = "frank"
    order: int = Field(default=8, ge=2, le=256)

    def chip_cycles(self) -> Floats:
        order, length = self.order, self.order**2
        chip = np.arange(length, dtype=np.float64)
        group, place = np.divmod(chip, order)
        match self.code:
            case "frank":
                return group * place / order
            case "p1":
                return (2 * group + 1 - order) * chip / (2 * order)
            case "p2":
                return -(2 * place + 1 - order) * (2 * group + 1 - order) / (4 * order)
            case "p3":
                return chip**2 / (2 * length)
            case "p4":
                return chip**2 / (2 * length) - chip / 2


class RandomCode(_Chips):
    """A fixed pseudo-random phase code, from a few chips to a GPS-like 1023 and more."""

    kind: Literal["random_code"] = "random_code"
    chips: int = Field(default=1023, ge=2, le=1 << 20)
    phases: int = Field(default=2, ge=2, le=256)
    code_seed: int = 0

    def chip_cycles(self) -> Floats:
        # Every phase equally often, so that even four chips are never all alike.
        balanced = np.arange(self.chips) % self.phases
        return generator(self.code_seed, "code").permutation(balanced) / self.phases


def kind_as_table(value: Any) -> Any:
    """Let "barker" stand for { kind = "barker" }."""
    return {"kind": value.lower()} if isinstance(value, str) else value


Waveform = Annotated[
    Plain | Lfm | Triangle | Nlfm | Costas | Fsk | Barker | Polyphase | RandomCode,
    Field(discriminator="kind"),
    BeforeValidator(kind_as_table),
]
