import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lpiwatch.errors import BadInput
from lpiwatch.iq.clock import rfc3339
from lpiwatch.iq.datatypes import parse_datatype
from lpiwatch.iq.samples import to_complex
from lpiwatch.iq.timestamps import parse_time_ns
from support import forms


@pytest.mark.parametrize("component", [*forms.COMPONENTS, "i24_le", "i64_be"])
def test_a_channel_decodes_to_the_same_values(component):
    channels = forms.radar(300).reshape(100, 3)
    datatype = parse_datatype("c" + component)
    decoded = datatype.decode(forms.encode(channels, component) + b"\1", channels=3, channel=2)
    step = 2.0 ** (1 - min(datatype.bits, 23))
    assert datatype.name == "c" + component
    np.testing.assert_allclose(to_complex(decoded), channels[:, 2], atol=1.5 * step)


def test_24_bits_in_either_order():
    values = [[-1.0, 0x123456 / 2**23]]
    assert parse_datatype("ci24_be").decode(bytes.fromhex("800000123456")).tolist() == values
    assert parse_datatype("ci24_le").decode(bytes.fromhex("000080563412")).tolist() == values


@pytest.mark.parametrize("name", ["cu8", "ci8", "ci16_le", "cf32_le", "CS16"])
def test_native_types_are_not_copied(name):
    buffer = np.zeros(64, np.uint8)
    assert np.shares_memory(parse_datatype(name).decode(buffer), buffer)


def test_an_unknown_name_is_quoted():
    with pytest.raises(BadInput, match="'cf16_le'"):
        parse_datatype("cf16_le")


@given(st.integers(0, 2**62))
def test_a_time_keeps_its_nanoseconds(time_ns):
    assert parse_time_ns(rfc3339(time_ns)) == time_ns


@pytest.mark.parametrize(
    "text",
    ["2024-03-05T06:07:08.25Z", "2024-03-05t07:07:08.2500000001+01:00", "2024-03-05 06:07:08,25"],
)
def test_times_as_recorders_spell_them(text):
    assert parse_time_ns(text) == forms.TIME_NS + 250_000_000
