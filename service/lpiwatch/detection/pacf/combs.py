"""The sums of a series at the teeth of every comb in a range of spacings."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from lpiwatch.detection.pacf.spectra import Floats
from lpiwatch.jit import kernel

TRIALS_PER_BLOCK = 256
LANES = 8  # of a vector; a series is never shorter
FRACTION_BITS = 23  # positions are in fixed point, so that they fit 32-bit lanes


@kernel
def best_combs(
    values: Floats, count: int, first: int, end: int, power: bool, gate: float
) -> NDArray[np.float64]:
    """Try every comb of `count` teeth whose last tooth is a bin from `first` to `end`.

    Return rows of spacing, teeth and evidence: the best of each block, if it passes `gate`.
    """
    best, found = np.empty(((end - first) // TRIALS_PER_BLOCK + 1, 3)), 0
    sums = np.empty(TRIALS_PER_BLOCK, np.float32)
    one = 1 << FRACTION_BITS
    for start in range(first, end, TRIALS_PER_BLOCK):
        trials = min(TRIALS_PER_BLOCK, end - start)
        last_teeth = values[start:]
        for n in range(trials):
            sums[n] = last_teeth[n]
        for tooth in range(1, count):
            position, step = int((start * tooth / count + 0.5) * one), one * tooth // count
            for n in range(0, trials, LANES):
                near = min(position >> FRACTION_BITS, len(values) - LANES)
                _add_stretched(sums, n, values, near, position - near * one, step)
                position += LANES * step
        peak, top = highest(sums[:trials], np.float32(0)), 0
        evidence = comb_evidence(float(peak), count, len(values), power)
        if evidence >= gate:
            while peak > 0 and sums[top] != peak:
                top += 1
            best[found, 0], best[found, 1], best[found, 2] = (start + top) / count, count, evidence
            found += 1
    return best[:found]


@intrinsic
def _add_stretched(
    _: Any, sums: Any, at: Any, values: Any, near: Any, origin: Any, step: Any
) -> tuple:
    """For each lane n: sums[at + n] += values[near + (origin + n * step >> FRACTION_BITS)].

    As a plain loop, that compiles to a gather. One load and a shuffle are over twice as fast.
    """
    floats, integers = (ir.VectorType(each, LANES) for each in (ir.FloatType(), ir.IntType(32)))

    def emit(context: Any, build: Any, signature: Any, arguments: list) -> None:
        def address(number: int) -> Any:
            array = context.make_array(signature.args[number])(context, build, arguments[number])
            return build.bitcast(
                build.gep(array.data, [arguments[number + 1]]), floats.as_pointer()
            )

        def in_every_lane(number: int) -> Any:
            narrow = build.trunc(arguments[number], integers.element)
            vector = build.insert_element(integers(None), narrow, integers.element(0))
            return build.shuffle_vector(vector, vector, integers(None))

        offsets = build.mul(in_every_lane(5), integers(list(range(LANES))))
        picks = build.lshr(build.add(in_every_lane(4), offsets), integers(FRACTION_BITS))
        source, picked = build.load(address(2), align=4), floats(None)
        for lane in map(integers.element, range(LANES)):
            value = build.extract_element(source, build.extract_element(picks, lane))
            picked = build.insert_element(picked, value, lane)
        build.store(build.fadd(build.load(address(0), align=4), picked), address(0), align=4)

    return types.void(sums, at, values, near, origin, step), emit


@kernel
def rarity(total: float, count: int, length: int, power: bool) -> float:
    """Return minus the log of the chance that `count` bins of noise add up to `total`.

    It is the Chernoff bound of a gamma variable, which is nearly normal unless `power`.
    """
    shape = float(count) if power else length / count / 4
    excess = max(total, 0.0) / math.sqrt(count * shape)
    return shape * (excess - math.log1p(excess))


@kernel
def comb_evidence(total: float, count: int, length: int, power: bool) -> float:
    return rarity(total, count, length, power) - math.log(length)


@kernel
def highest(values: Floats, floor: np.float32) -> np.float32:
    """Return the highest of `values` and `floor`. A maximum vectorises only on integers."""
    bits, top = values.view(np.int32), _ordered(np.float32(floor).view(np.int32))
    for n in range(len(bits)):
        top = max(top, _ordered(bits[n]))
    return np.int32(_ordered(top)).view(np.float32)


@kernel
def _ordered(bits: np.int32) -> np.int32:
    """Map a float's bits to an integer of the same rank, or back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))
