"""Making a probe from the dwell in which an emitter was detected."""

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.results import Measurement
from lpiwatch.iq.samples import Samples
from lpiwatch.scan.baseband import baseband
from lpiwatch.scan.probe import Probe
from lpiwatch.scan.readings import fold, gated, independent_lags, noise_peak, read_power
from lpiwatch.scan.template import fit_template, sharpen_period, without_spurs

OVERSAMPLING = 2.0  # of the emitter's band; a pulse between two samples then loses under 1 dB
MAX_PERIOD = 32_768  # in band samples; a longer one is read through a narrower band
MIN_COHERENT_PERIOD = 1024  # shorter periods are taken several at a time, if their phase allows
MAX_BAND_SAMPLES = 262_144
MAX_PULSES = 1024
MIN_PULSES = 4
PRI_TOLERANCE = 0.0015  # of a measured PRI, or one sample if that is more
MAX_GATED_DUTY = 0.8
GATE_ADVANTAGE = 1.5
VISIBLE = 1.8  # times the highest that noise would reach in a fold


def extract_probe(
    samples: Samples, rate_hz: float, seen: Measurement
) -> tuple[Probe, NDArray[np.float32]] | None:
    """Return the more sensitive of a template and a gate, with its readings of this dwell.

    Return None if there is no PRI, or too few pulses to work with.
    """
    if seen.pri_s is None or len(samples) < MIN_PULSES * seen.pri_s * rate_hz:
        return None
    blank = _choose_band(rate_hz, seen.pri_s, seen)
    doubt = max(PRI_TOLERANCE * blank.period, 1 / blank.decimation)
    repeats = math.ceil(MIN_COHERENT_PERIOD / blank.period) if seen.coherent else 1
    length = min(MAX_BAND_SAMPLES, int(MAX_PULSES * repeats * blank.period)) * blank.decimation
    stretch = _strongest_stretch(samples, length)
    band = without_spurs(baseband(stretch, blank.shift, blank.decimation), blank.period)
    noise = float(np.vdot(band, band).real) / len(band)
    if not noise > 0:
        return None
    band /= np.float32(noise**0.5)

    gate, start = _fit_gate(band, blank, doubt)
    if gate.width > MAX_GATED_DUTY * gate.period:
        snr = 10 ** ((seen.snr_db or 0.0) / 10) * blank.decimation
        gate = dataclasses.replace(gate, baseline=noise / (1 + snr))
    gated_found = _with_margin(gate, read_power(samples, gate))
    repeats = min(repeats, max(1, int(len(band) / gate.period) // 16))
    if not seen.jittered and (fit := fit_template(band, gate, start, doubt, repeats)) is not None:
        matched = dataclasses.replace(
            blank,
            period=fit.period,
            width=len(fit.template),
            template=fit.template,
            scale=1 / (fit.efficiency * min(len(fit.template), gate.width * repeats)),
        )
        readings = read_power(samples, matched)
        readings[:, 0] /= 1 + fit.optimism * len(stretch) / len(samples)
        found = _with_margin(matched, readings)
        # A gate must be clearly better, since it also lets other emitters through.
        if gate.baseline is not None or GATE_ADVANTAGE * found[0].margin >= gated_found[0].margin:
            return found
    return gated_found


def _choose_band(rate_hz: float, pri_s: float, seen: Measurement) -> Probe:
    period = pri_s * rate_hz
    decimation = 1.0
    if seen.bandwidth_hz and seen.offset_hz is not None:
        pulse = (seen.pulse_width_s or pri_s) * rate_hz
        decimation = min(rate_hz / (OVERSAMPLING * seen.bandwidth_hz), pulse / 2, period / 16)
    whole = max(int(decimation), math.ceil(period / MAX_PERIOD))
    return Probe(seen, rate_hz, (seen.offset_hz or 0.0) / rate_hz, whole, period / whole, width=1)


def _strongest_stretch(samples: Samples, length: int) -> Samples:
    """Return `length` samples or all: a beam may have passed in a small part of the dwell."""
    if len(samples) <= length:
        return samples
    starts = np.linspace(0, len(samples) - length, min(32, 2 * len(samples) // length), dtype=int)
    step = max(1, length // 8192) | 1
    start = max(starts, key=lambda at: samples[at : at + length : step].var(dtype=np.float32))
    return samples[start : start + length]


def _fit_gate(band: NDArray[np.complex64], blank: Probe, doubt: float) -> tuple[Probe, int | None]:
    """Return a gate, and where in `band` a pulse starts if the envelope shows one."""
    seen, period = blank.made_for, blank.period
    if seen.pulse_width_s is None:
        widths = [1 << n for n in range(int(math.log2(period)))]
    else:
        widths = [max(1, round(seen.pulse_width_s * blank.rate_hz / blank.decimation))]
    if not widths or widths[0] > MAX_GATED_DUTY * period:
        return dataclasses.replace(blank, width=math.ceil(period)), None
    if seen.jittered:
        return dataclasses.replace(blank, width=widths[len(widths) // 3]), None

    def contrast(width: int, period: float) -> tuple[float, int]:
        folded, pulses = fold(gated(band, width), period, width)
        excess = float(folded.max()) / max(float(np.median(folded)), 1e-12) - 1
        return excess / noise_peak(pulses * width, independent_lags(period, width)), int(
            folded.argmax()
        )

    width = max(widths, key=lambda width: contrast(width, period)[0]) if widths[1:] else widths[0]
    envelope = np.sqrt(gated(band, max(1, width // 4)))  # the root tames other emitters' pulses
    sharper = sharpen_period(envelope - envelope.mean(), period, doubt)
    (height, start), period = max((contrast(width, p), p) for p in {period, sharper})
    if height < VISIBLE and seen.pulse_width_s is None:
        return dataclasses.replace(blank, width=math.ceil(blank.period)), None
    if height < VISIBLE:
        return dataclasses.replace(blank, width=width), None
    return dataclasses.replace(blank, period=period, width=width), start


def _with_margin(probe: Probe, readings: NDArray[np.float32]) -> tuple[Probe, NDArray[np.float32]]:
    power, floor = readings.mean(axis=0).tolist()
    return dataclasses.replace(probe, power=power, margin=power / max(floor, 1e-30)), readings
