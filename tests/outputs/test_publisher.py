import msgpack
import pytest
import zmq
import zmq.auth

from lpiwatch.errors import BadInput
from lpiwatch.transport.keys import make_keys
from support.outputs import Outputs


def until(socket, topic):
    """Return the messages up to and including the next of this topic."""
    messages = []
    while not messages or messages[-1]["topic"] != topic:
        frame, body = socket.recv_multipart()
        messages.append(msgpack.unpackb(body))
        assert frame.decode() == messages[-1]["topic"]
    return messages


def seqs(messages, topic="detection"):
    return [message["seq"] for message in messages if message["topic"] == topic]


def test_a_prefix_selects_topics(outputs, plain_subscriber):
    socket = plain_subscriber(outputs.endpoint, "as")
    socket.subscribe("status")
    outputs.greet(lambda: socket.poll(50))
    sent = [outputs.send(topic).model_dump() for topic in ("detection", "emitter", "asp")]
    assert [m for m in until(socket, "asp") if m["topic"] != "status"] == sent[2:]


def test_fifty_subscribers_get_everything(outputs, plain_subscriber):
    sockets = [plain_subscriber(outputs.endpoint) for _ in range(50)]
    outputs.greet(lambda: all(socket.poll(0) for socket in sockets))
    for topic in ["detection"] * 100 + ["asp"]:
        outputs.send(topic)
    assert all(seqs(until(socket, "asp")) == list(range(100)) for socket in sockets)


def test_a_slow_subscriber_sees_its_gap_and_nobody_else_has_one(start_outputs, plain_subscriber):
    outputs = start_outputs(receiver="x" * 256)
    slow = plain_subscriber(outputs.endpoint, rcvhwm=1, rcvbuf=4096)
    quick = plain_subscriber(outputs.endpoint)
    outputs.greet(lambda: slow.poll(0) and quick.poll(0))
    received = []
    for _ in range(24):  # past the queue, and the 4 MB that the kernel may hold
        for topic in ["detection"] * 500 + ["asp"]:
            outputs.send(topic)
        received += seqs(until(quick, "asp"))
    assert received == list(range(12_000))

    seen = []
    while not seen or seen[-1] < 12_000:
        if slow.poll(100):
            seen += seqs([msgpack.unpackb(slow.recv_multipart()[1])])
        else:
            outputs.send("detection")
    assert seen == sorted(seen) and len(seen) < 12_000


def test_only_the_asker_gets_the_answer(outputs, plain_subscriber):
    everything = plain_subscriber(outputs.endpoint)
    everything.subscribe("catch-up")
    outputs.greet(lambda: everything.poll(50))
    sent = [outputs.send("detection").model_dump() for _ in range(3)]
    topic, body = plain_subscriber(outputs.endpoint, "catch-up/run1/detection/1/").recv_multipart()
    assert (topic, msgpack.unpackb(body)) == (b"catch-up/run1/detection/1/", {"messages": sent[1:]})
    outputs.send("asp")
    assert seqs(until(everything, "asp")) == [0, 1, 2]


def test_bad_subscriptions_do_no_harm(outputs, plain_subscriber):
    good = plain_subscriber(outputs.endpoint)
    outputs.greet(lambda: good.poll(50))
    for prefix in (b"\xff" * 100_000, b"catch-up/../../x/detection/0/", b"catch-up/a/b/-1/"):
        plain_subscriber(outputs.endpoint, prefix)
    unknown = plain_subscriber(outputs.endpoint, "catch-up/other/nonsense/0/")
    assert msgpack.unpackb(unknown.recv_multipart()[1]) == {"messages": []}
    outputs.send("asp")
    assert seqs(until(good, "asp"), "asp") == [0]


def test_the_last_message_is_flushed_on_closing(outputs, plain_subscriber):
    socket = plain_subscriber(outputs.endpoint)
    outputs.greet(lambda: socket.poll(50))
    outputs.send("asp")
    outputs.close()
    assert seqs(until(socket, "asp"), "asp") == [0]


def test_a_client_without_the_key_gets_nothing(start_outputs, plain_subscriber, tmp_path):
    make_keys(tmp_path, ["console"])
    outputs = start_outputs(keys=tmp_path / "service")
    outputs.send("detection")
    client = tmp_path / "clients" / "console"
    server_key = zmq.auth.load_certificate(client / "service.key")[0]

    def curve(public, secret):
        return {"curve_serverkey": server_key, "curve_publickey": public, "curve_secretkey": secret}

    strangers = [
        plain_subscriber(outputs.endpoint, prefix, **options)
        for prefix in ("", "catch-up/run1/detection/0/")
        for options in ({}, curve(*zmq.curve_keypair()))
    ]
    keys = curve(*zmq.auth.load_certificate(client / "client.key_secret"))
    admitted = plain_subscriber(outputs.endpoint, **keys)
    outputs.greet(lambda: admitted.poll(50))
    assert plain_subscriber(outputs.endpoint, "catch-up/run1/detection/0/", **keys).poll(60_000)
    outputs.send("status")
    assert zmq.select(strangers, [], [], 0.5)[0] == []


@pytest.mark.parametrize("setting", [{"publish": "tcp://0.0.0.0:0"}, {"http": "0.0.0.0:0"}])
def test_an_open_port_must_be_asked_for(setting):
    with pytest.raises(BadInput, match="would be open to the network"):
        Outputs(**setting)


def test_a_busy_port_is_named_and_the_other_is_released(outputs, tmp_path):
    with pytest.raises(BadInput, match=f"{outputs.endpoint}: address already in use"):
        Outputs(publish=outputs.endpoint)
    with pytest.raises(BadInput, match=f"{outputs.address}: address already in use"):
        Outputs(publish=f"ipc://{tmp_path}/messages", http=outputs.address)
    assert list(tmp_path.iterdir()) == []


def test_subscribers_that_come_and_go_disturb_nobody(outputs, plain_subscriber):
    stayers = []
    for number in range(200):
        visitor = plain_subscriber(outputs.endpoint, f"catch-up/run1/detection/{number}/")
        visitor.subscribe("")
        outputs.send("detection")
        visitor.poll(number % 3)
        if number % 10 == 0:
            stayers.append(plain_subscriber(outputs.endpoint, "status"))
        visitor.close(0)
    outputs.greet(lambda: all(socket.poll(0) for socket in stayers))
