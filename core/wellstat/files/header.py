"""Find a table's header, and what each of its columns is for."""

import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from wellstat.files.names import choose, key, listed
from wellstat.files.planes import UNKNOWN
from wellstat.files.schema import ReadOptions
from wellstat.files.sheets import LINE, Sheet
from wellstat.files.typed_grid import numbers_columns, spread, starts_grid
from wellstat.files.values import NUMERIC, Column, call_of
from wellstat.schema import InputError

# Patterns for `key(name)`, the likeliest first.
_NUMBER = "(index|idx|number|num|no|nr|id)?"
ROLES = {
    "row": [f"(well)?row{_NUMBER}", "r", "y(pos|position|index|coord|coordinate)?"],
    "column": [f"(well)?col(umn)?{_NUMBER}", "c", "x(pos|position|index|coord|coordinate)?"],
    "valid": ["(is)?(valid|validity|accepted|included?)"],
    "invalid": ["(is)?(invalid|reject(ed)?|excluded?)"],
    "panel": [f"(panel|subarray)({_NUMBER}|name)"],
    "channel": ["channel(name)?", "dye|fluorophore|colou?r", "target(name)?"],
    "call": ["(is)?positive", "call", "result"],
    "intensity": ["intensity|rfu|fluorescence|amplitude|signal", "value"],
    "index": [f"(partition|droplet){_NUMBER}", "index"],
}
MAX_TABLE_COLUMNS = 200
_BIOMARK_ID = "chamberid"


@dataclass
class Table:
    """`others` are the columns that have no role yet."""

    roles: dict[str, Column]
    others: dict[str, Column]
    format: str = "table"


def header_index(sheet: Sheet, options: ReadOptions) -> int | None:
    """Where the header is in `sheet.head`. A grid, or a sheet of prose, has none."""
    named = {key(name) for name in options.column_by_role.values()}
    rows = [[cell for cell in spread(cells) if cell] for _, cells in sheet.head]
    for index, cells in enumerate(rows):
        if len(cells) > MAX_TABLE_COLUMNS or numbers_columns(cells):
            continue
        keys, roles = list(map(key, cells)), _roles(cells, {})
        # x and y are calls too, but a row of calls repeats itself.
        is_names = len(set(keys)) == len(keys) or not starts_grid(cells)
        has_places = {"row", "column"} <= set(roles) or ("index" in roles and len(cells) > 2)
        if (has_places and is_names) or _BIOMARK_ID in keys or (named and named <= set(keys)):
            return index
    # Failing that, the last line of names above the data, if it is about as wide.
    names = None
    width = sorted(map(len, rows))[len(rows) // 2]
    for index, cells in enumerate(rows):
        if len(cells) <= MAX_TABLE_COLUMNS and _may_be_names(cells, rows[index + 1 :]):
            names = index if len(cells) >= width - 1 else names
        elif len(cells) >= width:
            return names
    return None


def _may_be_names(cells: list[str], below: list[list[str]]) -> bool:
    """A channel may be called `positive` or Y, if the lines below do not use that as a call."""
    calls = {cell for cell in cells if call_of(cell) != UNKNOWN}
    is_data = any(map(NUMERIC.fullmatch, cells)) or any(calls.intersection(row) for row in below)
    return not is_data and not numbers_columns(cells) and cells not in below


def _roles(
    names: list[str], asked: dict[str, str], channels: tuple[str, ...] = ()
) -> dict[str, str]:
    roles = {role: choose(names, name, "columns", "columns") for role, name in asked.items()}
    free = [(key(name), name) for name in names if name not in roles.values()]
    free = [(spelling, name) for spelling, name in free if spelling not in map(key, channels)]
    for role, patterns in ROLES.items():
        matches = (name for p in patterns for spelling, name in free if re.fullmatch(p, spelling))
        if role not in roles and (name := next(matches, None)):
            roles[role] = name
    return roles


def read_table(sheet: Sheet, index: int, options: ReadOptions, notes: list[str]) -> Table:
    line, cells = sheet.head[index]
    is_biomark = _BIOMARK_ID in map(key, cells)
    if is_biomark:
        cells = _biomark_names([cells for _, cells in sheet.head[max(index - 2, 0) : index + 1]])
    names = [name or f"(column {i + 1})" for i, name in enumerate(cells)]
    roles = _roles(names, options.column_by_role, tuple(options.channel_names))
    is_wide = not {"call", "intensity"} & set(roles) or any(
        key(name) in map(key, names) for name in options.channel_names
    )
    if is_wide and "channel" not in options.column_by_role:
        roles.pop("channel", None)
    if "channel" not in roles:  # then `positive` or `RFU` is itself a channel
        roles = {
            role: name
            for role, name in roles.items()
            if role not in ("call", "intensity") or role in options.column_by_role
        }
    if len(set(roles.values())) < len(roles):
        raise InputError("`columns` gives one column two roles. Name each column once.")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"Line {line} has two columns called {listed([name])}. Rename one.")

    types = _guess_types(sheet, index, names, roles)
    if sheet.decimal_point and options.decimal != "comma":
        measured = {*map(key, options.threshold_by_channel), key(roles.get("intensity", "_"))}
        types |= {i: pl.Float64() for i, name in enumerate(names) if key(name) in measured}
    may_be_a_well = UNKNOWN not in map(call_of, cells)  # as a lone `positive` may
    body = sheet.body(line, types, () if may_be_a_well else cells)
    for extra in body.columns[len(names) + 1 :]:
        Column(f"(column {int(extra) + 1})", body[extra], body[LINE]).refuse(
            body[extra].is_not_null(),
            f"The header on line {line} has only {len(names)} cells: name every column, and "
            "quote any cell that holds the separator",
        )
    # A comment left off the end of a line does no harm, but a call or a position does.
    needed = [
        i
        for i, name in enumerate(names)
        if name in roles.values() or body[str(i)].null_count() < len(body) / 2
    ]
    sheet.check_widths(body, max(needed, default=0) + 1)
    notes.append(f"The header is on line {line}, with {len(body):,} lines of data below it.")
    columns = {name: Column(name, body[str(i)], body[LINE]) for i, name in enumerate(names)}
    table = Table({role: columns.pop(name) for role, name in roles.items()}, columns)
    return _biomark(table) if is_biomark else table


def _guess_types(
    sheet: Sheet, index: int, names: list[str], roles: dict[str, str]
) -> dict[int, pl.DataType]:
    """Numbers are parsed fastest as the file is split."""
    types: dict[int, pl.DataType] = {}
    below = [cells for _, cells in sheet.head[index + 1 :]]
    for i, name in enumerate(names):
        seen = {cells[i].lower() for cells in below if i < len(cells)} - {""}
        if not seen or name in (roles.get("panel"), roles.get("channel")):
            continue
        if name in (roles.get("row"), roles.get("column"), roles.get("index")):
            if all(map(str.isdigit, seen)):
                types[i] = pl.Int32()
        elif seen <= {"0", "1", "-1"}:
            types[i] = pl.Int8()
        elif seen <= {"true", "false"}:
            types[i] = pl.Boolean()
    return types


def _biomark_names(rows: list[list[str]]) -> list[str]:
    """Three rows name a column. A probe's call is `Target`: its `Call` only rates the curve."""
    if len(rows) < 3 or "target" not in map(key, rows[2]):
        raise InputError("Export the Biomark run as Detailed Table Results, and leave it unedited.")
    names = []
    for i, name in enumerate(rows[2]):
        probe, group = (row[i] if i < len(row) else "" for row in rows[:2])
        if key(name) == _BIOMARK_ID:
            names.append(_BIOMARK_ID)
        elif key(group) == "ct":
            names.append(probe if key(name) == "target" else f"{probe} Ct {name}")
        else:
            names.append(f"{group} {name}".strip())
    return names


def _biomark(table: Table) -> Table:
    chambers = table.others.pop(_BIOMARK_ID)
    parts = chambers.cells.cast(pl.String).str.extract_groups(r"(?i)^(P\d+)-X(\d+)-Y(\d+)$")
    for role, cells in zip(("panel", "column", "row"), parts.struct.unnest(), strict=True):
        table.roles[role] = Column("Chamber ID", cells, chambers.lines)
    Column("Chamber ID", chambers.cells, chambers.lines).refuse(
        cells.is_null(), "A chamber is written as P01-X01-Y01"
    )
    if table.roles["panel"].cells.unique_counts().n_unique() > 1:
        raise InputError(
            "The panels have different numbers of chambers, so the export is cut short or "
            "edited. Export it again."
        )
    return Table(table.roles, table.others, "biomark")
