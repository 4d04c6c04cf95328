"""How often each kind was seen, from a file of labels or of counts."""

import re
from typing import Literal

from wellstat.files.names import choose, key, listed
from wellstat.files.schema import Source
from wellstat.files.sheets import LINE, Line
from wellstat.files.spreadsheet import open_sheets
from wellstat.files.unpack import unpack
from wellstat.files.values import Column
from wellstat.schema import InputError

Holds = Literal["labels", "counts"]

_LABELS = re.compile(
    r"(label|kind|barcode|clone|colony|species|taxon|otu|asv|seq|sequence|variant|genotype|"
    r"guide|sgrna|gene|umi|clonotype|type|name)s?(id|name)?"
)
_COUNTS = re.compile(r"(read|umi|clone|cell)?counts?|n|reads|abundance|freq(uency)?|occurrences")
_WELLS = re.compile(r"well(id|name)?|row|col(umn)?|position|index|plate")
_NO_LABEL = ["na", "n/a", "#n/a", "nan", "null", "none", "empty", "-"]
_TOTALS = ["total", "sum", "grand total"]
_HOLDS_HELP = "Say `--holds labels` (a line for each well) or `--holds counts` (for each kind)."


def read_counts(
    content: bytes,
    name: str,
    holds: Holds | None = None,
    column: str | None = None,
    header: bool | None = None,
) -> tuple[list[int], Source]:
    """Whatever is None is told from the file or, if the file leaves it open, asked for."""
    notes: list[str] = []
    sheets = open_sheets(unpack(content, None, notes)[0], split_at_spaces=holds == "counts")
    if len(sheets) > 1:
        raise InputError(f"The workbook has the sheets {listed(sheets)}. Save one as CSV.")
    (sheet,) = sheets.values()
    line, names = _header(sheet.head, column, header)
    body = sheet.body(line, {})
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

    chosen = columns.pop(choose(columns, column or _likely(columns, holds), "columns", "--column"))
    holds = holds or _holds(chosen, columns)
    counts = _counts(chosen, columns) if holds == "counts" else _tally(chosen, notes)
    notes.append(f"Read column {listed([chosen.name])} as {holds}.")
    if columns:
        notes.append(f"Columns not used: {listed(columns)}.")
    if not counts:
        raise InputError(f"Column {listed([chosen.name])} holds no kind that was seen.")
    return sorted(counts, reverse=True), Source(name=name, format=holds, notes=notes)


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
        known = [k for k in keys if any(p.fullmatch(k) for p in (_LABELS, _COUNTS, _WELLS))]
        is_named = column and not column.isdigit() and key(column) in keys
        is_repeated = any(cells == other for number, other in head if number > line)
        is_data = is_repeated or any(map(str.isdigit, keys)) or (keys == ["n"] and line > 1)
        if len(keys) >= width and (known or is_named) and not is_data:
            return line, cells
    line, first = head[0]
    if header:
        return line, first
    below = [cells for _, cells in head[1:]]
    is_like_the_rest = any(list(map(_shape, first)) == list(map(_shape, c)) for c in below)
    is_code = any(re.search(r"\d|^[ACGTUN]+$", cell) for cell in first)
    if first in below or (is_code and (is_like_the_rest or not below)):
        return 0, []
    raise InputError(
        f"Line {line} ({listed(first, 5)}) may be a header or data. Say `--header` or "
        "`--no-header`, and remove any title above it."
    )


def _likely(columns: dict[str, Column], holds: Holds | None) -> str | None:
    numeric = [name for name, column in columns.items() if column.is_numeric()]
    counts = [name for name in columns if _COUNTS.fullmatch(key(name))]
    labels = [name for name in columns if _LABELS.fullmatch(key(name))]
    rest = [name for name in columns if not _WELLS.fullmatch(key(name))]
    numeric = [name for name in numeric if name in rest and name not in labels]
    if holds == "labels":
        choices = labels or rest
    else:
        choices = counts or numeric or (labels if holds is None else []) or rest
    return choices[0] if len(choices) == 1 else None


def _holds(chosen: Column, others: dict[str, Column]) -> Holds:
    if _COUNTS.fullmatch(key(chosen.name)):
        # Beside wells or bare numbers, these may be reads per well or a frequency table.
        has_kinds = any(_LABELS.fullmatch(key(n)) or not c.is_numeric() for n, c in others.items())
        if (has_kinds or not others) and not any(_WELLS.fullmatch(key(n)) for n in others):
            return "counts"
    elif not chosen.is_numeric():
        ends_in_number = chosen.cells.str.contains(r"^\d+\s|\s\d+$").all()
        if not (ends_in_number and chosen.cells.is_unique().all()):  # as `uniq -c` writes
            return "labels"
    elif _LABELS.fullmatch(key(chosen.name)) and not key(chosen.name).endswith("s"):
        return "labels"
    raise InputError(f"Column {listed([chosen.name])} may hold labels or counts. {_HOLDS_HELP}")


def _counts(chosen: Column, others: dict[str, Column]) -> list[int]:
    counts = chosen.whole_numbers()
    chosen.refuse((counts < 0).fill_null(True), "A count is a whole number, in digits alone")
    for name, other in others.items():
        is_total = other.cells.str.to_lowercase().is_in(_TOTALS).fill_null(False)
        other.refuse(is_total, "Remove the line of totals")
        if _LABELS.fullmatch(key(name)) and len(others) == 1:
            other.refuse(~other.cells.is_first_distinct(), "List each kind once, with its total")
    return [count for count in counts if count]


def _tally(chosen: Column, notes: list[str]) -> list[int]:
    labels = chosen.cells.filter(~chosen.cells.str.to_lowercase().is_in(_NO_LABEL)).drop_nulls()
    if skipped := len(chosen.cells) - len(labels):
        notes.append(f"Skipped {skipped:,} wells whose label is blank, NA, none or empty.")
    kinds = labels.unique(maintain_order=True)
    if kinds.str.to_lowercase().n_unique() < len(kinds):
        notes.append("Labels that differ only in letter case were counted as different kinds.")
    return labels.unique_counts().to_list()
