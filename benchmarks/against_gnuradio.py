"""The whole of `lpiwatch detect` against GNU Radio's PACF front end, in turns on one capture."""

import subprocess
import tempfile
from pathlib import Path

import click

from lpiwatch.lab.bench.captures import long_capture, spread, steady_rate
from lpiwatch.lab.bench.plan import Plan

FLOWGRAPH = Path(__file__).with_name("gnuradio_flowgraph.py")


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--python", default="/usr/bin/python3", help="A Python that has gnuradio.")
@click.option("--rate", default=50e6, help="Of the capture, which is 10 s long.")
@click.option("--trials", default=5)
def main(python: str, rate: float, trials: int) -> None:
    ours, theirs = [], []
    with tempfile.TemporaryDirectory(prefix="lpiwatch-bench-") as folder:
        plan = Plan(Path(folder), rate)
        capture = long_capture(plan)
        steady_rate(plan, capture)  # compiles kernels and plans transforms
        for _ in range(trials):
            ours.append(steady_rate(plan, capture))
            theirs.append(float(subprocess.check_output([python, FLOWGRAPH, capture]).split()[-1]))
    click.echo(spread("lpiwatch detect", ours, "MS/s"))
    click.echo(spread("GNU Radio, front end only", theirs, "MS/s"))
    click.echo(spread("ratio", [a / b for a, b in zip(ours, theirs, strict=True)], "x"))


if __name__ == "__main__":
    main()
