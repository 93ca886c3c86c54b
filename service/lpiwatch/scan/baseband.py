"""An emitter's band, cut out of a stretch of samples in one pass."""

import functools

import numpy as np
from numpy.typing import NDArray

from lpiwatch.iq.samples import LEVELS, Samples
from lpiwatch.jit import kernel

CHUNK_SAMPLES = 4096  # mixed at a time, so that they stay in the first-level cache
DC_SAMPLES = 8192  # enough to put what is left of a DC offset 39 dB under the noise


def baseband(samples: Samples, shift: float, decimation: int) -> NDArray[np.complex64]:
    """Remove DC, move `shift` (cycles per sample) to zero, and average by `decimation`."""
    some = samples[:: max(1, len(samples) // DC_SAMPLES) | 1]
    dc = [part.mean(dtype=np.float32) for part in some.T]  # a mean along an axis is slower
    band = np.empty(len(samples) // decimation, np.complex64)
    cosine, sine = _oscillator(shift, decimation, LEVELS[samples.dtype][1])
    _mix(samples.reshape(-1), dc[0], dc[1], cosine, sine, shift, decimation, band)
    return band


@functools.lru_cache(maxsize=64)
def _oscillator(
    shift: float, decimation: int, full_scale: float
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    length = decimation * max(1, CHUNK_SAMPLES // decimation)
    turning = np.exp(-2j * np.pi * shift * np.arange(length)) / (decimation * full_scale)
    return turning.real.astype(np.float32), turning.imag.astype(np.float32)


@kernel
def _mix(
    pairs: np.ndarray,
    dc_i: float,
    dc_q: float,
    cosine: np.ndarray,
    sine: np.ndarray,
    shift: float,
    decimation: int,
    band: np.ndarray,
) -> None:
    real, imag = np.empty_like(cosine), np.empty_like(cosine)
    step = len(cosine) // decimation
    for first in range(0, len(band), step):
        out = band[first : first + step]
        chunk = pairs[2 * first * decimation :]
        for n in range(len(out) * decimation):
            i, q = np.float32(chunk[2 * n]) - dc_i, np.float32(chunk[2 * n + 1]) - dc_q
            real[n] = i * cosine[n] - q * sine[n]
            imag[n] = i * sine[n] + q * cosine[n]
        angle = -2 * np.pi * shift * first * decimation
        turn = np.complex64(complex(np.cos(angle), np.sin(angle)))
        if decimation == 1:
            for n in range(len(out)):
                out[n] = complex(real[n], imag[n]) * turn
            continue
        for n in range(len(out)):
            i = q = np.float32(0)
            at = np.uint64(n * decimation)  # unsigned, or each index is checked for wrapping
            for m in range(at, at + np.uint64(decimation)):
                i += real[m]
                q += imag[m]
            out[n] = complex(i, q) * turn
