"""Faults inside the maths cost only what they touch, and are never taken for a quiet band."""

import pytest

import lpiwatch
from lpiwatch.detection.detector import PacfDetector
from support.pulse_trains import DWELL, RATE_HZ, radar_in_noise


def fail(*arguments):
    raise ZeroDivisionError("a bug")


def test_a_dwell_that_cannot_be_analysed_is_counted_and_is_an_error(monkeypatch, caplog):
    monkeypatch.setattr(PacfDetector, "analyse", fail)
    seen = []
    with pytest.raises(lpiwatch.LpiwatchError, match="40,000 samples could not be analysed"):
        seen.extend(lpiwatch.messages(radar_in_noise(0.2), rate=RATE_HZ))
    assert (seen[-1].samples_lost_by_reason["fault"], seen[-1].health) == (2 * DWELL, "degraded")
    assert caplog.text.count("a bug") == 1


def test_failed_power_readings_do_not_cost_the_detections(monkeypatch):
    monkeypatch.setattr("lpiwatch.pipeline.analysis.survey", fail)
    result = lpiwatch.detect(radar_in_noise(0.2), rate=RATE_HZ)
    assert (len(result.detections), result.status.health) == (2, "degraded")
