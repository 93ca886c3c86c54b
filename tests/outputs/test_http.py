import base64
import json
import socket
from contextlib import ExitStack

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from lpiwatch.outputs.web import picture, routes
from lpiwatch.transport.keys import make_keys
from support.outputs import DWELL, HOSTILE_NAME, NO_LOSS
from support.service import wait_until

GUARDED = [
    "/",
    "/main.js",
    "/metrics",
    "/api/messages?topic=status",
    "/api/schema",
    "/console/updates",
    "/console/emitters/E1",
]


def status_of(outputs, path, headers=None, method="GET"):
    with outputs.open(path, headers, method) as response:
        return response.status


def samples(outputs):
    families = text_string_to_metric_families(outputs.get("/metrics")[1])
    return [sample for family in families for sample in family.samples]


def value(outputs, name, **labels):
    found = [s for s in samples(outputs) if s.name == name and labels.items() <= s.labels.items()]
    return sum(sample.value for sample in found) if found else None


def test_readiness_follows_the_samples_and_health_does_not(outputs):
    assert (outputs.get("/readyz"), outputs.get("/healthz")) == ((503, "starting\n"), (200, "ok\n"))
    outputs.telemetry()
    assert outputs.get("/readyz")[0] == 200
    outputs.telemetry(ready=False, health="stalled")
    assert outputs.get("/readyz") == (503, "no samples are flowing\n")
    outputs.telemetry(ready=False, stuck_stages=("pacf",))
    assert (outputs.get("/readyz"), outputs.get("/healthz")[0]) == ((503, "stuck: pacf\n"), 200)


def test_both_probes_fail_when_the_supervisor_is_silent(outputs, monkeypatch):
    monkeypatch.setattr(routes, "UNREADY_AFTER_S", 0)
    monkeypatch.setattr(routes, "UNHEALTHY_AFTER_S", 0)
    outputs.telemetry()
    assert [outputs.get(probe)[0] for probe in ("/readyz", "/healthz")] == [503, 503]


def test_without_the_token_only_the_probes_answer(start_outputs, tmp_path):
    make_keys(tmp_path, [])
    outputs = start_outputs(keys=tmp_path / "service")
    outputs.telemetry()
    outputs.send("emitter")
    token = (tmp_path / "service" / "http-token").read_text()
    basic = base64.b64encode(f"anyone:{token}".encode()).decode()
    for path in [*GUARDED, "/healthz/../metrics", "/readyz/"]:
        for wrong in ("", "Bearer ", f"Bearer {token[:-1]}", "Bearer é", "Basic é", "Basic Og=="):
            assert status_of(outputs, path, {"Authorization": wrong}) == 401
    for path in GUARDED:
        for right in (f"Bearer {token}", f"Basic {basic}"):
            assert status_of(outputs, path, {"Authorization": right, "Host": "north"}) == 200
    assert [outputs.get(probe)[0] for probe in ("/readyz", "/healthz")] == [200, 200]


def test_other_sites_cannot_read_a_service_on_loopback(outputs):
    for path in GUARDED:
        for host in ("rebound.example:7580", "127.0.0.1.example", "localhost.example"):
            assert status_of(outputs, path, {"Host": host}) == 403
        assert status_of(outputs, path, {"Sec-Fetch-Site": "cross-site"}) == 403
    for host in ("localhost:9000", "127.0.0.1", "[::1]:7580"):
        assert status_of(outputs, "/", {"Host": host}) == 200
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert status_of(outputs, "/", link) == status_of(outputs, "/healthz", {"Host": "pod"}) == 200
    with outputs.open("/metrics", {"Origin": "http://other.example"}) as response:
        assert "Access-Control-Allow-Origin" not in response.headers
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]


def test_it_only_reads_and_only_its_own_files(outputs):
    assert {status_of(outputs, path, method="POST") for path in GUARDED} == {405}
    assert status_of(outputs, "/../server.py") == status_of(outputs, "/%2e%2e/server.py") == 404


def test_past_messages_by_run_and_seq(outputs):
    sent = [outputs.send("asp").model_dump() for _ in range(3)]
    assert json.loads(outputs.get("/api/messages?run=run1&topic=asp&seq=1")[1]) == {
        "messages": sent[1:]
    }
    assert json.loads(outputs.get("/api/messages?run=other&topic=asp")[1]) == {"messages": []}
    assert outputs.get("/api/messages?topic=asp&seq=-1")[0] == 400
    assert outputs.get("/api/messages")[0] == 400


def test_metrics_repeat_the_totals_under_the_receivers_name(start_outputs):
    outputs = start_outputs(receiver=HOSTILE_NAME)
    assert value(outputs, "lpiwatch_samples_processed_total") is None  # not a false zero
    outputs.telemetry(detections=7, samples_lost=NO_LOSS | {"overload": 5}, restarts={"asp": 2})
    assert {sample.labels["receiver"] for sample in samples(outputs)} == {HOSTILE_NAME}
    assert value(outputs, "lpiwatch_samples_processed_total") == DWELL
    assert value(outputs, "lpiwatch_detections_total") == 7
    assert value(outputs, "lpiwatch_samples_lost_total", reason="overload") == 5
    assert value(outputs, "lpiwatch_samples_lost_total", reason="fault") == 0
    assert value(outputs, "lpiwatch_worker_restarts_total", stage="asp") == 2
    assert value(outputs, "lpiwatch_build_info", detector_model="d1", scan_model="s1") == 1


def test_scores_are_set_against_the_calibration_with_no_label_per_emitter(outputs):
    for rank in range(200):
        outputs.dwell(score=rank / 100, probability=1 - (rank + 0.5) / 200)
    assert value(outputs, "lpiwatch_score", quantile="0.9") == pytest.approx(1.8, abs=0.01)
    series = len(samples(outputs))
    outputs.send("emitter", emitter="E77")
    outputs.dwell(["E77"], score=20, probability=1e-9)
    outputs.dwell(score=5, probability=1e-4)  # its sidelobe, and no sign of drift
    assert len(samples(outputs)) == series and "E77" not in outputs.get("/metrics")[1]
    for level in (0.01, 0.1, 0.5):
        assert (
            value(outputs, "lpiwatch_quiet_score_probability_bucket", le=str(level)) == 200 * level
        )
    assert value(outputs, "lpiwatch_samples_clipped_total") == 202 * DWELL * 0.01
    assert value(outputs, "lpiwatch_stage_latency_seconds_sum", stage="pacf") == pytest.approx(4.04)


def test_the_picture_stays_bounded(outputs):
    for number in range(700):
        outputs.send("emitter", emitter=f"E{number}", change="appeared")
        outputs.dwell([f"E{number}"])
        outputs.history(f"E{number}", [-50, np.nan])
        outputs.send("emitter", emitter=f"E{number}", change="lost", state="lost")
    first = outputs.picture()
    assert len(first["state"]["emitters"]) == picture.MAX_LOST
    assert len(first["state"]["events"]) == picture.MAX_EVENTS
    assert 60 <= first["rows"][-1]["end_s"] - first["rows"][0]["start_s"] < 65
    assert json.loads(outputs.get("/console/emitters/E699")[1])["power"]["power_db"] == [-50, None]
    assert outputs.get("/console/emitters/E0")[0] == 404


def test_short_dwells_share_a_row_and_a_retune_clears_the_rows(outputs):
    for number in range(20):
        outputs.dwell(score=number % 7, count=DWELL // 10)
    assert [(row["end_s"], row["score"]) for row in outputs.picture()["rows"]] == [
        (0.1, 6),
        (0.2, 6),
    ]
    outputs.dwell(frequency_hz=9.4e9)
    assert [row["centre_hz"] for row in outputs.picture()["rows"]] == [9.4e9]


def test_browsers_past_the_limit_are_turned_away_and_probes_are_not(outputs):
    with ExitStack() as browsers:
        for _ in range(routes.MAX_BROWSERS):
            assert browsers.enter_context(outputs.open("/console/updates")).status == 200
        assert outputs.get("/console/updates") == (429, "64 consoles are open already\n")
        assert outputs.get("/healthz")[0] == outputs.get("/metrics")[0] == 200
    wait_until(lambda: status_of(outputs, "/console/updates") == 200)


def test_a_browser_that_stops_reading_holds_nothing_up_and_loses_its_place(outputs, monkeypatch):
    monkeypatch.setattr(routes, "MAX_BROWSERS", 1)
    monkeypatch.setattr(routes, "SEND_TIMEOUT_S", 0.2)
    monkeypatch.setattr(routes, "UPDATE_S", 0.01)
    with socket.socket() as frozen:
        frozen.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        frozen.connect(("127.0.0.1", int(outputs.address.split(":")[1])))
        frozen.sendall(b"GET /console/updates HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert b"200 OK" in frozen.recv(20)

        def place_is_free():
            outputs.send("status", problems=["x" * 500_000])
            return status_of(outputs, "/console/updates") == 200

        wait_until(place_is_free)


def test_false_alarms_count_towards_drift(outputs):
    outputs.send("emitter", state="tentative")
    outputs.dwell(["E1"], score=7, probability=1e-6)
    assert value(outputs, "lpiwatch_quiet_score_probability_bucket", le="0.001") == 1
