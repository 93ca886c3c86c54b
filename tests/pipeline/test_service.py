"""The running service as an operator meets it."""

import json
import signal
import socket

import pytest

import lpiwatch as api
from support.pulse_trains import DWELL, json_lines, radar_in_noise, write_capture
from support.service import free_port, lpiwatch


@pytest.fixture
def capture(tmp_path):
    return write_capture(tmp_path / "tower", radar_in_noise(1))


def test_ignore_rules_change_without_a_restart(start_service, capture, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text("loop = true\nworkers = 1\n")
    service = start_service(capture, "--config", config)
    service.wait_for("detection")

    config.write_text('[[ignore]]\npri = "1 ms"\n')
    assert service.wait_for("emitter", lambda m: m["change"] == "ignored")["state"] == "lost"
    reported = len(service.received("detection"))
    status = service.wait_for("status", lambda m: m["ignored_detections"] > 1)
    assert (status["emitters"], len(service.received("detection"))) == (0, reported)

    config.write_text("")
    assert service.wait_for("detection", new=True)["emitter"] == "E1"
    assert service.stop(signal.SIGINT) == 0
    assert "Traceback" not in service.stderr
    assert service.messages[-1]["final"]
    assert (service.messages[-1]["samples_lost"], service.messages[-1]["segment"] > 0) == (0, True)


def test_status_goes_on_however_slow_the_replay_and_logs_name_the_receiver(start_service, capture):
    service = start_service(capture, "--speed", 0.001, "--workers", 1, "--log-json")
    status = service.wait_for("status", lambda m: m["health"] == "ok" and m["seq"] > 0)
    assert status["samples_processed"] < 10 * DWELL  # not yet one second of signal

    service.stages("ingest")[0].kill()
    service.wait_until(lambda: "replacing it" in service.stderr)
    assert service.stop() == 0
    logged = {(record["receiver"], record["process"]) for record in json_lines(service.stderr)}
    assert logged == {("tower", "output"), ("tower", "MainProcess")}


@pytest.mark.slow
def test_with_keys_only_a_client_that_has_them_gets_anything(start_service, capture, tmp_path):
    assert lpiwatch("keys", tmp_path / "keys").returncode == 0
    client, endpoint = tmp_path / "keys/clients/console", f"tcp://127.0.0.1:{free_port()}"
    service = start_service(endpoint, "--workers", 1, "--keys", tmp_path / "keys/service")

    with api.subscribe(service.endpoint, keys=client, from_start=True) as subscriber:
        assert lpiwatch("send", capture, endpoint, "--keys", client).returncode == 0
        service.wait_until(lambda: isinstance(subscriber.receive(1), api.DetectionMessage))

    token = {"Authorization": f"Bearer {(client / 'http-token').read_text().strip()}"}
    answers = [service.get("/healthz"), service.get("/metrics"), service.get("/metrics", token)]
    assert [code for code, _ in answers] == [200, 401, 200]
    assert service.stop() == 0
    assert service.messages == []  # of a subscriber without a key


@pytest.mark.slow
def test_with_no_arguments_it_finds_a_weak_radar_and_labels_a_turning_one(start_service):
    service = start_service("--speed", 4)

    weak = service.wait_for("detection", lambda m: m["pri_s"] == pytest.approx(410e-6, rel=0.01))
    label = service.wait_for("asp", lambda m: m["label"] == "10s")
    turning = service.wait_for("emitter", lambda m: m["emitter"] == label["emitter"])

    assert weak["sample_start"] / weak["sample_rate_hz"] < 3
    assert (label["sample_start"] + label["sample_count"]) / label["sample_rate_hz"] <= 30
    assert turning["pri_s"] == pytest.approx(3.5e-3, rel=0.01)
    service.wait_until(lambda: service.metric("lpiwatch_asp_labels_total", label="10s"))
    assert service.metric("lpiwatch_detections_total", receiver=weak["receiver"]) > 0
    service.wait_until(lambda: "10s" in service.stdout)


@pytest.mark.slow
def test_replaying_a_snapshot_gives_the_detection_again(start_service, tmp_path):
    samples = radar_in_noise(1)
    samples[: 4 * DWELL] = radar_in_noise(0.4, snr_db=-200)
    capture = write_capture(tmp_path / "tower", samples)
    service = start_service(capture, "--speed", "max", "--snapshots", tmp_path / "kept")
    assert service.wait() == 0

    (snapshot,) = (tmp_path / "kept").rglob("*.sigmf-meta")
    again, first = api.detect(snapshot), service.received("detection")[0]
    assert again.status.samples_processed == 3 * DWELL
    assert (again.detections[0].time, again.detections[0].score) == (first["time"], first["score"])


@pytest.mark.slow
def test_what_cannot_start_gets_one_line(capture, tmp_path):
    (tmp_path / "detector.onnx").write_text("not a model")
    free = ["--publish", "tcp://127.0.0.1:0", "--http", "127.0.0.1:0"]
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        for arguments, cause in [
            ([tmp_path / "missing.sigmf-meta"], "missing.sigmf-meta"),
            ([capture, "--http", address], "already in use"),
            ([capture, "--publish", f"tcp://{address}"], "already in use"),
            ([capture, "--models", tmp_path], "not a readable ONNX model"),
        ]:
            done = lpiwatch("run", *free, *arguments)
            (line,) = done.stderr.splitlines()
            assert (done.returncode, done.stdout) == (2, "")
            assert cause in line


def test_the_last_line_is_json_too(tmp_path):
    result = lpiwatch("run", tmp_path / "missing.sigmf-meta", "--log-json")
    line = json.loads(result.stderr)
    assert (result.returncode, line["level"]) == (2, "critical")
    assert "missing.sigmf-meta" in line["message"]
