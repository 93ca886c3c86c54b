"""CURVE keys in ZeroMQ's certificate format, in flat folders that fit a Kubernetes Secret."""

import logging
import re
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

import zmq.auth

from lpiwatch.errors import BadInput
from lpiwatch.transport.access import TOKEN_FILE

SERVICE_PUBLIC = "service.key"
SERVICE_SECRET = "service.key_secret"
CLIENT_SECRET = "client.key_secret"
_CLIENT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}")
_KEY = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")  # 32 bytes in Z85

log = logging.getLogger(__name__)


def make_keys(folder: Path, clients: Iterable[str]) -> list[Path]:
    """Add whatever is missing under `folder`, replace nothing, and return the new folders."""
    names = list(clients)
    for name in names:
        if not _CLIENT_NAME.fullmatch(name):
            raise BadInput(f"a client's name takes letters, digits and _.- only, not {name!r}")
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / ".gitignore").write_text("*\n")  # keys are often made inside a checkout
    made = []
    service = folder / "service"
    if not (service / SERVICE_SECRET).exists():
        _new_pair(service, "service")
        (service / TOKEN_FILE).write_text(secrets.token_urlsafe(32))
        made.append(service)
    for name in names:
        client = folder / "clients" / name
        if not (client / CLIENT_SECRET).exists():
            _new_pair(client, "client").replace(service / f"client-{name}.key")
            for shared in (SERVICE_PUBLIC, TOKEN_FILE):
                shutil.copy(service / shared, client)
            made.append(client)
    for new in made:
        for path in new.iterdir():
            path.chmod(0o600)
    return made


def _new_pair(folder: Path, stem: str) -> Path:
    """Write a key pair in a folder that only its owner can enter. Return the public file."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    return Path(zmq.auth.create_certificates(folder, stem)[0])


def _load(path: Path, which: int) -> bytes:
    try:
        key = zmq.auth.load_certificate(path)[which]
    except (ValueError, IndexError):
        key = None
    if key is None or not _KEY.fullmatch(key):
        raise BadInput(f"{path} holds no CURVE {('public', 'secret')[which]} key")
    return key


def public_key(path: Path) -> bytes:
    return _load(path, 0)


def secret_key(path: Path) -> bytes:
    return _load(path, 1)


class AllowedClients:
    """Reads the folder at each handshake, so that a key comes or goes without a restart."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def callback(self, domain: str, key: bytes) -> bool:
        for path in self._folder.glob("client-*.key"):
            try:
                if public_key(path) == key:
                    return True
            except (BadInput, OSError) as error:  # one bad file must not lock everyone out
                log.warning("%s", error)
        return False
