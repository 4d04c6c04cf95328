"""A plate's layout, from a table with a line for each panel, from plate maps, or from JSON."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import repeat
from typing import Any

from pydantic import TypeAdapter, ValidationError

from wellstat.chip import MAX_PANELS
from wellstat.files.channels import is_description
from wellstat.files.header import read_table
from wellstat.files.names import is_dye, key, listed
from wellstat.files.sheets import Sheet
from wellstat.files.spreadsheet import open_sheets
from wellstat.files.stated import role_of, to_number
from wellstat.files.typed_grid import numbers_columns
from wellstat.files.unpack import JSON, unpack
from wellstat.files.values import Column
from wellstat.json_input import parse_json
from wellstat.layout import Layout
from wellstat.schema import InputError, TooLargeError

Cell = tuple[int, str, str, str]  # its line, panel, field and text

# Patterns for `key(name)`.
FIELDS = {
    "sample": "samples?(name|id)?|name",
    "role": "roles?|(sample)?type",
    "dilution": "dilutions?(factor)?",
    "well_volume_nl": "(well|partition|droplet)volume(nl)?|volumenl",
    "group": "groups?",
}
_PANEL = "(panel|well|chip|chamber|file)(name|id|position)?|position"
_ROLES = {"unknown": "unknown|sample|test|unkn?", "blank": "neg(ative)?(control|ctrl)?"}
_EMPTY = ("", "-", "empty", "na", "n/a", "nan")
# 1:10, also as the time that a spreadsheet makes of it; 10x; and 10^-1.
_DILUTION = re.compile(r"(?i)0?1 ?(:|/|in) ?\d[\d.,: ]*|\d[\d.,]* ?(x|×|-?fold)|10\^-?\d+")
MAX_CELLS = 200_000


def read_layout(content: bytes) -> Layout:
    """Only the fields that the file fills are set."""
    content = unpack(content, [])
    if JSON.match(content):
        body = parse_json(content)
        panels = body.get("layout", body)
    else:
        sheets = open_sheets(content, split_at_spaces=False)
        panels = _panels(cell for name, sheet in sheets.items() for cell in _cells(sheet, name))
    if not panels:
        raise InputError(
            "The layout needs a header such as `well,sample,role,dilution`, or a plate map with "
            "numbered columns and lettered rows, and at least one panel."
        )
    try:
        return TypeAdapter(Layout).validate_python(panels)
    except ValidationError as error:
        first = error.errors()[0]
        place = listed([".".join(map(str, first["loc"]))])
        raise InputError(f"In the layout, {place}: {first['msg'].rstrip('.')}.") from error


def _panels(cells: Iterator[Cell]) -> dict[str, dict[str, Any]]:
    panels: dict[str, dict[str, Any]] = {}
    for count, (line, panel, field, typed) in enumerate(cells):
        if len(panels) > MAX_PANELS or count > MAX_CELLS:
            raise TooLargeError(f"The layout has over {MAX_PANELS:,} panels, or too many cells.")
        text = " ".join(unicodedata.normalize("NFC", typed).split())  # replicates must match
        if text.casefold() in _EMPTY:
            continue
        fields = panels.setdefault(panel, {})
        value = _value(line, field, text)
        if field not in FIELDS:
            fields, field = fields.setdefault("targets", {}), field.removeprefix("targets.")
        if fields.setdefault(field, value) != value:
            raise InputError(
                f"Line {line} of the layout gives {listed([panel])} a second {field}. Keep one, "
                "or head each plate map with what it holds, such as `dilution`."
            )
    for fields in panels.values():
        if role := role_of(None, fields.get("sample")):
            fields.setdefault("role", role)
    return panels


def _value(line: int, field: str, text: str) -> str | float:
    if field == "role":
        spelled = (role for role, pattern in _ROLES.items() if re.fullmatch(pattern, key(text)))
        return role_of(text) or next(spelled, text)
    if field not in ("dilution", "well_volume_nl"):
        return text
    number = re.sub(r"(?i)^1 ?(:|/|in) ?|\s*(x|×|-?fold|nl)$", "", text)  # 1:10 and 10x are 10
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number) or not to_number(number):
        raise InputError(
            f"Line {line} of the layout has the {field} {listed([text])}. Write a number above 0, "
            "with no thousands mark. Three decimals look like one, so add a 0 to them."
        )
    if field == "dilution" and (share := to_number(number)) < 1 and text.startswith(number):
        raise InputError(
            f"Line {line} of the layout has the dilution {listed([text])}, which can be read in "
            f"two ways. Write 1:{1 / share:g} if the sample was diluted, or 1:{share:g} if it was "
            "concentrated."
        )
    return to_number(number)


def _field(name: str) -> str | None:
    """`FAM` and `FAM target` are both the field `targets.FAM`."""
    channel = re.sub(r"(?i)^targets?[\W_]+|[\W_]+targets?$", "", name)
    if channel != name or is_dye(name):
        return f"targets.{channel.removesuffix(')')}"
    return next((field for field in FIELDS if re.fullmatch(FIELDS[field], key(name))), None)


def _cells(sheet: Sheet, name: str) -> Iterator[Cell]:
    for index, (_, cells) in enumerate(sheet.head):
        keys = [key(cell) for cell in cells]
        has_panels = {"row", "column"} <= {*keys} or any(re.fullmatch(_PANEL, k) for k in keys)
        if numbers_columns(cells):
            return _map_cells(sheet, name)
        if has_panels and ("target" in keys or any(map(_field, cells))):
            return _table_cells(sheet, index)
    return iter(())


def _table_cells(sheet: Sheet, index: int) -> Iterator[Cell]:
    table = read_table(sheet, index)
    table.give_roles(row="row", column="col(umn)?", channel="channel|dye", target="target(name)?")
    roles = table.roles
    if not (panels := table.take("(panel|well).*") or table.take(_PANEL)):
        panels = roles["row"].holding(roles["row"].cells + roles["column"].cells.str.zfill(2))
    columns: list[tuple[Iterable[str], Column]] = [
        (repeat(field), column) for name, column in table.free.items() if (field := _field(name))
    ]
    if "target" in roles:
        if "channel" not in roles:
            raise InputError("Head each column of targets with its channel, as in `FAM target`.")
        columns.append(("targets." + roles["channel"].cells.fill_null(""), roles["target"]))
    for name, column in table.free.items():
        if not _field(name):
            _ask_about(column)
    for fields, column in columns:
        panels.refuse(panels.cells.is_null() & column.cells.is_not_null(), "Name the panel")
        yield from zip(column.lines, panels.cells, fields, column.cells.fill_null(""), strict=False)


def _ask_about(column: Column) -> None:
    """A column that names no field is ignored, unless its name or its cells look like one's."""
    cells = column.cells.drop_nulls().unique(maintain_order=True).head(MAX_PANELS)
    has_numbers = column.is_numeric() or any(map(to_number, cells))
    is_slip = get_close_matches(key(column.name), FIELDS, cutoff=0.75)
    if is_slip or (has_numbers and not is_description(column)):
        raise InputError(
            f"The layout has a column {listed([column.name])}. Remove it, or call it one of "
            f"{', '.join(FIELDS)}."
        )
    for cell in cells:
        if field := "dilution" if _DILUTION.fullmatch(cell) else role_of(cell) and "role":
            raise InputError(
                f"The layout's column {listed([column.name])} has {listed([cell])}, which looks "
                f"like a {field}. If it is one, call the column `{field}`; if not, remove it."
            )


def _map_cells(sheet: Sheet, title: str) -> Iterator[Cell]:
    """A map holds samples, unless its corner, the line above it or its sheet names a field."""
    field, numbers = _field(title) or "sample", dict[int, str]()
    for line, raw in sheet.lines():
        cells = [cell.strip() for cell in raw]
        filled = [cell for cell in cells if cell]
        if numbers_columns(cells) and not (numbers and re.fullmatch("[A-P]", filled[0])):
            numbers = {i: cell for i, cell in enumerate(cells) if cell.isdigit()}
            field = _field(filled[0]) or field
        elif numbers and (row := "".join(cells[: min(numbers)])).isalpha() and len(row) <= 2:
            for i, text in enumerate(cells[min(numbers) :], min(numbers)):
                if i in numbers:
                    yield line, f"{row.upper()}{int(numbers[i]):02}", field, text
        elif len(filled) == 1 or (filled and not numbers):
            field = _field(filled[0]) or field
        elif filled:
            raise InputError(f"Line {line} of the plate map needs its row's letter in front.")
