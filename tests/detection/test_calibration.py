import json
import math

import numpy as np
import pytest

from lpiwatch.detection.calibration import Calibration, SizedTail
from lpiwatch.detection.load import load_detector
from lpiwatch.detection.tail import Tail
from lpiwatch.iq.samples import from_complex
from lpiwatch.sim.noise import white_noise
from support.service import lpiwatch

QUIET = "rate_hz = 1e5\nduration_s = {seconds}\n"
RADAR = "[[radars]]\npri_s = 1e-3\npulse_width_s = 1e-4\nsnr_db = 10\n"


def test_tail_recovers_a_known_distribution():
    tail = Tail.fit(2 * np.random.default_rng(0).exponential(size=20_000))
    assert tail.threshold(0.1) == pytest.approx(-2 * math.log(0.1), rel=0.03)
    for probability in (0.3, 1e-3, 1e-7):
        assert tail.probability(tail.threshold(probability)) == pytest.approx(probability)


def test_tail_interval_covers_the_truth_about_as_often_as_it_says():
    rng = np.random.default_rng(1)
    intervals = [Tail.fit(rng.exponential(size=3000)).interval(1e-5) for _ in range(400)]
    covered = np.mean([low <= -math.log(1e-5) <= high for low, high in intervals])
    assert 0.9 < covered < 0.99  # four standard errors each side of 0.95


def test_the_worse_of_two_tails_sets_the_threshold_and_sizes_are_interpolated():
    draws = np.random.default_rng(2).exponential(size=5000)
    steep, flat = Tail.fit(draws + 5), Tail.fit(3 * draws)
    sized = [(100, steep), (100, flat), (10_000, steep)]
    calibration = Calibration(tails=[SizedTail(rate_hz=1, samples=n, tail=t) for n, t in sized])
    assert calibration.threshold(0.5, 100) == steep.threshold(0.5)
    assert calibration.threshold(1e-6, 100) == flat.threshold(1e-6)
    between = (steep.threshold(1e-6) + flat.threshold(1e-6)) / 2
    assert calibration.threshold(1e-6, 1000) == pytest.approx(between)


def test_white_noise_fires_no_more_than_twice_the_setting():
    detector = load_detector(false_alarms_per_hour=1800)  # one dwell in twenty
    dwells = (from_complex(white_noise(seed, 0, 10_000)) for seed in range(10**6, 10**6 + 1000))
    fired = sum(bool(detector.analyse(dwell, 1e5).detections) for dwell in dwells)
    assert 0 < fired <= 100


def calibrate(folder, scene, *more):
    (folder / "site.toml").write_text(scene)
    return lpiwatch("calibrate", "site.toml", "--workers", 1, *more, cwd=folder)


def test_a_site_calibration_sets_the_threshold_of_detect(tmp_path):
    made = calibrate(tmp_path, QUIET.format(seconds=40))
    assert made.returncode == 0, made.stderr
    assert "extrapolated" in made.stdout
    stored = json.loads((tmp_path / "calibration.json").read_text())
    assert stored["format"] == 1
    (tmp_path / "radar.toml").write_text(QUIET.format(seconds=0.1) + RADAR)
    command = [
        "detect",
        "radar.toml",
        "--json",
        "--workers",
        1,
        "--calibration",
        "calibration.json",
    ]
    lines = map(json.loads, lpiwatch(*command, cwd=tmp_path).stdout.splitlines())
    [threshold] = [line["threshold"] for line in lines if line["topic"] == "detection"]
    assert threshold == pytest.approx(Tail(**stored["tail"]).threshold(1 / 36_000), abs=1e-3)

    (tmp_path / "calibration.json").write_text(json.dumps(stored | {"model_version": "other"}))
    refused = lpiwatch(*command, cwd=tmp_path)
    assert refused.returncode == 2
    assert "made for model other" in refused.stderr


@pytest.mark.parametrize(
    ("scene", "cause"),
    [(QUIET.format(seconds=5), "too short"), (QUIET.format(seconds=31) + RADAR, "not quiet")],
)
def test_an_unfit_recording_is_refused(tmp_path, scene, cause):
    refused = calibrate(tmp_path, scene)
    assert refused.returncode == 2
    assert cause in refused.stderr
    assert not (tmp_path / "calibration.json").exists()
