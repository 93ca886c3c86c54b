"""Analogue FM: broadcast with its stereo pilot, or narrow-band voice."""

from functools import lru_cache
from typing import Literal

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from pydantic import Field

from lpiwatch.sim.fields import Frequency, Share
from lpiwatch.sim.keyed import derive, generator
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.phasor import Signal, phasors
from lpiwatch.sim.traffic.transmitter import SEGMENT_S, Layout, Transmitter
from lpiwatch.units import Decibels

_CREST = 3  # of the audio: peak over rms


class Fm(Transmitter):
    """The audio is noise, falling with frequency and changing in loudness."""

    kind: Literal["fm"] = "fm"
    deviation_hz: Frequency = 75e3
    audio_hz: Frequency = 15e3  # its highest frequency
    pilot_hz: Frequency = 19e3  # a pilot above the audio brings a stereo band at twice this
    pilot_share: Share = 0.09  # of the deviation
    dynamics_db: Decibels = Field(default=6.0, ge=0, le=40)  # how far the loudness falls

    def _stereo(self) -> bool:
        return self.pilot_share > 0 and self.pilot_hz > self.audio_hz

    def layout(self, rate_hz: float) -> Layout:
        top_hz = self.audio_hz + 2 * self.pilot_hz * self._stereo()
        native_hz = 3 * (self.deviation_hz + top_hz)
        step = max(SEGMENT_S * native_hz, 200 * native_hz / self.audio_hz)
        return Layout(native_hz, scipy.fft.next_fast_len(round(min(step, 1 << 30)), real=True))

    def segment(self, index: int, seed: int, layout: Layout) -> Signal:
        fading_out = _audio_cycles(self, index - 1, seed, layout)[layout.step :]
        fading_in = _audio_cycles(self, index, seed, layout)[: layout.step]
        times_s = (index * layout.step + np.arange(layout.step)) / layout.rate_hz
        swing = self.pilot_share * self.deviation_hz / (2 * np.pi * self.pilot_hz)
        return phasors(fading_out + fading_in + swing * phasors(self.pilot_hz * times_s).imag)


@lru_cache(maxsize=4)
def _audio_cycles(fm: Fm, index: int, seed: int, layout: Layout) -> NDArray[np.float32]:
    """Return the phase due to two segments of audio, faded so that it joins its neighbours."""
    hz = np.fft.rfftfreq(2 * layout.step, 1 / layout.rate_hz).astype(np.float32)

    def audio(at_hz: np.ndarray) -> np.ndarray:
        heard = (at_hz > fm.audio_hz / 50) & (at_hz < fm.audio_hz)
        return heard / np.sqrt(1 + at_hz * (20 / fm.audio_hz))

    shape = audio(hz) + 0.2 * fm._stereo() * audio(np.abs(hz - 2 * fm.pilot_hz))
    loudness = 10 ** (-fm.dynamics_db * generator(seed, "loudness", index).random() / 20)
    shape *= loudness * fm.deviation_hz / _CREST / np.sqrt(2 * np.sum(shape**2))
    spectrum = white_noise(derive(seed, index), 0, len(hz)) * shape / (2 * np.pi * (hz + 1e-6))
    window = np.sin(np.linspace(0, np.pi, 2 * layout.step, endpoint=False, dtype=np.float32))
    return scipy.fft.irfft(spectrum, norm="forward") * window
