import gzip
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.core.files.samples import (
    CALLS,
    CHIP,
    HEADER,
    WELLS,
    chip,
    notes,
    read,
    text,
    workbook,
    zipped,
)
from wellstat.files.schema import ReadOptions
from wellstat.schema import InputError

TABLE = [HEADER, *WELLS]
PLAIN = text(TABLE)
LONG_HEADER = ["row", "column", "valid", "channel", "call"]
LONG = [[*w[:3], name, w[3 + i]] for w in WELLS for i, name in enumerate(["FAM", "VIC"])]
SUMMARISED = [[*HEADER, "dye", "positive"], *([*w, "any", max(w[3:])] for w in WELLS)]


def spelled(negative, positive):
    return [HEADER, *([*w[:3], *((negative, positive)[call] for call in w[3:])] for w in WELLS)]


def moved(place):
    return [HEADER, *([*place(r, c), *rest] for r, c, *rest in WELLS)]


def with_column(name, cell):
    return [[*HEADER, name], *([*well, cell(well)] for well in WELLS)]


def with_cell(line, column, cell):
    rows = [list(row) for row in TABLE]
    rows[line - 1][column] = cell
    return rows


SAME = {
    "plain": PLAIN,
    "semicolons, BOM, CRLF": "\ufeff" + text(TABLE, ";").replace("\n", "\r\n"),
    "tabs in UTF-16": text(TABLE, "\t").encode("utf-16"),
    "UTF-16 without a BOM": PLAIN.encode("utf-16-le"),
    "Windows-1252 title": ("Größe 5 µL, Lauf 7\n" + PLAIN).encode("cp1252"),
    "carriage returns": PLAIN.replace("\n", "\r"),
    "carriage returns, then a line feed": PLAIN.replace("\n", "\r") + "\n",
    "a title that starts as zlib does": "x^2 test\n" + PLAIN,
    "aligned with spaces": "# " + text(TABLE, "   "),
    "padded": text(TABLE, " , "),
    "quoted": [[f'"{cell}"' for cell in row] for row in TABLE],
    "quoted after a space": text([[f'"{cell}"' for cell in row] for row in TABLE], ", "),
    "header repeated": [*TABLE[:50], HEADER, *TABLE[50:]],
    "double positives": with_column("Double positive", lambda w: w[3] & w[4]),
    "sep line": "sep=;\n" + text(TABLE, ";"),
    "titles and blanks": 'Run 7, 5" chip\n\n' + text(TABLE[:9]) + "\n" + text(TABLE[9:]) + ",,,,\n",
    "trailing separators": [HEADER, *([*well, ""] for well in WELLS)],
    "other spelling": [[" Row ", "COL", "Is valid", "FAM_pos", "VIC call"], *WELLS],
    "x and y": [["x", "y", *HEADER[2:]], *([c, r, *rest] for r, c, *rest in WELLS)],
    "words": spelled("Negative", "POS"),
    "booleans": spelled("False", "TRUE"),
    "German booleans": spelled("FALSCH", "WAHR"),
    "signs": spelled("-", "+"),
    "floats": [HEADER, *([f"{cell:.1f}" for cell in well] for well in WELLS)],
    "as numpy.savetxt writes": [HEADER, *([f"{cell:.18e}" for cell in well] for well in WELLS)],
    "from 1": moved(lambda r, c: (r + 1, c + 1)),
    "cut from a larger chip": moved(lambda r, c: (r + 101, c + 40)),
    "row letters": moved(lambda r, c: (chr(65 + r), c + 1)),
    "well names": [
        ["Well", *HEADER[2:]],
        *([f"{chr(65 + r)}{c + 1:02}", *x] for r, c, *x in WELLS),
    ],
    "upside down": [HEADER, *WELLS[::-1]],
    "invalid left out": [["row", "col", "FAM", "VIC"], *([*w[:2], *w[3:]] for w in WELLS if w[2])],
    "invalid as x": [
        ["row", "col", "FAM", "VIC"],
        *([*w[:2], *(w[3:] if w[2] else "xx")] for w in WELLS),
    ],
    "rejects marked": [
        [*HEADER[:2], "Reject", *HEADER[3:]],
        *([*w[:2], "" if w[2] else "x", *w[3:]] for w in WELLS),
    ],
    "one trailing separator": text(TABLE[:-1]) + text([[*WELLS[-1], ""]]),
    "pandas index": [["", *HEADER], *([i, *well] for i, well in enumerate(WELLS))],
    "replicate of 1": with_column("Replicate", lambda _: 1),
    "well ids": with_column("Well", lambda w: f"{w[0]}-{w[1]}"),
    "a slip in the sample": with_column("Sample", lambda w: "S1" if any(w[:2]) else "S 1"),
    "stray quote": with_column("Comment", lambda w: '5" off' if w[:2] == [3, 3] else ""),
    "channel column": [LONG_HEADER, *LONG[::-1]],
    "channel and value": [[*LONG_HEADER[:4], "value"], *LONG],
    "gzip": gzip.compress(PLAIN.encode()),
    "zip from macOS": zipped({"run/chip.csv": PLAIN, "__MACOSX/run/._chip.csv": "junk"}),
    "xlsx": workbook(Notes=[["Run 7"]], Wells=[[], ["Title"], *spelled(False, True)]),
    "zipped xlsx": zipped({"chip.xlsx": workbook(Wells=TABLE)}),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_chip(form):
    assert chip(SAME[form]).sha256() == CHIP.sha256()


REFUSED = {
    "Lines 2 and 122 list the same well": [*TABLE, WELLS[0]],
    "Line 9 has '2' in column 'FAM'": with_cell(9, 3, 2),
    "Line 11 has 'maybe' in column 'VIC'": "Title\n\n" + text(with_cell(9, 4, "maybe")),
    "Line 10 has '2' in column 'FAM'": workbook(Wells=[[], *with_cell(9, 3, 2)]),
    "Line 5 has nothing in column 'valid'": with_cell(5, 2, ""),
    "Line 5 has '1.5' in column 'row'": with_cell(5, 0, 1.5),
    "Line 121 stops after 4 of 5 cells": PLAIN[:-3],
    "Line 7 has '5' in column '.column 6.'": with_cell(7, 4, "0,5"),
    "Line 402 has .1.": [HEADER, *([r, 0, 1, 0, 1] for r in range(400)), [400, 0, 1, 0, 1, 1]],
    "Line 4 has '0' in column '.column 6.'": [*TABLE[:3], [*WELLS[2], 0], WELLS[3][:4]],
    "quote on line 7 is never closed": with_cell(7, 4, '"0'),
    "two columns called 'FAM'": [[*HEADER[:4], "FAM"], *WELLS],
    "'QC flag' may be a channel, or may mark wells": with_column("QC flag", lambda w: w[0] % 2),
    "may mean negative or invalid": spelled("", 1),
    "has no negative well": spelled(-1, 1),
    "x may mean positive": spelled("-", "x"),
    "'FAM negative' may be a channel": with_column("FAM negative", lambda w: 1 - w[3]),
    "'Negative' may be a channel": [[*HEADER[:3], "Positive", "Negative"], *WELLS],
    "'FAM & VIC' may be a channel": with_column("FAM & VIC", lambda w: w[3] & w[4]),
    "Line 122 has 'Total'.*remove any totals": [*TABLE, ["Total", "", 108, 31, 35]],
    "both 0 and -": with_cell(9, 3, "-"),
    "spread over 19 rows and 12 columns": moved(lambda r, c: (2 * r, c)),
    "spread over 10 rows and 24 columns": moved(lambda r, c: (r, 2 * c + r % 2)),
    "If these are distances": moved(lambda r, c: (87 * r, 100 * c)),
    "Look for a stray position": with_cell(5, 0, 900),
    "unclear which rows are shifted": [HEADER, *(w for w in WELLS if w[0] and w[2])],
    "Every listed well is positive": [HEADER, *(w for w in WELLS if any(w[3:]))],
    "'row' gives only half": [["row", "Spalte", *HEADER[2:]], *WELLS],
    "'Zeile', 'Spalte' may be.*`columns`": [["Zeile", "Spalte", *HEADER[2:]], *WELLS],
    "have no line for 'FMA'": [LONG_HEADER, [0, 0, 1, "FMA", 0], *LONG[1:]],
    "'Status' may be a channel": with_column("Status", lambda w: "ok" if w[0] else "bubble"),
    "'FAM', 'VIC' may be a channel": SUMMARISED,
    "needs a header": WELLS,
    "nothing below its header": [HEADER],
    "is empty": " \n",
    "Save it as one of these": bytes(range(256)) * 3,
    "cannot be unpacked": gzip.compress(PLAIN.encode())[:-20],
    "`part`; the file's sheets": workbook(A=TABLE, B=TABLE),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_doubtful_table_is_refused_with_its_cause(cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSED[cause])


def test_a_few_bytes_of_ascii_are_not_taken_for_utf_16():
    with pytest.raises(InputError, match=r"Line 2 has '2\.5'"):
        read("\n2.5\n\n")


def test_the_lattice_is_never_guessed():
    with pytest.raises(InputError, match="Set `lattice`"):
        read(PLAIN, lattice=None)


def test_options_settle_what_the_file_leaves_open():
    unusual = [["Zeile", "Spalte", "QC", "FAM", "VIC"], *WELLS]
    for found in (
        chip(unusual, columns="row=zeile, column=Spalte, valid=QC"),
        chip(with_column("edge", lambda w: w[0] % 2), channels="fam,vic"),
        chip(SUMMARISED, channels="FAM,VIC"),
        chip(zipped({"a.csv": "", "b.csv": PLAIN}), part="b.csv"),
        chip(workbook(A=TABLE[:20], B=TABLE), part="B"),
    ):
        assert found.sha256() == CHIP.sha256()
    assert np.array_equal(chip(PLAIN, channels="VIC,FAM").calls, CALLS[::-1])


def test_the_notes_name_every_column():
    said = notes(with_column("Area", lambda w: 7.5))
    assert "taken for channels: 'FAM', 'VIC'" in said
    assert all(f"'{role}' as {role}" in said for role in ("row", "column", "valid"))
    assert "not used: 'Area'" in said


@pytest.mark.parametrize(
    ("low", "high", "separator", "decimal"),
    [
        ("999.5", "1000.5", ",", None),
        ("1000", "1.001e3", "\t", None),
        ("999,5", "1000,5", ";", None),
        ("1,5", "1.234,5", ";", None),
        ("12.5", '"1,234.5"', ",", None),
        ("-3,25", "1\xa0234", ";", None),
        ("999", "1.234", ";", "comma"),
        ("1,234", "1234", ";", "comma"),
    ],
)
def test_intensities_in_any_notation(low, high, separator, decimal):
    content = text(spelled(low, high), separator)
    found = chip(content, thresholds="FAM=1000,VIC=1000", decimal=decimal)
    assert found.sha256() == CHIP.sha256()


@pytest.mark.parametrize(
    ("given", "decimal", "expected"),
    [
        ("a=2.000,b=850,5", "comma", [2000, 850.5]),
        ("a=1.234,5; b=850.5", "comma", [1234.5, 850.5]),
        ("a=2,000,b=2.000", "point", [2000, 2]),
        ("a=2,6FAM=1.234", None, [2, 1.234]),
        ({"a": 1.234, "b, raw": "2.000"}, "comma", [1.234, 2000]),
    ],
)
def test_thresholds_follow_the_decimal_mark(given, decimal, expected):
    options = ReadOptions(thresholds=given, decimal=decimal)
    assert list(options.thresholds.values()) == expected


def test_a_threshold_finds_its_dye_s_intensities():
    rows = [[*HEADER[:3], "FAM Amplitude", "VIC (RFU)"], *spelled(5, 50)[1:]]
    assert chip(rows, thresholds="fam=20,VIC=20").sha256() == CHIP.sha256()


def test_formulas_without_saved_values_are_named():
    with zipfile.ZipFile(io.BytesIO(workbook(Wells=with_column("Cy5", lambda _: "=1>0")))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    assert chip(zipped(parts)).channels == ("FAM", "VIC", "Cy5")
    unsaved = {name: xml.replace(b"</f><v>0</v>", b"</f><v />") for name, xml in parts.items()}
    with pytest.raises(InputError, match="from cell F2 on have no saved values"):
        read(zipped(unsaved))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (text(spelled("999", "1.234"), ";"), "'1.234' in column 'FAM'.*set `decimal`"),
        (text(spelled("999", '"1,234"')), "set `decimal`"),
        (text(spelled("1.5", "1234,5"), ";"), "not a number with a decimal"),
        (text(spelled("5", "inf")), "must be finite"),
        (PLAIN, "holds calls of 0 and 1"),
    ],
)
def test_doubtful_intensities_are_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, thresholds="FAM=1000,VIC=1000")


@pytest.mark.parametrize("name", ["Panel", "Sample", "Well"])
def test_a_plate_has_a_chip_for_each_panel(name):
    rows = [[name, *HEADER], *([panel, *well] for well in WELLS for panel in ("A10", "A2"))]
    panels = read(rows).panels
    assert list(panels) == ["A2", "A10"]
    assert {panel.sha256() for panel in panels.values()} == {CHIP.sha256()}
    assert list(read(rows, panel="a10").panels) == ["A10"]


def test_a_panel_without_a_valid_well_does_not_sink_the_plate():
    failed = (["bad", r, c, 0, 0, 0] for r, c, *_ in WELLS)
    rows = [["panel", *HEADER], *(["good", *well] for well in WELLS), *failed]
    assert chip(rows).sha256() == CHIP.sha256()
    assert "'bad': left out 'FAM', 'VIC'" in notes(rows)


def test_a_missing_line_is_invalid_in_its_channel_alone():
    expected = CALLS.copy()
    expected[0, 0, 0] = -1
    assert np.array_equal(chip([LONG_HEADER, *LONG[1:]]).calls, expected)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    arrays(np.int8, st.tuples(*[st.integers(1, 4)] * 3), elements=st.integers(-1, 1)),
    st.sampled_from(",;\t| "),
    st.integers(0, 1),
    st.randoms(use_true_random=False),
)
def test_any_chip_survives_a_round_trip(calls, separator, start, random):
    calls[:, 0, 0] = 0
    wells = [
        [r + start, c + start, *(("0", "1", "invalid")[call] for call in calls[:, r, c])]
        for r, c in np.ndindex(calls.shape[1:])
    ]
    random.shuffle(wells)
    header = ["row", "col", *(f"ch{i}" for i in range(len(calls)))]
    found = chip(text([header, *wells], separator), channels=",".join(header[2:]))
    assert np.array_equal(found.calls, calls)


@pytest.mark.parametrize("last", ['12,0,1,0,"', '"'])
def test_a_file_cut_after_an_opening_quote_is_refused(last):
    with pytest.raises(InputError, match="quote on line 122 is never closed"):
        read(PLAIN + last)


@pytest.mark.parametrize(
    "header", [["FAM", "VIC"], ["c0", "c1"], ["ch1", "ch2"], ["positive"], ["G", "Y"]]
)
def test_columns_of_calls_are_not_taken_for_a_grid(header):
    found = chip([header, *(well[3 : 3 + len(header)] for well in WELLS)])
    assert (found.lattice, found.calls.shape) == (None, (len(header), 1, 120))


def test_an_index_is_not_taken_for_a_grids_row_numbers():
    found = chip([["", "FAM", "VIC"], *([i, *well[3:]] for i, well in enumerate(WELLS))])
    assert (found.lattice, found.channels) == (None, ("FAM", "VIC"))


def test_a_header_of_numbers_is_not_taken_for_a_title():
    with pytest.raises(InputError, match="a title, a row of wells or a table's header"):
        read([[488, 647], *(well[3:] for well in WELLS)])
