"""What all traffic shares: it is made in numbered segments at its own rate, then resampled."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from pydantic import Field

from lpiwatch.sim.antenna import Fading
from lpiwatch.sim.fields import Level, Offset, power_ratio
from lpiwatch.sim.keyed import derive
from lpiwatch.sim.phasor import Signal
from lpiwatch.sim.traffic.channel import Echo, add_resampled, filter_bank
from lpiwatch.toml_file import Table
from lpiwatch.units import Fraction

SEGMENT_S = 0.02  # at least; longer than any PRI, so a seam cannot pass for a radar


class Layout(NamedTuple):
    rate_hz: float
    step: int  # samples from one segment to the next
    tail: int = 0  # by how many a segment may overlap the next
    centre_hz: float = 0.0  # of the segments' band, from the carrier
    gain: float = 1.0  # of each subcarrier, where only some are heard


class Transmitter(Table):
    """`snr_db` holds while it sends at full power."""

    snr_db: Level = 10.0
    offset_hz: Offset = 0.0
    clock_error: Fraction = Field(default=0.0, ge=-0.01, le=0.01)
    echoes: tuple[Echo, ...] = Field(default=(), max_length=16)
    fading: Fading | None = None

    def layout(self, rate_hz: float) -> Layout:
        """Say how the segments are made for a receiver of this rate."""
        raise NotImplementedError

    def segment(self, index: int, seed: int, layout: Layout) -> Signal:
        """Return one segment, with a power of 1 while sending."""
        raise NotImplementedError

    def add_to(
        self,
        signal: Signal,
        rate_hz: float,
        *,
        start: int = 0,
        seed: int = 0,
        noise_power: float = 1.0,
        snr_db: float | None = None,
    ) -> None:
        """Add this traffic to `signal`, whose first sample has the index `start`."""
        layout = self.layout(rate_hz)
        centre_hz = self.offset_hz + layout.centre_hz * (1 + self.clock_error)
        bank = filter_bank(layout.rate_hz, rate_hz, centre_hz, self.echoes)
        if bank is None:
            return
        step = layout.rate_hz * (1 + self.clock_error) / rate_hz
        amplitude = math.sqrt(noise_power * power_ratio(self.snr_db if snr_db is None else snr_db))
        # The stream is joined at a random place, and taken in pieces to bound the memory.
        origin = start + derive(seed, "join") % math.ceil(4 * layout.step / step)
        size = math.ceil((1 << 18) / max(step, 1))
        for at in range(0, len(signal), size):
            piece = signal[at : at + size]
            first = math.floor((origin + at) * step) - 1
            count = math.ceil(len(piece) * step) + bank.shape[2] + 3
            native = self._gather(first, count, seed, layout)
            amplitudes = self._amplitudes(amplitude, origin + at, len(piece), rate_hz, seed)
            add_resampled(
                piece, origin + at, native, first, bank, step, centre_hz / rate_hz, amplitudes
            )

    def _amplitudes(
        self, amplitude: float, start: int, count: int, rate_hz: float, seed: int
    ) -> np.ndarray:
        if self.fading is None:
            return np.full(count, amplitude, np.float32)
        return amplitude * self.fading.amplitudes(start, count, rate_hz, seed)

    def _gather(self, first: int, count: int, seed: int, layout: Layout) -> np.ndarray:
        native = np.zeros((2, count), np.float32)
        last = (first + count - 1) // layout.step
        for index in range((first - layout.tail) // layout.step, last + 1):
            begin = index * layout.step - first
            part = _segment(self, index, seed, layout)[max(-begin, 0) : count - begin]
            window = slice(max(begin, 0), max(begin, 0) + len(part))
            native[0, window] += part.real
            native[1, window] += part.imag
        return native


@lru_cache(maxsize=16)  # consecutive blocks share segments
def _segment(transmitter: Transmitter, index: int, seed: int, layout: Layout) -> Signal:
    return transmitter.segment(index, seed, layout)
