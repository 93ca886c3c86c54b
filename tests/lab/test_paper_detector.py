import json
from itertools import combinations

import numpy as np
import pytest
from click.testing import CliRunner

from lpiwatch.cli import train
from lpiwatch.detection.paper import PaperDetector
from lpiwatch.errors import BadInput
from lpiwatch.iq.samples import from_complex
from lpiwatch.lab.paper_detector import baselines, records
from lpiwatch.sim.noise import white_noise
from support.service import lpiwatch


def test_the_visibility_graph_matches_its_definition():
    y = np.random.default_rng(0).normal(size=80).astype(np.float32)
    edges = sum(
        all(y[c] < y[a] + (y[b] - y[a]) * (c - a) / (b - a) for c in range(a + 1, b))
        for a, b in combinations(range(len(y)), 2)
    )
    assert baselines.visibility_degree(y) == 2 * edges / len(y)


@pytest.mark.parametrize("statistic", [baselines.energy, baselines.spectral_entropy])
def test_one_threshold_serves_every_length(statistic):
    """So that the mix of lengths costs a baseline nothing."""
    short, long = (statistic(white_noise(0, 0, 400 * n).reshape(400, n)) for n in (500, 4000))
    assert max(abs(short.mean()), abs(long.mean())) < 0.2 * short.std()
    assert long.std() == pytest.approx(short.std(), rel=0.2)


def test_training_pairs_follow_the_papers_table():
    pairs = [records.draw_pair(np.random.default_rng(seed)) for seed in range(150)]
    assert all(5e-6 <= pair.shape[1] / 50e6 <= 3 * 30e-6 / 0.25 for pair in pairs)
    snrs_db = [10 * np.log10(np.quantile(np.abs(b - a), 0.9) ** 2) for a, b in pairs]
    assert (min(snrs_db), max(snrs_db)) == pytest.approx((-20, 10), abs=1)


def test_training_without_pytorch_gets_one_line(monkeypatch, tmp_path):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(BadInput, match=r"needs PyTorch.*\[train\]"):
        CliRunner().invoke(train.command, ["--out", str(tmp_path)], catch_exceptions=False)


@pytest.mark.slow
def test_training_is_repeatable_and_its_model_is_served(tmp_path):
    pytest.importorskip("torch")
    folders = [tmp_path / name for name in "ab"]
    for folder in folders:
        result = lpiwatch("train", "paper-detector", "--quick", "--seed", 3, "--out", folder)
        assert result.returncode == 0, result.stderr
    assert len({(folder / "paper_detector.onnx").read_bytes() for folder in folders}) == 1
    detector, noise = PaperDetector(models_dir=folders[0]), white_noise(0, 0, 50_000)
    assert detector.version != PaperDetector().version
    assert not detector.analyse(from_complex(noise), 50e6).detections


@pytest.mark.slow
def test_the_quick_evaluation_ranks_the_methods(tmp_path):
    result = lpiwatch("evaluate", "paper-detector", "--quick", "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    ranking = json.loads((tmp_path / "report.json").read_text())["sections"][0]["items"][0]
    at_30_us = {row[0]: row[3] for row in ranking["rows"]}
    assert at_30_us["PACF-LSTM"] < -8 < at_30_us["energy, level within 1 dB"]
    assert all(0.07 < row[4]["value"] < 0.13 for row in ranking["rows"])
