"""The collector alone, at its limits and across loops."""

import numpy as np
import pytest

import lpiwatch
from lpiwatch.detection.emitters import MAX_EMITTERS
from lpiwatch.detection.results import Detection, DwellResult, Measurement
from lpiwatch.iq.clock import SampleClock
from lpiwatch.iq.samples import from_complex
from lpiwatch.pipeline import wire
from lpiwatch.pipeline.analysis import Outcome
from lpiwatch.pipeline.arena import Place
from lpiwatch.pipeline.buffer import Dwell
from lpiwatch.pipeline.collector import MAX_PROBED, Collector
from lpiwatch.pipeline.messages import AspMessage, EmitterMessage
from lpiwatch.pipeline.sink import Stream
from lpiwatch.scan.answer import Answer
from lpiwatch.scan.survey import survey
from support.pulse_trains import DWELL, PRI_S, RATE_HZ, radar_in_noise

FLAT = np.zeros(256, np.float32)
PLAIN = Measurement(PRI_S)


@pytest.fixture(scope="module")
def offer():
    seen = Measurement(PRI_S, pulse_width_s=PRI_S / 5, pulse_start_s=0.0, coherent=True)
    return survey(from_complex(radar_in_noise(0.1)), RATE_HZ, [seen], []).offers[0]


class Bench:
    def __init__(self, offer, **options):
        self.events, self._offer, self._start = [], offer, 0
        self.collector = Collector(
            Stream(None, "r", "run", False, None, {}), self.events.append, **options
        )

    def play(self, seconds, seen=(PLAIN,), segment=0, period_s=None):
        for _ in range(round(10 * seconds)):
            found = [Detection(9.0, 1e-9, each, FLAT, 0.01) for each in seen]
            result = DwellResult(9.0, 5.0, 1e-9, -30.0, 0.0, FLAT, found)
            outcome = Outcome(result, {}, [self._offer] * len(found), 0.0)
            place = Place(None, 0, "<i2", DWELL)
            dwell = Dwell(self._start, DWELL, SampleClock(RATE_HZ), None, segment, place)
            self._start += DWELL
            self.collector.ledger.enter(dwell)
            self.collector.take_dwell(dwell, wire.decode(wire.encode(outcome)), {}, 0.0)
            if period_s and (question := self.collector.question):
                answer = Answer("other", 0.99, {"other": 0.99}, period_s, 0.01, 0.99)
                self.collector.take_answers(dict.fromkeys(question.histories, answer))

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


def test_emitters_and_probes_stay_within_their_limits(offer):
    bench = Bench(offer)
    for offset_hz in np.linspace(-80e3, 80e3, 10).tolist():
        bench.play(0.1, [Measurement(1e-3 * 1.02**n, offset_hz=offset_hz) for n in range(30)])
    appeared = sum(message.change == "appeared" for message in bench.of(EmitterMessage))
    lost = sum(message.change == "lost" for message in bench.of(EmitterMessage))
    assert (
        appeared > MAX_EMITTERS == appeared - lost == bench.of(lpiwatch.StatusMessage)[0].emitters
    )
    assert len(bench.collector.probes) == MAX_PROBED


def test_a_change_of_period_is_announced_once(offer):
    bench = Bench(offer)
    bench.play(15, period_s=4.0)
    bench.play(15, period_s=6.0)
    (change,) = [m for m in bench.of(EmitterMessage) if m.change == "scan_period"]
    assert (change.previous_period_s, change.period_s) == (4.0, 6.0)


@pytest.mark.parametrize(("loop_s", "history_s"), [(4, 4), (2, 8)])
def test_a_loop_starts_the_history_again_unless_it_is_too_short_for_one(offer, loop_s, history_s):
    bench = Bench(offer, prompt=True)
    for segment in range(8 // loop_s):
        bench.play(loop_s, segment=segment, period_s=5.0)
    assert bench.of(AspMessage)[-1].sample_count == history_s * RATE_HZ
    assert {message.emitter for message in bench.of(EmitterMessage)} == {"E1"}


def test_a_live_stream_does_not_wait_for_a_busy_asp_worker(offer):
    bench = Bench(offer, prompt=True)
    bench.play(6)
    assert (bench.collector.ledger.asp_skipped, len(bench.of(lpiwatch.StatusMessage))) == (3, 6)
