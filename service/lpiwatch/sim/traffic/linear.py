"""Linear modulations: one shaped carrier, or OFDM."""

from functools import lru_cache
from typing import Literal

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from pydantic import Field

from lpiwatch.sim.fields import Frequency
from lpiwatch.sim.keyed import generator
from lpiwatch.sim.phasor import Signal
from lpiwatch.sim.traffic.digital import Digital, qam_symbols
from lpiwatch.sim.traffic.transmitter import Layout
from lpiwatch.units import Fraction, Number

Order = Literal[2, 4, 8, 16, 64, 256]
_PER_SYMBOL = 3
_PULSE_SYMBOLS = 12


class Psk(Digital):
    """PSK or QAM with root-raised-cosine pulses."""

    kind: Literal["psk"] = "psk"
    baud: Frequency
    order: Order = 4
    roll_off: Number = Field(default=0.35, ge=0.05, le=1)
    preamble_symbols: int = Field(default=32, ge=0, le=4096)  # of each packet

    def unit(self) -> tuple[float, int]:
        return _PER_SYMBOL * self.baud, _PER_SYMBOL

    def layout(self, rate_hz: float) -> Layout:
        return super().layout(rate_hz)._replace(tail=_PER_SYMBOL * _PULSE_SYMBOLS)

    def stream(self, rng: np.random.Generator, seed: int, units: int) -> Signal:
        shaped = self._shaped(qam_symbols(rng, self.order, (units,)))
        return shaped[_PER_SYMBOL * _PULSE_SYMBOLS // 2 :] if self.packets else shaped

    def preambles(self, seed: int, senders: int) -> Signal:
        symbols = qam_symbols(generator(seed, "preamble"), 2, (self.preamble_symbols + 1,))
        shaped = self._shaped(symbols)[_PER_SYMBOL * _PULSE_SYMBOLS // 2 :]
        return np.tile(shaped[: _PER_SYMBOL * self.preamble_symbols], (senders, 1))

    def _shaped(self, symbols: Signal) -> Signal:
        shaped = np.empty((len(symbols) + _PULSE_SYMBOLS - 1, _PER_SYMBOL), np.complex64)
        for phase, taps in enumerate(_root_raised_cosine(self.roll_off)):
            shaped.real[:, phase] = np.convolve(symbols.real, taps)
            shaped.imag[:, phase] = np.convolve(symbols.imag, taps)
        return shaped.ravel()


@lru_cache(maxsize=16)
def _root_raised_cosine(roll_off: float) -> NDArray[np.float32]:
    """Return taps as (phase, symbol) that keep the power of the symbols."""
    bauds = np.fft.rfftfreq(1024, 1 / _PER_SYMBOL)
    response = np.cos(np.pi / 2 * np.clip((bauds - (1 - roll_off) / 2) / roll_off, 0, 1))
    length = _PER_SYMBOL * _PULSE_SYMBOLS
    taps = np.fft.irfft(response)[np.arange(length) - length // 2] * np.kaiser(length + 1, 2)[:-1]
    taps *= np.sqrt(_PER_SYMBOL / np.sum(taps**2))
    return taps.reshape(-1, _PER_SYMBOL).T.astype(np.float32)


class Ofdm(Digital):
    """OFDM with a cyclic prefix. Its defaults, and its packets' preamble, are like Wi-Fi's."""

    kind: Literal["ofdm"] = "ofdm"
    spacing_hz: Frequency = 312.5e3
    subcarriers: int = Field(default=52, ge=8, le=32768)
    prefix: Fraction = Field(default=0.25, ge=0, le=0.5)
    order: Order = 16

    def _size(self) -> int:
        return 16 * scipy.fft.next_fast_len(self.subcarriers // 11 + 1)  # leaves 30 % empty

    def unit(self) -> tuple[float, int]:
        return self._size() * self.spacing_hz, round(self._size() * (1 + self.prefix))

    def stream(self, rng: np.random.Generator, seed: int, units: int) -> Signal:
        symbols = self._symbols(qam_symbols(rng, self.order, (units, self.subcarriers)))
        return np.hstack([symbols[:, 2 * self._size() - self.unit()[1] :], symbols]).ravel()

    def preambles(self, seed: int, senders: int) -> Signal:
        """Ten short training symbols, then two and a half long ones."""
        values = qam_symbols(generator(seed, "preamble"), 2, (2, self.subcarriers))
        values[0] *= 2 * (self._bins() % 4 == 0)
        fields = np.tile(self._symbols(values), 3)[:, self._size() // 2 :]
        return np.tile(fields.ravel(), (senders, 1))

    def _bins(self) -> NDArray[np.int64]:
        bins = np.arange(self.subcarriers) - self.subcarriers // 2
        return bins + (bins >= 0)  # none at the carrier

    def _symbols(self, values: Signal) -> Signal:
        grid = np.zeros((len(values), self._size()), np.complex64)
        grid[:, self._bins()] = values * self.subcarriers**-0.5
        return scipy.fft.ifft(grid, norm="forward", overwrite_x=True)
