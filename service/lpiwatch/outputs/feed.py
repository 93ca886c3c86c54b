"""One service's messages as maps: in order, each once, with gaps filled or reported."""

import heapq
import logging
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import msgpack
import zmq

from lpiwatch.outputs.text import Map, json_line
from lpiwatch.pipeline.messages import FORMAT_VERSION, TOPICS
from lpiwatch.transport.access import Access
from lpiwatch.transport.sockets import connect

SILENT_AFTER_S = 5.0  # `status` comes each second
ANSWER_TIMEOUT_S = 5.0
ASK_AGAIN_AFTER_S = 30.0  # a relay, say, never answers, and must not hold up what does come
RECONNECT_AFTER_S = 15.0  # ZeroMQ never reconnects by itself after an oversized frame
MAX_FRAME_BYTES = 1 << 23

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Missed:
    """Messages that did not arrive, and that the service could not send again.

    Without `of`, the run's end was not seen, so what it sent last cannot be known.
    """

    endpoint: str
    run: str
    of: str | None = None  # their topic
    first_seq: int | None = None
    count: int | None = None
    topic: Literal["missed"] = "missed"


@dataclass(frozen=True, slots=True)
class Silent:
    """Nothing has come from a service for a while. It is said once for each silence."""

    endpoint: str
    seconds: float
    topic: Literal["silent"] = "silent"


@dataclass(slots=True)
class Position:
    """How far a subscriber has come in a run."""

    run: str
    next_seq: dict[str, int] = field(default_factory=dict)  # by topic, once known
    ended: bool = False


class Feed:
    def __init__(
        self,
        endpoint: str,
        topics: Collection[str],
        access: Access,
        position: Position | None,
        from_start: bool,
    ) -> None:
        self.endpoint, self.position = endpoint, position
        self._topics = [topic for topic in TOPICS if topic in topics]
        self._access, self._from_start = access, from_start
        self._opened_at = self._heard_at = self._connected_at = time.monotonic()
        self._said_silent = False
        self._no_requests_until = 0.0
        self.socket = self._subscribe(*self._topics, "status")

    @property
    def ended(self) -> bool:
        return self.position is not None and self.position.ended

    def close(self) -> None:
        self.socket.close()

    def check_silence(self) -> Silent | None:
        """Call this while nothing waits on the socket, which it may replace."""
        now = time.monotonic()
        if now - max(self._heard_at, self._connected_at) > RECONNECT_AFTER_S:
            self.socket.close()
            self.socket, self._connected_at = self._subscribe(*self._topics, "status"), now
        if self._said_silent or self.ended or now - self._heard_at < SILENT_AFTER_S:
            return None
        self._said_silent = True
        return Silent(self.endpoint, now - self._heard_at)

    def receive(self) -> Iterator[Map | Missed]:
        """Take one message from the socket, and yield it after any that were missed before it."""
        message = _unpack(self.socket.recv_multipart())
        if not _is_message(message):
            topic = message.get("topic")
            if not isinstance(topic, str) or topic in TOPICS:  # newer topics are no fault
                log.warning("%s sent a message of an unknown format", self.endpoint)
            return
        self._heard_at, self._said_silent = time.monotonic(), False
        if self.position is None or self.position.run != message["run"]:
            yield from self._change_run(message)
        assert self.position is not None
        position = self.position
        due = {**message.get("next_seq", {}), message["topic"]: message["seq"]}
        due = {topic: seq for topic, seq in due.items() if topic in self._topics}
        position.next_seq = due | position.next_seq  # a new topic is followed from here
        if any(position.next_seq[topic] < seq for topic, seq in due.items()):
            yield from self._catch_up(position, due, message["published"])
        yield from self._deliver(position, message)

    def _change_run(self, first: Map) -> Iterator[Map | Missed]:
        before = self.position
        self._no_requests_until = 0.0
        if before is not None and not before.ended:
            yield from self._catch_up(before, {}, None)
            yield Missed(self.endpoint, before.run)
        whole = self._from_start or before is not None or self._began_after_us(first)
        self.position = Position(first["run"], dict.fromkeys(self._topics if whole else (), 0))

    def _began_after_us(self, first: Map) -> bool:
        """Whether the run is younger than this subscription. The two clocks need not agree."""
        waited_s = time.monotonic() - self._opened_at
        if waited_s < 1.5:  # no longer than a running service takes, so there is no need to ask
            return (first["topic"], first["seq"]) == ("status", 0)
        earliest = next(self._fetch(first["run"], "status", 0), first)
        age = datetime.fromisoformat(first["published"]) - datetime.fromisoformat(
            earliest["published"]
        )
        return earliest["seq"] == 0 and age.total_seconds() <= waited_s

    def _catch_up(
        self, position: Position, due: dict[str, int], until: str | None
    ) -> Iterator[Map | Missed]:
        """Fetch each topic up to its `due` seq or, without one, up to the time `until`."""

        def missing(topic: str, first_seq: int) -> Iterator[Map]:
            if first_seq < due.get(topic, first_seq + 1):
                for message in self._fetch(position.run, topic, first_seq):
                    if topic in due:
                        if message["seq"] >= due[topic]:
                            return
                    elif until is not None and message["published"] > until:
                        return
                    yield message

        topics = [
            missing(topic, seq) for topic, seq in position.next_seq.items() if topic in self._topics
        ]
        for message in heapq.merge(*topics, key=lambda message: message["published"]):
            yield from self._deliver(position, message)
        for topic, seq in due.items():
            yield from self._skip_to(position, topic, seq)

    def _deliver(self, position: Position, message: Map) -> Iterator[Map | Missed]:
        topic, seq = message["topic"], message["seq"]
        position.ended |= message.get("final") is True
        if topic in self._topics and seq >= position.next_seq[topic]:
            yield from self._skip_to(position, topic, seq)
            position.next_seq[topic] = seq + 1
            yield message

    def _skip_to(self, position: Position, topic: str, seq: int) -> Iterator[Missed]:
        if (first_seq := position.next_seq[topic]) < seq:
            position.next_seq[topic] = seq
            yield Missed(self.endpoint, position.run, topic, first_seq, seq - first_seq)

    def _fetch(self, run: str, topic: str, first_seq: int) -> Iterator[Map]:
        while True:
            answer = self._request(f"catch-up/{run}/{topic}/{first_seq}/").get("messages")
            listed = answer if isinstance(answer, list) else []
            page = [m for m in listed if _is_message(m) and m["topic"] == topic]
            if not page or page[-1]["seq"] < first_seq:
                return
            yield from page
            first_seq = page[-1]["seq"] + 1

    def _request(self, request: str) -> Map:
        """Ask on a connection of its own, since the main one may be full."""
        if time.monotonic() < self._no_requests_until:
            return {}
        with (
            self._subscribe(request) as socket,
            socket.get_monitor_socket(zmq.EVENT_CONNECT_RETRIED) as refused,
        ):
            ready, _, _ = zmq.select([socket, refused], [], [], ANSWER_TIMEOUT_S)
            socket.disable_monitor()
            if socket in ready:
                return _unpack(socket.recv_multipart())
        self._no_requests_until = time.monotonic() + (1 if ready else ASK_AGAIN_AFTER_S)
        return {}

    def _subscribe(self, *topics: str) -> zmq.Socket:
        socket = connect(
            zmq.SUB, self.endpoint, queue=2000, access=self._access, max_frame_bytes=MAX_FRAME_BYTES
        )
        for topic in set(topics):
            socket.subscribe(topic)
        return socket


def _unpack(frames: list[bytes]) -> Map:
    try:
        unpacked = msgpack.unpackb(frames[-1], max_array_len=10_000, max_map_len=10_000)
        json_line(unpacked)  # msgpack nests deeper than Python can follow
    except (ValueError, TypeError, RecursionError):
        return {}
    return unpacked if isinstance(unpacked, dict) else {}


def _is_message(message: Any) -> bool:
    """Check the fields that ordering rests on."""
    match message:
        case {"topic": str(topic), "v": v, "run": str(), "seq": int(), "published": str(when)}:
            due = message.get("next_seq", {})
            try:
                in_utc = datetime.fromisoformat(when).tzinfo is not None
            except ValueError:
                return False
            counts = isinstance(due, dict) and all(isinstance(n, int) for n in due.values())
            return topic in TOPICS and v == FORMAT_VERSION and in_utc and counts
    return False
