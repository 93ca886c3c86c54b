"""Flags made from the settings, so that each is described once."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from lpiwatch import logs
from lpiwatch.settings import Layers, Settings, flag_name, shown_default, variable_name

Command = Callable[..., None]


def setting_options(*names: str, layers: bool = False) -> Callable[[Command], Command]:
    """Add --config and these settings' flags. The command receives them as one `settings`.

    With `layers` it also receives the Layers, to read the file again later.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_settings(*arguments: Any, config: Path | None, **others: Any) -> None:
            flags = {name: others.pop(name) for name in names}
            given = Layers({k: v for k, v in flags.items() if v not in (None, ())}, config)
            settings = given.load()
            logs.configure(settings.log_level, settings.log_json, settings.receiver)
            command(
                *arguments, settings=settings, **others, **({"layers": given} if layers else {})
            )

        decorated: Command = with_settings
        for name in reversed(names):
            decorated = _parameter(name)(decorated)
        return click.option(
            "--config",
            type=click.Path(path_type=Path),
            metavar="FILE",
            envvar=variable_name("config"),
            help="Settings as TOML. Variables such as LPIWATCH_RATE override it, and flags both.",
        )(decorated)

    return decorate


def _parameter(name: str) -> Callable[[Command], Command]:
    field = Settings.model_fields[name]
    if name == "source":
        return click.argument(name, required=False)
    if field.annotation is bool:
        return click.option(flag_name(name), is_flag=True, default=None, help=field.description)
    shown = shown_default(name)
    return click.option(
        flag_name(name),
        metavar=field.title,
        multiple=field.default == (),
        help=f"{field.description}{f' [default: {shown}]' if shown else ''}",
    )
