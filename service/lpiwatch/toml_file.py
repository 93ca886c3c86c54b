"""From a TOML file to a validated model, or to one line that says what is wrong."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from lpiwatch.errors import BadInput

MAX_BYTES = 256 << 10
MAX_LINE = 4096  # tomllib takes quadratic time over one long dotted key

M = TypeVar("M", bound=BaseModel)


class Table(BaseModel):
    """A TOML table: immutable, and with no key that we do not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some fields changed."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return type(self)(**given | changes)


def load(path: Path, model: type[M]) -> M:
    return validate(model, read(path), str(path))


def read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise BadInput(f"{path}: a TOML file may be {MAX_BYTES >> 10} KiB at most")
        text = content.decode("utf-8-sig")
        if any(len(line) > MAX_LINE for line in text.split("\n")):
            raise BadInput(f"{path}: a line may be {MAX_LINE} characters at most")
        return tomllib.loads(text)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise BadInput(f"{path}: nested too deeply") from error
    except ValueError as error:
        raise BadInput(f"{path}: not valid TOML: {error}{_hint(text, error)}") from error


def _hint(text: str, error: ValueError) -> str:
    """Name the commonest slips: a pasted look-alike character, and a unit without quotes."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    if pasted := re.search(r"[\xa0\u200b\u2013\u2212\u2018\u2019\u201c\u201d]", line):
        return f"; that line holds a {unicodedata.name(pasted[0]).lower()}"
    slip = re.search(r"(\w+)\s*=\s*([-+]?\d[\d.]*\s*(?![eE][-+]?\d)[a-zA-Zµμ%°][\w/]*)", line)
    return f'; a unit needs quotes: {slip[1]} = "{slip[2]}"' if slip else ""


def validate(model: type[M], data: Mapping[str, Any], origin: str) -> M:
    """`origin` starts the message, such as a file's name."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise BadInput(f"{origin}: {explain(error, model)}") from error


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """Describe the first problem. A misspelt key goes before the missing one that it causes."""
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = "".join(_step(part) for part in problem["loc"]).lstrip(".")
    if problem["type"] == "extra_forbidden":
        *parents, key = problem["loc"]
        return f"unknown key {place}{_suggestion(str(key), _keys_under(model, parents))}"
    if problem["type"] == "missing":
        return f"{place} is missing"
    if problem["type"] in ("tuple_type", "list_type") and isinstance(problem["input"], dict):
        return f"{place}: should be a list; for tables, write [[{place}]]"
    if problem["type"] == "union_tag_not_found":
        return f"{place}.kind is missing"
    cause = " ".join(problem["msg"].removeprefix("Value error, ").split())
    if problem["type"] == "union_tag_invalid":
        cause = f"kind {problem['ctx']['tag']!r} is not one of {problem['ctx']['expected_tags']}"
    elif cause.startswith("Input "):
        cause = f"{cause.removeprefix('Input ')}, not {problem['input']!r:.60}"
    return f"{place}: {cause}" if place else cause


def _step(part: int | str) -> str:
    if isinstance(part, int):
        return f"[{part + 1}]"  # people count tables from one
    return f".{part}" if part.isprintable() else f".{part!r}"


def _suggestion(key: str, known: list[str]) -> str:
    key = key.lower().replace("-", "_")
    close = [name for name in known if name.startswith(f"{key}_")]
    close += difflib.get_close_matches(key, known, n=1)
    return f"; did you mean {close[0]}?" if close else ""


def _keys_under(model: type[BaseModel], parents: list[int | str]) -> list[str]:
    models = [model]
    for part in parents:
        # A list of tables may also go by its singular.
        names = (str(part), f"{part}s")
        fields = [each.model_fields[n] for each in models for n in names if n in each.model_fields]
        if fields:
            models = [inner for field in fields for inner in _models_in(field.annotation)]
        elif isinstance(part, str):  # the tag that picks one model of a union
            models = [each for each in models if part in _tags(each)] or models
    return [field.alias or name for each in models for name, field in each.model_fields.items()]


def _tags(model: type[BaseModel]) -> tuple[Any, ...]:
    kind = model.model_fields.get("kind")
    return get_args(kind.annotation) if kind else ()


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
