"""A capture with a scene's radars and traffic added to it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.iq.samples import from_complex, to_complex
from lpiwatch.sim.phasor import Signal
from lpiwatch.sim.scene import Scene
from lpiwatch.sources.base import Source

SURVEY_SAMPLES = 1 << 22
BINS = 1024
MEDIAN_BINS = 33  # wide enough to pass over spurs, narrow enough to follow the filter's roll-off

Reference = Literal["noise", "mean"]


class Overlay(Source):
    """SNRs are relative to `power`, measured on the capture's first SURVEY_SAMPLES samples.

    The samples become floats, so that a weak radar is not rounded away nor a strong one clipped.
    It can be played once.
    """

    repeatable = False

    def __init__(
        self, capture: Source, scene_at: Callable[[float], Scene], reference: Reference = "noise"
    ) -> None:
        super().__init__(capture.name, capture.sample_count)
        self._capture = capture
        self._rest = (block for block in capture.blocks() if block and len(block.samples))
        self._surveyed: list[Block] = []
        count = 0
        while count < SURVEY_SAMPLES and (block := next(self._rest, None)):
            self._surveyed.append(replace(block, samples=block.samples.copy()))
            count += len(block.samples)
        if count < BINS:
            raise BadInput(f"{self.name}: {count} samples are too few to measure its level")
        signal = np.concatenate([to_complex(block.samples) for block in self._surveyed])
        signal = signal[:SURVEY_SAMPLES] - signal[:SURVEY_SAMPLES].mean(dtype=np.complex128)
        self.power = noise_power(signal) if reference == "noise" else float(signal.var())
        if not self.power > 0:
            raise BadInput(f"{self.name}: it holds no noise to state an SNR against")
        self.origin = self._surveyed[0].start  # the scene's time zero
        self.scene = scene_at(self._surveyed[0].clock.rate_hz)

    def blocks(self) -> Iterator[Block]:
        for block in chain(self._surveyed, self._rest):
            signal = to_complex(block.samples)
            self.scene.add_emitters(signal, block.start - self.origin, self.power)
            yield replace(block, samples=from_complex(signal))

    def close(self) -> None:
        self._capture.close()


def noise_power(signal: Signal) -> float:
    """Return the power in the whole band, without spurs and other narrow signals."""
    window = np.hanning(BINS)
    pieces = signal[: len(signal) // BINS * BINS].reshape(-1, BINS)
    spectrum = np.mean(np.abs(np.fft.fft(pieces * window)) ** 2, axis=0) / np.sum(window**2)
    around = sliding_window_view(np.pad(spectrum, MEDIAN_BINS // 2, "wrap"), MEDIAN_BINS)
    floor = np.median(around, axis=1)
    # The floor replaces only bins that noise cannot explain: a median alone would read low.
    spurs = spectrum > floor * (1 + 10 / np.sqrt(len(pieces)))
    return float(np.where(spurs, floor, spectrum).mean())
