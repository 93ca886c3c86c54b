"""`lpiwatch keys`."""

from pathlib import Path

import click


@click.command("keys")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--client",
    "clients",
    metavar="NAME",
    multiple=True,
    default=["console"],
    show_default=True,
    help="A sender or subscriber to admit. Repeat it for several.",
)
def command(folder: Path, clients: tuple[str, ...]) -> None:
    """Make the keys and the token for access over a network.

    FOLDER/service is for `run --keys`. Copy FOLDER/clients/NAME to that client's machine, for
    `send --keys` and `watch --keys`. Both hold the token for HTTP, in the file http-token.

    Run it again to add a client; nothing is replaced. To shut one out, delete
    FOLDER/service/client-NAME.key.
    """
    from lpiwatch.transport.keys import make_keys

    made = make_keys(folder, clients)
    for path in made:
        click.echo(f"made {click.format_filename(path)}")
    if not made:
        click.echo(f"{click.format_filename(folder)} already holds these keys")
