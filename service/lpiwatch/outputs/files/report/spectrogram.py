"""A fine spectrogram of a short capture, whose few dwells would give too few columns."""

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.results import DISPLAY_BINS
from lpiwatch.iq.samples import to_complex
from lpiwatch.sources.base import Source

_COLUMNS = 500
_FRAMES_PER_COLUMN = 32  # the most that are averaged; the rest of a long column is passed over
_WINDOW = np.hanning(DISPLAY_BINS).astype(np.float32)


def spectrogram_db(source: Source, first: int, count: int) -> NDArray[np.float32]:
    """Replay `count` samples from `first`. Returns (time, frequency), with NaN in a gap."""
    columns = min(_COLUMNS, max(1, count // DISPLAY_BINS))
    edges = first + np.arange(columns + 1) * count // columns
    power = np.full((columns, DISPLAY_BINS), np.nan, np.float32)
    for block in filter(None, source.blocks()):
        begin, end = np.searchsorted(edges, (block.start, block.end), "right")
        for column in range(max(0, begin - 1), min(columns, end)):
            stretch = block.samples[
                max(0, edges[column] - block.start) : edges[column + 1] - block.start
            ]
            frames = min(len(stretch) // DISPLAY_BINS, _FRAMES_PER_COLUMN)
            if frames and np.isnan(power[column, 0]):
                signal = to_complex(stretch[: frames * DISPLAY_BINS]).reshape(frames, -1)
                power[column] = np.mean(np.abs(np.fft.fft(signal * _WINDOW)) ** 2, axis=0)
    power /= DISPLAY_BINS * np.sum(_WINDOW**2)
    return 10 * np.log10(np.fft.fftshift(power, axes=1) + np.float32(1e-20))
