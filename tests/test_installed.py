"""The package as users install it, far from the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.service import Service

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    return folder


@pytest.fixture(scope="module", params=["wheel", "git"])
def command(request, environment):
    pip = [environment / "venv/bin/pip", "-q"]
    subprocess.run([*pip, "uninstall", "-y", "lpiwatch"], check=True)
    package = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", environment, ROOT], check=True)
        [package] = environment.glob("*.whl")
    subprocess.run([*pip, "install", package], check=True, cwd=environment)
    assert not list(environment.glob("venv/lib/*/site-packages/torch"))
    return environment / "venv/bin/lpiwatch"


def test_it_runs_the_default_scene(command, tmp_path):
    service = Service(tmp_path, "--speed", "max", command=[str(command)], cwd=tmp_path)
    try:
        service.wait_for("detection", lambda found: found["pri_s"] == pytest.approx(410e-6, 0.01))
        service.wait_for("asp", lambda answer: answer["label"] == "10s")
        assert service.metric("lpiwatch_detections_total") > 0
    finally:
        service.close()


def test_it_finds_the_real_signals_and_nothing_else(command, recordings, tmp_path):
    repeating = [recordings / "repeating" / name for name in ("gps_l1", "pluto_fmcw")]
    detect = [command, "detect", "--json", *repeating, recordings / "quiet"]
    lines = subprocess.check_output(detect, cwd=tmp_path).splitlines()
    found = [message for message in map(json.loads, lines) if message["topic"] == "detection"]
    assert {message["receiver"] for message in found} == {"gps_l1", "pluto_fmcw"}
    assert all(message["pri_s"] == pytest.approx(1e-3, 0.01) for message in found)
