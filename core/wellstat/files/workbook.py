"""The sheets of an .xlsx workbook."""

import re
from functools import partial
from itertools import islice

import fastexcel
import numpy as np
import polars as pl

from wellstat.chip import MAX_CHANNELS
from wellstat.files.sheets import MAX_COLUMNS, Sheet
from wellstat.files.unpack import BLOCK, members
from wellstat.files.values import letter_number
from wellstat.schema import InputError, TooLargeError

MAX_WORKBOOK_CELLS = 16_000_000
MAX_WORKBOOK_TEXT = 2**30

_DAMAGED = "The workbook is damaged. Save it again, as .xlsx or CSV."
_ODD_PLACE = re.compile(rb"""r(?<![\w:]r)(?=\s*=\s*["'])(?!\s?=\s?["'][A-Za-z]{0,3}\d{1,7}["'])""")
_ODD_TEXT_COUNT = re.compile(rb"""uniqueCount\s*=\s*["']\+?0*([2-9]\d{7}|[1-9]\d{8})""")
_CELL_COLUMN = re.compile(rb"""r\s*=\s*["']([A-Za-z]{1,9})\d""")
_ROW = re.compile(rb"""r\s*=\s*["'][A-Za-z]*(\d{1,20})""")
_CELL_WITHOUT_PLACE = re.compile(rb"<(?:\w+:)?c(?=[\s>])(?![^<>]*\sr\s*=)")
_EMPTY_CELL = re.compile(rb"<c\s[^<>]*(?:/>|></c>)")
_EMPTY_ROW = re.compile(rb"<row\s[^<>]*(?:/>|></row>)")
_UNSAVED_FORMULA = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>'
)


def worksheets(content: bytes) -> dict[str, Sheet]:
    """By name."""
    _check_expansion(content)
    try:
        book = fastexcel.read_excel(content)
        sheets = {name: _cells(book, name) for name in book.sheet_names}
    except fastexcel.FastExcelError as error:
        raise InputError(_DAMAGED) from error
    return {n: Sheet(c, np.full(c.height, c.width), c.height) for n, c in sheets.items()}


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """As text the library keeps nine decimals, so small numbers are taken from a second reading."""
    load = partial(book.load_sheet, name, header_row=None, skip_rows=0)
    texts, numbers = load(dtypes="string").to_polars(), load(dtypes="float").to_polars()
    return pl.DataFrame(
        {
            str(i): number.cast(pl.String).zip_with(number.abs().is_between(0, 0.01, "none"), text)
            for i, (text, number) in enumerate(zip(texts, numbers, strict=True))
        }
    )


def _check_expansion(content: bytes) -> None:
    """The library fills the rectangle around a sheet's cells and copies each shared text.

    It aborts the process when memory runs out, so both are measured first. It also trusts any
    place that a cell claims, and any count of texts.
    """
    cells = shared = longest = 0
    for name, file in members(content).items():
        xml = file.read()
        if name.lower().endswith("sharedstrings.xml"):
            if _ODD_TEXT_COUNT.search(xml):
                raise InputError(_DAMAGED)
            longest = max(len(text[0]) for text in re.finditer(rb"(?s).*?(?:si>|\Z)", xml))
        elif b"sheetData" in xml:
            if _ODD_PLACE.search(xml):
                raise InputError(_DAMAGED)
            _check_formulas(xml)
            rows, columns = _extent(xml)
            cells += rows * columns if columns <= MAX_COLUMNS else MAX_WORKBOOK_CELLS + 1
            shared += xml.count(b'"s"') + xml.count(b"'s'")
    if cells > MAX_WORKBOOK_CELLS or shared * longest > MAX_WORKBOOK_TEXT:
        raise TooLargeError(
            f"The workbook spans over {MAX_WORKBOOK_CELLS:,} cells or repeats too much text. "
            "Delete stray cells far from the data, or save the sheet as CSV."
        )


def _check_formulas(xml: bytes) -> None:
    """A formula without a value reads as blank, which is harmless only in a line of totals."""
    if b"</f>" not in xml:
        return
    unsaved = list(islice(_UNSAVED_FORMULA.finditer(xml), MAX_CHANNELS + 1))
    if len(unsaved) > MAX_CHANNELS:
        raise InputError(
            f"The formulas from cell {unsaved[0][1][:10].decode()} on have no saved values. Open "
            "the workbook in a spreadsheet program, and save it again."
        )


def _extent(xml: bytes) -> tuple[int, int]:
    counts_places = bool(_CELL_WITHOUT_PLACE.search(xml))
    if not counts_places:  # a row or a cell with only a style takes no room
        xml = _EMPTY_ROW.sub(b"", _EMPTY_CELL.sub(b"", xml))
    rows, columns = xml.count(b"row>"), 0
    for start in range(0, len(xml), BLOCK):
        block = xml[start : start + BLOCK + 100]
        rows = max([rows, *map(int, set(_ROW.findall(block)))])
        letters = set(_CELL_COLUMN.findall(block))
        columns = max([columns, *(letter_number(name.decode()) for name in letters)])
    if counts_places:
        columns += max(row[0].count(b"c>") for row in re.finditer(rb"(?s).*?(?:row>|\Z)", xml))
    return rows, columns
