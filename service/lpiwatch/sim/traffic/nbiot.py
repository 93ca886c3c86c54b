"""An NB-IoT-like uplink: hopping preambles, and single-tone and multi-tone data."""

from typing import Literal

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from pydantic import Field

from lpiwatch.sim.keyed import generator
from lpiwatch.sim.phasor import Signal, phasors
from lpiwatch.sim.traffic.digital import qam_symbols
from lpiwatch.sim.traffic.lte_grid import PREFIXES, SPACING_HZ
from lpiwatch.sim.traffic.transmitter import Layout, Transmitter
from lpiwatch.units import Fraction

_RATE_HZ = 480e3
_SYMBOL = 32  # samples, without the prefix
_SLOT = 240  # 0.5 ms
_SEGMENT = 640 * _SLOT
_ENDS = np.cumsum(np.add(PREFIXES, 128)) * _SYMBOL / 128  # of a slot's symbols
_SYMBOL_OF_SAMPLE = np.searchsorted(_ENDS, np.arange(_SLOT), "right")
# At 3.75 kHz a slot is 2 ms: seven symbols of 275 us, and a pause.
_SLOW_SYMBOL_OF_SAMPLE = np.arange(4 * _SLOT) // 132


class NbIot(Transmitter):
    """One carrier of 180 kHz. `tones` = 0 mixes all the formats."""

    kind: Literal["nbiot"] = "nbiot"
    tones: Literal[0, 1, 3, 6, 12] = 0
    duty: Fraction = Field(default=0.4, ge=0.01, le=1)

    def layout(self, rate_hz: float) -> Layout:
        return Layout(_RATE_HZ, _SEGMENT)

    def segment(self, index: int, seed: int, layout: Layout) -> Signal:
        rng, segment, at = generator(seed, index), np.zeros(_SEGMENT, np.complex64), 0
        while True:
            at += 2 * _SLOT * round(rng.exponential(30 * (1 / self.duty - 1)))
            if at >= _SEGMENT:
                return segment
            tones = self.tones or int(rng.choice([1, 1, 1, 3, 6, 12]))
            if rng.random() < 0.2:
                burst = _preamble(rng)
            else:
                burst = _single_tone(rng) if tones == 1 else _multi_tone(rng, seed, tones)
            burst = burst[: _SEGMENT - at]
            segment[at : at + len(burst)] = burst * phasors(rng.random(1)) * rng.uniform(0.7, 1.1)
            at += 2 * _SLOT * -(-len(burst) // (2 * _SLOT))


def _preamble(rng: np.random.Generator) -> Signal:
    """Groups of a prefix and five equal symbols, hopping by 1, 6 and 1 tones of 3.75 kHz."""
    first = rng.integers(12, size=2 ** rng.integers(0, 5))
    third = ((first ^ 1) + 6) % 12
    tones = np.column_stack([first, first ^ 1, third, third ^ 1]).ravel() + 12 * rng.integers(-2, 2)
    samples = np.arange(-rng.choice([1, 4]) * _SYMBOL, 20 * _SYMBOL)
    return phasors((tones[:, None] + 0.5) * samples / (4 * _SYMBOL)).ravel()


def _single_tone(rng: np.random.Generator) -> Signal:
    """pi/2-BPSK or pi/4-QPSK. An acknowledgement is one bit, with three pilots to a slot."""
    slow, acknowledgement = rng.random() < 0.3, rng.random() < 0.3
    order = 2 if acknowledgement else int(rng.choice([2, 4]))
    unit_slots = 4 if acknowledgement else 16
    slots = unit_slots * int(rng.choice([1, 2] if slow else [1, 2, 4, 8]))
    symbols = qam_symbols(rng, order, (slots, 7))
    pilots = slice(2, 5) if acknowledgement else slice(3, 4)
    symbols[:, pilots] = phasors(np.array([0.5 / order])) * rng.choice([-1, 1], (slots, 1))
    symbols *= phasors(np.arange(slots * 7).reshape(slots, 7) % 2 / (2 * order))
    held = np.pad(symbols, ((0, 0), (0, 1)))
    held = held[:, _SLOW_SYMBOL_OF_SAMPLE if slow else _SYMBOL_OF_SAMPLE].ravel()
    tone = (rng.integers(-24, 24) + 0.5) / 4 if slow else rng.integers(-6, 6) + 0.5
    return held * phasors(np.arange(len(held)) * (tone * SPACING_HZ / _RATE_HZ))


def _multi_tone(rng: np.random.Generator, seed: int, tones: int) -> Signal:
    """DFT-spread QPSK with the cell's pilot in each slot. Subframes may be sent up to 4 times."""
    subframes, copies = 12 // tones * int(rng.integers(1, 6)), int(rng.choice([1, 1, 2, 4]))
    grid = scipy.fft.fft(qam_symbols(rng, 4, (subframes, 2, 7, tones)), norm="ortho")
    hopping = generator(seed, "hopping").random() < 0.5
    pilots = qam_symbols(generator(seed, "pilots"), 4, (12, tones))
    grid[:, :, 3] = pilots[rng.integers(12, size=(subframes, 2)) * hopping]
    slots = np.einsum("abst,st->abs", grid[:, :, _SYMBOL_OF_SAMPLE], _tones(rng, tones))
    return slots.repeat(copies, axis=0).ravel() * tones**-0.5


def _tones(rng: np.random.Generator, tones: int) -> NDArray[np.complex64]:
    """Return (samples of a slot, tones), with each symbol's phase counted from its prefix's end."""
    numbers = np.arange(tones) + tones * rng.integers(12 // tones) - 5.5
    within = np.arange(_SLOT) - (_ENDS - _SYMBOL)[_SYMBOL_OF_SAMPLE]
    return phasors(within[:, None] * numbers / _SYMBOL)
