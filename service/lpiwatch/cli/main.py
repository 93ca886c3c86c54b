"""The `lpiwatch` command."""

import importlib
import os
import sys
from typing import NoReturn

import click

from lpiwatch.errors import BadInput, LpiwatchError

# Each name is a module in this package with a click command called `command`. The summaries
# stand here so that `--help` imports none of them.
COMMANDS = {
    "run": "Run the service on a receiver, a capture or a scene.",
    "detect": "Find radars in captures, as fast as possible.",
    "watch": "Subscribe to running services and print what they find.",
    "simulate": "Write a scene as SigMF, with the truth as annotations.",
    "send": "Act as a receiver for a running service.",
    "info": "Say what a capture is.",
    "calibrate": "Fit the threshold to a site's own quiet recording.",
    "keys": "Make the keys and the token for access over a network.",
    "train": "Make the models from the simulator.",
    "evaluate": "Measure detection and scan-period accuracy.",
    "bench": "Measure the rate that this machine sustains.",
    "soak": "Run the service for a long time, with random faults.",
}


class Commands(click.Group):
    """Imports a command only when it is called."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"lpiwatch.cli.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lpiwatch")
def lpiwatch() -> None:
    """Find radar signals below the noise, and tell how fast each antenna turns."""


def main() -> None:
    # Work is spread over processes; BLAS threads would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        lpiwatch(prog_name="lpiwatch")
    except LpiwatchError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        if error.filename is None:
            _fail(str(error), LpiwatchError.exit_status)
        _fail(f"{error.filename}: {error.strerror}", BadInput.exit_status)


def _fail(cause: str, exit_status: int) -> NoReturn:
    from lpiwatch.logs import fatal

    fatal(cause)
    sys.exit(exit_status)
