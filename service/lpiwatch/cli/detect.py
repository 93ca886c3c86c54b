"""`lpiwatch detect`: captures, as fast as possible."""

import gc
import sys

import click

from lpiwatch.cli.options import setting_options
from lpiwatch.cli.quick_start import quick_imports
from lpiwatch.cli.tester_outputs import Tester, tester_options
from lpiwatch.errors import BadInput, LpiwatchError
from lpiwatch.settings import DetectionSettings, Settings


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--json", "as_json", is_flag=True, help="Print every message, one map per line.")
@click.option("--join", is_flag=True, help="Read the files as one stream, in the order given.")
@click.option("--dask", metavar="ADDRESS", help="Spread the files over this Dask scheduler.")
@setting_options(*DetectionSettings.model_fields)
@tester_options
def command(
    files: tuple[str, ...],
    as_json: bool,
    join: bool,
    dask: str | None,
    settings: Settings,
    tester: Tester,
) -> None:
    """Find radars in captures, as fast as possible and losing nothing.

    FILE is a capture, a folder of them, a scene (.toml), or - for standard input. The exit status
    is 0 with or without detections, 1 for a failed pass mark, and 2 if a file could not be used.
    """
    with quick_imports():
        from lpiwatch.cli.detect_output import report
        from lpiwatch.pipeline.batch import detect_all
        from lpiwatch.pipeline.streams import Input
        from lpiwatch.sources.open import expand

    own, specs = settings.for_detection(), expand(files)
    if url := next((spec for spec in specs if "://" in spec), None):
        raise BadInput(f"{url}: detect reads captures; `lpiwatch run` reads a receiver")
    inputs = [Input.joined(specs, own)] if join else [Input.named(spec, own) for spec in specs]
    if dask and (join or any(each.is_pipe for each in inputs)):
        raise BadInput("--dask takes separate files, so neither --join nor a pipe")
    tester.check(specs)
    if dask:
        from lpiwatch.pipeline.cluster import over_cluster

        outputs = over_cluster(dask, specs, own)
    else:
        outputs = detect_all(inputs, own)
    failures = report(outputs, inputs, tester, as_json)
    exit_status = max((ended.exit_status for ended in failures), default=0)
    try:
        tester.finish(as_json, unread=[str(ended.spec) for ended in failures])
    except LpiwatchError as error:
        error.exit_status = max(error.exit_status, exit_status)
        raise
    gc.freeze()  # or the interpreter would spend a while collecting, only to exit
    sys.exit(exit_status)
