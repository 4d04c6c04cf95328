"""Find a table's header, and what each of its columns is for."""

import re
from dataclasses import dataclass

import polars as pl

from wellstat.files.names import choose, key, listed
from wellstat.files.planes import UNKNOWN
from wellstat.files.schema import ReadOptions
from wellstat.files.sheets import LINE, Sheet
from wellstat.files.typed import starts_grid
from wellstat.files.values import Column, call_of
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
    grid_starts = None
    for index, (_, cells) in enumerate(sheet.head):
        keys = set(map(key, cells))
        roles = _roles(cells[:100], {})
        has_positions = {"row", "column"} <= set(roles) and not starts_grid(cells)
        if has_positions or _BIOMARK_ID in keys or (named and named <= keys):
            return index
        if "index" in roles and sum(map(bool, cells)) > 2:
            return index
    # Failing that, the last line of names that is as wide as the data below it.
    names = None
    width = sum(map(bool, sheet.head[-1][1])) if sheet.head else 0
    for index, (_, cells) in enumerate(sheet.head):
        filled = list(filter(None, cells))
        if starts_grid(cells) or any(map(_is_value, filled)):
            if len(filled) >= width or names is not None:
                grid_starts = index
                break
        else:
            names = index if len(filled) >= width else None
    return names if grid_starts is not None else None


def _is_value(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+\d.,]+", cell)) or (
        len(cell) > 1 and call_of(cell) != UNKNOWN and key(cell) not in ("positive", "invalid")
    )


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
    if "channel" not in roles:  # then `positive` or `RFU` is itself a channel
        roles = {
            role: name
            for role, name in roles.items()
            if role not in ("call", "intensity") or role in options.column_by_role
        }
    if len(set(roles.values())) < len(roles):
        raise InputError("`columns` gives one column two roles. Name each column once.")
    for name in (name for i, name in enumerate(names) if name in names[:i]):
        raise InputError(f"Line {line} has two columns called {listed([name])}. Rename one.")

    body = sheet.body(line, _guess_types(sheet, index, names, roles))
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
