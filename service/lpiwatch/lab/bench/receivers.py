"""What each kind of live receiver costs the ingest stage, with a stand-in on loopback."""

import itertools
import socket
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import zmq

from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import SampleClock
from lpiwatch.iq.samples import Samples, from_complex, to_complex
from lpiwatch.lab.bench.plan import Plan, loop
from lpiwatch.lab.figure import Figure
from lpiwatch.lab.running import DEADLINE_S, RunningService, free_port
from lpiwatch.sources.live.iq_sender import IqSender
from lpiwatch.transport.access import Access

RATE_HZ = 2e6  # one that every kind can run at
PACKET_SAMPLES = 2000  # a jumbo frame
MESSAGE_SAMPLES = 8000  # about GNU Radio's buffer

# Given the loop's samples: the service's arguments, and what sends message n of the stream.
Sender = tuple[list[str], Callable[[int], Any]]


def vita49_packets(samples: Samples, loop_number: int) -> np.ndarray:
    """Return a row per data packet, each with a stream id and its place in the count."""
    payloads = samples[: len(samples) // PACKET_SAMPLES * PACKET_SAMPLES].astype(">i2")
    words = payloads.view(">u4").reshape(-1, PACKET_SAMPLES)
    counts = (loop_number * len(words) + np.arange(len(words))) % 16
    headers = np.stack([1 << 28 | counts << 16 | PACKET_SAMPLES + 2, np.ones_like(counts)], axis=1)
    return np.hstack([headers, words]).astype(">u4")


def _parts(samples: Samples) -> Callable[[int], Samples]:
    parts = samples.reshape(-1, MESSAGE_SAMPLES, 2)
    return lambda number: parts[number % len(parts)]


def _own(samples: Samples, stack: ExitStack) -> Sender:
    url, part, clock = f"tcp://127.0.0.1:{free_port()}", _parts(samples), SampleClock(RATE_HZ)
    sender = stack.enter_context(IqSender(url, Access(), lossless=True))
    return [url], lambda number: sender.send(Block(part(number), number * MESSAGE_SAMPLES, clock))


def _gnuradio(samples: Samples, stack: ExitStack) -> Sender:
    sink = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.PUB))
    sink.linger, part = 0, _parts(from_complex(to_complex(samples)))
    port = sink.bind_to_random_port("tcp://127.0.0.1")
    return [f"gnuradio+tcp://127.0.0.1:{port}"], lambda number: sink.send(part(number).data)


def _rtl_tcp(samples: Samples, stack: ExitStack) -> Sender:
    server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    clients, part = list[socket.socket](), _parts(from_complex(to_complex(samples), np.uint8))

    def send(number: int) -> None:
        if not clients:
            clients.append(stack.enter_context(server.accept()[0]))
            clients[0].sendall(struct.pack(">4sII", b"RTL0", 5, 29))
        clients[0].sendall(part(number).data)

    return [f"rtl_tcp://127.0.0.1:{server.getsockname()[1]}"], send


def _vita49(samples: Samples, stack: ExitStack) -> Sender:
    udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    port, step = free_port(socket.SOCK_DGRAM), MESSAGE_SAMPLES // PACKET_SAMPLES
    packets = np.concatenate([vita49_packets(samples, number) for number in range(4)], dtype=">u4")

    def send(number: int) -> None:
        for packet in packets[number * step % len(packets) :][:step]:
            udp.sendto(packet.data, ("127.0.0.1", port))

    return [f"vita49://127.0.0.1:{port}", "--datatype", "ci16_be"], send


def _cost(plan: Plan, name: str, kind: Callable[[Samples, ExitStack], Sender]) -> Figure:
    count = round(max(3, plan.seconds / 6) * RATE_HZ / MESSAGE_SAMPLES)
    with ExitStack() as stack:
        arguments, send = kind(loop(RATE_HZ), stack)
        service = stack.enter_context(RunningService(plan.folder, *arguments, "--rate", RATE_HZ))
        service.wait_until(lambda: service.status)
        (ingest,) = service.stages("ingest")
        began, numbers = time.monotonic(), itertools.count()

        def send_next() -> None:
            due_s = (number := next(numbers)) * MESSAGE_SAMPLES / RATE_HZ
            time.sleep(max(0, began + due_s - time.monotonic()))
            send(number)

        while not service.status["samples_processed"] and time.monotonic() < began + DEADLINE_S:
            send_next()
        cpu_s = sum(ingest.cpu_times()[:2])
        for _ in range(count):
            send_next()
        share = (sum(ingest.cpu_times()[:2]) - cpu_s) * RATE_HZ / (count * MESSAGE_SAMPLES)
        service.stop()
    processed = service.status["samples_processed"] / (next(numbers) * MESSAGE_SAMPLES)
    work, note = f"{name}:// at {RATE_HZ / 1e6:g} MS/s: ingest", f"{processed:.1%} processed"
    return Figure(work, 100 * share, "% core", note, processed < 0.9)


def receivers(plan: Plan) -> Iterator[Figure]:
    kinds = {"tcp": _own, "gnuradio+tcp": _gnuradio, "rtl_tcp": _rtl_tcp, "vita49": _vita49}
    return (_cost(plan, name, kind) for name, kind in kinds.items())
