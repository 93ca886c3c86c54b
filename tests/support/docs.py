"""Generated parts of the docs. Run a test with LPIWATCH_UPDATE_DOCS=1 to rewrite its part."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]


def assert_current(path, text):
    if os.environ.get("LPIWATCH_UPDATE_DOCS"):
        path.write_text(text)
    assert path.read_text() == text, "out of date: run this test with LPIWATCH_UPDATE_DOCS=1"


def assert_section_current(page, name, lines):
    path = ROOT / "docs" / page
    before, start, rest = path.read_text().partition(f"<!-- generated: {name} -->\n")
    assert start
    assert_current(path, before + start + "\n".join(lines) + "\n" + rest[rest.index("<!-- end") :])


def table(headings, rows):
    return [
        f"| {' | '.join(headings)} |",
        "|---" * len(headings) + "|",
        *(f"| {' | '.join(row)} |" for row in rows),
    ]
