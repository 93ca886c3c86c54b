import json
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lpiwatch import logs
from lpiwatch.outputs import text
from support.outputs import HOSTILE_NAME, Maker


@pytest.mark.parametrize(
    ("value", "unit", "digits", "written"),
    [
        (1.2e-3, "s", 4, "1.2 ms"),
        (999.99e-6, "s", 4, "1 ms"),
        (200e-6, "s", 2, "200 us"),
        (-250e3, "Hz", 4, "-250 kHz"),
        (2.80025e9, "Hz", 6, "2.80025 GHz"),
        (0, "Hz", 4, "0 Hz"),
        (None, "s", 4, "-"),
        (float("nan"), "s", 4, "-"),  # found by fuzzing
        (1.79769e308, "s", 4, "-"),
    ],
)
def test_quantities(value, unit, digits, written):
    assert text.quantity(value, unit, digits) == written


def test_lines_give_what_is_known():
    maker = Maker()
    assert text.line(maker.make("detection", snr_db=None).model_dump()) == (
        "2026-01-02 03:04:05.123  north  detection  E1  PRI 3.5 ms  width 200 us  "
        "at 2.80025 GHz  score 14.0 over 6.5"
    )
    assert text.line(maker.make("asp", sample_count=30_000_000).model_dump()) == (
        "2026-01-02 03:04:20.123  north  asp        E1  12s (97%)  period 12.04 s"
    )
    timeless = maker.make("emitter", time=None, frequency_hz=None, change="scan_period")
    assert "new scan period  PRI 3.5 ms  width 200 us  at +250 kHz" in text.line(
        timeless.model_dump()
    )


@given(st.text(st.characters(categories=["Cc", "Cs", "Zl", "Zp", "Lu"])))
def test_printable_text_is_one_line_without_controls(name):
    assert logs.printable(name).isprintable()


@pytest.mark.parametrize("json_lines", [False, True])
def test_a_name_cannot_forge_a_log_line(json_lines, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    logs.configure("info", json_lines, HOSTILE_NAME)
    logging.getLogger("lpiwatch.test").info("opened %s", HOSTILE_NAME)
    logging.getLogger("library").info("chatter")
    logging.captureWarnings(False)
    logging.getLogger("lpiwatch").setLevel(logging.NOTSET)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.isprintable()
    if json_lines:
        record = json.loads(line)
        assert (record["level"], record["receiver"]) == ("info", HOSTILE_NAME)
        assert record["message"] == f"opened {HOSTILE_NAME}"
    else:
        assert line.endswith("\\x1b[2J\\nerror é")
