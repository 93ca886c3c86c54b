import io
import os
import re
import struct
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from lpiwatch.errors import BadInput
from lpiwatch.iq.samples import to_complex
from lpiwatch.sources.captures import raw
from lpiwatch.sources.captures.names import read_name
from lpiwatch.sources.captures.store import locate
from lpiwatch.sources.open import expand, open_source
from lpiwatch.sources.options import SourceOptions
from support import forms
from support.forms import blocks_of, chunk, core, signal_of, stretches, wav, write

SIGNAL = forms.radar(6000)
CI16 = forms.encode(SIGNAL, "i16_le")


def test_every_form_holds_the_same_signal_at_the_same_tuning(tmp_path):
    # Converting real samples spares only the band's edges, so keep the signal away from them.
    inside = np.abs(np.fft.fftfreq(len(SIGNAL))) < 0.45
    signal = np.fft.ifft(np.fft.fft(SIGNAL) * inside).astype(np.complex64)
    named = [(spec, {}) for spec in forms.every_form(tmp_path, signal)]
    flags = {"rate_hz": forms.RATE_HZ, "frequency_hz": forms.FREQUENCY_HZ}
    for spec, options in named + [(s, flags) for s in forms.every_bare_form(tmp_path, signal)]:
        blocks = blocks_of(spec, block_samples=1111, **options)
        assert stretches(blocks) == [(0, len(signal), 0, None)], spec
        tunings = {(block.clock.rate_hz, block.frequency_hz) for block in blocks}
        assert tunings == {(forms.RATE_HZ, forms.FREQUENCY_HZ)}, spec
        assert np.abs(signal_of(blocks) - signal)[32:-32].max() < 0.025, spec  # 8-bit rounding
        untimed = options or re.match("odd|split|baseband|g00", spec.name)  # SDR++ has local time
        assert blocks[0].clock.time_ns(0) == (None if untimed else forms.TIME_NS), spec


@pytest.mark.parametrize("cycles", [0.03, 0.11, 0.25, 0.47])
def test_a_real_tone_has_no_mirror(tmp_path, cycles):
    tone = 0.5 * np.cos(2 * np.pi * cycles * np.arange(8400))
    meta = forms.sigmf(tmp_path / "tone", forms.encode(tone, "f32_le"), "rf32_le")
    blocks = blocks_of(meta, block_samples=777)
    assert blocks[0].clock.rate_hz == forms.RATE_HZ / 2
    assert blocks[0].frequency_hz == forms.FREQUENCY_HZ + forms.RATE_HZ / 4
    ideal = 0.5 * np.exp(4j * np.pi * (cycles - 0.25) * np.arange(4200))
    assert np.abs(signal_of(blocks) - ideal)[32:-32].max() < 0.5 * 10 ** (-70 / 20)


def test_native_samples_are_views_of_the_file(tmp_path):
    path = write(tmp_path / "a.wav", wav(chunk(b"data", CI16)))
    second = blocks_of(path, block_samples=2000)[1].samples
    assert locate(second[10:]) == (str(path), 44 + 4 * 2010)
    assert locate(second.copy()) is None


def test_a_wav_whose_size_wrapped_past_4_gib_plays_in_little_memory(tmp_path):
    path = write(tmp_path / "long.wav", wav(chunk(b"data", b"", 4000)))
    os.truncate(path, 44 + 2**32 + 4000)  # sparse
    with path.open("ab") as file:
        file.write(forms.auxi())
    tracemalloc.start()
    count = sum(len(block.samples) for block in open_source(path).blocks())
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2**30 + 1000
    assert peak_bytes < 1 << 20
    assert next(open_source(path).blocks()).frequency_hz == forms.FREQUENCY_HZ


def test_dropped_kiwi_chunks_are_a_gap(tmp_path):
    blocks = blocks_of(write(tmp_path / "kiwi.wav", forms.kiwi(CI16, dropped=(4, 5))))
    assert stretches(blocks) == [(0, 2048, 0, None), (3072, 6000, 0, "upstream")]
    np.testing.assert_allclose(signal_of(blocks)[2048:], SIGNAL[3072:], atol=1e-4)


def test_the_name_knows_what_auxi_cannot_hold(tmp_path):
    content = wav(
        forms.auxi(9_400_000_000 % 2**32, (2024, 3, 2, 5, 8, 7, 8, 0)), chunk(b"data", CI16)
    )
    block = blocks_of(write(tmp_path / "HDSDR_20240305_060708Z_9400000kHz_RF.wav", content))[0]
    assert (block.frequency_hz, block.clock.time_ns(0)) == (9.4e9, forms.TIME_NS)


def test_auxi_as_xml(tmp_path):
    xml = '<?xml version="1.0"?><Definition RadioCenterFreq="10368000000"/>'.encode("utf-16-le")
    path = write(tmp_path / "a.wav", wav(chunk(b"auxi", xml), chunk(b"data", CI16)))
    assert blocks_of(path)[0].frequency_hz == 10.368e9


def test_a_chosen_channel(tmp_path):
    both = np.column_stack((np.zeros_like(SIGNAL), SIGNAL))
    data = forms.encode(both, "i16_le")
    for path in (
        forms.sigmf(tmp_path / "two", data, num_channels=2),
        write(tmp_path / "two.wav", wav(chunk(b"data", data), tracks=4)),
        forms.npy(tmp_path / "columns.npy", both),
        forms.npy(tmp_path / "rows.npy", both.T.copy()),
    ):
        np.testing.assert_allclose(
            signal_of(blocks_of(path, channel=1, rate_hz=1e6)), SIGNAL, atol=1e-4
        )
        assert not signal_of(blocks_of(path, rate_hz=1e6)).any()
        with pytest.raises(BadInput, match="2 channel"):
            blocks_of(path, channel=2, rate_hz=1e6)


def test_flags_override_metadata(tmp_path):
    for path in (
        forms.sigmf(tmp_path / "a", CI16, "cf32_le"),
        write(tmp_path / "g001_868M_250k.cu8", CI16),
        write(tmp_path / "a.blue", forms.blue(CI16, b"CF")),
    ):
        (block,) = blocks_of(path, rate_hz=5e6, datatype="ci16_le", frequency_hz=0.0)
        assert (block.clock.rate_hz, block.frequency_hz) == (5e6, 0)
        assert block.samples.tobytes() == CI16


def test_what_is_taken_from_a_name_is_said(tmp_path, caplog):
    open_source(write(tmp_path / "gqrx_20240305_060708_433920000_1000000_fc.raw", bytes(80)))
    assert (
        "gqrx writes it: rate 1000000 S/s, frequency 433920000 Hz, time 2024-03-05T06"
        in caplog.text
    )


def test_a_cut_file_is_read_up_to_the_cut_with_a_notice(tmp_path, caplog):
    pairs = np.frombuffer(CI16, "<i2").reshape(-1, 2)
    for path in (
        forms.sigmf(tmp_path / "a", CI16).with_suffix(".sigmf-data"),
        write(tmp_path / "b.ci16", CI16),
        write(tmp_path / "c.wav", wav(chunk(b"data", CI16))),
        forms.npy(tmp_path / "d.npy", pairs),
    ):
        os.truncate(path, path.stat().st_size - 402)
        caplog.clear()
        assert blocks_of(path, rate_hz=1e6)[0].samples.tobytes() == CI16[:-404]
        assert f"{path}: the last sample is cut short" in caplog.text


def test_a_cut_archive_is_read_up_to_the_cut_with_a_notice(tmp_path, caplog):
    path = forms.archive(tmp_path / "a.sigmf", {"a": CI16})
    os.truncate(path, path.read_bytes().index(CI16) + 400)
    assert blocks_of(path)[0].samples.tobytes() == CI16[:400]
    assert "shorter than its header says" in caplog.text


def test_standard_input(monkeypatch, caplog):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CI16 + b"\1")))
    blocks = blocks_of("-", datatype="ci16_le", rate_hz=1e4, start_s=0.25)
    assert b"".join(block.samples.tobytes() for block in blocks) == CI16[4 * 2500 :]
    assert "cut short" in caplog.text


def test_sigmf_gaps_and_retunes(tmp_path):
    def stamp(seconds):
        return f"2024-03-05T06:07:{seconds:012.9f}Z"

    captures = [
        core(sample_start=0, global_index=7000, frequency=1e9, datetime=stamp(1.000000001)),
        core(sample_start=1000, global_index=8500, frequency=1e9),
        core(sample_start=2000, frequency=2e9, datetime=stamp(5.5)),
        core(sample_start=3000, frequency=2e9, datetime=stamp(5.503)),  # the host's jitter
        core(sample_start=4000, frequency=2e9, datetime=stamp(5.604)),
        core(sample_start=5000, datetime=stamp(0.5)),
    ]
    blocks = blocks_of(forms.sigmf(tmp_path / "a", CI16, captures=captures[::-1]))
    assert stretches(blocks) == [
        (0, 1000, 0, None),
        (1500, 2500, 0, "upstream"),
        (2500, 4500, 1, None),
        (104_500, 105_500, 1, "upstream"),
        (105_500, 106_500, 2, None),
    ]
    assert [block.frequency_hz for block in blocks] == [1e9, 1e9, 2e9, 2e9, 2e9, None]
    assert blocks[1].clock.time_ns(1500) == forms.TIME_NS - 7 * 10**9 + 1_500_001


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_metadata_as_windows_saves_it(tmp_path, encoding):
    meta = forms.sigmf(tmp_path / "a", CI16, captures=[], sample_rate="2e6")
    meta.write_bytes(meta.read_text().replace(", ", ",\r\n").encode(encoding))
    assert blocks_of(meta)[0].clock.rate_hz == 2e6


def test_a_non_conforming_dataset_is_found_by_its_own_name(tmp_path):
    captures = [core(sample_start=0, header_bytes=3)]
    write(tmp_path / "a.sigmf-meta", forms.metadata(captures=captures, dataset="a.dat"))
    assert blocks_of(write(tmp_path / "a.dat", b"abc" + CI16))[0].samples.tobytes() == CI16


def test_each_recording_is_listed_once(tmp_path, caplog):
    for name in ("part10", "part2"):
        forms.sigmf(tmp_path / name, CI16)
    forms.archive(tmp_path / "x.sigmf", {"a": CI16, "b": CI16[:400]})
    write(tmp_path / "notes.txt", "not a capture")
    specs = expand([tmp_path])
    assert "passed over 1 file(s) of no known format: notes.txt" in caplog.text
    assert [open_source(spec).name for spec in specs] == ["part2", "part10", "a", "b"]
    assert len(to_complex(blocks_of(specs[-1])[0].samples)) == 100
    assert len(expand(tmp_path.glob("part*"))) == 2
    with pytest.raises(BadInput, match=r"name one of its recordings.*a, b"):
        open_source(tmp_path / "x.sigmf")


@pytest.mark.parametrize("stem", ["a", "a.ci16"])
def test_a_non_conforming_dataset_and_its_metadata_are_one_recording(tmp_path, stem):
    write(tmp_path / f"{stem}.sigmf-meta", forms.metadata(dataset="a.ci16"))
    write(tmp_path / "a.ci16", CI16)
    write(tmp_path / "a.cu8", CI16)  # the metadata does not name this one
    specs = expand([tmp_path])
    assert [Path(spec).name for spec in specs] == ["a.ci16", "a.cu8"]
    assert blocks_of(specs[0])[0].clock.rate_hz == forms.RATE_HZ


def _saved(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


REFUSALS = {
    "a.cu8": (CI16, "give --rate"),
    "a_2M.cu8": (CI16, "give --rate"),
    "a.dat": (CI16, "give --datatype .* and --rate"),
    "g001_433.92M_250k.data": (CI16, r"give --datatype \(.*\)$"),
    "empty_1M_250k.cu8": (b"", "no samples"),
    "alone.sigmf-data": (CI16, "no alone.sigmf-meta"),
    "alone.sigmf-meta": (forms.metadata(), "no alone.sigmf-data"),
    "rateless.sigmf-meta": (forms.metadata(sample_rate=None), "give --rate"),
    "typeless.sigmf-meta": (forms.metadata(None), "give --datatype"),
    "negative.sigmf-meta": (forms.metadata(sample_rate=-1), "cannot be right"),
    "comma.sigmf-meta": (forms.metadata(sample_rate="2,4"), "core:sample_rate"),
    "date.sigmf-meta": (forms.metadata(captures=[core(datetime="01/02/2024")]), "core:datetime"),
    "outside.sigmf-meta": (forms.metadata(dataset="../a.dat"), "same folder"),
    "only.sigmf-meta": (forms.metadata(metadata_only=True), "metadata_only"),
    "broken.sigmf-meta": ("{\n,}", "not valid JSON.*line 2"),
    "deep.sigmf-meta": ('{"a":' + "[" * 70 + "]" * 70 + "}", "deeper than 64"),
    "deeper.sigmf-meta": ("[" * 100_000, "deeper than 64"),
    "a.sigmf": (CI16, "not a SigMF archive"),
    "SDRSharp_20240305_060708Z_100kHz_AF.wav": (wav(chunk(b"data", CI16)), "audio"),
    "adpcm.wav": (wav(chunk(b"data", CI16), tag=2), "compressed audio"),
    "headless.wav": (CI16, "does not begin as a .wav"),
    "frames.tmp": (forms.blue(CI16, kind=2000), "type 2000"),
    "detached.tmp": (
        forms.blue(CI16)[:12] + struct.pack("<i", 1) + forms.blue(CI16)[16:],
        "detached.det",
    ),
    "flat.npy": (_saved(np.zeros(9, np.int16)), "ambiguous: give --datatype ci16_le"),
    "objects.npy": (_saved(np.array([{}, {}])), "does not hold samples"),
    "records.npy": (_saved(np.zeros((40, 128), np.complex64)), "not one stream"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_is_one_line_with_the_file_and_the_cause(tmp_path, name):
    content, cause = REFUSALS[name]
    with pytest.raises(BadInput, match=cause) as refusal:
        open_source(write(tmp_path / name, content))
    assert str(refusal.value).startswith(f"{tmp_path / name}: ")
    assert "\n" not in str(refusal.value)


def test_oversized_metadata_is_refused_before_it_is_parsed(tmp_path):
    meta = forms.sigmf(tmp_path / "a", CI16)
    os.truncate(meta, 1 << 40)
    with pytest.raises(BadInput, match="larger than 64 MiB"):
        open_source(meta, SourceOptions())


def test_the_manual_lists_the_raw_suffixes_and_names_that_are_read():
    page = (Path(__file__).parents[3] / "docs/capture-formats.md").read_text()
    rows = re.findall(r"^\| `(c\w+)` \| (.*) \|$", page, re.MULTILINE)
    assert {end.strip("`"): name for name, ends in rows for end in ends.split()} == raw.SUFFIXES
    examples = re.findall(r"^\| (\S+) \| `(\w+_\S+)` \| (.*) \|$", page, re.MULTILINE)
    assert len(examples) == 8
    for writer, name, gives in examples:
        named, listed = read_name(name), gives.split(";")[0]
        assert named.writer == writer
        assert (bool(named.rate_hz), bool(named.time_ns)) == ("rate" in listed, "time" in listed)
