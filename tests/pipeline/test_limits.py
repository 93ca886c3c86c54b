"""The stated limits, in a real process with a cap on its memory and CPU time."""

import json
import resource

import numpy as np
import pytest

from lpiwatch.pipeline.buffer import MAX_DWELL_SAMPLES
from support.pulse_trains import json_lines, radar_in_noise, write_capture
from support.service import lpiwatch

pytestmark = pytest.mark.slow

MEMORY_BYTES = 2 << 30  # what deploy/ allows
CPU_S = 120  # room for compiling the kernels


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))

    done = lpiwatch(*arguments, preexec_fn=cap)
    assert "Traceback" not in done.stderr
    return done


def test_above_the_highest_rate_dwells_are_shorter(tmp_path):
    count = MAX_DWELL_SAMPLES + 100_000
    (tmp_path / "wide.cu8").write_bytes(np.random.default_rng(0).bytes(2 * count))
    flags = ["--rate", "1G", "--block-samples", 1 << 24, "--workers", 1, "--json"]

    done = capped("detect", tmp_path / "wide.cu8", *flags, "--scores", tmp_path / "scores")

    assert done.returncode == 0, done.stderr
    assert json_lines(done.stdout)[-1]["samples_processed"] == count
    assert f",0,{MAX_DWELL_SAMPLES}," in (tmp_path / "scores").read_text()


def test_metadata_past_its_limits_is_named_and_the_largest_is_read(tmp_path):
    names = ("deep", "huge", "large")
    deep, huge, large = (write_capture(tmp_path / name, radar_in_noise(0.1)) for name in names)
    deep.write_text("[" * 1_000_000)
    with huge.open("ab") as file:
        file.truncate(2 * MEMORY_BYTES)
    document = json.loads(large.read_text())
    document["global"]["core:description"] = "x" * (63 << 20)
    large.write_text(json.dumps(document))

    done = capped("detect", deep, huge, large, "--workers", 1)

    assert done.returncode == 2
    first, second = done.stderr.splitlines()
    assert ("deep" in first, "huge" in second) == (True, True)
    assert "large.sigmf-meta: 1 emitter" in done.stdout


@pytest.mark.parametrize(("flag", "name"), [("--config", "site.toml"), ("--models", "")])
def test_an_oversized_settings_file_or_model_is_named(tmp_path, flag, name):
    capture = write_capture(tmp_path / "tower", radar_in_noise(0.1))
    with (huge := tmp_path / (name or "detector.onnx")).open("wb") as file:
        file.truncate(2 * MEMORY_BYTES)

    done = capped("detect", capture, flag, tmp_path / name)

    assert done.returncode == 2
    assert str(huge) in done.stderr
