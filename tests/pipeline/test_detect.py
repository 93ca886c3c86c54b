"""`lpiwatch detect` and `lpiwatch run` on captures, as real processes."""

import numpy as np
import pytest

import lpiwatch as api
from lpiwatch.iq.clock import rfc3339
from support.pulse_trains import (
    DWELL,
    PRI_S,
    RATE_HZ,
    START_NS,
    assert_accounted,
    json_lines,
    radar_in_noise,
    results,
    write_capture,
)
from support.service import lpiwatch


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """A radar that grows, so that its probe changes; a burst of NaN; a short tail."""
    signal = np.concatenate([radar_in_noise(1.5, snr_db=-6), radar_in_noise(3.01, seed=1)])
    signal[250_000:250_100] = np.nan
    return write_capture(tmp_path_factory.mktemp("captures") / "tower", signal, datatype="cf32_le")


@pytest.fixture(scope="module")
def serial(capture):
    return [message.model_dump() for message in api.messages(capture)]


def test_messages_follow_the_interface(serial):
    found = results(serial)
    assert {message["emitter"] for message in found["detection"]} == {"E1"}
    for seq, detection in enumerate(found["detection"]):
        assert (detection["seq"], detection["receiver"], detection["v"]) == (seq, "tower", 1)
        assert detection["time"] == rfc3339(START_NS + detection["sample_start"] * 5000)
        assert detection["pri_s"] == pytest.approx(PRI_S, rel=0.01)
        assert detection["score"] >= detection["threshold"]
    changes = [(m["state"], m["change"]) for m in found["emitter"]]
    assert changes[:3] == [
        ("tentative", "appeared"),
        ("confirmed", "confirmed"),
        ("confirmed", None),
    ]
    assert len(found["asp"]) >= 1

    statuses = [message for message in serial if message["topic"] == "status"]
    assert [status["final"] for status in statuses] == [False] * 4 + [True]
    assert [status["health"] for status in statuses[:2]] == ["ok", "degraded"]
    assert (statuses[-1]["samples_lost"], statuses[-1]["samples_processed"]) == (100, 901_900)
    assert statuses[-1]["samples_lost_by_reason"]["invalid"] == 100


def test_detect_over_workers_agrees_with_one_process_despite_bad_files(capture, serial, tmp_path):
    short = write_capture(tmp_path / "short", radar_in_noise(0.01))
    files = [tmp_path / "missing.cu8", short, capture]

    done = lpiwatch("detect", *files, "--json", "--workers", 3, "--block-samples", 7777)

    assert results(json_lines(done.stdout)) == results(serial)
    assert done.returncode == 2
    missing, too_short, summary, *_ = done.stderr.splitlines()
    assert "missing.cu8: No such file" in missing
    assert "too short: it has 2,000 samples" in too_short
    assert "1 emitter" in summary
    assert "100 lost (100 invalid)" in summary


@pytest.mark.parametrize(
    "arguments",
    [
        ("--speed", 8, "--workers", 2, "--block-samples", 4099),
        pytest.param(("--speed", "max", "--workers", 1), marks=pytest.mark.slow),
        pytest.param(("--speed", "max", "--workers", 5), marks=pytest.mark.slow),
    ],
)
def test_run_agrees_with_detect(start_service, capture, serial, tmp_path, arguments):
    service = start_service(capture, "--json", "--journal", tmp_path / "journal", *arguments)

    assert service.wait() == 0
    printed = json_lines(service.stdout)
    assert results(printed) == results(serial)
    assert results(json_lines((tmp_path / "journal").read_text())) == results(serial)
    assert service.messages[-1] == printed[-1]
    assert printed[-1]["final"]
    for status in service.received("status"):
        assert_accounted(status)


def test_a_retune_starts_afresh(tmp_path):
    captures = [
        {"core:sample_start": 0, "core:frequency": 3e9},
        {"core:sample_start": 50_000, "core:frequency": 4e9},
    ]
    result = api.detect(write_capture(tmp_path / "a", radar_in_noise(0.5), captures=captures))

    assert [(e.emitter, e.state) for e in result.emitters] == [("E1", "lost"), ("E2", "confirmed")]
    starts = [(d.segment, d.sample_start, d.sample_count) for d in result.detections]
    assert starts[2:4] == [(0, 40_000, 10_000), (1, 50_000, DWELL)]
    assert result.status.samples_lost == 0


def test_an_emitter_is_lost_after_ninety_silent_seconds(tmp_path):
    captures = [
        {"core:sample_start": 0, "core:global_index": 0},
        {"core:sample_start": 2 * DWELL, "core:global_index": 95 * RATE_HZ},
    ]
    result = api.detect(write_capture(tmp_path / "a", radar_in_noise(0.4), captures=captures))

    assert [(e.emitter, e.state) for e in result.emitters] == [("E1", "lost"), ("E2", "confirmed")]
    assert result.status.samples_lost_by_reason["upstream"] == 95 * RATE_HZ - 2 * DWELL


@pytest.mark.slow
def test_standard_input_and_readable_output(tmp_path):
    radar_in_noise(0.5).tofile(tmp_path / "samples")
    with (tmp_path / "samples").open() as stdin:
        done = lpiwatch("detect", "-", "--rate", "200k", "--datatype", "cf32_le", stdin=stdin)
    assert done.returncode == 0, done.stderr
    assert "1 emitter, 5 detections; 100,000 samples processed, 0 lost" in done.stdout


@pytest.mark.slow
def test_real_recordings(recordings):
    names = ("pluto_fmcw", "gps_l1")
    files = [recordings / "repeating" / f"{name}.sigmf-meta" for name in names]
    done = lpiwatch("detect", *files, recordings / "quiet", "--json")

    assert done.returncode == 0, done.stderr
    detections = results(json_lines(done.stdout))["detection"]
    assert {detection["receiver"] for detection in detections} == set(names)
    assert all(d["pri_s"] == pytest.approx(1e-3, rel=0.01) for d in detections)


def test_a_channel_that_a_scene_lacks_is_refused(tmp_path):
    (tmp_path / "scene.toml").write_text("rate_hz = 1e5\nduration_s = 0.1\n")
    refused = lpiwatch("detect", "scene.toml", "--channel", 1, cwd=tmp_path)
    assert refused.returncode == 2
    assert "one channel" in refused.stderr


def test_an_endless_scene_is_refused_also_when_joined_to_a_capture(capture, tmp_path):
    (tmp_path / "endless.toml").write_text("rate_hz = 2e5\n")
    refused = lpiwatch("detect", "--join", capture, "endless.toml", cwd=tmp_path)
    assert refused.returncode == 2
    assert "never ends" in refused.stderr
