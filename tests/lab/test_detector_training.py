import pytest

from lpiwatch.detection.detector import PacfDetector
from lpiwatch.iq.samples import from_complex
from lpiwatch.sim.noise import white_noise
from support.service import lpiwatch


@pytest.mark.slow
def test_a_quickly_trained_detector_is_calibrated_and_served(tmp_path):
    pytest.importorskip("torch")
    result = lpiwatch("train", "detector", "--quick", "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["detector.onnx"]
    detector = PacfDetector(false_alarms_per_hour=1800, models_dir=tmp_path)  # 5 % of dwells
    assert detector.version != PacfDetector().version
    dwells = (from_complex(white_noise(seed, 0, 10_000)) for seed in range(200))
    assert sum(bool(detector.analyse(dwell, 1e5).detections) for dwell in dwells) <= 24
