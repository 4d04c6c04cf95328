"""Where a table of labels or counts keeps them: its sheet, its header and its columns."""

import re
from itertools import pairwise

from wellstat.files.names import key, listed
from wellstat.files.sheets import LINE, Line, Sheet
from wellstat.files.spreadsheet import open_sheets
from wellstat.files.typed_grid import numbers_columns
from wellstat.files.values import NUMERIC, Column
from wellstat.richness.schema import Holds
from wellstat.schema import InputError

LABELS = re.compile(
    r"(label|kind|barcode|clone|colony|species|taxon|otu|asv|seq|sequence|variant|genotype|"
    r"guide|s?grna|oligo|gene|umi|clonotype|type|name)s?(id|name)?"
)
COUNTS = re.compile(r"(read|umi|clone|cell)?counts?|n|reads|abundance|freq(uency)?|occurrences")
WELLS = re.compile(r"well(id|name)?|row|col(umn)?|position|index|plate")
NO_LABEL = ["na", "n/a", "#n/a", "nan", "null", "none", "empty", "-"]
_PLATES = [(8, 12), (16, 24)]


def only_sheet(content: bytes, holds: Holds | None) -> Sheet:
    """Labels may hold spaces, so those part cells only where the cells are numbers."""
    sheets = open_sheets(content, split_at_spaces=holds in ("counts", "histogram"))
    if len(sheets) > 1:
        raise InputError(f"The workbook has the sheets {listed(sheets)}. Save one as CSV.")
    (sheet,) = sheets.values()
    if re.match("[>@]", sheet.head[0][1][0]):
        raise InputError("The file looks like FASTA or FASTQ. Give just a sequence on each line.")
    lines = [" ".join(cells) for _, cells in sheet.head]
    if not holds and all(re.fullmatch(r"\d+ +\d+", line) for line in lines[1:] or lines):
        return only_sheet(content, "histogram")
    return sheet


def plate_cells(sheet: Sheet, header: bool | None) -> Column | None:
    """The wells of a plate's layout, known by its numbered columns or else by its size."""
    for (line, cells), (_, below) in pairwise(sheet.head[:10]):
        first = cells.index("1") if "1" in cells[:-5] else None  # a plate has 6 columns or more
        if first is None or header is False or not numbers_columns(cells):
            continue
        if not first or below[first - 1 : first] in (["A"], ["1"], [""]):
            body = sheet.body(line, cells)
            if first:
                rows = Column("rows", body[str(first - 1)], body[LINE])
                is_stray = ~rows.cells.str.contains(r"^([A-Z]{1,2}|\d+)$").fill_null(True)
                rows.refuse(is_stray, "Keep only the plate's rows below its column numbers")
            wells = [str(i) for i, cell in enumerate(cells) if cell and i >= first]
            break
    else:
        is_plate = (len(sheet.head), len(sheet.head[0][1])) in _PLATES
        if not is_plate or _header(sheet.head, None, header)[0]:
            return None
        body = sheet.body(0)
        wells = body.drop(LINE).columns
    stacked = body.unpivot(wells, index=LINE)
    return Column(f"1 to {len(wells)}", stacked["value"], stacked[LINE])


def named_columns(
    sheet: Sheet, column: str | None, header: bool | None, notes: list[str]
) -> dict[str, Column]:
    line, names = _header(sheet.head, column, header)
    body = sheet.body(line, names if len(names) > 1 or names_kinds(names) else ())
    if names:
        notes.append(f"The header is on line {line}.")
        sheet.check_widths(body, max(i + 1 for i, name in enumerate(names) if name))
    columns: dict[str, Column] = {}
    for i, cells in enumerate(body.drop(LINE)):
        title = names[i] if i < len(names) and names[i] not in ("", *columns) else str(i + 1)
        if cells.null_count() < len(cells):
            columns[title] = Column(title, cells, body[LINE])
            if names and i >= len(names):
                columns[title].refuse(cells.is_not_null(), "The header has no such column")
    return columns


def names_kinds(cells: list[str]) -> bool:
    return any(LABELS.fullmatch(key(cell)) for cell in cells)


def _shape(cell: str) -> str:
    """BC017 and BC4 have one shape."""
    return re.sub(r"\d+", "9", re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", cell)))


def _header(head: list[Line], column: str | None, header: bool | None) -> tuple[int, list[str]]:
    """The header's line and cells, or line 0 if there is none."""
    if header is False:
        return 0, []
    width = sum(map(bool, head[len(head) // 2][1]))
    for line, cells in head[:10]:
        keys = [key(cell) for cell in cells if cell]
        known = [k for k in keys if any(p.fullmatch(k) for p in (LABELS, COUNTS, WELLS))]
        is_named = column and not column.isdigit() and key(column) in keys
        is_repeated = any(cells == other for number, other in head if number > line)
        is_data = any(map(str.isdigit, keys)) or (keys == ["n"] and line > 1)
        is_data |= is_repeated and not names_kinds(cells)
        if len(keys) >= width and (known or is_named) and not is_data:
            return line, cells
    line, first = head[0]
    below = [cells for _, cells in head[1:]]
    if len(first) > 1 and below and _lacks_first_name(first, below):
        first = ["", *first]
    if header or _heads_numbers(first, below):
        return line, first
    is_like_the_rest = any(list(map(_shape, first)) == list(map(_shape, c)) for c in below)
    is_code = any(re.search(r"\d|^[ACGTUN]+$", cell) for cell in first)
    is_numbers = len(first) > 1 and all(map(NUMERIC.fullmatch, first))  # such as 1 and 1.9e+06
    if first in below or is_numbers or (is_code and (is_like_the_rest or not below)):
        return 0, []
    raise InputError(
        f"Line {line} ({listed(first, 5)}) may be a header or data. Set `header` to "
        "true or false (`--header`, `--no-header`), and remove any title above it."
    )


def _lacks_first_name(names: list[str], below: list[list[str]]) -> bool:
    """R writes no name above its column of row names."""
    return all(len(c) == len(names) + 1 and c[-1] and not NUMERIC.fullmatch(c[0]) for c in below)


def _heads_numbers(names: list[str], below: list[list[str]]) -> bool:
    """Whether words stand above all of a table's columns of numbers."""
    if len(names) < 2 or not below or any(len(cells) != len(names) for cells in below):
        return False
    columns = zip(names, *below, strict=True)
    tops = [top for top, *cells in columns if _are_numbers(cells)]
    return any(top.lower() not in ("", *NO_LABEL) for top in tops) and not any(
        map(NUMERIC.fullmatch, tops)
    )


def _are_numbers(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell.lower() not in ("", *NO_LABEL)]
    return bool(filled) and all(map(NUMERIC.fullmatch, filled))
