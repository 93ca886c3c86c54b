"""Who may reach a port: loopback, holders of a key, or everyone if the user says so."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path

from lpiwatch.errors import BadInput

TOKEN_FILE = "http-token"
MIN_TOKEN_LENGTH = 16


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach `host`. Other names may resolve to anything."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True, slots=True)
class Access:
    """`keys` is a folder made by `lpiwatch keys`. `open` allows ports that nothing protects."""

    keys: Path | None = None
    open: bool = False

    def check_bind(self, host: str, what: str) -> None:
        """Refuse to let other machines in by accident."""
        if self.keys is None and not self.open and not is_loopback(host):
            raise BadInput(
                f"{what} would be open to the network: give --keys (made by `lpiwatch keys`), "
                "or --open to let anyone in"
            )

    def key_file(self, name: str) -> Path:
        assert self.keys is not None
        path = self.keys / name
        if not path.is_file():
            raise BadInput(
                f"{path} is missing: after `lpiwatch keys DIR`, --keys takes DIR/service for "
                "`run`, and DIR/clients/NAME for `send` and `watch`"
            )
        return path

    def token(self) -> str | None:
        """Return the bearer token for HTTP, or None if there are no keys."""
        if self.keys is None:
            return None
        path = self.key_file(TOKEN_FILE)
        token = path.read_text("utf-8-sig", "replace").strip()
        if len(token) < MIN_TOKEN_LENGTH or not (token.isascii() and token.isprintable()):
            raise BadInput(f"{path} must hold {MIN_TOKEN_LENGTH} or more ASCII characters")
        return token
