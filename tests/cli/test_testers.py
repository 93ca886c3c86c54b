"""What a tester does with captures, through the real command."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
import sigmf

from support import forms
from support.forms import core, write
from support.service import lpiwatch

SIGNAL = forms.radar(200_000)
CI16 = forms.encode(SIGNAL, "i16_le")


def maps(result, topic=None, **fields):
    assert "Traceback" not in result.stderr, result.stderr
    wanted = fields | ({"topic": topic} if topic else {})
    return [m for m in map(json.loads, result.stdout.splitlines()) if wanted.items() <= m.items()]


def assert_each_has_the_radar(result, count):
    assert result.returncode == 0, result.stderr
    ends = maps(result, "status", final=True)
    assert len(ends) == count
    detections = maps(result, "detection")
    for end in ends:
        found = [each for each in detections if each["run"] == end["run"]]
        places = [(each["emitter"], each["sample_start"]) for each in found]
        assert places == [("E1", 0), ("E1", 100_000)], end["receiver"]
        assert (end["samples_processed"], end["samples_lost"]) == (len(SIGNAL), 0), end["receiver"]
        for each in found:
            assert each["pri_s"] == pytest.approx(forms.PRI_S, rel=1e-3)
            assert each["frequency_hz"] == pytest.approx(
                forms.FREQUENCY_HZ + forms.OFFSET_HZ, abs=1e4
            )


@pytest.mark.parametrize("every", [6, pytest.param(1, marks=pytest.mark.slow)])
def test_one_signal_in_every_form_gives_the_same_emitter(tmp_path, every):
    described = forms.every_form(tmp_path, SIGNAL)[::every]
    assert_each_has_the_radar(lpiwatch("detect", "--json", *described), len(described))
    bare = forms.every_bare_form(tmp_path, SIGNAL)[::every]
    flags = ["--rate", "1M", "--frequency", "433.92 MHz", "--datatype"]
    with (tmp_path / "bare.ci16").open("rb") as pipe:
        assert_each_has_the_radar(
            lpiwatch("detect", "--json", "-", *flags, "ci16_le", stdin=pipe), 1
        )
    assert_each_has_the_radar(lpiwatch("detect", "--json", *bare, *flags[:-1]), len(bare))


def test_split_files_and_a_settings_file_as_windows_saves_it(tmp_path):
    for number, at in enumerate(range(0, len(CI16), 70_000)):
        write(tmp_path / f"part{number}.cs16", CI16[at : at + 70_000])
    config = write(tmp_path / "site.toml", '\ufeffrate = "1 MHz"\r\nfrequency = 433.92e6\r\n')
    assert_each_has_the_radar(
        lpiwatch("detect", "--json", "--join", tmp_path, "--config", config), 1
    )
    misspelt = lpiwatch("detect", tmp_path, "--config", write(config, 'raet = "1M"\r\n'))
    assert misspelt.returncode == 2
    assert "raet" in misspelt.stderr


def test_damage_costs_only_the_damaged_samples_and_files(tmp_path):
    signal = forms.radar(400_000)
    signal[[0, 150_000, -1]] = np.nan, np.inf, np.nan
    files = [
        forms.sigmf(tmp_path / "holes", forms.encode(signal, "f32_le"), "cf32_le"),
        write(tmp_path / "rateless.cu8", CI16),
        forms.sigmf(tmp_path / "cut", CI16 + b"\0\0\0"),
    ]
    result = lpiwatch("detect", "--json", *files)
    assert result.returncode == 2
    assert re.search(r"rateless\.cu8: .*--rate", result.stderr)
    assert result.stderr.count("cut short") == 1
    holes, cut = maps(result, "status", final=True)
    assert holes["samples_lost_by_reason"]["invalid"] == 3
    assert holes["samples_processed"] + holes["samples_lost"] == len(signal)
    assert (cut["samples_processed"], cut["samples_lost"]) == (len(SIGNAL), 0)
    found = maps(result, "detection", receiver="holes")
    assert {each["emitter"] for each in found} == {"E1"}
    assert found[-1]["sample_start"] > 150_000


def test_the_files_of_a_time_range_agree_with_its_messages(tmp_path):
    signal = np.concatenate((forms.radar(200_000, snr_db=-99, seed=1), SIGNAL))
    notes = [core(sample_start=200_000, label="radar") | {"lpiwatch:pri_s": forms.PRI_S}]
    meta = forms.sigmf(tmp_path / "a", forms.encode(signal, "i16_le"), annotations=notes)
    before = meta.read_bytes()
    files = {name: tmp_path / name for name in ("csv", "scores", "annotations", "report")}
    flags = [part for name, path in files.items() for part in (f"--{name}", path)]
    marks = ["--min-pd", "100%", "--max-false-alarms", "0"]
    result = lpiwatch("detect", meta, "--json", "--start", "100ms", *flags, *marks)
    assert result.returncode == 0, result.stderr
    assert "Pd 1.000 (2 of 2), 0 false alarms" in result.stderr
    detections, scores = (
        list(csv.DictReader(files[n].read_text().splitlines())) for n in ("csv", "scores")
    )
    assert [float(row["score"]) for row in detections] == [
        m["score"] for m in maps(result, "detection")
    ]
    assert [(row["sample_start"], row["emitters"]) for row in scores] == [
        ("100000", ""),
        ("200000", "E1"),
        ("300000", "E1"),
    ]
    recording = sigmf.fromfile(files["annotations"] / "a-detections.sigmf-meta")
    recording.validate()
    assert [note["core:label"][:5] for note in recording.get_annotations()] == [
        "radar",
        "E1 PR",
        "E1 PR",
    ]
    assert meta.read_bytes() == before
    page = files["report"].read_text()
    assert all(
        title in page for title in ("Spectrogram", "E1: PACF", "E1: power history", "700 us")
    )
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_a_missed_pass_mark_fails_the_run(tmp_path):
    notes = [core(sample_start=0) | {"lpiwatch:pri_s": 1e-3}]
    result = lpiwatch(
        "detect", forms.sigmf(tmp_path / "a", CI16, annotations=notes), "--min-pd", 0.5
    )
    assert result.returncode == 1
    assert "Pd 0.000 (0 of 2), 2 false alarms" in result.stdout
    assert "below --min-pd 0.5" in result.stderr


@pytest.mark.parametrize("flag", ["--csv", "--report"])
def test_a_full_disk_is_one_line_that_names_the_file(tmp_path, flag):
    (full := tmp_path / "out").symlink_to("/dev/full")
    result = lpiwatch("detect", forms.sigmf(tmp_path / "a", CI16), flag, full)
    assert result.returncode == 1
    assert result.stderr == f"lpiwatch: {full}: No space left on device\n"


def test_a_name_cannot_forge_a_line_of_an_error(tmp_path):
    result = lpiwatch("detect", "a.cu8", "--config", tmp_path / "a\x1b[2J\nb.toml")
    assert result.returncode == 2
    assert "a\\x1b[2J\\nb.toml" in result.stderr


def test_a_snapshot_replays_the_same_detection(tmp_path, start_service):
    signal = np.concatenate((forms.radar(300_000, snr_db=-99, seed=1), SIGNAL))
    meta = forms.sigmf(tmp_path / "a", forms.encode(signal, "u8"), "cu8")
    journal, folder = tmp_path / "journal", tmp_path / "snapshots"
    service = start_service(meta, "--speed", "max", "--snapshots", folder, "--journal", journal)
    assert service.process.wait(120) == 0
    live = next(
        m for m in map(json.loads, journal.read_text().splitlines()) if m["topic"] == "detection"
    )
    again = maps(lpiwatch("detect", "--json", folder), "detection")[0]
    for name in ("time", "score", "pri_s", "frequency_hz"):
        assert again[name] == live[name]


def test_info_on_gaps_retunes_and_a_bad_file(tmp_path):
    captures = [
        core(sample_start=0, frequency=1e9, datetime=forms.TIME),
        core(sample_start=1000, global_index=51_000, frequency=2e9),
    ]
    result = lpiwatch(
        "info", tmp_path / "missing", forms.sigmf(tmp_path / "a", CI16, captures=captures)
    )
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    for fact in (
        "ci16_le",
        "1 MS/s",
        "1 GHz",
        "2024-03-05T06:07:08",
        "200000 samples, 0.25 s",
        "50000 samples from sample 1000",
        "from sample 51000: 2 GHz",
    ):
        assert fact in result.stdout


def test_info_on_real_recordings(recordings):
    result = lpiwatch("info", "--json", recordings / "formats")
    facts = ("sample_rate_hz", "frequency_hz", "sample_count")
    assert {Path(m["file"]).name: tuple(m[fact] for fact in facts) for m in maps(result)} == {
        "blue_pulse_cx.tmp": (1, None, 200),
        "dcf77_kiwi.wav": (12_001, None, 356_352),
        "difi_1Msps_8bit.pcapng": (1e6, 1950e6, 72_000),
        "difi_100Msps_12bit.pcapng": (100e6, 1300e6, 297_600),
        "iqengine_example.vita49": (40e6, 5805e6, 241_062),
        "sigmf_logo.sigmf-data": (48_000, None, 288_000),
    }
    assert result.returncode == 2
    assert "nist_sea_v6.sigmf: it holds statistics" in result.stderr
