"""The outputs inside `lpiwatch run`."""

import json
import signal

import jsonschema
import pytest

import lpiwatch
from lpiwatch.outputs.journal import read_journal
from lpiwatch.outputs.schema import json_schema
from lpiwatch.pipeline.messages import TOPICS
from support.outputs import HOSTILE_NAME
from support.pulse_trains import radar_in_noise, write_capture
from support.service import free_port

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return write_capture(tmp_path_factory.mktemp("capture") / "north", radar_in_noise(12))


def test_every_message_fits_the_schema_and_the_logs_are_json(start_service, capture):
    service = start_service(
        capture, "--loop", "--speed=4", "--log-json", "--receiver", HOSTILE_NAME
    )
    service.wait_for("asp")
    assert service.stop() == 0
    validator = jsonschema.Draft202012Validator(json_schema())
    for message in service.messages:
        validator.validate(message)
    assert {message["topic"] for message in service.messages} == set(TOPICS)
    logged = [json.loads(line) for line in service.stderr.splitlines()]
    assert any(service.url in record["message"] for record in logged)
    assert all(line.isprintable() for line in service.stdout.splitlines())


def test_killing_the_output_stage_costs_a_subscriber_and_the_journal_nothing(
    start_service, capture, tmp_path
):
    service = start_service(capture, "--loop", "--speed=4", "--journal", tmp_path / "journal")
    seqs = []
    with lpiwatch.subscribe(service.endpoint, topics=["detection"], from_start=True) as subscriber:
        for message in subscriber:
            assert service.process.poll() is None, service.stderr
            if message.topic != "silent":
                seqs.append(message.seq)
                if len(seqs) == 20:
                    service.stages("output")[0].kill()
                elif len(seqs) == 150:
                    break
    assert seqs == list(range(150))
    assert service.wait_until(lambda: service.metric("lpiwatch_worker_restarts_total")) == 1
    assert service.stop() == 0
    kept = {r["seq"] for r in read_journal(tmp_path / "journal") if r["topic"] == "detection"}
    assert kept == set(range(service.received("status")[-1]["detections"]))


def test_a_silent_receiver_is_healthy_and_a_stopped_supervisor_is_not(start_service):
    service = start_service(f"tcp://127.0.0.1:{free_port()}")
    service.wait_for("status", lambda status: status["health"] == "stalled")
    assert (service.get("/readyz")[0], service.get("/healthz")[0]) == (503, 200)
    service.process.send_signal(signal.SIGSTOP)
    service.wait_until(lambda: service.get("/healthz")[0] == 503)
    service.process.send_signal(signal.SIGCONT)
    service.wait_until(lambda: service.get("/healthz")[0] == 200)
