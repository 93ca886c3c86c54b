"""What digital traffic shares: a stream of symbols, sent without a break or in packets."""

import math

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from lpiwatch.jit import kernel
from lpiwatch.sim.fields import Duration, Span
from lpiwatch.sim.keyed import generator
from lpiwatch.sim.phasor import Signal, phasors, turn
from lpiwatch.sim.traffic.transmitter import SEGMENT_S, Layout, Transmitter
from lpiwatch.toml_file import Table
from lpiwatch.units import Decibels, Fraction

_PACKETS_PER_SEGMENT = 4  # at least, on average


class Packets(Table):
    """Packets at random times, from senders that differ in level and carrier."""

    length_s: Duration = 1e-3  # on average; never less than one symbol or frame
    duty: Fraction = Field(default=0.3, ge=1e-4, le=1)
    senders: int = Field(default=1, ge=1, le=256)
    level_spread_db: Decibels = Field(default=0.0, ge=0, le=60)  # below the first sender
    carrier_spread_hz: Span = 0.0


class Digital(Transmitter):
    """The stream is a whole number of units: symbols, or frames."""

    packets: Packets | None = None

    def unit(self) -> tuple[float, int]:
        """Return the sample rate of the stream, and the samples in one unit."""
        raise NotImplementedError

    def stream(self, rng: np.random.Generator, seed: int, units: int) -> Signal:
        """Draw new content from `rng`, and whatever recurs from `seed`."""
        raise NotImplementedError

    def preambles(self, seed: int, senders: int) -> Signal:
        """Return what each sender starts its packets with, as (senders, samples)."""
        return np.zeros((senders, 0), np.complex64)

    def packet_samples(self, packets: Packets) -> float:
        """Return the mean length of a packet, without its preamble."""
        native_hz, unit = self.unit()
        return max(packets.length_s * native_hz, unit)

    def packet_units(self, rng: np.random.Generator, mean: float, count: int) -> NDArray[np.int64]:
        return np.maximum(np.rint(mean * rng.uniform(0.2, 1.8, count)), 1).astype(np.int64)

    def layout(self, rate_hz: float) -> Layout:
        native_hz, unit = self.unit()
        samples = max(SEGMENT_S * native_hz, 4096)
        if self.packets:
            cycle = self.packet_samples(self.packets) / self.packets.duty
            lead = self.preambles(0, 1).shape[1]
            samples = max(samples, _PACKETS_PER_SEGMENT * cycle, 2 * lead)
        return Layout(native_hz, math.ceil(samples / unit) * unit)

    def segment(self, index: int, seed: int, layout: Layout) -> Signal:
        rng, unit, packets = generator(seed, index), self.unit()[1], self.packets
        if packets is None:
            return self.stream(rng, seed, layout.step // unit)
        mean = self.packet_samples(packets)
        preambles = self.preambles(seed, packets.senders)
        most = 8 + 2 * math.ceil(layout.step * packets.duty / mean)
        lengths = self.packet_units(rng, mean / unit, most) * unit
        gaps = rng.exponential((mean + preambles.shape[1]) * (1 / packets.duty - 1), most)
        ends = np.cumsum(gaps.astype(np.int64) + preambles.shape[1] + lengths)
        count = int(np.searchsorted(ends, layout.step, "right"))
        segment = np.zeros(layout.step, np.complex64)
        if count:
            levels, carriers = generator(seed, "senders").random((2, packets.senders))
            amplitudes = 10 ** (-packets.level_spread_db / 20 * np.r_[0, levels[1:]])
            senders = rng.integers(packets.senders, size=count)
            _place(
                segment,
                self.stream(rng, seed, int(lengths[:count].sum()) // unit),
                preambles[senders],
                lengths[:count],
                ends[:count],
                (amplitudes[senders] * phasors(rng.random(count))).astype(np.complex64),
                (carriers[senders] - 0.5) * packets.carrier_spread_hz / layout.rate_hz,
            )
        return segment


@kernel
def _place(
    segment: Signal,
    stream: Signal,
    preambles: Signal,
    lengths: NDArray[np.int64],
    ends: NDArray[np.int64],
    weights: Signal,
    shifts: NDArray[np.float64],
) -> None:
    """Cut `stream` into packets, and put each behind its preamble."""
    taken, lead = 0, preambles.shape[1]
    for packet in range(len(lengths)):
        first = ends[packet] - lengths[packet] - lead
        for at in range(lead + lengths[packet]):
            value = preambles[packet, at] if at < lead else stream[taken + at - lead]
            segment[first + at] = value * weights[packet] * turn(shifts[packet] * at)
        taken += lengths[packet]


def qam_symbols(rng: np.random.Generator, order: int, shape: tuple[int, ...]) -> Signal:
    """Draw symbols of mean power 1: PSK up to order 8, and square QAM above."""
    if order <= 8:
        points: np.ndarray = phasors((np.arange(order) + 0.5) / order)
    else:
        levels = np.arange(1 - math.isqrt(order), math.isqrt(order), 2)
        points = (levels[:, None] + 1j * levels).ravel() / math.sqrt(2 * np.mean(levels**2))
    return points.astype(np.complex64).take(rng.integers(order, size=shape, dtype=np.uint8))
