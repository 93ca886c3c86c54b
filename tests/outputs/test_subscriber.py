import itertools

import msgpack
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

import lpiwatch
from lpiwatch.outputs import archive, feed
from lpiwatch.outputs.subscriber import Missed, Position, Silent, subscribe
from lpiwatch.outputs.text import json_line
from lpiwatch.transport.keys import make_keys
from support.outputs import Maker
from support.service import free_port, wait_until

RESULTS = ("detection", "emitter", "asp")


def join(outputs, subscriber):
    outputs.greet(lambda: subscriber.receive(0) and outputs.endpoint in subscriber.positions)


def to_the_end(subscriber):
    """Return everything up to the final status but the statuses and silences."""
    received = []
    while not getattr(item := subscriber.receive(60), "final", False):
        if item.topic not in ("status", "silent"):
            received.append(item)
    return received


def unheard(outputs, monkeypatch, *topics):
    """Send messages that no subscriber receives, as when a link is down."""
    with monkeypatch.context() as cut:
        cut.setattr(outputs.sink.publisher, "_send", lambda *_: None)
        return [outputs.send(topic) for topic in topics]


def test_messages_are_typed_and_begin_with_the_subscription(outputs):
    outputs.send("status", published="2020-01-01T00:00:00.000000000Z")
    outputs.send("detection")
    with lpiwatch.subscribe(outputs.endpoint) as subscriber:
        join(outputs, subscriber)
        sent = [outputs.send(topic) for topic in RESULTS]
        outputs.send("status", final=True)
        assert to_the_end(subscriber) == sent
    assert isinstance(sent[0], lpiwatch.DetectionMessage) and sent[0].seq == 1


@pytest.mark.parametrize("next_topics", [(), ("emitter",), ("detection", "asp")])
def test_a_gap_is_filled_in_the_order_of_publication(outputs, monkeypatch, next_topics):
    monkeypatch.setattr(archive, "PAGE", 4)
    with subscribe(outputs.endpoint) as subscriber:
        join(outputs, subscriber)
        sent = unheard(outputs, monkeypatch, *RESULTS * 10)
        sent += [outputs.send(topic) for topic in next_topics]
        outputs.send("status", final=True)
        assert to_the_end(subscriber) == sent


@pytest.mark.parametrize("with_journal", [False, True])
def test_what_memory_has_lost_comes_from_the_journal_or_is_reported(
    start_outputs, monkeypatch, tmp_path, with_journal
):
    monkeypatch.setattr(archive, "KEPT_PER_TOPIC", 5)
    kept = {"journal": tmp_path / "journal", "journal_megabytes": 0.004} if with_journal else {}
    outputs = start_outputs(**kept)
    with subscribe(outputs.endpoint) as subscriber:
        join(outputs, subscriber)
        sent = unheard(outputs, monkeypatch, *["detection"] * 30)
        wait_until(lambda: not with_journal or outputs.sink._journal.written == 30)
        outputs.send("status", final=True)
        missed = [Missed(outputs.endpoint, "run1", "detection", 0, 25), *sent[25:]]
        received = [m for m in to_the_end(subscriber) if getattr(m, "of", None) != "status"]
        assert received == (sent if with_journal else missed)


def test_a_subscriber_that_does_not_read_for_a_while_loses_nothing(start_outputs, tmp_path):
    """Over ipc the kernel holds little, so the queues really overflow."""
    outputs = start_outputs(publish=f"ipc://{tmp_path}/messages", journal=tmp_path / "journal")
    with subscribe(outputs.endpoint, topics=["detection", "status"]) as subscriber:
        join(outputs, subscriber)
        for _ in range(6000):
            outputs.send("detection")
        seqs = []
        while len(seqs) < 6000:
            if (message := subscriber.receive(0)) is None:
                outputs.send("status")
            elif message.topic not in ("status", "silent"):
                seqs.append(message.seq)
        assert seqs == list(range(6000))


def test_after_a_restart_the_old_run_is_finished_and_the_new_one_is_whole(
    start_outputs, monkeypatch, tmp_path
):
    old = start_outputs("old", journal=tmp_path / "journal")
    with subscribe(old.endpoint) as subscriber:
        join(old, subscriber)
        tail = unheard(old, monkeypatch, *RESULTS)
        old.close()
        new = start_outputs("new", journal=tmp_path / "journal", publish=old.endpoint)
        head = unheard(new, monkeypatch, *RESULTS)
        received = []
        while len(received) < 7:
            if (item := subscriber.receive(0)) is None:
                new.send("status")
            elif item.topic not in ("status", "silent"):
                received.append(item)
    assert received == [*tail, Missed(old.endpoint, "old"), *head]


def test_a_subscriber_that_came_first_has_the_run_from_its_start(start_outputs, monkeypatch):
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    with subscribe(endpoint, topics="detection") as subscriber:
        assert subscriber.receive(1.5) is None
        outputs = start_outputs(publish=endpoint)
        early = unheard(outputs, monkeypatch, "detection", "status")
        assert outputs.greet(lambda: subscriber.receive(0)) == early[0]


def test_a_new_subscriber_goes_on_from_a_position(start_outputs, tmp_path):
    make_keys(tmp_path, ["console"])
    outputs, keys = start_outputs(keys=tmp_path / "service"), tmp_path / "clients" / "console"
    sent = [outputs.send("detection") for _ in range(3)]
    with subscribe(outputs.endpoint, topics=["detection"], keys=keys, from_start=True) as first:
        assert outputs.greet(lambda: first.receive(0)) == sent[0]
        assert first.positions == {outputs.endpoint: Position("run1", {"detection": 1})}
    with subscribe(outputs.endpoint, topics=["detection"], keys=keys, since=first.positions) as s:
        assert [outputs.greet(lambda: s.receive(0)), next(s)] == sent[1:]


def test_a_repeated_message_is_delivered_once(outputs):
    with subscribe(outputs.endpoint) as subscriber:
        join(outputs, subscriber)
        sent = outputs.send("detection")
        outputs.sink.take(sent)
        outputs.send("status", final=True)
        assert to_the_end(subscriber) == [sent]


def test_silence_is_reported_once_for_the_service_that_is_silent(outputs, monkeypatch):
    nowhere = f"tcp://127.0.0.1:{free_port()}"
    monkeypatch.setattr(feed, "SILENT_AFTER_S", 0.1)
    with subscribe(outputs.endpoint, nowhere) as subscriber:
        received = [subscriber.receive(60), subscriber.receive(60), subscriber.receive(0.3)]
        assert {item.endpoint for item in received[:2]} == {outputs.endpoint, nowhere}
        assert isinstance(received[0], Silent) and received[2] is None
        outputs.greet(lambda: subscriber.receive(0))
        again = next(item for item in subscriber if item.topic == "silent")
        assert again.endpoint == outputs.endpoint


def test_it_outlasts_unknown_malformed_and_oversized_messages(monkeypatch):
    monkeypatch.setattr(feed, "ANSWER_TIMEOUT_S", 0.1)  # this publisher answers no requests
    monkeypatch.setattr(feed, "RECONNECT_AFTER_S", 1.0)
    maker = Maker()
    with zmq.Context() as context, context.socket(zmq.PUB) as publisher:
        publisher.linger = 0
        endpoint = f"tcp://127.0.0.1:{publisher.bind_to_random_port('tcp://127.0.0.1')}"

        def send(message):
            publisher.send_multipart([b"asp", msgpack.packb(message)])

        def next_asp():
            send(maker.make("asp").model_dump() | {"a_later_field": 1})
            return getattr(subscriber.receive(0), "topic", None) == "asp"

        with subscribe(endpoint) as subscriber:
            wait_until(next_asp)
            publisher.send(b"asp")
            for junk in ([1], {"topic": "aspect"}, maker.make("asp").model_dump() | {"v": 2}):
                send(junk)
            send(maker.make("asp").model_dump() | {"label": 12})
            missed = itertools.islice((item for item in subscriber if item.topic == "missed"), 2)
            assert [item.first_seq for item in missed] == [maker.sent["asp"] - n for n in (2, 1)]
            send(bytes(feed.MAX_FRAME_BYTES + 1))
            wait_until(next_asp)


@given(st.binary(max_size=200))
def test_no_frame_makes_it_raise(frame):
    assert not feed._is_message(feed._unpack([frame]))


def test_fields_that_json_cannot_hold():
    """Found by fuzzing."""
    assert (
        json_line(feed._unpack([msgpack.packb({b"key": 1, "value": b"a"})]))
        == """{"value":"b'a'"}"""
    )
    assert feed._unpack([b"\x81\xa1k" + b"\x91" * 1010 + b"\x00"]) == {}


def test_an_unknown_topic_or_endpoint_is_named():
    with pytest.raises(lpiwatch.BadInput, match="no topic 'detections'"):
        subscribe(topics=["detections"])
    with pytest.raises(lpiwatch.BadInput, match="write tcp://HOST:PORT"):
        subscribe("localhost:7556")
