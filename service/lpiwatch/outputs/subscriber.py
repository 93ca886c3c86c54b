"""A typed subscriber to one or more running services."""

import copy
import logging
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import zmq
from pydantic import ValidationError

from lpiwatch.errors import BadInput
from lpiwatch.outputs.feed import Feed, Missed, Position, Silent
from lpiwatch.outputs.text import Map
from lpiwatch.pipeline.messages import TOPICS, Message
from lpiwatch.settings import DEFAULT_PUBLISH
from lpiwatch.transport.access import Access

__all__ = ["Missed", "Position", "Silent", "Subscriber", "subscribe"]

_TICK_S = 0.25

log = logging.getLogger(__name__)

Received = Message | Missed | Silent


class Subscriber:
    """Iterate over it for messages and notices. It reconnects and catches up by itself."""

    def __init__(self, feeds: list[Feed], until_end: bool = False) -> None:
        self._feeds, self._until_end = feeds, until_end
        self._events = self._poll()
        self.endpoints = [feed.endpoint for feed in feeds]

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Received:
        for event in self.events():
            if event is not None:
                return event[1]
        raise StopIteration

    def receive(self, timeout_s: float) -> Received | None:
        """Return the next message or notice, or None after about `timeout_s`."""
        deadline = time.monotonic() + timeout_s
        for event in self.events():
            if event is not None:
                return event[1]
            if time.monotonic() >= deadline:
                break
        return None

    def events(self) -> Iterator[tuple[str, Received, Map | None] | None]:
        """Yield the endpoint, what came and its map as sent; or None in a quiet quarter second."""
        return self._events

    @property
    def positions(self) -> dict[str, Position]:
        """By endpoint. Give them to a later `subscribe` as `since`, and it goes on from here."""
        return {f.endpoint: copy.deepcopy(f.position) for f in self._feeds if f.position}

    def close(self) -> None:
        self._events = iter(())
        for feed in self._feeds:
            feed.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _poll(self) -> Iterator[tuple[str, Received, Map | None] | None]:
        while not (self._until_end and all(feed.ended for feed in self._feeds)):
            ready, _, _ = zmq.select([feed.socket for feed in self._feeds], [], [], _TICK_S)
            for feed in self._feeds:
                if feed.socket.poll(0):
                    for item in feed.receive():
                        if isinstance(item, Missed):
                            yield feed.endpoint, item, None
                        else:
                            yield feed.endpoint, _typed(item, feed.endpoint), item
                elif silent := feed.check_silence():
                    yield feed.endpoint, silent, None
            if not ready:
                yield None


def _typed(message: Map, endpoint: str) -> Message | Missed:
    try:
        return TOPICS[message["topic"]].model_validate(message)
    except ValidationError as error:
        field = error.errors()[0]["loc"][0]
        log.warning("%s sent a %s message with a bad `%s`", endpoint, message["topic"], field)
        return Missed(endpoint, message["run"], message["topic"], message["seq"], 1)


def subscribe(
    *endpoints: str,
    topics: Collection[str] | None = None,
    keys: str | Path | None = None,
    since: Mapping[str, Position] | None = None,
    from_start: bool = False,
    until_end: bool = False,
) -> Subscriber:
    """Follow services from now on, by default the one on this machine.

    `keys` is a client's folder from `lpiwatch keys`. `since` takes an earlier subscriber's
    `positions`, and `from_start` asks for the whole run. With `until_end`, iteration stops when
    every service has sent its last message; without it, the next run is awaited.
    """
    wanted = [topics] if isinstance(topics, str) else list(TOPICS if topics is None else topics)
    if unknown := [topic for topic in wanted if topic not in TOPICS]:
        raise BadInput(f"there is no topic {unknown[0]!r}, only {', '.join(TOPICS)}")
    access = Access(Path(keys).expanduser() if keys is not None else None)
    feeds = []
    with ExitStack() as on_failure:
        for endpoint in dict.fromkeys(endpoints or [DEFAULT_PUBLISH]):
            position = copy.deepcopy((since or {}).get(endpoint))
            feeds.append(Feed(endpoint, wanted, access, position, from_start))
            on_failure.callback(feeds[-1].close)
        on_failure.pop_all()
    return Subscriber(feeds, until_end)
