"""Bind and connect ZeroMQ sockets: bounded, quick to close, and closed to strangers."""

import errno
import os
import re
import socket as os_socket
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import zmq

from lpiwatch.errors import BadInput
from lpiwatch.transport.access import Access

Options = Mapping[int, int | bytes]

_LOCAL_ONLY = Access()
_TCP = re.compile(r"tcp://(?P<host>\[[^\]]+\]|[^:/\s]+):(?P<port>\d{1,5}|\*)/?")
_MAX_IPC_PATH_BYTES = 107  # sun_path, less its terminator

# A cut link sends no reset, so both ends give a silent connection up after about five seconds.
# ZeroMQ's own heartbeats would also drop a peer whose queue is only full for a moment.
_NOTICE_A_CUT: Options = {
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 2,
    zmq.TCP_KEEPALIVE_INTVL: 1,
    zmq.TCP_KEEPALIVE_CNT: 3,
    zmq.TCP_MAXRT: 5000,
    zmq.CONNECT_TIMEOUT: 2000,
}


class Socket(zmq.Socket):
    """Owns its context, so that closing it flushes it and leaves no thread or file behind."""

    cleanup: ExitStack
    events: zmq.Socket  # readable when `next_event` has an answer, if events were asked for

    def next_event(self) -> int:
        # Two bytes of event and four of detail; zmq.utils.monitor would import asyncio for this.
        return int.from_bytes(self.events.recv_multipart()[0][:2], sys.byteorder)

    def close(self, linger: int | None = None) -> None:
        if not self.closed and "events" in vars(self):
            self.disable_monitor()
            self.events.close(0)
        super().close(linger)
        if not sys.is_finalizing():  # by then the authenticator's thread cannot answer
            self.cleanup.close()


def check_endpoint(endpoint: str, access: Access) -> None:
    """Raise what `bind` would for a malformed or unprotected endpoint, without binding it."""
    if (host := _tcp_host(endpoint)) is not None:
        access.check_bind(host, endpoint)


def bind(
    kind: int,
    endpoint: str,
    *,
    queue: int,
    access: Access = _LOCAL_ONLY,
    max_frame_bytes: int = 1 << 20,
    linger_s: float = 0.0,
    options: Options | None = None,
    events: int = 0,
) -> Socket:
    """Listen at `endpoint`, holding at most `queue` messages per peer and direction."""
    check_endpoint(endpoint, access)

    def attach(socket: Socket) -> None:
        _watch(socket, events)
        if endpoint.startswith("tcp://"):
            if access.keys is not None:
                _admit_only_known_clients(socket, access)
            # ZeroMQ binds addresses and interfaces, never host names.
            socket.bind(re.sub(r"(?i)//localhost:", "//127.0.0.1:", endpoint.rstrip("/")))
        else:
            if not endpoint.startswith("ipc://@"):
                _listen_privately(socket, Path(endpoint.removeprefix("ipc://")))
            socket.bind(endpoint)

    return _open(kind, endpoint, queue, max_frame_bytes, linger_s, options, "listen at", attach)


def connect(
    kind: int,
    endpoint: str,
    *,
    queue: int,
    access: Access = _LOCAL_ONLY,
    max_frame_bytes: int = 1 << 20,
    linger_s: float = 0.0,
    options: Options | None = None,
    events: int = 0,
) -> Socket:
    """Connect to `endpoint` whenever it is there, now or later."""

    def attach(socket: Socket) -> None:
        _watch(socket, events)
        if endpoint.startswith("tcp://"):
            if access.keys is not None:
                _present_key(socket, access)
            socket.connect(endpoint.rstrip("/"))
        else:
            socket.connect(endpoint)

    return _open(kind, endpoint, queue, max_frame_bytes, linger_s, options, "connect to", attach)


def _tcp_host(endpoint: str) -> str | None:
    """Return the host of a tcp endpoint, or None for an ipc one."""
    if (match := _TCP.fullmatch(endpoint)) and (match["port"] == "*" or int(match["port"]) < 65536):
        return match["host"]
    path = endpoint.removeprefix("ipc://")
    if path in ("", endpoint):
        raise BadInput(f"{endpoint!r} is no endpoint: write tcp://HOST:PORT or ipc://PATH")
    if len(os.fsencode(path)) > _MAX_IPC_PATH_BYTES:
        raise BadInput(f"{endpoint}: an ipc path has at most {_MAX_IPC_PATH_BYTES} bytes")
    return None


def _open(
    kind: int,
    endpoint: str,
    queue: int,
    max_frame_bytes: int,
    linger_s: float,
    options: Options | None,
    verb: str,
    attach: Callable[[Socket], None],
) -> Socket:
    settings: dict[int, int | bytes] = {
        zmq.SNDHWM: queue,
        zmq.RCVHWM: queue,
        zmq.MAXMSGSIZE: max_frame_bytes,
        zmq.LINGER: round(linger_s * 1000),
    }
    if (host := _tcp_host(endpoint)) is not None:
        settings |= {**_NOTICE_A_CUT, zmq.IPV6: host.startswith("[")}
    context = zmq.Context()
    socket = Socket(context, kind)
    socket.cleanup = ExitStack()
    socket.cleanup.callback(context.term)
    with ExitStack() as on_failure:
        on_failure.callback(socket.close, 0)
        for option, value in {**settings, **(options or {})}.items():
            socket.set(option, value)
        try:
            attach(socket)
        except (zmq.ZMQError, OSError) as error:
            cause = os.strerror(error.errno or errno.EINVAL).lower()
            if error.errno in (errno.ENODEV, errno.EADDRNOTAVAIL):
                cause = "this machine has no such address"
            about = f" ({name})" if (name := getattr(error, "filename", None)) else ""
            raise BadInput(f"cannot {verb} {endpoint}: {cause}{about}") from None
        on_failure.pop_all()
    return socket


def _watch(socket: Socket, events: int) -> None:
    if events:
        socket.events = socket.get_monitor_socket(events)


def _listen_privately(socket: Socket, path: Path) -> None:
    """Make the socket file ourselves. ZeroMQ would delete whatever is there, even in use."""
    if path.is_socket():
        with os_socket.socket(os_socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:  # left by a killed process
                path.unlink()
    elif path.exists():
        raise FileExistsError(errno.EEXIST, "")
    with os_socket.socket(os_socket.AF_UNIX) as listener:
        listener.bind(str(path))
        path.chmod(0o600)  # nobody can connect before `listen`, so there is no gap
        listener.listen(128)
        socket.cleanup.callback(_remove, path.absolute(), path.stat().st_ino)
        socket.set(zmq.USE_FD, listener.detach())


def _remove(path: Path, inode: int) -> None:
    with suppress(FileNotFoundError):
        if path.stat().st_ino == inode:
            path.unlink()


def _admit_only_known_clients(socket: Socket, access: Access) -> None:
    from zmq.auth.thread import ThreadAuthenticator  # brings in asyncio, which few runs need

    from lpiwatch.transport import keys

    secret = access.key_file(keys.SERVICE_SECRET)
    socket.curve_secretkey = keys.secret_key(secret)
    socket.curve_server = True
    # Without these two, ZeroMQ admits every client key if the authenticator is gone.
    socket.zap_domain = b"lpiwatch"
    with suppress(zmq.ZMQError):  # a draft option, which some builds lack
        socket.set(zmq.ZAP_ENFORCE_DOMAIN, 1)
    authenticator = ThreadAuthenticator(socket.context)
    authenticator.configure_curve_callback("lpiwatch", keys.AllowedClients(secret.parent))
    authenticator.start()
    socket.cleanup.callback(authenticator.stop)


def _present_key(socket: Socket, access: Access) -> None:
    from lpiwatch.transport import keys

    own = access.key_file(keys.CLIENT_SECRET)
    socket.curve_publickey = keys.public_key(own)
    socket.curve_secretkey = keys.secret_key(own)
    socket.curve_serverkey = keys.public_key(access.key_file(keys.SERVICE_PUBLIC))
