"""Many hours of a simulated scene, flat out."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from lpiwatch.lab.figure import Figure
from lpiwatch.lab.running import RunningService
from lpiwatch.lab.soak.audit import Audit

# Between bursts the second radar is lost, so emitters come and go all day.
SCENE = """
rate_hz = {rate_hz}
duration_s = {duration_s}
seed = {seed}

[[radars]]
waveform = {{ kind = "barker", length = 13 }}
pri_s = "4.7 ms"
pulse_width_s = "1.3 ms"
snr_db = 0
antenna = {{ period_s = 12 }}

[[radars]]
pri_s = "7.9 ms"
pulse_width_s = "1.6 ms"
offset_hz = "3 kHz"
snr_db = 3
pulses = 1100
burst_period_s = 150
"""


def endurance(
    folder: Path, duration_s: float, rate_hz: float, seed: int, advance: Callable[[float], None]
) -> Iterator[Figure]:
    scene, audit = folder / "scene.toml", Audit()
    scene.write_text(SCENE.format(rate_hz=rate_hz, duration_s=duration_s, seed=seed))
    arguments = (scene, "--speed", "max", "--journal", folder / "journal.jsonl")
    began, done_s = time.monotonic(), 0.0
    with RunningService(folder, *arguments, on_message=audit.see) as service:
        while service.process.poll() is None:
            time.sleep(1)
            if (now_s := service.status.get("samples_processed", 0) / rate_hz) > done_s:
                audit.memory_mb.append(service.data_mb())
                advance(now_s - done_s)
                done_s = now_s
        exit_status = service.wait()
    yield Figure(
        "exit status", exit_status, "", service.stderr[-200:] * bool(exit_status), exit_status != 0
    )
    if service.status:
        yield from audit.figures(service.status, round(duration_s * rate_hz))
        yield Figure("speed", duration_s / (time.monotonic() - began), "x real time")
