"""A worker's share of scan analysis: read every probe, and offer new ones where they help."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import msgpack
import numpy as np
from numpy.typing import NDArray

from lpiwatch.detection.identity import in_separate_bands, pri_ratio
from lpiwatch.detection.results import Measurement
from lpiwatch.iq.samples import Samples
from lpiwatch.scan.extraction import extract_probe
from lpiwatch.scan.probe import Probe
from lpiwatch.scan.readings import read_power

# Margins are power over floor.
WORTH_REFITTING = 4.0  # times the margin that the probe was fitted at
CLEAN_MARGIN = 300.0  # a template from a signal this strong has no noise left to lose
LOST_MARGIN = 1.5
LOST_DB = 10.0  # under what the detector's SNR leads one to expect
TRUSTED_MARGIN = 3.0  # from here up, a reading can carry its scale over to a new probe


@dataclass(frozen=True, slots=True)
class Survey:
    readings: list[bytes]  # per probe
    offers: list[bytes | None]  # per measurement: a probe, with its readings of this dwell


def survey(
    samples: Samples, rate_hz: float, measurements: Sequence[Measurement], probes: Sequence[bytes]
) -> Survey:
    """Survey one dwell. The result depends on the arguments alone."""
    read = [
        (probe, read_power(samples if probe.rate_hz == rate_hz else samples[:0], probe))
        for probe in map(Probe.unpack, probes)
    ]
    offers = [_offer(samples, rate_hz, seen, read) for seen in measurements]
    return Survey([readings.tobytes() for _, readings in read], offers)


def _offer(
    samples: Samples,
    rate_hz: float,
    seen: Measurement,
    read: list[tuple[Probe, NDArray[np.float32]]],
) -> bytes | None:
    fitting = [
        (ratio, probe, readings)
        for probe, readings in read
        if len(readings)
        and (ratio := pri_ratio(probe.made_for, seen)) is not None
        and not in_separate_bands(probe.made_for, seen, rate_hz)
    ]
    if not fitting:
        found = extract_probe(samples, rate_hz, seen)
        return None if found is None else _pack(*found)
    _, old, old_readings = min(fitting, key=lambda row: row[0])
    power, floor = old_readings.mean(axis=0).tolist()
    margin = power / max(floor, 1e-30)
    lost = _has_lost(old, seen, power, margin)
    if not (lost or _could_improve(old, seen, margin)):
        return None
    found = extract_probe(samples, rate_hz, seen)
    if found is None or found[0].margin <= max(margin, 0):
        # Note the attempt in the old probe, or every dwell would repeat it.
        tried = dataclasses.replace(seen, jittered=old.made_for.jittered)
        kept = dataclasses.replace(old, made_for=tried, power=power, margin=margin)
        return _pack(kept, old_readings)
    new, readings = found
    # The two probes must agree on this dwell, or the history would show a step.
    gain = power / new.power if margin > TRUSTED_MARGIN and not lost else 1.0
    heir = dataclasses.replace(new, scale=new.scale * gain, power=new.power * gain)
    return _pack(heir, readings * np.float32(gain))


def _could_improve(probe: Probe, seen: Measurement, margin: float) -> bool:
    if probe.margin >= CLEAN_MARGIN:
        return False
    if margin > WORTH_REFITTING * max(probe.margin, 1):
        return True
    # A probe that was cut from a poor measurement of the band may never read much.
    before_db, now_db = probe.made_for.snr_db, seen.snr_db
    if before_db is None or now_db is None:
        return now_db is not None
    wider = (seen.bandwidth_hz or 0) > 2 * (probe.made_for.bandwidth_hz or math.inf)
    return wider or now_db > before_db + 10 * math.log10(WORTH_REFITTING)


def _has_lost(probe: Probe, seen: Measurement, power: float, margin: float) -> bool:
    """Return True if the probe misses an emitter that the detector sees: its pulse has changed."""
    if probe.margin <= TRUSTED_MARGIN:
        return False
    if seen.snr_db is None or probe.made_for.snr_db is None:
        return margin < LOST_MARGIN
    return power < probe.power * 10 ** ((seen.snr_db - probe.made_for.snr_db - LOST_DB) / 10)


def _pack(probe: Probe, readings: NDArray[np.float32]) -> bytes:
    return msgpack.packb([probe.pack(), readings.tobytes()])
