"""`lpiwatch soak`: long runs that check the count of samples, recovery and memory."""

import tempfile
from pathlib import Path

import click

from lpiwatch.cli.lab_options import Quantity
from lpiwatch.errors import BadInput
from lpiwatch.units import HERTZ, SECONDS

DURATIONS_S = {"faults": 30 * 60.0, "endurance": 24 * 3600.0}


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(list(DURATIONS_S)), metavar="[PART]...")
@click.option(
    "--duration", type=Quantity(SECONDS), metavar="SECONDS", help="Instead of 30 min and 24 h."
)
@click.option("--rate", type=Quantity(HERTZ), default="100k", metavar="HZ", help="The sample rate.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Of the faults and the noise.")
@click.option("--json", "as_json", is_flag=True, help="Print one map per figure.")
def command(
    parts: tuple[str, ...], duration: float | None, rate: float, seed: int, as_json: bool
) -> None:
    """Run a service of its own for a long time. Without a PART, both. Exits with 1 on a failure.

    \b
    faults     30 minutes live, while stages are killed or stopped and the receiver misbehaves
    endurance  24 hours of signal, flat out
    """
    from lpiwatch.cli.progress import progress_bar
    from lpiwatch.lab.figure import Figure, print_figures
    from lpiwatch.lab.soak.endurance import endurance
    from lpiwatch.lab.soak.faults import with_faults

    if not (10e3 if set(parts) == {"endurance"} else 100e3) <= rate <= 10e6 or rate % 20:
        raise BadInput("soak takes a round --rate from 100k (endurance alone: from 10k) to 10M")

    def run(part: str) -> list[Figure]:
        soak, duration_s = with_faults if part == "faults" else endurance, DURATIONS_S[part]
        with (
            tempfile.TemporaryDirectory(prefix="lpiwatch-soak-") as folder,
            progress_bar(part, duration or duration_s) as advance,
        ):
            return list(soak(Path(folder), duration or duration_s, rate, seed, advance))

    print_figures((figure for part in parts or DURATIONS_S for figure in run(part)), as_json)
