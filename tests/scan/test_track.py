import numpy as np
import pytest

from lpiwatch.scan.answer import Answer
from lpiwatch.scan.history import MAX_CELLS, History, Recorder
from lpiwatch.scan.survey import survey
from lpiwatch.scan.track import ScanTrack
from lpiwatch.sim.waveforms import Lfm
from support.dwells import CHIRP, DWELL, NOISE, RATE_HZ, dwell, measurement


def follow(stretches):
    """Run dwells of (radar, SNR) past a track; return the SNRs read, and when probes changed."""
    track, changes = ScanTrack(), []
    for index, (radar, level_db) in enumerate(stretches):
        seen = [measurement(radar, level_db)] if level_db > -12 else []
        probes = [track.probe] if track.probe else []
        found = survey(dwell(index, (radar, level_db)), RATE_HZ, seen, probes)
        readings, offer = next(iter(found.readings), None), next(iter(found.offers), None)
        track.add(index * DWELL, DWELL, RATE_HZ, readings, offer)
        if [track.probe] != probes:
            changes.append(index)
    return track.history().power_db.reshape(-1, 2).mean(axis=1) - 10 * np.log10(NOISE), changes


def test_better_probes_take_over_without_a_step():
    levels_db = np.array([-11, -11, -8, -4, 0, 4, 8, 12, 16, 20] + [20, 10, 0, -10, -15] * 4)
    read_db, changes = follow([(CHIRP, level) for level in levels_db])
    assert 2 <= len(changes) <= 6
    assert changes[-1] < 10
    assert np.ptp((read_db - levels_db)[levels_db > -12]) < 1.2


def test_a_new_pulse_at_the_same_pri_gets_a_new_probe():
    falling = CHIRP.replace(waveform=Lfm(bandwidth_hz=1e6, down=True))
    read_db, changes = follow([(CHIRP, 0)] * 15 + [(falling, 0)] * 15)
    assert changes == [0, 15]
    assert np.abs(read_db).max() < 1


def test_a_probe_from_another_rate_reads_nothing():
    track, samples = ScanTrack(), dwell(0, (CHIRP, 0))
    [offer] = survey(samples, RATE_HZ, [measurement(CHIRP, 0)], []).offers
    track.add(0, DWELL, RATE_HZ, None, offer)
    assert survey(samples, 2 * RATE_HZ, [], [track.probe]).readings == [b""]


@pytest.mark.parametrize(("count", "slices"), [(100, 2), (10, 1), (130, 3)])
def test_a_gap_is_a_gap_at_any_dwell_length(count, slices):
    recorder, readings = Recorder(500, rate_hz=1000), np.full((slices, 2), (10, 1), np.float32)
    for start in [*range(500, 1800, count), *range(3100, 4400, count)]:
        recorder.add(start, count, readings)
    history = History.unpack(recorder.history().pack())
    assert (history.sample_start, history.sample_count) == (500, 3900)
    np.testing.assert_allclose(history.power_db, [10] * 26 + [np.nan] * 26 + [10] * 26)


def test_the_history_keeps_the_last_minute_only():
    recorder, readings = Recorder(0, rate_hz=1000), np.ones((2, 2), np.float32)
    recorder.add(0, 100, readings)
    assert recorder.history() is None
    recorder.add(10**12, 100, readings)
    history = recorder.history()
    assert len(history.power_db) == MAX_CELLS
    assert np.isfinite(history.power_db).sum() == 2
    assert history.sample_start + history.sample_count == 10**12 + 100


def turning(period_s, probability=0.99):
    return Answer("other", 1.0, {}, period_s, 0.01, probability)


def changes_in(answers):
    track = ScanTrack()
    return [(track.previous_period_s, track.period_s) for answer in answers if track.update(answer)]


def test_a_change_is_reported_once_and_the_first_period_is_none():
    assert changes_in([turning(10)] * 9 + [turning(11)] * 9) == [(10, 11)]


def test_a_radar_that_stops_is_a_change():
    assert changes_in([turning(10)] * 9 + [Answer("steady", 0.99, {})] * 9) == [(10, None)]


@pytest.mark.parametrize(
    "between",
    [[turning(20)], [turning(20, 0.6)] * 9, [Answer("unknown", 0.4, {})] * 30, [turning(10.1)] * 9],
    ids=["one wrong answer", "doubtful answers", "silence", "drift"],
)
def test_what_is_no_change(between):
    assert changes_in([turning(10)] * 9 + between + [turning(10)] * 9) == []
