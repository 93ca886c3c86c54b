"""From a detected period to the signals that have it: one, or several in separate bands."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.identity import in_separate_bands
from lpiwatch.detection.measure.bands import (
    Band,
    are_two_signals,
    coherent_bands,
    gated_bands,
    union,
)
from lpiwatch.detection.measure.pulses import (
    EDGE_CELLS,
    STEADY,
    Frame,
    Pulse,
    jittered_frame,
    steady_frame,
    unsteadiness,
)
from lpiwatch.detection.pacf.trains import is_jittered
from lpiwatch.detection.pacf.views import Blanking, Candidate, Views
from lpiwatch.detection.results import Measurement
from lpiwatch.iq.samples import Samples
from lpiwatch.jit import kernel

CONTINUOUS_Z = 16.0  # a half-duty train of this power would have shown twice over
VISIBLE_Z = 2.0  # single pulses this clear disturb the search for others
WHOLE_BAND = 0.55
SHARP = 16.0  # product of bandwidth and pulse width
SAME_WIDTH = 1.6  # the ratio within which the pulses of one frame lie


class Measured(NamedTuple):
    signals: list[Measurement]
    period: float  # refined, in samples
    coherent: bool
    blanking: Blanking | None


def measure(views: Views, candidate: Candidate) -> Measured:
    samples = views.dwell.flat.reshape(-1, 2)
    frame, jittered = _frame(views, candidate)
    period = candidate.period
    if frame is not None and candidate.origin not in ("complex", "lines"):
        period = frame.period * views.geometry.cell
    coherent = not jittered and views.complex.repeats(period)
    bands = coherent_bands(views, period) if coherent else []
    if len(bands) > 2 or (len(bands) == 2 and not are_two_signals(samples, views, period, *bands)):
        bands = [union(bands)]  # the hops of one frequency code
    describe = partial(Measurement, jittered=jittered, coherent=coherent)

    if frame is None or _mean_power(frame) < 0.5 * sum(band.power for band in bands):
        known: list[Band | None] = [*bands] or [None]
        signals = [
            describe(
                pri_s=period / views.geometry.rate_hz,
                **_continuous(views, period, band),
                **_place(views, band),
            )
            for band in known
        ]
        return Measured(signals, period, coherent, None)

    groups = _by_signal(samples, views, frame)
    explained = sum(band.power for band in bands) > 0.4 * _mean_power(frame)
    if len(groups) == 1 and len(bands) == 2 and len(groups[0][0]) == 1 and explained:
        groups = [(groups[0][0], band) for band in bands]  # their pulses overlap in time
    elif len(groups) == 1 and groups[0][1] is None:
        groups = [(groups[0][0], _whole(bands, _mean_power(frame)))]
    # A wide band gives the complex PACF sharp peaks; otherwise the pulses' edges are sharper.
    sharp = bool(bands) and bands[0].width * frame.pulses[0].width * views.geometry.cell > SHARP
    pri_s = (period if sharp else frame.period * views.geometry.cell) / views.geometry.rate_hz
    signals = [
        describe(pri_s=pri_s, **_timing(views, frame, pulses), **_place(views, band))
        for pulses, band in groups
    ]
    blanking = _blanking(views, frame, [pulse for pulses, _ in groups for pulse in pulses])
    return Measured(signals, period, coherent, blanking)


def _frame(views: Views, candidate: Candidate) -> tuple[Frame | None, bool]:
    """Return the pulses, and whether they are jittered: if so, a fold only smears them."""
    if candidate.origin == "jitter":
        return jittered_frame(views, candidate.period), True
    steady = steady_frame(views, candidate.period)
    if is_jittered(views.scales, candidate.period):
        aligned = jittered_frame(views, candidate.period)
        if aligned and (not steady or aligned.pulses[0].power > 2 * steady.pulses[0].power):
            return aligned, True
    return steady, False


def _whole(bands: list[Band], power: float) -> Band | None:
    """Join bands, unless they hold so little of a signal's power that they show only part of it."""
    return union(bands) if sum(band.power for band in bands) > WHOLE_BAND * power else None


def _mean_power(frame: Frame) -> float:
    return sum(pulse.power * pulse.width for pulse in frame.pulses) / frame.period


def _by_signal(
    samples: Samples, views: Views, frame: Frame
) -> list[tuple[list[Pulse], Band | None]]:
    """Group a frame's pulses: like ones are a stagger, and one in another band is another radar."""
    groups: list[tuple[list[Pulse], Band | None]] = []
    for pulse in frame.pulses:
        bands = gated_bands(samples, views, frame, pulse)
        band = _whole(bands, pulse.power)
        place = Measurement(**_place(views, band))
        for pulses, known in groups:
            if not in_separate_bands(
                place, Measurement(**_place(views, known)), views.geometry.rate_hz
            ):
                narrow, wide = sorted((pulse.width, pulses[0].width))
                if wide <= SAME_WIDTH * narrow + 1:
                    pulses.append(pulse)
                break
        else:
            groups.append(([pulse], band))
    # Evenly spaced pulses in another band are a radar with a PRI of its own, found in its turn.
    # So are pulses that many frames lack.
    cells, cell = views.envelope.cells, views.geometry.cell
    return groups[:1] + [
        (pulses, band)
        for pulses, band in groups[1:]
        if (len(pulses) == 1 or _levels(frame, pulses))
        and unsteadiness(cells, pulses[0], frame.off_power, cell) < STEADY
    ]


def _levels(frame: Frame, pulses: list[Pulse]) -> list[float]:
    """Return a staggered frame's intervals in cells, the shortest first, or none if all alike."""
    phases = np.sort([(pulse.starts[0] + pulse.width / 2) % frame.period for pulse in pulses])
    intervals = np.diff(phases, append=phases[0] + frame.period)
    if np.ptp(intervals) <= max(2, pulses[0].width / 2):
        return []
    return np.roll(intervals, -intervals.argmin()).tolist()


def _timing(views: Views, frame: Frame, pulses: list[Pulse]) -> dict:
    cell_s = views.geometry.cell / views.geometry.rate_hz
    noise = min(frame.off_power, views.complex.noise_power)
    return {
        "pri_levels_s": tuple(level * cell_s for level in _levels(frame, pulses)) or None,
        "pulse_width_s": float(np.mean([pulse.width for pulse in pulses])) * cell_s,
        "pulse_start_s": float(pulses[0].starts[0]) * cell_s,
        "snr_db": _decibels(float(np.mean([pulse.power for pulse in pulses])), noise),
    }


def _continuous(views: Views, period: float, band: Band | None) -> dict:
    """Describe a signal without visible pulses as continuous, if pulses would have shown."""
    noise, shape = views.complex.noise_power, views.geometry
    if band is None or band.power / noise * math.sqrt(shape.samples) < CONTINUOUS_Z:
        return {}
    return {"pulse_width_s": period / shape.rate_hz, "snr_db": _decibels(band.power, noise)}


def _place(views: Views, band: Band | None) -> dict:
    rate_hz = views.geometry.rate_hz
    if band is None:
        return {}
    return {"offset_hz": band.centre * rate_hz, "bandwidth_hz": band.width * rate_hz}


def _decibels(power: float, noise: float) -> float | None:
    return 10 * math.log10(power / noise) if power > 0 and noise > 0 else None


def _blanking(views: Views, frame: Frame, pulses: list[Pulse]) -> Blanking | None:
    first = pulses[0]
    if first.power * math.sqrt(first.width * views.geometry.cell) < VISIBLE_Z * frame.off_power:
        return None
    strong = first.power > frame.off_power  # so that its edges are above the noise too
    covered = np.zeros(len(views.envelope.cells), bool)
    for pulse in pulses:
        # Also the pulses that the dwell's two ends cut.
        step = round(frame.period)
        starts = np.concatenate([pulse.starts[:1] - step, pulse.starts, pulse.starts[-1:] + step])
        margin = min(EDGE_CELLS + pulse.width // 8, int(frame.period) // 8) if strong else 0
        _cover(covered, starts - margin, pulse.width + 2 * margin)
    return Blanking(covered, first.power, frame.off_power)


@kernel
def _cover(cells: NDArray[np.bool_], starts: NDArray[np.int64], width: int) -> None:
    for start in starts:
        for n in range(max(start, 0), min(start + width, len(cells))):
            cells[np.uint64(n)] = True
