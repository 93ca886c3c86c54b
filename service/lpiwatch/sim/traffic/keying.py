"""Bits sent by switching a frequency or a carrier: FSK, OOK and Mode S's pulse positions."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from lpiwatch.sim.fields import Frequency, Share
from lpiwatch.sim.keyed import generator
from lpiwatch.sim.phasor import Signal, phasors
from lpiwatch.sim.traffic.digital import Digital, Packets
from lpiwatch.toml_file import Table
from lpiwatch.units import Number

# The chips that stand for a 0 and for a 1.
LINE_CODES = {
    "nrz": [[0], [1]],
    "manchester": [[0, 1], [1, 0]],
    "pwm": [[1, 0, 0, 0], [1, 1, 1, 0]],
}
_REPLY_BITS = (56 - 32, 112 - 32)  # of Mode S, after the format and address


class Frames(Table):
    """Alternating bits, a fixed sync word, then a payload of which only a share changes."""

    preamble_bits: int = Field(default=32, ge=0, le=4096)
    sync_bits: int = Field(default=16, ge=0, le=4096)
    payload_bits: int = Field(default=256, ge=1, le=1 << 20)
    changing: Share = 1.0

    @property
    def bits(self) -> int:
        return self.preamble_bits + self.sync_bits + self.payload_bits

    def draw(self, rng: np.random.Generator, seed: int, count: int) -> NDArray[np.uint8]:
        fixed = generator(seed, "frame")
        frames = np.tile(fixed.integers(2, size=self.bits, dtype=np.uint8), (count, 1))
        frames[:, : self.preamble_bits] = np.arange(self.preamble_bits) % 2
        fresh = (fixed.random(self.payload_bits // 8 + 1) < self.changing).repeat(8)  # whole bytes
        places = self.bits - self.payload_bits + np.flatnonzero(fresh[: self.payload_bits])
        frames[:, places] = rng.integers(2, size=(count, len(places)), dtype=np.uint8)
        return frames


class _Keyed(Digital):
    baud: Frequency  # chips per second
    line_code: Literal["nrz", "manchester", "pwm"] = "nrz"
    frames: Frames | None = None

    def _unit_chips(self) -> int:
        return (self.frames.bits if self.frames else 1) * len(LINE_CODES[self.line_code][0])

    def _chips(self, rng: np.random.Generator, seed: int, units: int) -> NDArray[np.float32]:
        """Return (units, chips) of 0 and 1."""
        bits = self.frames.draw(rng, seed, units) if self.frames else rng.integers(2, size=units)
        return np.array(LINE_CODES[self.line_code], np.float32)[bits].reshape(units, -1)


def _smoothed(levels: NDArray[np.float32], sigma: float) -> NDArray[np.float32]:
    reach = math.ceil(3 * sigma)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1, dtype=np.float32) / sigma) ** 2)
    return np.convolve(np.pad(levels, reach, "edge"), taps / taps.sum(), "valid")


class FskLink(_Keyed):
    """Continuous-phase FSK; GFSK if it has a bandwidth-time product."""

    kind: Literal["fsk"] = "fsk"
    index: Number = Field(default=1.0, ge=0.1, le=100)  # the distance between the tones, in bauds
    bandwidth_time: Number | None = Field(default=None, ge=0.1, le=10)

    def _per_chip(self) -> int:
        return math.ceil(1.5 * self.index + 4)

    def unit(self) -> tuple[float, int]:
        return self.baud * self._per_chip(), self._unit_chips() * self._per_chip()

    def stream(self, rng: np.random.Generator, seed: int, units: int) -> Signal:
        per_chip = self._per_chip()
        frequency = (self._chips(rng, seed, units).ravel() - 0.5).repeat(per_chip)
        if self.bandwidth_time:
            sigma = math.sqrt(math.log(2)) / (2 * math.pi * self.bandwidth_time)
            frequency = _smoothed(frequency, sigma * per_chip)
        cycles = np.cumsum(frequency, dtype=np.float64) * (self.index / per_chip)
        # End on a whole cycle, so that the next segment follows without a jump in phase.
        return phasors(cycles - np.linspace(0, cycles[-1] - round(cycles[-1]), len(cycles)))


class Ook(_Keyed):
    """On-off keying, as from remote controls and sensors."""

    kind: Literal["ook"] = "ook"
    pause_chips: int = Field(default=0, ge=0, le=1 << 20)  # after each frame

    def unit(self) -> tuple[float, int]:
        return 8 * self.baud, 8 * (self._unit_chips() + self.pause_chips)

    def stream(self, rng: np.random.Generator, seed: int, units: int) -> Signal:
        chips = np.pad(self._chips(rng, seed, units), ((0, 0), (0, self.pause_chips)))
        return _smoothed(chips.ravel().repeat(8), 0.6).astype(np.complex64)


class ModeS(Digital):
    """Replies of 56 or 112 bits at 1 Mbit/s, each bit a pulse in one half of its microsecond."""

    kind: Literal["mode_s"] = "mode_s"
    packets: Packets = Packets(duty=0.1, senders=10, level_spread_db=20, carrier_spread_hz=300e3)

    def unit(self) -> tuple[float, int]:
        return 6e6, 6

    def stream(self, rng: np.random.Generator, seed: int, units: int) -> Signal:
        return self._pulses(np.array(LINE_CODES["manchester"])[rng.integers(2, size=units)].ravel())

    def preambles(self, seed: int, senders: int) -> Signal:
        """The four-pulse preamble, then the 32 bits of format and address, which never change."""
        chips = np.zeros((senders, 16))
        chips[:, [0, 2, 7, 9]] = 1
        bits = generator(seed, "address").integers(2, size=(senders, 32))
        bits[:, :5] = (1, 0, 0, 0, 1)
        address = np.array(LINE_CODES["manchester"])[bits].reshape(senders, -1)
        return self._pulses(np.hstack([chips, address]))

    def packet_samples(self, packets: Packets) -> float:
        return self.unit()[1] * float(np.mean(_REPLY_BITS))

    def packet_units(self, rng: np.random.Generator, mean: float, count: int) -> NDArray[np.int64]:
        return rng.choice(_REPLY_BITS, count)

    @staticmethod
    def _pulses(chips: np.ndarray) -> Signal:
        return chips.astype(np.complex64).repeat(3, axis=-1)
