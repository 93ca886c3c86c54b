"""`lpiwatch train`: make the models from the simulator."""

import importlib
import importlib.util
from pathlib import Path
from typing import Any

import click

from lpiwatch.cli.lab_options import PARTS, Quantity, part_package, parts_argument, seed_option
from lpiwatch.errors import BadInput
from lpiwatch.units import DEGREES, SECONDS


@click.command()
@parts_argument
@click.option(
    "--out",
    "out_dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="models",
    show_default=True,
    help="Where the models go. Give this folder to `run` and `detect` as --models.",
)
@seed_option
@click.option("--quick", is_flag=True, help="A small, weak model, to try the command.")
@click.option(
    "--periods",
    "periods_s",
    type=Quantity(SECONDS, many=True),
    metavar="SECONDS,...",
    help="scan: the periods to label. [default: 10,12,15]",
)
@click.option(
    "--beamwidth",
    "beamwidth_deg",
    type=Quantity(DEGREES),
    metavar="DEGREES",
    help="scan: the radars' usual beamwidth.",
)
@click.option(
    "--own-beamwidth",
    "own_beamwidth_deg",
    type=Quantity(DEGREES),
    metavar="DEGREES",
    help="scan: the beamwidth of the receiving antenna.",
)
@click.option(
    "--own-scan-period",
    "own_period_s",
    type=Quantity(SECONDS),
    metavar="SECONDS",
    help="scan: the turn of the receiving antenna. [default: many, and fixed]",
)
def command(parts: tuple[str, ...], out_dir: Path, seed: int, quick: bool, **scan: Any) -> None:
    """Make the models from the simulator, and check each ONNX export against PyTorch.

    PART is detector, scan, paper-detector or paper-scan; with none, all four are made.
    """
    from lpiwatch.cli.progress import progress_bar

    scan = {name: value for name, value in scan.items() if value is not None}
    if scan and parts and "scan" not in parts:
        raise BadInput("periods, beamwidths and --own-scan-period apply only to the scan model")
    if not all(map(importlib.util.find_spec, ("torch", "onnx"))):
        raise BadInput("training needs PyTorch and ONNX: install lpiwatch with its [train] extra")
    out_dir.mkdir(parents=True, exist_ok=True)
    # The scan model goes first if it has options, so that a bad one is refused at once.
    for part in sorted(dict.fromkeys(parts or PARTS), key=lambda part: part != "scan" or not scan):
        train = importlib.import_module(f"{part_package(part)}.train").train
        options = scan if part == "scan" else {}
        click.echo(train(out_dir, seed=seed, quick=quick, progress=progress_bar, **options))
