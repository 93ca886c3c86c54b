"""Follows one VITA 49 stream through its packets: tuning, order, loss and time."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lpiwatch.iq.block import Block, LossReason
from lpiwatch.iq.clock import NS_PER_S
from lpiwatch.iq.datatypes import Datatype, complex_datatype
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.refusals import Refused, count_refusal
from lpiwatch.sources.timeline import Timeline, Tuning
from lpiwatch.sources.vita49 import packets as vita
from lpiwatch.sources.vita49 import payload
from lpiwatch.sources.vita49.packets import Context, Prologue
from lpiwatch.sources.vita49.rows import MAX_ROWS, Rows, field, leading_run

MAX_STREAMS = 256
_COUNT_MODULUS = 16
_MAX_LATE_PACKETS = 64  # a stamp from further back means that the sender has started again
_MAX_OVERTAKEN = 3  # without stamps, a count from further back is taken for a loss

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Previous:
    """The last data packet that was used."""

    count: int
    stamp_ns: int | None
    samples: int
    duration_ns: float
    head: bytes
    since_gap: int  # in packets


def runs(packets: Rows, rejected: Counter[str] | None) -> Iterator[tuple[Prologue, Rows]]:
    """Split packets into runs with one prologue and trailer, and count those that are none."""
    while len(packets):
        try:
            prologue = Prologue.read(packets[0])
        except Refused as refusal:
            if rejected is not None:
                count_refusal(rejected, refusal)
            packets = packets[1:]
            continue
        shared = packets[:MAX_ROWS, : prologue.stamp_offset].copy()
        shared[:, 1] &= 0xF0  # the packet count
        length = leading_run(shared)
        if prologue.has_trailer:  # its low bits count context packets, which is nothing to us
            length = leading_run(
                field(packets[:length], packets.shape[1] - 4, ">u4")[:, None] >> 12
            )
        yield prologue, packets[:length]
        packets = packets[length:]


class Vita49Stream:
    """Takes the stream that the options name, or else the first that has data."""

    def __init__(self, options: SourceOptions, timeline: Timeline, rejected: Counter[str]) -> None:
        self._options = options
        self._given_datatype = complex_datatype(options.datatype) if options.datatype else None
        self._timeline = timeline
        self._rejected = rejected
        self._chosen = options.stream_id is not None
        self._stream_id = options.stream_id
        self._contexts: dict[int | None, Context] = {}
        self._byte_swapped: bool | None = None
        self._previous: _Previous | None = None
        self._others: set[int | None] = set()

    def accept(self, packets: Rows) -> Iterator[Block]:
        for prologue, run in runs(packets, self._rejected):
            try:
                if prologue.kind == vita.CONTEXT_TYPE:
                    self.note_context(prologue, run)
                elif self.is_ours(prologue):
                    yield from self._data(prologue, run)
            except Refused as refusal:
                count_refusal(self._rejected, refusal, len(run))

    def note_context(self, prologue: Prologue, run: Rows, only_first: bool = False) -> None:
        """Keep each stream's context; under None is the latest of any, for data without an id."""
        ids = [prologue.stream_id, None]
        if len(self._contexts) >= MAX_STREAMS and ids[0] not in (*self._contexts, self._stream_id):
            return
        for packet, key in itertools.product(run, ids):
            known = self._contexts.get(key, Context())
            if not (only_first and known.rate_hz and known.format_word):
                self._contexts[key] = known.updated(packet[prologue.payload].tobytes())

    def is_ours(self, prologue: Prologue) -> bool:
        if prologue.kind not in vita.DATA_TYPES or prologue.is_spectrum:
            return False
        if not self._chosen:
            self._chosen, self._stream_id = True, prologue.stream_id
        if prologue.stream_id == self._stream_id:
            return True
        if self._options.stream_id is None and len(self._others) < 8:
            if prologue.stream_id not in self._others:
                log.warning(
                    "reading VITA 49 stream %s, not %s; --stream-id chooses",
                    self._stream_id,
                    prologue.stream_id,
                )
            self._others.add(prologue.stream_id)
        return False

    @property
    def context(self) -> Context:
        return self._contexts.get(self._stream_id, Context())

    def describe(self) -> tuple[Tuning, Datatype]:
        """Return how to read the data packets, or raise Refused."""
        context, given = self.context, self._options
        rate_hz, datatype = given.rate_hz or context.rate_hz, self._given_datatype
        if datatype is None and context.format_word is not None:
            datatype = payload.payload_datatype(context.format_word)
        if rate_hz is None or datatype is None:
            flags = ["--rate"] * (rate_hz is None) + ["--datatype (ci16_be?)"] * (datatype is None)
            raise Refused(
                "no_context",
                "no VITA 49 context packet has described the samples; if none is sent, give "
                + " and ".join(flags),
            )
        frequency_hz = context.frequency_hz if given.frequency_hz is None else given.frequency_hz
        return Tuning(rate_hz, frequency_hz), datatype

    def _data(self, prologue: Prologue, run: Rows) -> Iterator[Block]:
        tuning, datatype = self.describe()
        payloads = run[:, prologue.payload]
        each = (8 * payloads.shape[1] - prologue.pad_bits) // (2 * datatype.bits)
        if each <= 0:
            raise vita.malformed("it has no samples")
        datatype = self._in_true_byte_order(datatype, payloads[0])
        trailer = int.from_bytes(run[0, -4:].tobytes()) if prologue.has_trailer else 0
        duration_ns = each * NS_PER_S / tuning.rate_hz
        counts = run[:, 1] % _COUNT_MODULUS
        stamps = prologue.stamps_ns(run, tuning.rate_hz)
        breaks = np.diff(counts) % _COUNT_MODULUS != 1
        # Under a rate that the user has overridden, stamps would show a loss at every packet.
        overridden = tuning.rate_hz != (self.context.rate_hz or tuning.rate_hz)
        stamped = prologue.has_fine_stamps and not overridden
        if stamped:
            steps = np.diff(stamps)
            breaks |= (np.abs(steps - duration_ns) > duration_ns / 2) & (steps != 0)
        edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(run)]
        for begin, end in itertools.pairwise(edges):
            # Late packets are refused one by one, as the next may be the one that is due.
            for first in range(begin, end):
                stamp_ns = int(stamps[first]) if stamped else None
                try:
                    missing = self._missing(int(counts[first]), stamp_ns, payloads[first])
                    break
                except Refused as refusal:
                    count_refusal(self._rejected, refusal)
            else:
                continue
            previous = self._previous
            if previous and stamp_ns == previous.stamp_ns:  # one stamp may serve a whole burst
                stamp_ns = None
            samples = payload.decode(payloads[first:end], datatype, each)
            yield from self._place(samples, tuning, trailer, missing, stamp_ns)
            self._previous = _Previous(
                count=int(counts[end - 1]),
                stamp_ns=int(stamps[end - 1]) if stamped else None,
                samples=each,
                duration_ns=duration_ns,
                head=payloads[end - 1, :64].tobytes(),
                since_gap=end - first + (0 if missing else previous.since_gap if previous else 16),
            )

    def _place(
        self,
        samples: np.ndarray,
        tuning: Tuning,
        trailer: int,
        missing: int,
        stamp_ns: int | None,
    ) -> Iterator[Block]:
        state = self.context.state
        if vita.indicator(vita.INVERTED, trailer, state):
            payload.mirror(samples)
        block = self._timeline.place(
            samples, tuning, missing=missing, stamp_ns=stamp_ns, stamp_jitters=True
        )
        invalid = vita.indicator(vita.VALID, trailer, state) is False
        if invalid or vita.indicator(vita.SAMPLE_LOSS, trailer):  # it does not say where
            reason: LossReason = "invalid" if invalid else "upstream"
            yield replace(block, samples=samples[:0])
            yield replace(block, samples=samples[:0], start=block.end, gap_reason=reason)
        else:
            yield block

    def _missing(self, count: int, stamp_ns: int | None, body: np.ndarray) -> int:
        """Return the samples lost before a packet, or raise Refused if it comes too late."""
        previous = self._previous
        if previous is None:
            return 0
        skipped = (count - previous.count - 1) % _COUNT_MODULUS
        if stamp_ns is None or previous.stamp_ns is None or stamp_ns == previous.stamp_ns:
            back = _COUNT_MODULUS - 1 - skipped
            repeated = back == 0 and body[:64].tobytes() == previous.head
            if repeated or (0 < back <= _MAX_OVERTAKEN and previous.since_gap <= _MAX_OVERTAKEN):
                raise _out_of_order()
            return skipped * previous.samples
        # The count wraps too soon to show a long loss; stamps do, but they jitter.
        by_stamp = (stamp_ns - previous.stamp_ns) / previous.duration_ns - 1
        whole = round(by_stamp)
        count_agrees = whole % _COUNT_MODULUS == skipped
        if whole >= 0:
            if count_agrees and by_stamp * previous.duration_ns < NS_PER_S:
                return whole * previous.samples
            self._timeline.interrupt()  # which measures the gap by the stamps, if it can be true
            return 0
        if count_agrees and whole >= -_MAX_LATE_PACKETS:
            raise _out_of_order()
        if skipped or whole < -_MAX_LATE_PACKETS:
            self._timeline.interrupt()
        return 0

    def _in_true_byte_order(self, datatype: Datatype, body: np.ndarray) -> Datatype:
        if self._given_datatype or datatype.name != "ci16_be":
            return datatype
        if self._byte_swapped is None:
            self._byte_swapped = payload.looks_byte_swapped(body)
            if self._byte_swapped:
                log.warning("the VITA 49 samples are little-endian; --datatype ci16_be overrides")
        return replace(datatype, big_endian=not self._byte_swapped)


def _out_of_order() -> Refused:
    return Refused("out_of_order", "refused a VITA 49 packet that was repeated or overtaken")
