"""JSON, the options, the limits, and damage to any format."""

import gzip
import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydantic import create_model
from scipy.io import savemat

from tests.core.files import test_arrays, test_table, test_typed_grid
from tests.core.files.samples import (
    CALLS,
    CHIP,
    HEADER,
    LATTICE,
    chip,
    drawn,
    read,
    text,
    workbook,
    zipped,
)
from wellstat.chip import MAX_PANELS
from wellstat.files import sheets, unpack
from wellstat.files.arrays import MAT
from wellstat.files.read import chips_of, picture_panels
from wellstat.files.schema import ReadOptions, Thresholds
from wellstat.grid import as_rows
from wellstat.readout import Readout
from wellstat.schema import InputError, TooLargeError

GRID = {"lattice": LATTICE, "channels": {"FAM": as_rows(CALLS[0]), "VIC": as_rows(CALLS[1])}}


@pytest.mark.parametrize("body", [GRID, {"chip": GRID}, {"panels": {"A1": GRID}}])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_in_each_form(body, encoding):
    assert chip(json.dumps(body).encode(encoding), lattice=None).sha256() == CHIP.sha256()


def test_json_hands_on_its_other_fields():
    reading = read(json.dumps({"chip": GRID, "dilution": 10, "seeds": []}))
    assert reading.options == {"dilution": 10, "seeds": []}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(GRID)[:-5], "not JSON"),
        (json.dumps({"panels": []}), "a chip under each name"),
        (json.dumps(GRID | {"lattice": "square"}), "lattice is `square`"),
        (json.dumps(GRID | {"channels": {"FAM": ["02"]}}), "'2' at row 0, column 1"),
        (json.dumps({"chip": {"channels": {"a": ["01"]}}}), "chip.lattice"),
    ],
)
def test_bad_json_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_json_needs_no_table_library():
    script = (
        "import sys; from wellstat.files.read import ReadOptions, read_file;"
        "read_file(sys.stdin.buffer.read(), '', ReadOptions());"
        "assert not {'polars', 'scipy'} & set(sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], input=json.dumps(GRID).encode()).returncode
        == 0
    )


@pytest.mark.parametrize(
    "options",
    [{"thresholds": t} for t in ("FAM", [500, 600], "FAM=1,5", "FAM=nan", "FAM=1,FAM=2")]
    + [{"columns": "rwo=Y"}],
)
def test_malformed_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ReadOptions(**options)


def test_no_container_grows_past_the_limit(monkeypatch):
    monkeypatch.setattr(unpack, "MAX_BYTES", 100_000)
    zeros = np.zeros((400, 400))
    for content in (
        gzip.compress(zeros.tobytes()),
        zipped({"chip.csv": zeros.tobytes()}),
        zipped({"inner.npz": test_arrays.saved(np.savez_compressed, zeros)}),
        workbook(Wells=[[0] * 100] * 100),
        test_arrays.saved(savemat, {"wells": zeros}, do_compression=True),
    ):
        assert len(content) < 100_000
        with pytest.raises(TooLargeError, match="Unpacked"):
            read(content)


def test_a_tiny_file_may_not_grow_as_far_as_a_large_one():
    with pytest.raises(TooLargeError, match="for one of its size"):
        read(gzip.compress(b"1,1,1\n" * 2**18) * 100)


def test_far_apart_wells_are_refused_before_the_chip_is_built():
    with pytest.raises(TooLargeError, match="spans"):
        read([HEADER, [-2 * 10**9, 0, 1, 0, 1], [2 * 10**9, 2 * 10**9, 1, 1, 0]])


def test_far_apart_cells_are_refused_before_the_sheet_is_built():
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(TooLargeError, match="stray cells"):
        read(content.getvalue())


def edited_workbook(old, new):
    with zipfile.ZipFile(io.BytesIO(workbook(Wells=[["word"] * 50] * 50))) as book:
        return zipped({name: book.read(name).replace(old, new) for name in book.namelist()})


def test_one_long_text_is_not_copied_into_every_cell():
    with pytest.raises(TooLargeError, match="too much text"):
        read(edited_workbook(b">word<", b">%b<" % (b"w" * 10**6)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'r="C2"', b'r="ZZZZZZZZZZZZ1"'),
        (b'r="C2"', b'r="C%b999999999"' % (b"0" * 30)),
        (b'uniqueCount="1"', b'uniqueCount="99999999999"'),
    ],
)
def test_a_workbook_that_would_abort_its_library_is_refused(old, new):
    with pytest.raises(InputError, match="damaged"):
        read(edited_workbook(old, new))


def test_too_many_panels_are_refused():
    names = range(MAX_PANELS + 1)
    for content in (
        [["panel", *HEADER], *([name, 0, 0, 1, 0, 1] for name in names)],
        json.dumps({"panels": dict.fromkeys(names, GRID)}),
    ):
        with pytest.raises(TooLargeError, match="over 1,536"):
            read(content)


def test_blank_lines_and_long_lines_are_bounded(monkeypatch):
    monkeypatch.setattr(sheets, "MAX_CELLS", 10_000)
    for content in (test_table.PLAIN + "\n" * 10_000, "0," * 10**6, "0,1\n" * 100_001):
        with pytest.raises(TooLargeError):
            read(content)


def as_bytes(content):
    content = text(content) if isinstance(content, list) else content
    return content.encode() if isinstance(content, str) else content


FILES = [
    as_bytes(f) for tests in (test_table, test_typed_grid, test_arrays) for f in tests.SAME.values()
]
# Damage can crash SciPy's reader of these, which is why the service reads in a helper process.
FILES = [file for file in FILES if not MAT.match(file)]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.sampled_from(FILES), st.floats(0, 1), st.integers(0, 2000), st.binary(max_size=3))
def test_damage_gives_a_chip_or_a_message(content, where, lost, added):
    at = int(where * len(content))
    try:
        outcome = read(content[:at] + added + content[at + lost :]).panels
    except InputError as error:
        outcome = str(error)
    assert outcome


def test_the_manuals_examples_are_read_as_it_says():
    manual = (Path(__file__).parents[3] / "docs/files.md").read_text(encoding="utf-8")
    found = [
        chip(example).calls.tolist() for example in re.findall(r"(?s)```csv\n(.*?)```", manual)
    ]
    assert found == [
        [[[0, -1]], [[1, -1]]],
        [[[0]], [[1]]],
        [[[0, 0, 0, 1, 1, 1]], [[0, 0, 0, 0, 0, 1]]],
        [[[0, 1, 0, 0], [0, 1, -1, 0], [1, 0, 0, 0]]],
    ]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b'%PDF-1.7\n1 0 obj\n<< /Title "a', "a PDF document"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "such as .xls"),
        (b"7z\xbc\xaf\x27\x1c", r"QX Manager's \.ddpcr"),
        (b"IILQ\x08\0\0\0", "QuantaSoft .qlp"),
        (b"<!DOCTYPE html>\n<table>", "web page"),
        (b"{\\rtf1 a}", "rich text"),
        (zipped({"mimetype": "a", "content.xml": "b"}), "other than .xlsx"),
    ],
)
def test_a_foreign_file_is_named_for_what_it_is(content, kind):
    with pytest.raises(InputError, match=kind):
        read(content)


def test_styled_empty_cells_do_not_make_a_workbook_large():
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        for index, row in enumerate(test_table.TABLE):
            sheet.write_row(index, 0, row)
        sheet.write_blank("XFD1048575", None, bold)
        sheet.set_row(1048575, 30)
    assert chip(content.getvalue()).sha256() == CHIP.sha256()


@pytest.mark.parametrize(
    ("name", "panel"),
    [("run_B07.csv", "B07"), ("A1 H2O.csv", "A1"), ("chip_v2.csv", "chip"), ("MCF7.csv", "chip")],
)
def test_a_lone_file_is_named_for_its_well(name, panel):
    assert list(read(test_table.PLAIN, name).panels) == [panel]


def test_json_may_hold_intensities_and_their_thresholds():
    on, light = drawn()
    body = {"chip": {"lattice": LATTICE, "intensities": {"FAM": light[0].tolist()}}}
    assert np.array_equal(chip(json.dumps(body)).calls[0], on[0])
    stated = json.dumps(body | {"thresholds": {"fam": 9000}})
    assert (chip(stated).calls.max(), chip(stated, thresholds="auto").calls.max()) == (0, 1)


def test_a_request_may_give_a_lone_channel_a_bare_threshold():
    on, light = drawn()
    request = create_model("Request", thresholds=(Thresholds, None))
    readout = Readout(LATTICE, ("FAM",), intensities={"FAM": light[0].astype(np.float32)})
    for number, calls in ((3000, on[0]), (0, np.ones_like(on[0]))):
        thresholds = request.model_validate_json(f'{{"thresholds": {number}}}').thresholds
        assert np.array_equal(chips_of({"a": readout}, thresholds)["a"].calls[0], calls)


def test_options_are_the_same_typed_or_as_text():
    typed = ReadOptions(
        channels=["FAM", "VIC"], thresholds={"FAM": 1200, "VIC": "auto"}, columns={"row": "a, b"}
    )
    assert typed == ReadOptions(
        channels="FAM, 'VIC'", thresholds="FAM=1200,VIC=Auto", columns="Row=a, b"
    )
    assert typed == ReadOptions.model_validate_json(typed.model_dump_json())


@pytest.mark.slow
def test_pictures_are_told_from_their_headers_and_from_the_files_beside_them():
    content = io.BytesIO()
    Image.new("L", (64, 64)).save(content, "PNG")
    picture, options = content.getvalue(), ReadOptions()
    plate = zipped({"A01.png": picture, "A02.png": picture, "notes.txt": "Run 7"})
    assert [picture_panels(file, options) for file in (picture, plate, b"row,col")] == [1, 2, 0]
    with pytest.raises(InputError):
        picture_panels(picture[:20], options)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["", ".", "/"])
def test_a_file_needs_no_name(name):
    assert list(read(test_table.PLAIN, name).panels) == ["chip"]
    assert list(read(zipped({name + "/": "", ".": "", "a.csv": test_table.PLAIN})).panels) == [
        "chip"
    ]
    content = io.BytesIO()
    Image.new("L", (64, 64)).save(content, "PNG")
    with pytest.raises(InputError, match="wells"):
        read(content.getvalue(), name)


def test_pictures_in_a_zip_are_counted_without_inflating_them():
    content = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 300), "u1")).save(
        content, "PNG"
    )
    plate = bytearray(zipped(dict.fromkeys(["A01.png", "A02.png"], content.getvalue())))
    plate[-1000] ^= 1  # only reading the last picture to its end shows this
    assert picture_panels(bytes(plate), ReadOptions()) == 2
    with pytest.raises(InputError, match="cannot be unpacked"):
        read(bytes(plate))
