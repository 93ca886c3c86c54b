"""What all live receivers share: the reading loop, and their addresses."""

import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.sources.base import Source
from lpiwatch.sources.batching import Batcher
from lpiwatch.sources.live.holes import HoleCheck
from lpiwatch.sources.refusals import Refused, count_refusal
from lpiwatch.sources.timeline import Timeline

_IDLE_S = 0.25
_GIVE_UP_S = 1.0  # on finding out whether the last silence left a hole
_HOLD_S = 0.01  # the most latency that joining small blocks may add


class Receiver(Source):
    live = True

    def __init__(self, name: str, timeline: Timeline) -> None:
        super().__init__(name)
        self._timeline = timeline

    @abstractmethod
    def read(self, wait_s: float) -> Iterable[Block]:
        """Return what arrives within about `wait_s`, in memory of its own, or raise Refused."""

    def blocks(self) -> Iterator[Block | None]:
        holes, batcher = HoleCheck(self._timeline), Batcher()
        heard_s = yielded_s = time.monotonic()
        while True:
            placed: list[Block] = []
            try:
                for block in self.read(_HOLD_S if batcher else _IDLE_S):
                    heard_s = time.monotonic()
                    placed += holes.add(block, heard_s)
            except Refused as refusal:
                count_refusal(self.rejected, refusal)
            now_s = time.monotonic()
            if now_s - heard_s > _GIVE_UP_S:
                placed += holes.release()
            ready = [joined for block in placed for joined in batcher.add(block)]
            if now_s - yielded_s >= _HOLD_S:
                ready += batcher.flush()
            if ready or now_s - yielded_s >= _IDLE_S * 0.9:
                yield from ready if ready else (None,)
                yielded_s = now_s


def host_and_port(url: str, default_port: int) -> tuple[str, int]:
    """Read `scheme://HOST:PORT`, where either part may be left out."""
    scheme, _, rest = url.partition("://")
    try:
        parts = urlsplit(f"//{rest}")  # "rtl_tcp" is no legal scheme
        if parts.query or parts.fragment or parts.username or parts.path.strip("/"):
            raise ValueError
        (parts.hostname or "").encode("idna")
        return parts.hostname or "127.0.0.1", default_port if parts.port is None else parts.port
    except ValueError:
        raise BadInput(
            f"{url}: write {scheme}://HOST:PORT, and give the tuning with --rate and --frequency"
        ) from None
