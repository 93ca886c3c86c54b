"""`lpiwatch simulate`: write a scene as SigMF, with the truth as annotations."""

import math
import shutil
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lpiwatch import logs
from lpiwatch.cli.lab_options import Quantity
from lpiwatch.errors import BadInput
from lpiwatch.units import DECIBELS, HERTZ, SECONDS

if TYPE_CHECKING:
    from lpiwatch.sim.scene import Scene
    from lpiwatch.sim.truth import Stretch
    from lpiwatch.sources.base import Source
    from lpiwatch.sources.overlay import Reference


@click.command()
@click.argument("scene_name", metavar="SCENE")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--duration", type=Quantity(SECONDS), metavar="SECONDS", help="How much to write.")
@click.option("--seed", type=int, metavar="N", help="Other noise, phases and jitter.")
@click.option(
    "--snr", type=Quantity(DECIBELS, signed=True), metavar="DB", help="Give every radar this SNR."
)
@click.option("--onto", metavar="CAPTURE", help="Add the scene's emitters to this capture.")
@click.option(
    "--relative-to",
    type=click.Choice(["noise", "mean"]),
    default="noise",
    show_default=True,
    help="With --onto, what SNRs refer to: the capture's power without spurs, or with them.",
)
@click.option(
    "--rate", type=Quantity(HERTZ), metavar="HZ", help="Of the scene; with --onto, of the capture."
)
@click.option("--datatype", metavar="NAME", help="Of the output; with --onto, of the capture.")
def command(
    scene_name: str,
    out: Path,
    duration: float | None,
    seed: int | None,
    snr: float | None,
    onto: str | None,
    relative_to: "Reference",
    rate: float | None,
    datatype: str | None,
) -> None:
    """Write a scene as OUT.sigmf-data and OUT.sigmf-meta, with the truth as annotations.

    SCENE is a TOML file, or "default" for the scene that `run` plays. Flags override its values.
    """
    import numpy as np

    from lpiwatch.sim.scene import DATATYPES, load_scene
    from lpiwatch.sources.captures.formats import input_files
    from lpiwatch.sources.captures.sigmf_writer import recording_paths
    from lpiwatch.sources.open import open_source
    from lpiwatch.sources.options import SourceOptions
    from lpiwatch.sources.overlay import Overlay
    from lpiwatch.sources.scene import SceneSource

    logs.configure("warning", False, None)
    path = None if scene_name == "default" else Path(scene_name)
    if onto is None:
        scene = load_scene(
            path, snr, seed=seed, duration_s=duration, rate_hz=rate, datatype=datatype
        )
        if not scene.sample_count:
            raise BadInput(f"{scene_name}: give it a length, with --duration or duration_s")
        sample_bytes = 2 * np.dtype(DATATYPES[scene.datatype]).itemsize
        _write(SceneSource(scene, stamped=False), scene, 0, out, sample_bytes, "Simulated")
        return

    if "://" in onto or onto.lower().endswith(".toml"):
        raise BadInput(f"{onto}: --onto takes a capture, not a receiver or a scene")
    inputs = [file for file in input_files(onto) if file.exists()]
    if any(to.exists() and to.samefile(file) for to in recording_paths(out) for file in inputs):
        raise BadInput(f"{out}: that would replace the capture; choose another name")
    options = SourceOptions(rate_hz=rate, datatype=datatype, duration_s=duration)
    with closing(open_source(onto, options)) as capture:
        mix = Overlay(capture, lambda hz: load_scene(path, snr, seed=seed, rate_hz=hz), relative_to)
        level = f"{relative_to} power of {10 * math.log10(mix.power):.2f} dBFS"
        description = f"{capture.name} with simulated emitters, at SNRs over its {level}"
        _write(mix, mix.scene, mix.origin, out, 8, description)


def _write(
    source: "Source", scene: "Scene", origin: int, out: Path, sample_bytes: int, description: str
) -> None:
    from lpiwatch.cli.progress import progress_bar
    from lpiwatch.outputs.files.writing import writing
    from lpiwatch.sim.truth import stretches
    from lpiwatch.sources.captures.sigmf_writer import SigmfWriter

    needed, free = (source.sample_count or 0) * sample_bytes, shutil.disk_usage(out.parent).free
    if needed > free:
        raise BadInput(f"{out}: it would take {needed / 1e9:.3g} GB, and {free / 1e9:.3g} are free")
    end, tunings = origin, set()
    with writing(out), SigmfWriter(out, description) as writer:
        try:
            with progress_bar("simulating", source.sample_count) as advance:
                for block in filter(None, source.blocks()):
                    writer.write(block)
                    end = block.end
                    tunings.add(block.frequency_hz)
                    advance(len(block.samples))
        finally:  # an interrupted recording still gets the truth about what it holds
            centre_hz = tunings.pop() if len(tunings) == 1 else None
            for stretch in stretches(scene, end - origin):
                first, last = (
                    writer.file_index(origin + at) for at in (stretch.start, stretch.end)
                )
                if first < last:
                    place = {"core:sample_start": first, "core:sample_count": last - first}
                    writer.annotate(place | _truth(stretch, scene.rate_hz, centre_hz or 0.0))
    seconds = writer.sample_count / scene.rate_hz
    click.echo(logs.printable(f"{writer.meta_path}: {writer.sample_count} samples, {seconds:g} s"))


def _truth(stretch: "Stretch", rate_hz: float, centre_hz: float) -> dict[str, Any]:
    radar = stretch.radar
    low_hz, high_hz = radar.band_hz(rate_hz)
    return {
        "core:label": radar.name,
        "core:freq_lower_edge": centre_hz + low_hz,
        "core:freq_upper_edge": centre_hz + high_hz,
        "lpiwatch:pri_s": radar.frame_s,
        "lpiwatch:pri_levels_s": radar.levels_s if len(radar.levels_s) > 1 else None,
        "lpiwatch:pulse_width_s": radar.width_s,
        "lpiwatch:waveform": radar.waveform.kind,
        "lpiwatch:snr_db": radar.facing_snr_db(rate_hz),
        "lpiwatch:scan_period_s": stretch.scan_period_s,
        "lpiwatch:own_scan_period_s": stretch.own_scan_period_s,
    }
