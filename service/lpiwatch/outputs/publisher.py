"""The ZeroMQ publisher. The same socket answers requests for missed messages."""

import logging
import re
import select
import threading
from concurrent.futures import ThreadPoolExecutor

import msgpack
import zmq

from lpiwatch.outputs.archive import Archive
from lpiwatch.outputs.text import Map
from lpiwatch.pipeline.messages import TOPICS
from lpiwatch.transport.access import Access
from lpiwatch.transport.sockets import bind

QUEUE_MESSAGES = 2000  # per subscriber; past it, that subscriber alone misses messages
MAX_OPEN_REQUESTS = 128
_CATCH_UP = re.compile(rb"catch-up/([\w.-]{1,64})/(\w{1,32})/(\d{1,18})/")
_SUBSCRIBE = b"\x01"

log = logging.getLogger(__name__)


class Publisher:
    """Never waits for a subscriber.

    Subscriptions are granted by hand. One to a prefix becomes one to each topic that it matches,
    so a subscriber to everything never receives the answers to other subscribers' requests.
    """

    def __init__(self, endpoint: str, access: Access, archive: Archive) -> None:
        self._socket = bind(
            zmq.XPUB,
            endpoint,
            queue=QUEUE_MESSAGES,
            access=access,
            max_frame_bytes=4096,  # only handshakes and subscriptions come in
            linger_s=1.0,
            options={zmq.XPUB_MANUAL: 1},
        )
        self.endpoint = self._socket.get_string(zmq.LAST_ENDPOINT)
        self._archive = archive
        self._lock = threading.Lock()  # a socket takes one thread at a time
        self._closing = threading.Event()
        self._request_slots = threading.Semaphore(MAX_OPEN_REQUESTS)
        self._searcher = ThreadPoolExecutor(1, "catch-up")
        self._listener = threading.Thread(
            target=self._listen, args=(self._socket.fileno(),), name="publisher", daemon=True
        )
        self._listener.start()

    def publish(self, message: Map) -> None:
        packed = msgpack.packb(message)
        self._archive.add(message["topic"], message["seq"], packed)
        self._send(message["topic"].encode(), packed)

    def close(self) -> None:
        with self._lock:
            self._closing.set()
        self._searcher.shutdown(wait=False, cancel_futures=True)
        self._listener.join()
        self._socket.close()

    def _send(self, topic: bytes, body: bytes) -> None:
        with self._lock:
            if not self._closing.is_set():
                self._socket.send_multipart([topic, body])
                self._take_subscriptions()  # sending may have used up the listener's wake-up

    def _listen(self, descriptor: int) -> None:
        wake_up = select.poll()
        wake_up.register(descriptor, select.POLLIN)
        while True:
            with self._lock:
                if self._closing.is_set():
                    return
                more = self._take_subscriptions()
            wake_up.poll(1 if more else 200)

    def _take_subscriptions(self) -> bool:
        """Take a few, so that a flood of them cannot hold up publishing. True if more wait."""
        for _ in range(64):
            if not self._socket.poll(0):
                return False
            frame = self._socket.recv()
            subscribing, prefix = frame[:1] == _SUBSCRIBE, frame[1:]
            if request := _CATCH_UP.fullmatch(prefix):
                self._socket.set(zmq.SUBSCRIBE if subscribing else zmq.UNSUBSCRIBE, prefix)
                if subscribing and self._request_slots.acquire(blocking=False):
                    self._searcher.submit(self._answer, request)
            elif subscribing:  # never undone: a subscriber's own socket drops what it has left
                for topic in map(str.encode, TOPICS):
                    if topic.startswith(prefix):
                        self._socket.set(zmq.SUBSCRIBE, topic)
        return True

    def _answer(self, request: re.Match[bytes]) -> None:
        run, topic, first_seq = (part.decode() for part in request.groups())
        try:
            messages = self._archive.page(run, topic, int(first_seq))
            self._send(request[0], msgpack.packb({"messages": messages}))
        except OSError as error:
            log.warning("cannot read the journal for a subscriber: %s", error)
        finally:
            self._request_slots.release()
