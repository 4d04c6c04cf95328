import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wellstat import json_input
from wellstat.json_input import FEW_VALUES, MAX_NAMES, MAX_VALUES, parse_chips, parse_json
from wellstat.schema import InputError, TooLargeError

PADDING = json.dumps("," * (FEW_VALUES + 1))  # makes a body one whose rows are folded
ROW_LIKE = st.lists(st.sampled_from([*'[]01,,," \\\nx', "null", "nul"])).map("".join)


def folded(value):
    if isinstance(value, list) and value and all(repr(v) in ("0", "1", "None") for v in value):
        return "".join("x" if cell is None else str(cell) for cell in value)
    return [folded(item) for item in value] if isinstance(value, list) else value


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.recursive(st.sampled_from([0, 1, None, 10, 2]) | ROW_LIKE, st.lists),
    st.sampled_from([None, 1]),
)
def test_rows_become_strings_and_nothing_else_changes(value, indent):
    body = f"[{PADDING}, {json.dumps(value, indent=indent)}]"
    assert parse_chips(body.encode())[1] == folded(value)


@pytest.mark.parametrize(
    "row", ["[0,,1]", "[0 1]", "[0,1,]", "[,0]", "[01]", "[0,nul]", "[n ull]", "[nullnull,0]"]
)
def test_a_broken_row_is_not_mended_by_folding(row):
    with pytest.raises(InputError, match="not JSON"):
        parse_chips(f"[{PADDING}, {row}]".encode())


def test_counts_stay_numbers():
    assert parse_json(json.dumps([1] * 2 * FEW_VALUES).encode()) == [1] * 2 * FEW_VALUES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_as_editors_save_it(encoding):
    assert parse_chips('{"sample": "Prøve"}'.encode(encoding)) == {"sample": "Prøve"}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"FAM": ["0"], "FAM": ["1"]}', "'FAM' stands twice"),
        (b'{"a": 1,}', "not JSON"),
        (b"", "not JSON"),
        (b'{"a": "\\ud800"}', "UTF-8"),
        (b'{"a": "\xf8"}', "UTF-8"),
        pytest.param(b"[" * 100_000, "depth", id="deep"),
        pytest.param(b"9" * 100_000, "ordinary numbers", id="long number"),
    ],
)
def test_refusals_name_the_cause(body, cause):
    with pytest.raises(InputError, match=cause):
        parse_chips(body)


def test_countless_names_are_refused():
    with pytest.raises(TooLargeError, match="names"):
        parse_json(json.dumps(dict.fromkeys(range(MAX_NAMES + 1))).encode())


@pytest.mark.parametrize("value", [b"[],", b"{},", b"0.5,", b'"",', b"1000,"])
def test_countless_values_are_refused_before_they_are_built(value):
    check_refused_in_little_memory(b"[" + value * 2 * MAX_VALUES + b"0]")


@pytest.mark.parametrize("emoji", ["😀", r"\ud83d\ude00"])
@pytest.mark.parametrize("strings", [1, 100])
def test_an_emoji_cannot_multiply_a_long_text(emoji, strings):
    string = f'"{"0" * (2 * json_input.MAX_WIDE_BYTES // strings)}{emoji}"'
    check_refused_in_little_memory(f"[{','.join([string] * strings)}]".encode())


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.dictionaries(st.text(max_size=3), st.text(max_size=9), max_size=3), st.booleans())
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_in_any_script_survive_beside_a_large_chip(encoding, names, escaped):
    value = [names, "0" * 1000]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_input, "MAX_WIDE_BYTES", 1000)
        assert parse_json(json.dumps(value, ensure_ascii=escaped).encode(encoding)) == value


def check_refused_in_little_memory(body):
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            parse_chips(body)
        assert tracemalloc.get_traced_memory()[1] < 4 * len(body)
    finally:
        tracemalloc.stop()
