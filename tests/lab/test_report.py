import json
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import binomtest

from lpiwatch.lab.report import Checks, Curve, Plot, Proportion, Section, Table, at_least
from lpiwatch.lab.report_files import write
from lpiwatch.lab.trials import Trials

CURVE = Curve("ours", range(-2, 2), [Proportion(hits, 10) for hits in (0, 10, 8, 10)])
SECTION = Section(
    "Title",
    "Method.",
    [
        Checks("Targets", [at_least("weak", Proportion(17, 20), 0.9)]),
        Table("Odd cells", ("a", "b", "c"), [("x|y", np.float32("nan"), np.True_)]),
        Plot("Pd / SNR", "SNR", "Pd", [CURVE]),
    ],
)


@pytest.mark.parametrize("hits", [0, 1, 117, 200])
def test_the_interval_is_wilsons(hits):
    expected = binomtest(hits, 200).proportion_ci(method="wilson")
    assert Proportion(hits, 200).interval == pytest.approx(tuple(expected), abs=1e-6)


def test_a_limit_is_where_the_curve_last_rises_through_the_level():
    assert CURVE.reaches(0.9) == pytest.approx(0.5)
    assert Curve("", [0, 1], [0.1, 0.5]).reaches(0.9) is None


def test_the_report_shows_a_miss_and_keeps_the_counts(tmp_path):
    text = write([SECTION], tmp_path, {"command": "x"}).read_text()
    assert "| weak | 85.0 % (64.0-94.8; 17/20) | >= 90 % | **no** |" in text
    assert "| x\\|y | nan | yes |" in text
    assert "(1-3-pd-snr.svg)" in text
    assert ElementTree.parse(tmp_path / "1-3-pd-snr.svg").getroot().tag.endswith("svg")
    _, table, plot = json.loads((tmp_path / "report.json").read_text())["sections"][0]["items"]
    assert table["rows"] == [["x|y", None, True]]
    assert [point["hits"] for point in plot["curves"][0]["y"]] == [0, 10, 8, 10]


def test_without_matplotlib_a_plot_becomes_a_table(tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert "| 0 | 80.0 % (49.0-94.3; 8/10) |" in write([SECTION], tmp_path).read_text()


def test_trials_depend_on_purpose_seed_and_label_but_not_on_processes():
    def drawn(purpose="evaluate", seed=0, label="a", processes=1):
        with Trials(purpose, seed, processes) as trials:
            return trials.run(label, np.random.Generator.random, 40)

    assert drawn() == drawn(processes=2)
    assert len({*drawn(), *drawn("train"), *drawn(seed=1), *drawn(label="b")}) == 160
