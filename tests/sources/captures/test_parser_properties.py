import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lpiwatch.sources.captures.names import read_name
from support import forms
from support.forms import core
from support.fuzz import damaged
from support.fuzz_captures import check, seeds


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers")


@pytest.mark.parametrize("number", range(12))
def test_a_damaged_file_plays_or_is_refused(folder, number):
    suffix, content = seeds(folder)[number]
    assert check(folder, suffix, content)
    for each in damaged(content, number):
        check(folder, suffix, each)


def test_fuzz_finding_a_zip_that_claims_bzip2_for_its_samples(folder):
    content = bytearray(seeds(folder)[-1][1])
    content[content.rindex(b"PK\1\2") + 10] = 12
    assert check(folder, ".sigmf.zip", content) is None


ANYTHING = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        1,
        7,
        2**62,
        10**30,
        1e-300,
        1e308,
        float("nan"),
        "",
        "x",
        "..",
        [],
        {"a": 1},
    ]
)
_SEGMENT_KEYS = ["sample_start", "global_index", "header_bytes", "frequency", "datetime"]
_GLOBAL_KEYS = ["sample_rate", "num_channels", "offset", "trailing_bytes", "dataset", "datatype"]


@settings(max_examples=150)
@given(
    st.dictionaries(st.sampled_from(_GLOBAL_KEYS), ANYTHING, max_size=1),
    st.lists(st.dictionaries(st.sampled_from(_SEGMENT_KEYS), ANYTHING, max_size=2), max_size=3),
)
def test_any_value_in_metadata_plays_or_is_refused(folder, fields, captures):
    text = forms.metadata(captures=[core(**capture) for capture in captures], **fields)
    assert (check(folder, ".sigmf-meta", text.encode()) or 0) <= 64


@settings(max_examples=50)
@given(
    st.lists(
        st.tuples(st.integers(1, 40), st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=6
    ),
    st.integers(0, 99),
    st.integers(1, 50),
)
def test_every_sample_of_a_recording_lands_on_its_index(folder, runs, offset, block_samples):
    data, captures, stored, index = b"", [], 0, 0
    for count, header_bytes, lost in runs:
        index += lost if stored else 0
        captures.append(
            core(sample_start=offset + stored, global_index=index + 5, header_bytes=header_bytes)
        )
        data += (
            b"\xff" * header_bytes
            + np.arange(index, index + count, dtype="<i2").repeat(2).tobytes()
        )
        stored, index = stored + count, index + count
    meta = forms.sigmf(folder / "indexed", data, captures=captures, offset=offset)
    blocks = forms.blocks_of(meta, block_samples=block_samples)
    assert sum(len(block.samples) for block in blocks) == stored, json.dumps(captures)
    for block in blocks:
        assert block.samples[:, 1].tolist() == list(range(block.start, block.end))


@given(st.integers(1, 10**7), st.integers(1, 10**5), st.sampled_from(["g001", "door_2", "a.b"]))
def test_rtl_433_names(frequency_khz, rate_khz, stem):
    named = read_name(f"{stem}_{frequency_khz / 1000:.3f}M_{rate_khz}k.cu8")
    assert (named.frequency_hz, named.rate_hz) == (frequency_khz * 1000, rate_khz * 1000)
