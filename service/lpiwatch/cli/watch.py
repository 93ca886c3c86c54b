"""`lpiwatch watch`: subscribe to running services and print what they find."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from lpiwatch.outputs.subscriber import Subscriber

_REDRAW_S = 0.5


@click.command("watch")
@click.argument("endpoints", nargs=-1, metavar="[ENDPOINT]...")
@click.option("--json", "as_json", is_flag=True, help="Print each message as a line of JSON.")
@click.option(
    "--topic",
    "topics",
    multiple=True,
    type=click.Choice(["detection", "emitter", "asp", "status"], case_sensitive=False),
    help="Print only this topic, as lines. Can be repeated.",
)
@click.option("--from-start", is_flag=True, help="Begin with what the run has sent so far.")
@click.option("--until-end", is_flag=True, help="Exit when every service has ended.")
@click.option(
    "--keys",
    type=click.Path(path_type=Path),
    envvar="LPIWATCH_KEYS",
    metavar="DIR",
    help="A client's folder from `lpiwatch keys`.",
)
def command(
    endpoints: tuple[str, ...],
    as_json: bool,
    topics: tuple[str, ...],
    from_start: bool,
    until_end: bool,
    keys: Path | None,
) -> None:
    """Subscribe to running services, by default the one on this machine.

    A terminal gets a live table, and a pipe gets a line for each message. Missed messages are
    fetched again. Those that are gone, and a silent service, are reported on standard error.

    \b
      lpiwatch watch
      lpiwatch watch tcp://north:7556 tcp://south:7556 --keys keys/clients/console
      lpiwatch watch --json --topic asp
    """
    from lpiwatch import logs
    from lpiwatch.outputs.subscriber import subscribe

    logs.configure()
    for number in (signal.SIGINT, signal.SIGTERM):  # a script's background job has SIGINT ignored
        signal.signal(number, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        subscribe(
            *endpoints, topics=topics or None, keys=keys, from_start=from_start, until_end=until_end
        ) as subscriber,
    ):
        if sys.stdout.isatty() and not (as_json or topics):
            _show_table(subscriber)
        else:
            try:
                _print_lines(subscriber, as_json)
            except BrokenPipeError:  # `watch | head` has had enough, which is no fault
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_lines(subscriber: "Subscriber", as_json: bool) -> None:
    from lpiwatch.outputs import text
    from lpiwatch.outputs.board import notice_line
    from lpiwatch.outputs.subscriber import Missed, Silent

    silent = set()
    for endpoint, received, as_sent in filter(None, subscriber.events()):
        if isinstance(received, Silent):
            silent.add(endpoint)
        elif endpoint in silent:
            silent.remove(endpoint)
            click.echo(f"{endpoint}: receiving", err=True)
        if as_json and as_sent is not None:
            click.echo(text.json_line(as_sent))
        elif isinstance(received, Missed | Silent):
            click.echo(notice_line(received, endpoint in subscriber.positions), err=True)
        else:
            click.echo(text.line(received.model_dump()))


def _show_table(subscriber: "Subscriber") -> None:
    from rich.live import Live

    from lpiwatch.outputs.board import Board
    from lpiwatch.outputs.subscriber import Missed, Silent

    board, drawn_at = Board(subscriber.endpoints), 0.0
    with Live(auto_refresh=False) as live:
        for event in subscriber.events():
            match event:
                case _, Missed() | Silent() as notice, _:
                    board.take_notice(notice)
                case endpoint, message, _:
                    board.take(endpoint, message.model_dump())
            if time.monotonic() - drawn_at >= _REDRAW_S:
                live.update(board.render(live.console.height), refresh=True)
                drawn_at = time.monotonic()
        live.update(board.render(live.console.height))
