"""Arguments that `train`, `evaluate`, `simulate`, `bench` and `soak` share."""

from typing import Any

import click

from lpiwatch.units import Unit, parse

PARTS = ("detector", "scan", "paper-detector", "paper-scan")


class Quantity(click.ParamType):
    """A number as people type it; with `many`, several between commas."""

    name = "quantity"

    def __init__(self, unit: Unit, *, many: bool = False, signed: bool = False) -> None:
        self._unit, self._many, self._signed = unit, many, signed

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            numbers = [
                parse(one, self._unit) for one in (value.split(",") if self._many else [value])
            ]
        except ValueError as error:
            self.fail(str(error), param, ctx)
        if not self._signed and min(numbers) <= 0:
            self.fail("it must be greater than 0", param, ctx)
        return tuple(numbers) if self._many else numbers[0]


class _Part(click.Choice):
    def normalize_choice(self, choice: Any, ctx: click.Context | None) -> str:
        return str(choice).lower().replace("_", "-")


def part_package(part: str) -> str:
    return f"lpiwatch.lab.{part.replace('-', '_')}"


parts_argument = click.argument("parts", nargs=-1, type=_Part(PARTS), metavar="[PART]...")
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="The same seed gives the same result. [default: 0]",
)
