"""Real processes, killed and stopped. In every status, expected = processed + lost + in flight.

Deadlines are generous, for a loaded machine; `lpiwatch soak` measures how long recovery takes.
"""

import os
import signal
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import psutil
import pytest
import zmq

import lpiwatch as api
from lpiwatch.iq.clock import rfc3339
from lpiwatch.iq.samples import from_complex
from lpiwatch.outputs.journal import read_journal
from lpiwatch.sources.live.iq_format import MAX_BLOCK_BYTES, Header
from lpiwatch.transport.sockets import connect
from support.pulse_trains import (
    DWELL,
    RATE_HZ,
    START_NS,
    assert_accounted,
    json_lines,
    radar_in_noise,
    results,
    write_capture,
)
from support.service import free_port, wait_until

pytestmark = pytest.mark.slow

STAGES = ("pacf", "asp", "ingest", "output")
BLOCK = from_complex(radar_in_noise(0.1), np.int16)


class Radio:
    """Sends one block per dwell, and drops what cannot be sent."""

    def __init__(self, endpoint):
        self._socket = zmq.Context.instance().socket(zmq.PUSH)
        self._socket.immediate, self._socket.linger = True, 0
        self._socket.connect(endpoint)
        self.index = 0
        self._stream_start = 0

    def restart(self):
        """Its own count begins again, and its stamps go on."""
        self._stream_start = self.index

    def wait_for_service(self):
        assert self._socket.poll(60_000, zmq.POLLOUT)

    def send(self, index=None, samples=BLOCK):
        if index is None:
            index, self.index = self.index, self.index + len(samples)
        place = (f"from {self._stream_start}", index - self._stream_start)
        header = Header(*place, RATE_HZ, "ci16_le", time_ns=START_NS + index * 5000)
        self.send_frames([header.pack(), samples])

    def send_frames(self, frames):
        with suppress(zmq.Again):
            self._socket.send_multipart(frames, zmq.NOBLOCK)

    @contextmanager
    def playing(self):
        def play():
            while not stop.wait(0.1):
                self.send()

        self.wait_for_service()
        stop, thread = threading.Event(), threading.Thread(target=play)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


@pytest.fixture
def live(start_service):
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    return start_service(endpoint, "--workers", 2), Radio(endpoint)


@pytest.fixture
def capture(tmp_path):
    return write_capture(tmp_path / "tower", radar_in_noise(12))


def break_stage(service, name, how):
    """Return once the stage has been replaced."""
    victim = service.stages(name)[0]
    count = len(service.stages(name))
    victim.send_signal(how)
    service.wait_until(lambda: not victim.is_running() and len(service.stages(name)) == count)


def finish(service, radio):
    """Stop the service, check the books and the time stamps, and return the last status."""
    service.wait_for("status", lambda m: m["samples_expected"] == radio.index)
    assert service.stop() == 0
    assert "Traceback" not in service.stderr
    for status in service.received("status"):
        assert_accounted(status)
    for detection in service.received("detection"):
        assert detection["time"] == rfc3339(START_NS + detection["sample_start"] * 5000)
    assert (status["final"], status["samples_in_flight"]) == (True, 0)
    assert {message["emitter"] for message in service.received("emitter")} == {"E1"}
    return status


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_replay_gives_the_same_results_whichever_stage_fails(
    start_service, capture, tmp_path, how
):
    service = start_service(capture, "--workers", 2, "--speed", 2, "--journal", tmp_path / "log")
    service.wait_for("asp")

    for name in STAGES:
        service.stages(name)[0].send_signal(how)

    assert service.wait() == 0
    journal = {(m["topic"], m["seq"]): m for m in json_lines((tmp_path / "log").read_text())}
    assert results(journal.values()) == results([m.model_dump() for m in api.messages(capture)])
    assert all(f"the {name} stage" in service.stderr for name in STAGES)
    assert (service.messages[-1]["final"], service.messages[-1]["samples_lost"]) == (True, 0)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_live_detections_resume_whichever_stage_fails(live, how):
    service, radio = live
    with radio.playing():
        before = service.wait_for("asp")
        for name in STAGES:
            break_stage(service, name, how)
            now = radio.index
            service.wait_for("detection", lambda m, now=now: m["sample_start"] > now)
            service.wait_until(
                lambda name=name: service.metric("lpiwatch_worker_restarts_total", stage=name) == 1
            )
        after = service.wait_for("asp", new=True)
    assert after["sample_start"] == before["sample_start"]  # the history is the same one
    finish(service, radio)


def test_what_a_killed_ingest_stage_held_is_lost_even_if_no_more_comes(live):
    service, radio = live
    with radio.playing():
        service.wait_for("detection")
    service.wait_for("status", lambda m: m["health"] == "stalled", new=True)
    radio.send(samples=BLOCK[:5000])
    service.wait_for("status", lambda m: m["samples_expected"] == radio.index)
    break_stage(service, "ingest", signal.SIGKILL)
    last = finish(service, radio)
    assert last["samples_processed"] + last["samples_lost"] == radio.index


def test_live_a_hung_worker_costs_one_dwell_and_holds_up_no_other(live):
    service, radio = live
    with radio.playing():
        service.wait_for("detection")
        service.wait_for("status", new=True)
        victims = service.stages("pacf")
        for victim in victims:
            victim.suspend()
        service.wait_for("status", lambda m: m["samples_lost_by_reason"]["fault"] > 0)
        victims[1].resume()
        service.wait_for("detection", new=True)
        service.wait_for("status", lambda m: "the pacf stage is stuck" in m["problems"])
        service.wait_until(lambda: not victims[0].is_running())
        service.wait_ready()
    assert finish(service, radio)["samples_lost_by_reason"]["fault"] >= DWELL


def test_overload_sheds_whole_dwells_and_then_it_is_current_again(live):
    service, radio = live
    with radio.playing():
        service.wait_for("detection")
    for _ in range(800):  # 80 s of signal at once
        radio.send()
    with radio.playing():
        now = radio.index
        service.wait_for("detection", lambda m: m["sample_start"] >= now)
    shed = finish(service, radio)["samples_lost_by_reason"]["overload"]
    assert shed > 0
    assert shed % DWELL == 0


def test_a_receiver_that_stops_repeats_skips_and_babbles(live):
    service, radio = live
    with radio.playing():
        service.wait_for("detection")
    radio.send(samples=BLOCK[: DWELL // 2])
    service.wait_for("status", lambda m: m["health"] == "stalled", new=True)
    service.wait_for("detection", lambda m: m["sample_count"] == DWELL // 2)
    assert service.wait_for("status", new=True)["health"] == "stalled"
    assert (service.get("/readyz")[0], service.get("/healthz")[0]) == (503, 200)

    radio.index += 3 * DWELL
    radio.send()
    radio.send(radio.index - DWELL)
    radio.send_frames([b"\xc1", b"not samples"])
    with radio.playing():
        service.wait_ready()
        service.wait_until(lambda: service.metric("lpiwatch_frames_rejected_total") == 2)
    assert finish(service, radio)["samples_lost_by_reason"]["upstream"] == 3 * DWELL


def test_a_receiver_that_reorders_restarts_and_sends_an_oversized_frame(live):
    service, radio = live

    def wait_until_refused(reason):
        service.wait_until(lambda: service.metric("lpiwatch_frames_rejected_total", reason=reason))

    with radio.playing():
        service.wait_for("detection")
    radio.index += DWELL
    radio.send()
    radio.send(radio.index - 2 * DWELL)
    wait_until_refused("out_of_order")
    radio.restart()
    with radio.playing():
        service.wait_until(lambda: "the sender has started again" in service.stderr)
    radio.send_frames([b"", bytes(MAX_BLOCK_BYTES + 1)])
    wait_until_refused("cut_or_oversized")
    with radio.playing():
        now = radio.index
        service.wait_for("detection", lambda m: m["sample_start"] >= now)
    assert finish(service, radio)["samples_lost_by_reason"]["upstream"] >= DWELL


def test_fifty_subscribers_that_do_not_read_cost_the_others_nothing(start_service, capture):
    service = start_service(capture, "--loop", "--speed", "max", "--workers", 1)
    with ExitStack() as crowd:
        for _ in range(50):
            crowd.enter_context(connect(zmq.SUB, service.endpoint, queue=1)).subscribe(b"")
        service.wait_for("detection", lambda m: m["seq"] > 200)
        assert service.stop() == 0
    seqs = [detection["seq"] for detection in service.received("detection")]
    assert seqs == list(range(seqs[0], service.messages[-1]["detections"]))


def test_what_arrives_while_the_first_start_ever_compiles_is_not_lost(start_service, tmp_path):
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    empty_cache = {"LPIWATCH_CACHE_DIR": str(tmp_path / "cache")}
    service, radio = start_service(endpoint, "--workers", 2, env=empty_cache), Radio(endpoint)
    radio.wait_for_service()
    for _ in range(200):
        radio.send()
    service.wait_for("status", lambda m: m["samples_processed"] + m["samples_lost"] == radio.index)
    assert finish(service, radio)["samples_lost"] == 0


def test_a_service_that_can_analyse_nothing_ends_with_its_books_in_order(
    start_service, capture, tmp_path
):
    deaf = """
from itertools import count
from lpiwatch.cli.main import main
from lpiwatch.detection.detector import PacfDetector as Detector
analyse, calls = Detector.analyse, count()
Detector.analyse = lambda *given: analyse(*given) if next(calls) < 3 else 1 / 0
main()
"""
    arguments = (capture, "--speed", "max", "--workers", 1, "--journal", tmp_path / "log")
    service = start_service(*arguments, command=[sys.executable, "-c", deaf])

    assert service.wait() == 1
    assert "no dwell can be analysed: ZeroDivisionError" in service.stderr.splitlines()[-1]
    last = service.messages[-1]
    assert (last["final"], last["health"], last["samples_in_flight"]) == (True, "stalled", 0)
    assert_accounted(last)
    assert len(results(list(read_journal(tmp_path / "log")))["detection"]) == 3


def test_a_stage_that_keeps_dying_ends_the_service_with_a_reason(start_service, capture):
    service = start_service(capture, "--loop", "--workers", 1)
    service.wait_for("detection")

    def kill_and_see():
        for worker in service.stages("pacf"):
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        return service.process.poll() is not None

    wait_until(kill_and_see)
    assert service.wait() == 1
    assert "the pacf stage keeps dying" in service.stderr.splitlines()[-1]
    assert service.messages[-1]["final"]
    assert_accounted(service.messages[-1])


def test_nothing_outlives_a_killed_main_process(start_service, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    arguments = (f"ipc://{folder}/iq", "--publish", f"ipc://{folder}/out")
    service = start_service(*arguments, env={"TMPDIR": str(folder)})
    service.wait_until(lambda: sorted(path.name for path in folder.iterdir()) == ["iq", "out"])
    children = service.stages()
    for child in children[::2]:
        child.suspend()

    service.process.kill()

    def is_gone(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    wait_until(lambda: all(map(is_gone, children)), timeout_s=20)
    assert list(folder.iterdir()) == []
    again = start_service(*arguments, "--http", service.address)
    again.wait_until(lambda: service.get("/healthz")[0] == 200)


def test_a_signal_to_the_whole_group_drains_even_with_a_hung_worker(start_service, capture):
    service = start_service(capture, "--loop", "--workers", 1)
    service.wait_for("detection")
    service.stages("pacf")[0].suspend()
    service.wait_for("status", lambda m: m["health"] == "stalled")

    os.killpg(service.process.pid, signal.SIGTERM)

    assert service.wait() == 0
    last = service.messages[-1]
    assert (last["final"], last["samples_in_flight"], last["samples_lost"] > 0) == (True, 0, True)
    assert_accounted(last)


def test_detection_goes_on_with_a_full_disk(start_service, capture):
    service = start_service(capture, "--loop", "--journal", "/dev/full")
    status = service.wait_for("status", lambda m: m["health"] == "degraded")
    assert "No space left" in status["problems"][0]
    service.wait_for("detection", new=True)
    assert service.metric("lpiwatch_journal_failures_total") > 0
