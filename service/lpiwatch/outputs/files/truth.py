"""Score detections against truth annotations. docs/captures.md states the rules."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lpiwatch.errors import BadInput
from lpiwatch.outputs.files.annotations import GENERATOR
from lpiwatch.pipeline.messages import DetectionMessage, Message
from lpiwatch.pipeline.sink import DwellView, Sink
from lpiwatch.sources.base import Source
from lpiwatch.sources.captures.capture import Capture
from lpiwatch.sources.captures.sigmf import find_metadata
from lpiwatch.sources.captures.sigmf_metadata import Annotation, load_document, parse_annotations
from lpiwatch.sources.wrappers import parts_of

PRI_TOLERANCE = 0.01  # or one sample, if that is more
BAND_TOLERANCE = 0.02  # of the sample rate, beyond either edge


@dataclass(slots=True)
class Truth:
    """An annotation, placed in the stream, and how it has fared so far."""

    note: Annotation
    start: int
    end: int
    shift_hz: float = 0.0  # the file's own frequency at the stream's centre
    rate_hz: float = 0.0  # known once a dwell has touched it
    dwells: int = 0  # that it covers by half or more
    dwells_found: int = 0
    turns_found: set[int] = field(default_factory=set)

    def fits(self, found: DetectionMessage) -> bool:
        note = self.note
        if note.pri_s and found.pri_s:
            tolerance_s = max(PRI_TOLERANCE * note.pri_s, 1 / self.rate_hz)
            if abs(found.pri_s - note.pri_s) > tolerance_s:
                return False
        if found.offset_hz is None or note.freq_lower_edge is None or note.freq_upper_edge is None:
            return True
        margin_hz = BAND_TOLERANCE * self.rate_hz
        # Tools differ on whether edges are at RF or from the centre.
        return any(
            note.freq_lower_edge - margin_hz <= centre_hz <= note.freq_upper_edge + margin_hz
            for centre_hz in (found.frequency_hz, found.offset_hz + self.shift_hz)
            if centre_hz is not None
        )

    def observe(self, view: DwellView, found: bool) -> None:
        overlap = min(self.end, view.start + view.count) - max(self.start, view.start)
        if 2 * overlap >= view.count:
            self.dwells += 1
            self.dwells_found += found
        if found:
            self.turns_found.add(self._turn(max(view.start, self.start)))

    @property
    def _turn_s(self) -> float:
        """One turn of the slower antenna; 0 if both are fixed."""
        return max(self.note.scan_period_s or 0, self.note.own_scan_period_s or 0)

    def _turn(self, index: int) -> int:
        return int((index - self.start) // (self.rate_hz * self._turn_s)) if self._turn_s else 0

    def outcome(self, first: int, end: int) -> tuple[int, int]:
        """Return the chances taken and the chances, among the samples from `first` to `end`."""
        first, end = max(first, self.start), min(end, self.end)
        if first >= end:
            return 0, 0
        if not self.rate_hz:  # all its samples were lost
            return 0, 1
        if self._turn_s or self.dwells < 2:
            whole_turns = range(self._turn(first - 1) + 1, self._turn(end))
            if not whole_turns:
                return int(bool(self.turns_found)), 1
            return sum(turn in whole_turns for turn in self.turns_found), len(whole_turns)
        return self.dwells_found, self.dwells


@dataclass(frozen=True, slots=True)
class Score:
    found: int = 0
    chances: int = 0
    false_alarms: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(
            self.found + other.found,
            self.chances + other.chances,
            self.false_alarms + other.false_alarms,
        )

    @property
    def pd(self) -> float | None:
        return self.found / self.chances if self.chances else None

    def __str__(self) -> str:
        pd = "no truth" if self.pd is None else f"Pd {self.pd:.3f} ({self.found} of {self.chances})"
        return f"{pd}, {self.false_alarms} false alarm{'' if self.false_alarms == 1 else 's'}"


def load_truth(path: Path) -> dict[str, Any]:
    try:
        with (find_metadata(path) or path).open("rb") as file:
            document = load_document(file)
        if "annotations" not in document:
            raise BadInput("it has no annotations")
        parse_annotations(document)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return document


def place_truth(source: Source, document: dict[str, Any] | None) -> list[Truth]:
    """Place the annotations of `document`, or else each capture's own, in the stream."""
    parts = parts_of(source)
    if document is not None and len(parts) > 1:
        raise BadInput("joined files must each hold their own truth; leave out --truth-from")
    truths = []
    for shift, part in parts:
        own = part.layout.metadata if isinstance(part, Capture) else None
        try:
            notes = parse_annotations(document or own or {})
        except BadInput as error:
            raise BadInput(f"{part.name}: {error}") from None
        notes = [note for note in notes if note.generator != GENERATOR]
        for note in [note for note in notes if note.pri_s] or notes:
            truth = _placed(note, part)
            truth.start, truth.end = truth.start + shift, truth.end + shift
            truths.append(truth)
    return truths


def _placed(note: Annotation, part: Source) -> Truth:
    if not isinstance(part, Capture):
        count = 2**62 if note.sample_count is None else note.sample_count
        return Truth(note, note.sample_start, note.sample_start + count)
    first = max(0, note.sample_start - part.layout.index_offset)
    start = part.stream_index(first)
    if note.sample_count is None:  # to the end of its capture segment
        ends = (run.end // part.decimation for run in part.layout.runs)
        end = next((end for end in ends if end > start), 2**62)
    else:
        end = part.stream_index(first + max(1, note.sample_count) - 1) + 1
    return Truth(note, start, end, part.shift_hz)


class TruthSink(Sink):
    def __init__(self, truths: list[Truth]) -> None:
        self._truths = truths
        self._starts = np.array([truth.start for truth in truths], float)
        self._ends = np.array([truth.end for truth in truths], float)
        self._detections: list[DetectionMessage] = []
        self._span = (math.inf, 0)
        self._false_alarms = 0

    def message(self, message: Message) -> None:
        if isinstance(message, DetectionMessage):
            self._detections.append(message)

    def dwell(self, view: DwellView) -> None:
        end = view.start + view.count
        self._span = (min(self._span[0], view.start), end)
        unexplained = set(range(len(self._detections)))
        for number in np.flatnonzero((self._starts < end) & (self._ends > view.start)):
            truth = self._truths[number]
            truth.rate_hz = view.clock.rate_hz
            fitting = {k for k, found in enumerate(self._detections) if truth.fits(found)}
            truth.observe(view, bool(fitting))
            unexplained -= fitting
        self._false_alarms += len(unexplained)
        self._detections.clear()

    def by_label(self) -> dict[str, Score]:
        scores: dict[str, Score] = {}
        # With no dwell at all, every annotation is a miss.
        first, end = self._span if self._span[1] else (0, 2**63)
        for truth in self._truths:
            label = truth.note.label or "unlabelled"
            scores[label] = scores.get(label, Score()) + Score(*truth.outcome(int(first), end))
        return {label: score for label, score in scores.items() if score.chances}

    def score(self) -> Score:
        return sum(self.by_label().values(), Score(false_alarms=self._false_alarms))
