"""`lpiwatch info`: what a capture is."""

import dataclasses
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import click

from lpiwatch.cli.options import setting_options
from lpiwatch.errors import BadInput
from lpiwatch.logs import printable
from lpiwatch.outputs.text import json_line, quantity
from lpiwatch.settings import Settings

if TYPE_CHECKING:
    from lpiwatch.sources.captures.description import Description

_LISTED = 10  # gaps or segments; --json has them all


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--json", "as_json", is_flag=True, help="Print one map per capture and line.")
@setting_options("rate", "datatype", "frequency", "channel", "stream_id")
def command(files: tuple[str, ...], as_json: bool, settings: Settings) -> None:
    """Say what a capture is: datatype, rate, frequency, time, length and gaps.

    FILE is a capture, a folder of them, or - for standard input.
    """
    from lpiwatch.sources.captures.description import describe
    from lpiwatch.sources.open import expand, open_source

    whole = dataclasses.replace(settings.source_options(), start_s=0.0, duration_s=None, loop=False)
    failed = False
    for spec in expand(files):
        try:
            if "://" in spec or spec.lower().endswith(".toml"):
                raise BadInput(f"{spec}: info reads captures, not receivers or scenes")
            with closing(open_source(spec, whole)) as source:
                found = describe(source)
        except BadInput as error:
            click.echo(printable(f"lpiwatch: {error}"), err=True)
            failed = True
            continue
        if as_json:
            click.echo(json_line({"file": spec, **dataclasses.asdict(found)}))
        else:
            click.echo(printable(spec))
            click.echo("".join(f"  {name:12}{value}\n" for name, value in _rows(found)), nl=False)
    sys.exit(BadInput.exit_status if failed else 0)


def _rows(found: "Description") -> Iterator[tuple[str, str]]:
    yield "format", found.format
    real = " (real: analysed as complex, at half the rate)" if found.datatype[0] == "r" else ""
    yield "datatype", found.datatype + real
    if found.channels > 1:
        yield "channels", str(found.channels)
    yield "rate", _exactly(found.sample_rate_hz, "S/s")
    yield "frequency", _exactly(found.frequency_hz, "Hz")
    yield "time", found.time or "not recorded"
    yield "length", f"{found.sample_count} samples, {found.duration_s:.9g} s"
    yield "gaps", f"{len(found.gaps)}, {found.samples_lost} samples lost" if found.gaps else "none"
    for gap in found.gaps[:_LISTED]:
        yield "", f"{gap.sample_count} samples from sample {gap.sample_start}"
    if len(found.segments) > 1:
        yield "segments", str(len(found.segments))
        for part in found.segments[:_LISTED]:
            tuning = quantity(part.frequency_hz, "Hz", 12), quantity(part.sample_rate_hz, "S/s", 12)
            yield "", f"from sample {part.sample_start}: {', '.join(tuning)}"


def _exactly(value: float | None, unit: str) -> str:
    if value is None:
        return "not recorded"
    return f"{value:.12g} {unit}" + (f" ({quantity(value, unit, 12)})" if value >= 1000 else "")
