import pytest

from support.fuzz import damaged
from support.fuzz_inputs import PARSERS


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_is_understood_or_refused(tmp_path, name):
    check, content = PARSERS[name]
    assert check(tmp_path, content)
    for each in damaged(content, 0):
        check(tmp_path, each)
