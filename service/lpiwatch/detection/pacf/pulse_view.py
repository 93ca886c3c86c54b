"""The envelope's strong cells at each pulse width, and their PACF: for short bursts and jitter."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.median import median
from lpiwatch.detection.pacf.geometry import Geometry
from lpiwatch.detection.pacf.series import Series
from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.jit import kernel

MAX_SCALES = 9  # pulse widths from 1 to 256 us, an octave apart
MIN_HOPS = 300
RUN, RUNS = 16, 9  # the baseline is the median of nine means, each of 16 hops
NOISE_PULSES = 150  # expected above the threshold, at each scale
MAX_PULSES = 400  # the strongest; pairs grow as the square
CLEAR_Z = 5.0  # a pulse that noise does not make
LAG_FRAMES = 4  # the PACF reaches this many of the longest frames
QUIET_RUN = 32  # hops that are checked at once for a pulse


@dataclass(frozen=True, slots=True)
class Scale:
    """The envelope summed over two hops, at every hop. Positions are in hops."""

    hop: int  # in samples
    z: Floats  # standard deviations above the local level
    roughness: float  # the spread of the level, over that of white noise
    pulses: NDArray[np.int64]  # the strongest, in order of time
    clear: NDArray[np.int64]  # all above CLEAR_Z
    clear_z: float  # their mean height
    intervals: NDArray[np.int64]  # between the first of them
    pacf: Series


def pulse_scales(envelope: Floats, geometry: Geometry) -> list[Scale]:
    scales: list[Scale] = []
    hop = geometry.cell
    while len(envelope) >= MIN_HOPS and len(scales) < MAX_SCALES:
        z, envelope = _relative_levels(envelope)
        white = 0.25 / math.sqrt(2 * hop)
        spread = 1.48 * median(np.abs(z[:: len(z) // 2048 | 1]))
        z *= np.float32(1 / max(spread, white / 2))  # coarse samples can have no spread at all
        threshold = NormalDist().inv_cdf(1 - min(NOISE_PULSES / len(z), 0.03))
        pulses = _pulses(z, threshold)
        heights = z[pulses]
        clear = pulses[heights > CLEAR_Z]
        clear_z = float(z[clear].sum()) / max(len(clear), 1)
        intervals = (clear[1:] - clear[:-1])[:MAX_PULSES]
        if len(pulses) > MAX_PULSES:
            pulses = np.sort(pulses[np.argpartition(-heights, MAX_PULSES)[:MAX_PULSES]])
        lags = min(len(z), int(LAG_FRAMES * geometry.max_frame / hop) + 8)
        pacf = Series(_pair_pacf(z, pulses, lags), hop, power=False)
        scales.append(Scale(hop, z, spread / white, pulses, clear, clear_z, intervals, pacf))
        hop *= 2
    return scales


@kernel
def _relative_levels(cells: Floats) -> tuple[Floats, Floats]:
    """Return each pair's level over its surroundings, and the cells at half the resolution.

    The level is the fourth root of power, which is close to normal however few samples it sums.
    """
    level = np.empty(len(cells) - 1, np.float32)
    for n in range(len(level)):
        level[n] = np.sqrt(np.sqrt(max(cells[n] + cells[n + 1], np.float32(0))))
    halved = np.empty(len(cells) // 2, np.float32)
    for n in range(len(halved)):
        halved[n] = cells[2 * n] + cells[2 * n + 1]
    sums = np.empty(RUNS, np.float32)
    blocks = len(level) // (RUN * RUNS)
    for block in range(blocks):
        start = block * RUN * RUNS
        part = level[start : start + RUN * RUNS if block < blocks - 1 else len(level)]
        for run in range(RUNS):
            total = np.float32(0)
            for n in range(RUN):
                total += part[run * RUN + n]
            sums[run] = total
        middle = np.float32(0)  # the highest sum with no more than half of them below it
        for run in range(RUNS):
            below = 0
            for other in range(RUNS):
                below += sums[other] < sums[run]
            middle = max(middle, sums[run] * np.float32(below <= RUNS // 2))
        gain = np.float32(RUN) / max(middle, np.float32(0.1))
        for n in range(len(part)):
            part[n] = part[n] * gain - np.float32(1)
    return level, halved


@kernel
def _pulses(z: Floats, threshold: float) -> NDArray[np.int64]:
    """Return one position for each run above the threshold: its peak, or a long one's middle."""
    found, count, n = np.empty(len(z) // 2 + 1, np.int64), 0, 0
    limit = np.float32(threshold)
    while n < len(z):
        if n % QUIET_RUN == 0 and n + QUIET_RUN <= len(z):
            above = np.int32(0)
            for ahead in range(QUIET_RUN):
                above |= np.int32(z[np.uint64(n + ahead)] > limit)
            if not above:
                n += QUIET_RUN
                continue
        if z[np.uint64(n)] > limit:
            first = top = n
            while n < len(z) and z[n] > max(limit - 0.5, z[top] / 3):
                if z[n] > z[top]:
                    first, top = (n if z[n] > 3 * z[top] else first), n
                n += 1
            found[count] = top if n - first <= 4 else (first + n - 1) // 2
            count += 1
        n += 1
    return found[:count].copy()


@kernel
def _pair_pacf(z: Floats, pulses: NDArray[np.int64], lags: int) -> Floats:
    """Return the PACF of the pulses alone, each with a bounded weight, from their pairs."""
    weights = np.empty(len(pulses), np.float32)
    for n in range(len(pulses)):
        weights[n] = min(max(z[pulses[n]] - 1.5, 0.5), 3.5)
    pairs = np.zeros(lags + 2, np.float32)  # one empty lag at each end
    total = squares = 0.0
    end = 0
    for a in range(len(pulses)):
        while end < len(pulses) and pulses[end] - pulses[a] < lags - 1:
            end += 1
        later, their_weights = pulses[a + 1 : end], weights[a + 1 : end]
        before, weight = pulses[a] - 1, weights[a]
        for b in range(len(later)):
            pairs[np.uint64(later[b] - before)] += weight * their_weights[b]
        for b in range(len(later)):
            total += 2.0 * weight * their_weights[b]
            squares += 1.5 * (weight * their_weights[b]) ** 2
    mean, gain = np.float32(total / lags), np.float32(1 / math.sqrt(max(squares / lags, 1.0)))
    pacf = np.empty(lags, np.float32)
    for n in range(lags):
        pacf[n] = (pairs[n + 1] + np.float32(0.5) * (pairs[n] + pairs[n + 2]) - mean) * gain
    return pacf
