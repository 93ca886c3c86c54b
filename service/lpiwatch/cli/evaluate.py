"""`lpiwatch evaluate`: measure the models, and write one report."""

import importlib
import os
import platform
import sys
import time
from importlib.metadata import version
from pathlib import Path

import click

from lpiwatch.cli.lab_options import PARTS, part_package, parts_argument, seed_option
from lpiwatch.errors import LpiwatchError

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@parts_argument
@click.option(
    "--out",
    "out_dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="evaluation",
    show_default=True,
    help="Where report.md, report.json and the plots go.",
)
@click.option("--quick", is_flag=True, help="Few trials, in minutes: the intervals are wide.")
@click.option("--recordings", type=_FOLDER, help="Real captures, in quiet/, comms/ and repeating/.")
@click.option("--models", type=_FOLDER, help="Models that replace the shipped ones.")
@seed_option
@click.option(
    "--processes",
    type=click.IntRange(1, 256),
    default=min(os.cpu_count() or 1, 8),
    metavar="N",
    help="Results do not depend on it. [default: one per core, up to 8]",
)
@click.option("--strict", is_flag=True, help="Exit with status 1 if a target is missed.")
def command(
    parts: tuple[str, ...],
    out_dir: Path,
    quick: bool,
    recordings: Path | None,
    models: Path | None,
    seed: int,
    processes: int,
    strict: bool,
) -> None:
    """Measure detection and scan-period accuracy, beside the targets and the papers' methods.

    PART is detector, scan, paper-detector or paper-scan; with none, all four are measured.
    """
    from lpiwatch.cli.progress import progress_bar
    from lpiwatch.lab.report_files import checks_in, write
    from lpiwatch.lab.trials import Trials
    from lpiwatch.outputs.files.writing import writing

    out_dir.mkdir(parents=True, exist_ok=True)
    chosen = list(dict.fromkeys(parts or PARTS))
    facts = {
        "command": f"`lpiwatch evaluate {' '.join(chosen)}{' --quick' * quick} --seed {seed}`",
        "version": version("lpiwatch"),
        "models": "the user's own" if models else "as shipped",
        "machine": f"{platform.machine()}, {os.cpu_count()} cores, {processes} processes",
    }
    sections = []
    with Trials("evaluate", seed, processes, progress_bar) as trials:
        for part in chosen:
            began = time.monotonic()
            evaluate = importlib.import_module(f"{part_package(part)}.evaluate").evaluate
            sections += evaluate(trials, quick=quick, models_dir=models, recordings=recordings)
            facts[f"time for {part}"] = f"{time.monotonic() - began:.0f} s"
            with writing(out_dir):  # after each part, so that a later fault loses nothing
                report = write(sections, out_dir, facts)
    judged = [check for check in checks_in(sections) if check.met is not None]
    missed = [check for check in judged if not check.met]
    for check in missed:
        click.echo(f"missed: {check.work}: {check.result}; target {check.target}")
    click.echo(f"{len(judged) - len(missed)} of {len(judged)} targets met. Report: {report}")
    if strict and missed:
        sys.exit(LpiwatchError.exit_status)
