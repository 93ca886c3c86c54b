import socket as os_socket
import stat
import threading

import pytest
import zmq

from lpiwatch.errors import BadInput
from lpiwatch.transport.access import Access, is_loopback
from lpiwatch.transport.keys import make_keys
from lpiwatch.transport.sockets import bind, check_endpoint, connect

ANY_PORT = "tcp://127.0.0.1:0"
PATIENCE_MS = 30_000


@pytest.fixture
def keys(tmp_path):
    make_keys(tmp_path / "keys", ["console", "roof"])
    return tmp_path / "keys"


def is_admitted(server, access):
    """Whether a client gets a message. A refusal is seen in the handshake, not by waiting."""
    endpoint = server.last_endpoint.decode()
    events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
    with connect(zmq.PULL, endpoint, queue=1, access=access, events=events) as client:
        assert client.events.poll(PATIENCE_MS)
        if client.next_event() == zmq.EVENT_DISCONNECTED:
            assert not server.poll(0, zmq.POLLOUT)  # the server has nobody to send to
            return False
        server.send(b"secret")
        return bool(client.poll(PATIENCE_MS)) and client.recv() == b"secret"


def test_a_busy_port_is_named():
    with bind(zmq.PUB, ANY_PORT, queue=1) as first:
        endpoint = first.last_endpoint.decode()
        with pytest.raises(BadInput, match=f"{endpoint}: address already in use"):
            bind(zmq.PUB, endpoint, queue=1)


def test_an_ipc_path_is_private_not_stolen_and_removed(tmp_path):
    path = tmp_path / "s"
    with bind(zmq.PULL, f"ipc://{path}", queue=1) as first:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        with pytest.raises(BadInput, match="already in use"):
            bind(zmq.PULL, f"ipc://{path}", queue=1)
        with connect(zmq.PUSH, f"ipc://{path}", queue=1, linger_s=30) as sender:
            sender.send(b"still mine")
        assert first.poll(PATIENCE_MS)
        assert first.recv() == b"still mine"
    assert not path.exists()


def test_a_stale_socket_file_is_replaced_but_no_other_file(tmp_path):
    with os_socket.socket(os_socket.AF_UNIX) as killed:
        killed.bind(str(tmp_path / "stale"))
    bind(zmq.PULL, f"ipc://{tmp_path}/stale", queue=1).close()
    (tmp_path / "notes").write_text("keep")
    with pytest.raises(BadInput, match="file exists"):
        bind(zmq.PULL, f"ipc://{tmp_path}/notes", queue=1)
    assert (tmp_path / "notes").read_text() == "keep"


@pytest.mark.parametrize(
    "endpoint", ["5555", "tcp://127.0.0.1", "tcp://127.0.0.1:70000", "ipc://", "ipc://" + "x" * 108]
)
def test_a_malformed_endpoint_is_refused(endpoint):
    with pytest.raises(BadInput):
        connect(zmq.SUB, endpoint, queue=1)


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "eth0", "192.0.2.1", "localhost.test"])
def test_the_network_needs_keys_or_consent(host, keys):
    assert not is_loopback(host)
    with pytest.raises(BadInput, match=r"--keys.*--open"):
        check_endpoint(f"tcp://{host}:5555", Access())
    check_endpoint(f"tcp://{host}:5555", Access(open=True))
    check_endpoint(f"tcp://{host}:5555", Access(keys / "service"))


def test_bind_applies_that_rule():
    with pytest.raises(BadInput, match="--open"):
        bind(zmq.PUB, "tcp://*:0", queue=1)
    bind(zmq.PUB, "tcp://localhost:0", queue=1).close()


def test_only_listed_clients_get_anything(keys, tmp_path):
    make_keys(tmp_path / "other", ["stranger"])
    stranger = tmp_path / "other/clients/stranger"
    (stranger / "service.key").write_bytes((keys / "service/service.key").read_bytes())
    threads = threading.active_count()
    with bind(zmq.PUSH, ANY_PORT, queue=1, access=Access(keys / "service", open=True)) as server:
        assert not is_admitted(server, Access())
        assert not is_admitted(server, Access(stranger))
        (keys / "service/client-roof.key").unlink()
        (keys / "service/client-broken.key").write_text("public-key\n")
        assert not is_admitted(server, Access(keys / "clients/roof"))
        assert is_admitted(server, Access(keys / "clients/console"))
    assert threading.active_count() == threads


def test_keys_are_private_and_never_replaced(keys):
    before = {path: path.read_bytes() for path in keys.glob("*/**/*") if path.is_file()}
    assert make_keys(keys, ["console", "new"]) == [keys / "clients/new"]
    assert all(path.read_bytes() == content for path, content in before.items())
    assert all(stat.S_IMODE(path.stat().st_mode) == 0o600 for path in before)
    assert Access(keys / "clients/new").token() == Access(keys / "service").token()
    with pytest.raises(BadInput, match="name"):
        make_keys(keys, ["../escape"])


def test_wrong_or_damaged_keys_are_named(keys):
    with pytest.raises(BadInput, match="DIR/service"):
        bind(zmq.PUB, ANY_PORT, queue=1, access=Access(keys))
    (keys / "service/service.key_secret").write_text("nonsense")
    with pytest.raises(BadInput, match="no CURVE secret key"):
        bind(zmq.PUB, ANY_PORT, queue=1, access=Access(keys / "service"))
    (keys / "service/http-token").write_text("\n")
    with pytest.raises(BadInput, match="16 or more"):
        Access(keys / "service").token()
