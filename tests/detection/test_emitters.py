import numpy as np
import pytest
from pydantic import ValidationError

from lpiwatch.detection.emitters import LOST_AFTER_S, MAX_EMITTERS, Tracker
from lpiwatch.detection.ignore import IgnoreRule
from lpiwatch.detection.results import Detection, Measurement


def see(tracker, now_s, *measurements):
    detections = [Detection(9.0, 1e-9, m, np.zeros(256), 1.0) for m in measurements]
    return [sighting.emitter for sighting in tracker.update(detections, now_s, 2e6)]


def at(pri_s, offset_hz=None, **more):
    return Measurement(pri_s=pri_s, offset_hz=offset_hz, bandwidth_hz=offset_hz and 1e5, **more)


def test_an_id_survives_silence_until_the_emitter_is_lost_and_is_never_reused():
    tracker = Tracker()
    [first] = see(tracker, 0, at(1e-3, 2e5, snr_db=3))
    assert first.state == "tentative"
    assert tracker.expire(LOST_AFTER_S - 1) == []
    assert see(tracker, LOST_AFTER_S - 1, at(1.001e-3)) == [first]
    assert (first.state, first.measurement.snr_db) == ("confirmed", 3)
    assert tracker.expire(2 * LOST_AFTER_S) == [first]
    assert first.state == "lost"
    assert see(tracker, 2 * LOST_AFTER_S, at(1e-3, 2e5))[0].id != first.id


def test_multiples_are_one_emitter_with_the_pri_seen_most():
    tracker = Tracker()
    for now_s, pri_s in enumerate([3e-3, 1e-3, 1e-3, 2e-3, 1e-3]):
        [emitter] = see(tracker, now_s, at(pri_s))
    assert len(tracker.emitters) == 1
    assert emitter.measurement.pri_s == 1e-3
    assert len(see(tracker, 9, at(1e-3), at(2e-3))) == 1


def test_a_faint_sighting_with_a_rough_pri_joins_its_emitter_but_a_clear_one_does_not():
    tracker = Tracker()
    [known] = see(tracker, 0, at(1e-3, pulse_width_s=1e-4))
    assert see(tracker, 1, at(1.01e-3, pulse_width_s=1e-4)) != [known]
    assert see(tracker, 2, at(0.992e-3)) == [known]


def test_the_same_pri_in_separate_bands_is_two_emitters():
    tracker = Tracker()
    low, high = see(tracker, 0, at(1e-3, -5e5), at(1e-3, 5e5))
    assert low.id != high.id
    assert see(tracker, 1, at(1e-3, 5.2e5)) == [high]


def test_emitters_are_bounded_and_the_tentative_go_first():
    tracker = Tracker()
    see(tracker, 0, at(1e-3, 9e5))
    [kept] = see(tracker, 1, at(1e-3, 9e5))
    for number in range(MAX_EMITTERS + 9):
        pri_s, offset_hz = 1e-4 * 1.007 ** (number % 90), 1e5 - 3e5 * (number // 90)
        see(tracker, 2, at(pri_s, offset_hz, coherent=True))
    assert len(tracker.expire(3)) == 10
    assert kept.id in tracker.emitters


def test_an_ignore_rule_needs_all_its_conditions_and_known_values():
    rule = IgnoreRule(pri="1 ms", frequency=("1.0 GHz", "1001 MHz"))
    assert rule.matches(at(1.005e-3, 5e5), 1e9)
    assert not rule.matches(at(1.02e-3, 5e5), 1e9)
    assert not rule.matches(at(1e-3, -5e5), 1e9)
    assert not rule.matches(at(1e-3), 1e9)
    assert not rule.matches(at(1e-3, 5e5), None)
    with pytest.raises(ValidationError, match="needs a pri"):
        IgnoreRule()


def test_a_weak_view_of_part_of_a_band_does_not_split_the_emitter():
    tracker = Tracker()
    whole = Measurement(pri_s=1e-3, offset_hz=0.0, bandwidth_hz=1e6, snr_db=10)
    [emitter] = see(tracker, 0, whole)
    for now_s, offset_hz in enumerate([4e5, -4e5], 1):
        assert see(tracker, now_s, at(1e-3, offset_hz, snr_db=-8)) == [emitter]
    assert emitter.measurement.bandwidth_hz == 1e6
