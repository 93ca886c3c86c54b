"""What a benchmark is asked to do, and the signal that it does it on."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lpiwatch.iq.samples import Samples, from_complex
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.scene import Scene
from lpiwatch.sim.waveforms import Lfm

LOOP_S = 0.5  # of noise, which then repeats; far longer than any lag that the detector looks at
# Pulses per loop: whole, so that the loop has no seam, and no two in a whole ratio.
PULSES = (613, 379, 457, 523, 701, 811, 311, 887, 977, 269)
SNR_DB = 0.0  # enough for a detection in every dwell, even at 100 kS/s


@dataclass(frozen=True, slots=True)
class Plan:
    folder: Path  # for captures and logs
    rate_hz: float = 50e6
    seconds: float = 60.0  # of the real-time run; every other length follows from it
    trials: int = 3
    workers: int | None = None

    @property
    def worker_flags(self) -> list[str]:
        return [] if self.workers is None else ["--workers", str(self.workers)]


def scene(rate_hz: float, radars: int = 2) -> Scene:
    """Chirps of 30 % duty, each in a band of its own."""
    pris_s = [LOOP_S / count for count in PULSES[:radars]]
    return Scene(
        rate_hz=rate_hz,
        datatype="ci16_le",
        traffic=(),
        radars=tuple(
            Radar(
                name=f"radar {number}",
                jitter=0,
                waveform=Lfm(bandwidth_hz=0.05 * rate_hz),
                pri_s=pri_s,
                pulse_width_s=0.3 * pri_s,
                offset_hz=0.8 * rate_hz * ((number + 0.5) / radars - 0.5),
                snr_db=SNR_DB,
            )
            for number, pri_s in enumerate(pris_s)
        ),
    )


@functools.lru_cache(maxsize=1)
def loop(rate_hz: float, radars: int = 2) -> Samples:
    """Return LOOP_S of ci16."""
    played, count, step = scene(rate_hz, radars), round(LOOP_S * rate_hz), 1 << 18
    parts = [played.render(at, min(step, count - at)) for at in range(0, count, step)]
    samples = np.concatenate([from_complex(part, np.int16) for part in parts])
    samples.flags.writeable = False  # so that a sender need not copy it
    return samples


def write_repeated(path: Path, part: np.ndarray, seconds: float, header: bytes = b"") -> Path:
    with path.open("wb") as file:
        file.write(header)
        for _ in range(repeats(seconds)):
            file.write(part.data)
    return path


def repeats(seconds: float) -> int:
    return max(1, round(seconds / LOOP_S))


def write_sigmf(
    stem: Path, part: np.ndarray, seconds: float, rate_hz: float, datatype: str = "ci16_le"
) -> Path:
    fields = {"core:datatype": datatype, "core:sample_rate": rate_hz, "core:version": "1.2.5"}
    metadata = {"global": fields, "captures": [], "annotations": []}
    stem.with_suffix(".sigmf-meta").write_text(json.dumps(metadata))
    return write_repeated(stem.with_suffix(".sigmf-data"), part, seconds)
