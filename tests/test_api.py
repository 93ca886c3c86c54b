import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lpiwatch
from lpiwatch.iq.samples import from_complex
from support.pulse_trains import PRI_S, RATE_HZ, radar_in_noise

SIGNAL = radar_in_noise(0.2)


@pytest.mark.parametrize(
    "array",
    [
        SIGNAL.astype(np.complex128),
        np.repeat(SIGNAL, 2)[::2],
        np.stack([SIGNAL.real, SIGNAL.imag]).T,
        from_complex(SIGNAL, np.int16).astype(">i2"),
    ],
)
def test_an_array_in_any_usual_form(array):
    result = lpiwatch.detect(array, rate="200 kHz", frequency=1e9)
    (emitter,) = result.emitters
    assert emitter.pri_s == pytest.approx(PRI_S, rel=0.001)
    assert emitter.frequency_hz == pytest.approx(1e9, abs=RATE_HZ / 10)
    assert (len(result.detections), result.status.samples_processed) == (2, len(SIGNAL))


def test_an_ignored_emitter_is_only_counted():
    result = lpiwatch.detect(SIGNAL, rate=RATE_HZ, ignore=[{"pri": PRI_S}])
    assert (result.emitters, result.detections, result.status.ignored_detections) == ([], [], 2)


@pytest.mark.parametrize(
    ("capture", "settings", "message"),
    [
        (SIGNAL, {}, "give rate"),
        (SIGNAL.real, {"rate": RATE_HZ}, "is not IQ"),
        (SIGNAL[:100], {"rate": RATE_HZ}, "too short"),
        (SIGNAL * np.nan, {"rate": RATE_HZ}, "not finite"),
        (SIGNAL, {"rat": RATE_HZ}, "did you mean rate"),
        ([1, 2], {}, "expected a capture's path or a NumPy array"),
        ("missing.sigmf-meta", {}, "missing.sigmf-meta"),
    ],
)
def test_unusable_input_raises_with_the_cause(capture, settings, message):
    with pytest.raises(lpiwatch.BadInput, match=message):
        lpiwatch.detect(capture, **settings)


def test_a_simulated_scene_is_detected():
    samples, rate_hz = lpiwatch.simulate(duration_s=0.1)
    found = lpiwatch.detect(samples, rate=rate_hz).emitters
    assert pytest.approx(410e-6, rel=0.01) in [emitter.pri_s for emitter in found]


def test_subscribing_does_not_import_the_detector():
    code = "import lpiwatch, sys; lpiwatch.subscribe; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.slow
def test_the_example_in_the_docs(capsys):
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text()
    exec(page.split("```python\n")[1].split("```")[0], {})
    assert capsys.readouterr().out.startswith("E1 0.0004")
