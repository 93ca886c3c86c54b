"""Write sections as report.md, with SVG plots beside it and every number in report.json."""

import dataclasses
import importlib.util
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lpiwatch.lab.report import Cell, Check, Checks, Plot, Proportion, Section, Table

FORMAT = 1
_VERDICTS = {True: "yes", False: "**no**", None: "-"}
_INTERVALS = (
    "Brackets hold Wilson's 95 % interval, then hits and trials. Plots shade that interval."
)


def write(sections: Sequence[Section], out_dir: Path, facts: Mapping[str, str] = {}) -> Path:
    """`facts` head the report, such as the command. Return the path of the Markdown."""
    out_dir.mkdir(parents=True, exist_ok=True)
    document = {"format": FORMAT, "facts": dict(facts), "sections": _plain(sections)}
    (out_dir / "report.json").write_text(json.dumps(document, indent=1) + "\n", "utf-8")
    listed = "\n".join(f"- {name}: {value}" for name, value in facts.items())
    paragraphs = ["# lpiwatch evaluation", listed, _INTERVALS]
    for number, section in enumerate(sections, 1):
        paragraphs += [f"## {section.title}", section.text]
        for place, item in enumerate(section.items, 1):
            body = _body(item, out_dir, f"{number}-{place}")
            paragraphs += [f"### {item.title}", body, item.note]
    path = out_dir / "report.md"
    path.write_text("\n\n".join(filter(None, paragraphs)) + "\n", "utf-8")
    return path


def checks_in(sections: Sequence[Section]) -> Iterator[Check]:
    for section in sections:
        for item in section.items:
            yield from item.rows if isinstance(item, Checks) else ()


def _body(item: Checks | Table | Plot, out_dir: Path, number: str) -> str:
    if isinstance(item, Table):
        return _table(item.columns, item.rows)
    if isinstance(item, Checks):
        verdicts = [_VERDICTS[row.met if row.met is None else bool(row.met)] for row in item.rows]
        rows = [(r.work, r.result, r.target, v) for r, v in zip(item.rows, verdicts, strict=True)]
        return _table(("Work", "Result", "Target", "Met"), rows)
    if importlib.util.find_spec("matplotlib") is None:
        points = [dict(zip(curve.x, curve.y, strict=True)) for curve in item.curves]
        grid = [(x, *(each.get(x) for each in points)) for x in sorted(set().union(*points))]
        table = _table((item.x_label, *(curve.label for curve in item.curves)), grid)
        return f"{item.y_label}. For a plot, install the `evaluate` extra.\n\n{table}"
    name = f"{number}-{'-'.join(re.findall('[a-z0-9]+', item.title.lower())[:8])}.svg"
    _draw(item, out_dir / name)
    return f"![{item.title}]({name})"


def _table(columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(map(_text, line))} |" for line in lines)


def _text(cell: Cell) -> str:
    if cell is None or isinstance(cell, bool | np.bool_):
        return {True: "yes", False: "no", None: "-"}[cell]
    if isinstance(cell, float | np.floating):
        return f"{cell:.4g}"
    return " ".join(str(cell).replace("|", "\\|").replace("<", "&lt;").split())


def _plain(value: Any) -> Any:
    """Return what JSON can hold."""
    if isinstance(value, Proportion):
        numbers = {"value": value.value, "interval": value.interval, **dataclasses.asdict(value)}
        return {name: _plain(number) for name, number in numbers.items()}
    if dataclasses.is_dataclass(value):
        fields = {name: _plain(field) for name, field in vars(value).items()}
        return {"kind": type(value).__name__.lower()} | fields
    if isinstance(value, list | tuple | range | np.ndarray):
        return [_plain(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _draw(plot: Plot, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 4), layout="constrained")
    axes = figure.subplots()
    for number, curve in enumerate(plot.curves):
        style = f"{'osv^D<>p'[number % 8]}{'-' if number < 10 else '--'}"
        (line,) = axes.plot(curve.x, curve.values, style, markersize=4, label=curve.label)
        bounds = [point.interval for point in curve.y if isinstance(point, Proportion)]
        if bounds and len(bounds) == len(curve.x):
            axes.fill_between(curve.x, *np.transpose(bounds), color=line.get_color(), alpha=0.15)
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label)
    axes.grid(alpha=0.3)
    if plot.curves:
        figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    figure.savefig(path, metadata={"Date": None})
