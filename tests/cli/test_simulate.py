import json

import numpy as np
import pytest
import sigmf
from click.testing import CliRunner

from lpiwatch.cli.simulate import command
from lpiwatch.errors import BadInput
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.scene import load_scene
from support.service import lpiwatch

SCENE = """
rate_hz = "1 MS/s"
frequency_hz = "3 GHz"
duration_s = 0.2

[[radars]]
name = "bursts"
pri_s = ["400 us", "600 us"]
pulse_width_s = "10 us"
pulses = 20
start_s = "10 ms"
burst_period_s = "100 ms"
offset_hz = "200 kHz"
snr_db = 15

[[radars]]
pri_s = "1 ms"
waveform = { kind = "lfm", bandwidth_hz = "300 kHz" }
offset_hz = "-200 kHz"
snr_db = -5
antenna = { period_s = 100, changes = [{ at_s = 0.15, period_s = 150 }] }
"""
STEADY = '[[radars]]\npri_s = "0.7 ms"\nwaveform = { kind = "lfm", bandwidth_hz = "300 kHz" }\n'


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lpiwatch.logs.configure", lambda *arguments: None)

    def run(scene, *arguments):
        (tmp_path / "scene.toml").write_text(scene)
        result = CliRunner().invoke(command, ["scene.toml", *arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output

    return run


def test_the_recording_holds_the_scene_and_its_truth(simulate, tmp_path):
    simulate(SCENE, "out")
    recording = sigmf.fromfile(tmp_path / "out.sigmf-meta")
    recording.validate()
    expected = load_scene(tmp_path / "scene.toml").render(0, 200_000)
    assert np.array_equal(recording.read_samples(), expected)
    keys = ("core:label", "core:sample_start", "core:sample_count", "lpiwatch:scan_period_s")
    notes = recording.get_annotations()
    assert [tuple(map(note.get, keys)) for note in notes] == [
        ("radar 2", 0, 150_000, 100),
        ("bursts", 10_000, 9410, None),
        ("bursts", 110_000, 9410, None),
        ("radar 2", 150_000, 50_000, 150),
    ]
    assert (notes[0]["core:freq_lower_edge"], notes[1]["lpiwatch:pri_s"]) == (3e9 - 350e3, 1e-3)


def test_a_seed_fixes_every_byte(simulate, tmp_path):
    def written(seed):
        simulate(SCENE, "out", "--seed", seed, "--duration", "10 ms", "--datatype", "cs16")
        return [path.read_bytes() for path in sorted(tmp_path.glob("out.*"))]

    assert written("1") == written("1") != written("2")
    assert len(written("1")[0]) == 4 * 10_000


@pytest.mark.parametrize(("reference", "power"), [("noise", 1e-4), ("mean", 1e-4 + 9e-4)])
def test_radars_are_added_to_a_capture_at_the_stated_snr(simulate, tmp_path, reference, power):
    spur = 0.03 * np.exp(1j * np.arange(300_000))
    capture = (white_noise(1, 0, 300_000, 1e-4) + spur + 0.05).astype(np.complex64)
    capture.tofile(tmp_path / "site.cf32")
    onto = ("--onto", "site.cf32", "--rate", "1M", "--relative-to", reference)
    simulate(STEADY, "out", *onto, "--snr", "-10 dB")
    added = np.fromfile(tmp_path / "out.sigmf-data", np.complex64) - capture
    assert np.mean(np.abs(added) ** 2) == pytest.approx(0.1 * power, rel=0.02)
    (note,) = json.loads((tmp_path / "out.sigmf-meta").read_text())["annotations"]
    assert (note["core:sample_count"], note["lpiwatch:snr_db"]) == (300_000, -10)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "give it a length"),
        (("--duration", "1e7 s", "--rate", "1G"), "it would take 8e\\+07 GB"),
        (("--onto", "out.sigmf-meta"), "would replace the capture"),
        (("--onto", "scene.toml"), "takes a capture"),
    ],
)
def test_a_refusal_leaves_existing_files_alone(simulate, tmp_path, arguments, cause):
    simulate(SCENE, "out", "--duration", "0.01")
    before = {path: path.read_bytes() for path in tmp_path.glob("out.*")}
    with pytest.raises(BadInput, match=cause):
        simulate(STEADY, "out", "--snr", "0", *arguments)
    assert {path: path.read_bytes() for path in tmp_path.glob("out.*")} == before


def test_detect_scores_itself_against_the_truth(simulate):
    simulate(STEADY, "out", "--snr", "-5", "--duration", "0.3", "--rate", "1M")
    result = lpiwatch("detect", "out.sigmf-meta", "--min-pd", "1")
    assert result.returncode == 0, result.stderr
    assert "3 of 3" in result.stdout + result.stderr
