"""A NumPy array as a stream of blocks."""

from collections.abc import Iterator

import numpy as np

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import SampleClock
from lpiwatch.iq.samples import LEVELS, from_complex
from lpiwatch.sources.base import Source
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.wrappers import shaped


class ArraySource(Source):
    def __init__(self, array: np.ndarray, options: SourceOptions) -> None:
        self._dtype = array.dtype.newbyteorder("=")
        if array.dtype.kind == "f":
            self._dtype = np.dtype(np.float32)
        is_complex = array.ndim == 1 and array.dtype.kind == "c"
        if not is_complex and not (array.shape[1:] == (2,) and self._dtype in LEVELS):
            raise BadInput(
                f"an array of {array.dtype} with shape {array.shape} is not IQ: give (n,) complex, "
                "or (n, 2) of float, int16, int8 or uint8"
            )
        if options.rate_hz is None:
            raise BadInput("an array has no sample rate of its own: give rate")
        super().__init__("array", len(array))
        self.rate_hz, self._clock = options.rate_hz, SampleClock(options.rate_hz)
        self._array, self._options = array, options

    def blocks(self) -> Iterator[Block]:
        for start in range(0, len(self._array), self._options.block_samples):
            part = self._array[start : start + self._options.block_samples]
            with np.errstate(over="ignore"):  # it becomes infinite, and is counted as invalid
                pairs = from_complex(part) if part.ndim == 1 else part.astype(self._dtype, "C")
            yield Block(pairs, start, self._clock, self._options.frequency_hz)


def open_array(array: np.ndarray, options: SourceOptions) -> Source:
    return shaped(ArraySource(array, options), options)
