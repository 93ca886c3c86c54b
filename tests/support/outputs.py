"""The service's real outputs, fed with made-up results in place of a pipeline's."""

import json
import time
import typing
import urllib.error
import urllib.request
from collections import Counter

import numpy as np

from lpiwatch.detection.results import DISPLAY_BINS, Detection, DwellResult, Measurement
from lpiwatch.iq.block import LossReason
from lpiwatch.iq.clock import SampleClock, rfc3339
from lpiwatch.outputs.service import open_outputs
from lpiwatch.pipeline.messages import FORMAT_VERSION, TOPICS
from lpiwatch.pipeline.sink import DwellView, HistoryView, Stream, Telemetry
from lpiwatch.settings import Settings

RATE_HZ = 2e6
DWELL = 200_000
CLOCK = SampleClock(RATE_HZ, 1_767_323_045_123_456_789)
NO_LOSS = dict.fromkeys(typing.get_args(LossReason), 0)
# Markup for HTML, Rich and Prometheus, a terminal's escape sequence, and a forged log line.
HOSTILE_NAME = '<img src=x onerror="document.title=1">[red]"}\\\x1b[2J\nerror é'

_MEASURED = {
    "emitter": "E1",
    "pri_s": 3.5e-3,
    "pri_levels_s": None,
    "jittered": False,
    "pulse_width_s": 200e-6,
    "offset_hz": 250e3,
    "frequency_hz": 2.80025e9,
    "bandwidth_hz": 1e6,
    "snr_db": -12.5,
}
_SPAN = {"sample_start": 0, "sample_count": DWELL}
_SCAN = {"label": "12s", "confidence": 0.97, "period_s": 12.04, "period_error_s": 0.02}
_FIELDS = {
    "detection": _MEASURED
    | _SPAN
    | {"score": 14.0, "threshold": 6.5, "false_alarm_probability": 1e-9},
    "emitter": _MEASURED
    | _SCAN
    | {"state": "confirmed", "change": None, "detection_count": 2, "unseen_s": 0.0}
    | {"first_seen": None, "last_seen": None, "previous_period_s": None},
    "asp": _SPAN | _SCAN | {"emitter": "E1", "probabilities": {"12s": 0.97, "other": 0.03}},
    "status": {"health": "ok", "problems": [], "noise_floor_dbfs": -40.0, "final": False}
    | {"samples_expected": DWELL, "samples_processed": DWELL, "samples_in_flight": 0}
    | {"samples_lost": 0, "samples_lost_by_reason": NO_LOSS}
    | {"emitters": 1, "detections": 0, "ignored_detections": 0},
}
_TELEMETRY = {
    **dict.fromkeys(("samples_received", "samples_expected", "samples_processed"), DWELL),
    **dict.fromkeys(("samples_in_flight", "detections", "ignored_detections"), 0),
    **dict.fromkeys(("asp_skipped", "events_dropped", "behind_s", "last_block_age_s"), 0),
    "health": "ok",
    "ready": True,
    "samples_lost": NO_LOSS,
    "rejected": {},
    "dwells": 1,
    "asp_labels": {"12s": 0, "other": 0},
    "emitters": {"tentative": 0, "confirmed": 1, "ignored": 0},
    "restarts": {"pacf": 0, "asp": 0},
    "stuck_stages": (),
    "queue_depths": {"pacf": 0},
    "busy_s": {"pacf": 0.5},
    "workers": 2,
    "headroom": 0.9,
    "asp_latency_s": None,
    "sample_rate_hz": RATE_HZ,
    "noise_floor_dbfs": -40.0,
}


class Maker:
    """Makes one run's messages, numbered as the pipeline does."""

    def __init__(self, run="run1", receiver="north"):
        self.run, self.receiver, self.sent = run, receiver, Counter()

    def make(self, topic, **fields):
        common = {
            "topic": topic,
            "v": FORMAT_VERSION,
            "run": self.run,
            "seq": self.sent[topic],
            "receiver": self.receiver,
            "sample_rate_hz": RATE_HZ,
            "centre_frequency_hz": 2.8e9,
            "segment": 0,
            "time": rfc3339(CLOCK.time_ns(0)),
            "published": rfc3339(time.time_ns()),
            "next_seq": {name: self.sent[name] for name in TOPICS},
        }
        self.sent[topic] += 1
        return TOPICS[topic](**common | _FIELDS[topic] | fields)


class Outputs(Maker):
    """`open_outputs` on free ports."""

    def __init__(self, run="run1", receiver="north", **settings):
        super().__init__(run, receiver)
        ports = {"publish": "tcp://127.0.0.1:0", "http": "127.0.0.1:0"}
        stream = Stream(None, receiver, run, False, None, {"detector": "d1", "scan": "s1"})
        self.sink = open_outputs(Settings(**ports | settings), stream)
        self.endpoint, self.url = self.sink.publisher.endpoint, self.sink.web.url
        self.address = self.url.removeprefix("http://")
        self.dwells = 0

    def send(self, topic, **fields):
        message = self.make(topic, **fields)
        self.sink.take(message)
        return message

    def telemetry(self, **fields):
        self.sink.take(Telemetry(**_TELEMETRY | fields))

    def dwell(self, emitters=(), score=1.0, probability=0.3, count=DWELL, frequency_hz=2.8e9):
        pacf_db = np.where(np.arange(DISPLAY_BINS) % 90 == 89, 20, 0).astype(np.float32)
        found = Detection(score, 1e-9, Measurement(3.5e-3, offset_hz=250e3), pacf_db, 0.01)
        spectrum = np.full(DISPLAY_BINS, -64, np.float32)
        spectrum[192:200] = -44
        result = DwellResult(score, 6.5, probability, -40, 0.01, spectrum, [found] * len(emitters))
        start, self.dwells = self.dwells * count, self.dwells + 1
        latency_s = {"queue": 0.001, "pacf": 0.02, "collect": 0.001}
        where = (start, count, CLOCK, frequency_hz, 0, start / RATE_HZ)
        self.sink.take(DwellView(*where, result, tuple(emitters), latency_s, time.monotonic()))

    def history(self, emitter, power_db):
        self.sink.take(HistoryView(emitter, 0.0, 0.05, np.array(power_db, np.float32)))

    def open(self, path, headers=None, method="GET"):
        request = urllib.request.Request(self.url + path, headers=headers or {}, method=method)
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request, None, 60
            )
        except urllib.error.HTTPError as refusal:
            return refusal

    def get(self, path, headers=None):
        with self.open(path, headers) as response:
            return response.status, response.read().decode()

    def picture(self):
        """What a console that opens now is sent first."""
        with self.open("/console/updates") as response:
            return json.loads(response.readline())

    def greet(self, heard):
        """Send `status` until `heard()`: a subscription takes a moment to arrive."""
        deadline = time.monotonic() + 120
        while self.send("status") and not (result := heard()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return result

    def close(self):
        self.sink.close()
