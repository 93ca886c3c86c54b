"""`lpiwatch bench`: what this machine sustains."""

import tempfile
from pathlib import Path

import click

from lpiwatch.cli.lab_options import Quantity
from lpiwatch.cli.quick_start import quick_imports
from lpiwatch.errors import BadInput
from lpiwatch.units import HERTZ, SECONDS

PARTS = ("stages", "realtime", "limit", "detect", "low-rate", "start", "receivers", "wide")


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, "all"]), metavar="[PART]...")
@click.option(
    "--rate", type=Quantity(HERTZ), default="50M", metavar="HZ", help="Of the ci16 test signal."
)
@click.option(
    "--seconds",
    "--duration",
    "length_s",
    type=Quantity(SECONDS),
    default="60",
    metavar="SECONDS",
    help="Of the real-time run; the other parts scale with it.",
)
@click.option("--trials", type=click.IntRange(min=1), default=3, help="Of each measurement.")
@click.option("--workers", type=click.IntRange(min=1), help="By default one per core.")
@click.option("--json", "as_json", is_flag=True, help="Print one map per figure.")
def command(
    parts: tuple[str, ...], rate: float, length_s: float, trials: int, workers: int, as_json: bool
) -> None:
    """Measure the rate that this machine sustains. Without a PART, the first three.

    \b
    stages     each stage's cost, against FFTW's forward transform alone
    realtime   --rate through ZeroMQ: loss, latency and memory; exits with 1 on a loss
    limit      the highest loss-free live rate, by bisection
    detect     `detect` on a long capture (2 GB in the temporary folder)
    low-rate   CPU at 2 MS/s, and with no sender
    start      start-up times, also with an empty cache
    receivers  the cost of each kind of live receiver
    wide       `detect` across formats, rates, emitters, outputs and small files
    """
    with quick_imports():
        from lpiwatch.lab.bench import captures, live, receivers, stages, wide
        from lpiwatch.lab.bench.plan import Plan
        from lpiwatch.lab.figure import print_figures

    if not live.LOWEST_RATE_HZ <= rate <= live.HIGHEST_RATE_HZ or length_s < 4:
        raise BadInput("bench takes a --rate from 100k to 320M, and --seconds of 4 or more")
    measure = {
        "stages": stages.stages,
        "realtime": live.realtime,
        "limit": live.limit,
        "detect": captures.detect,
        "low-rate": live.low_rate,
        "start": captures.start,
        "receivers": receivers.receivers,
        "wide": wide.wide,
    }
    chosen = PARTS if "all" in parts else dict.fromkeys(parts) or PARTS[:3]
    with tempfile.TemporaryDirectory(prefix="lpiwatch-bench-") as folder:
        plan = Plan(Path(folder), rate, length_s, trials, workers)
        print_figures((figure for part in chosen for figure in measure[part](plan)), as_json)
