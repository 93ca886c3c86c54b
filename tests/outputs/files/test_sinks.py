"""The testers' sinks, fed with made-up results so that each rule can be checked exactly."""

import base64
import csv
import json
import re
import struct
import zlib

import numpy as np
import pytest
import sigmf

from lpiwatch.detection.results import DISPLAY_BINS, Detection, DwellResult, Measurement
from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import SampleClock
from lpiwatch.outputs.files import tester
from lpiwatch.outputs.files.report.timeline import COLUMNS, Timeline
from lpiwatch.outputs.files.snapshots import SnapshotSink
from lpiwatch.pipeline.messages import DetectionMessage
from lpiwatch.pipeline.sink import DwellView, Snapshot, Stream
from lpiwatch.sources.open import expand, open_joined, open_source
from support import forms
from support.forms import core
from support.service import wait_until

DWELL = 1000
CI16 = forms.encode(forms.radar(10 * DWELL), "i16_le")
CLOCK = SampleClock(forms.RATE_HZ)
STREAM = Stream("a", "a", "run", False, None, {"detector": "1"})
PRI = {"lpiwatch:pri_s": 1e-4}


def found(dwell, pri_s=1e-4, offset_hz=2e5, receiver="a", count=DWELL):
    known = {"topic": "detection", "emitter": "E1", "receiver": receiver, "score": 9.0}
    known |= {"sample_start": dwell * DWELL, "sample_count": count, "pri_s": pri_s}
    known |= {"offset_hz": offset_hz, "frequency_hz": forms.FREQUENCY_HZ + offset_hz}
    known |= {"bandwidth_hz": 1e4, "snr_db": -3.0}
    return DetectionMessage.model_construct(**dict.fromkeys(DetectionMessage.model_fields) | known)


def play(specs, detections, stream=STREAM, dwells=range(10), **requests):
    outputs = tester.TesterOutputs(tester.Requests(**requests))
    outputs.begin(list(map(str, specs)))
    sink = outputs.open(stream, lambda: open_joined(specs) if specs[1:] else open_source(specs[0]))
    levels = np.zeros(DISPLAY_BINS, np.float32)
    for number in dwells:
        here = [each for each in detections if each.sample_start == number * DWELL]
        for message in here:
            sink.take(message)
        passed = [Detection(9.0, 0.0, Measurement(1e-4), levels, 1e-3)] * len(here)
        result = DwellResult(9.0 if here else 1.0, 5.0, 0.5, -30.0, 0.0, levels, passed)
        emitters = ("E1",) * len(here)
        sink.take(
            DwellView(number * DWELL, DWELL, CLOCK, None, 0, number / 1e3, result, emitters, {}, 0)
        )
    sink.close()
    return outputs.finish()


def truth(start, count, **others):
    return core(sample_start=start, sample_count=count) | PRI | others


BAND = core(freq_lower_edge=forms.FREQUENCY_HZ + 1.5e5, freq_upper_edge=forms.FREQUENCY_HZ + 2.5e5)
TURNING = {"lpiwatch:scan_period_s": 3e-3}
SCORES = {
    "each dwell is a chance": ([truth(0, None)], [found(0), found(7)], "(2 of 10), 0 false"),
    "an edge is no chance and no false alarm": (
        [truth(900, 3000)],
        [found(0), found(1)],
        "(1 of 3), 0 false",
    ),
    "a burst is one chance": ([truth(900, 200), truth(5000, 9)], [found(1)], "(1 of 2), 0 false"),
    "outside the annotation": ([truth(0, 2000)], [found(2)], "(0 of 2), 1 false"),
    "a PRI within 1 %": (
        [truth(0, 2000)],
        [found(0, 1.009e-4), found(1, 2e-4)],
        "(1 of 2), 1 false",
    ),
    "the band": (
        [truth(0, 2000, **BAND)],
        [found(0), found(1, offset_hz=-2e5)],
        "(1 of 2), 1 false",
    ),
    "each turn is a chance": (
        [truth(0, None, **TURNING)],
        [found(0), found(1), found(8)],
        "(2 of 3), 0 false",
    ),
    "plain annotations": ([core(sample_start=0, sample_count=99)], [found(0)], "(1 of 1), 0 false"),
    "others beside radars": ([core(sample_start=0), truth(0, 99)], [found(4)], "(0 of 1), 1 false"),
    "our own": (
        [truth(0, 99, **core(generator="lpiwatch detect"))],
        [found(0)],
        "no truth, 1 false",
    ),
}


@pytest.mark.parametrize("case", SCORES)
def test_scoring(tmp_path, case):
    notes, detections, expected = SCORES[case]
    lines, failure = play(
        [forms.sigmf(tmp_path / "a", CI16, annotations=notes)], detections, truth=True
    )
    assert expected in lines[0]
    assert failure is None


def test_truth_follows_gaps_and_the_time_range(tmp_path):
    captures = [core(sample_start=50), core(sample_start=2050, global_index=4050)]
    notes = [truth(50, 100), truth(2550, 100)]
    meta = forms.sigmf(tmp_path / "a", CI16, captures=captures, annotations=notes, offset=50)
    lines, _ = play([meta], [found(4)], dwells=[1, 4, 5], truth=True)
    assert "(1 of 1), 0 false" in lines[0]


def test_pass_marks(tmp_path):
    meta = forms.sigmf(tmp_path / "a", CI16, annotations=[truth(0, 2000)])
    detections = [found(0), found(5)]
    assert play([meta], detections, min_pd=0.5, max_false_alarms=1)[1] is None
    assert "below --min-pd" in play([meta], detections, min_pd=0.51)[1]
    assert "over --max-false-alarms" in play([meta], detections, max_false_alarms=0)[1]
    bare = forms.sigmf(tmp_path / "bare", CI16)
    assert "there are none" in play([bare], detections, min_pd=0.0)[1]
    assert play([bare], detections, min_pd=0.5, truth_from=meta)[1] is None


def test_annotations_of_every_form_are_valid_and_link_to_the_same_samples(tmp_path):
    linked = 0
    for number, spec in enumerate(forms.every_form(tmp_path, forms.radar(10 * DWELL))[14::3]):
        play([spec], [found(2)], annotations=tmp_path / f"out{number}")
        (meta,) = (tmp_path / f"out{number}").glob("*.sigmf-meta")
        sigmf.fromfile(meta, skip_checksum=True).validate()
        document = json.loads(meta.read_text())
        fields, (note,) = document["global"], document["annotations"]
        scale = 2 if fields["core:datatype"][0] == "r" else 1
        assert note["core:sample_start"] - fields.get("core:offset", 0) == 2 * DWELL * scale
        assert note["core:sample_count"] == DWELL * scale
        assert note["core:freq_lower_edge"] == forms.FREQUENCY_HZ + 195e3
        if not fields.get("core:metadata_only"):
            linked += 1
            signals = (forms.signal_of(forms.blocks_of(each)) for each in (spec, meta))
            np.testing.assert_array_equal(*signals)
    assert linked >= 10


def test_a_dwell_across_joined_files_is_annotated_in_both(tmp_path):
    parts = [forms.sigmf(tmp_path / name, CI16[:10_000]) for name in "ab"]
    play(parts, [found(2)], annotations=tmp_path)
    assert len(expand([tmp_path])) == 2  # a second run would not take them for captures
    for name, expected in {"a": (2000, 500), "b": (0, 500)}.items():
        (note,) = json.loads((tmp_path / f"{name}-detections.sigmf-meta").read_text())[
            "annotations"
        ]
        assert (note["core:sample_start"], note["core:sample_count"]) == expected


def test_no_output_replaces_a_capture(tmp_path):
    meta, other = forms.sigmf(tmp_path / "a", CI16), forms.write(tmp_path / "b.cu8", CI16)
    (tmp_path / "link.csv").symlink_to(tmp_path / "a.sigmf-data")
    for path in (meta, tmp_path / "link.csv", other):
        with pytest.raises(BadInput, match="will not be written over"):
            play([meta], [], csv=path)
    assert (tmp_path / "a.sigmf-data").read_bytes() == other.read_bytes() == CI16


def test_a_name_stays_text_in_a_spreadsheet_and_in_the_page(tmp_path):
    name = '=1+1<script>alert("x")</script>'
    meta = forms.sigmf(tmp_path / "a", CI16, annotations=[truth(0, None, **core(label=name))])
    stream = Stream(name, name, "run", False, None, {})
    files = {kind: tmp_path / kind for kind in ("csv", "scores", "report")}
    play([meta], [found(1, receiver=name)], stream, truth=True, **files)
    for kind, count in {"csv": 1, "scores": 10}.items():
        rows = list(csv.DictReader(files[kind].read_text().splitlines()))
        assert [(row["file"], row["receiver"]) for row in rows] == [("'" + name,) * 2] * count
    page = files["report"].read_text()
    assert "<script" not in page
    assert page.count("&lt;script") >= 3


def test_the_spectrogram_shows_a_tone_where_and_when_it_is(tmp_path):
    n = np.arange(10 * DWELL)
    signal = forms.radar(len(n), snr_db=-99) / 9 + 0.5 * np.exp(0.5j * np.pi * n) * (n >= 5000)
    meta = forms.sigmf(tmp_path / "a", forms.encode(signal, "i16_le"))
    play([meta], [], report=tmp_path / "report.html")
    png = base64.b64decode(re.search(r'base64,([^"]+)', (tmp_path / "report.html").read_text())[1])
    width, height = struct.unpack_from(">II", png, 16)
    rows = zlib.decompressobj().decompress(png[png.index(b"IDAT") + 4 :])
    pixels = np.frombuffer(rows, np.uint8).reshape(height, 1 + width)[:, 1:]
    assert set(pixels[:, width // 2 + 1 :].argmax(axis=0)) == {height // 4 - 1}
    assert pixels[:, : width // 2 - 1].max() < 32


def test_a_long_timeline_keeps_its_peaks_in_bounded_memory():
    line = Timeline(0.1)
    times_s = np.arange(100_000) / 10 + 0.05
    for part in np.split(times_s, 100):
        line.add(part, (np.abs(part - 1234.55) < 0.01).astype(float))
    assert len(line.values) <= COLUMNS
    assert line.times_s[line.values == 1] == pytest.approx([1234.55], abs=line.step_s / 2)


def _snapshot(dwell, count=3 * DWELL):
    samples = np.frombuffer(CI16, np.int16).reshape(-1, 2)[:count]
    return Snapshot((found(dwell),), Block(samples, (dwell - 1) * DWELL, CLOCK))


def _first_indices(folder):
    documents = (json.loads(path.read_text()) for path in sorted(folder.glob("snap*-meta")))
    return [document["captures"][0]["core:global_index"] for document in documents]


def test_snapshots_keep_to_their_budget_across_runs_and_spare_other_files(tmp_path):
    own = forms.sigmf(tmp_path / "mine", CI16)
    for dwells in ((1, 2), (3, 4)):
        sink = SnapshotSink(tmp_path, 42_000, STREAM)
        for dwell in dwells:
            sink.snapshot(_snapshot(dwell))
        sink.close()
    assert _first_indices(tmp_path) == [1000, 2000, 3000]
    assert sum(path.stat().st_size for path in tmp_path.glob("snap*")) <= 42_000
    assert own.exists()


def test_a_tight_budget_keeps_the_dwell_alone_or_says_why_not(tmp_path):
    for budget, kept in ((4000, []), (8000, [5000])):
        sink = SnapshotSink(tmp_path, budget, STREAM)
        sink.snapshot(_snapshot(5))
        sink.close()
        assert _first_indices(tmp_path) == kept
        assert bool(sink.problems()) != bool(kept)


def test_a_failing_disk_is_shown_until_it_works_again(tmp_path):
    sink = SnapshotSink(tmp_path / "gone", 10**6, STREAM)
    (tmp_path / "gone").rmdir()
    sink.snapshot(_snapshot(1))
    assert wait_until(sink.problems) == ["snapshots: No such file or directory"]
    (tmp_path / "gone").mkdir()
    sink.snapshot(_snapshot(2))
    sink.close()
    assert (sink.problems(), _first_indices(tmp_path / "gone")) == ([], [1000])
