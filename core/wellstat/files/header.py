"""Find a table's header, and split the lines below it into columns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wellstat.chip import Lattice
from wellstat.files.names import find, key, listed
from wellstat.files.planes import UNKNOWN
from wellstat.files.schema import ReadOptions
from wellstat.files.sheets import LINE, Sheet
from wellstat.files.typed_grid import is_row_of_wells, numbers_columns, spread
from wellstat.files.values import NUMERIC, Column, call_of, decimal_mark
from wellstat.schema import InputError

_NUMBER = "(index|idx|number|num|no|nr|id)?"
_AXIS = (
    "(cent(roid|er|re)|pos(ition)?)?{}(pos(ition)?|index|coord(inate)?|cent(roid|er|re))?"
    "(in)?(px|pixels?|[uμnm]m|microns?)?"
)
# Patterns for `key(name)`, the likeliest first.
ROLES = {
    "row": [f"(well)?row{_NUMBER}", "r"],
    "column": [f"(well)?col(umn)?{_NUMBER}", "c"],
    "x": [_AXIS.format("x"), "xm|centroid1"],
    "y": [_AXIS.format("y"), "ym|centroid0"],
    "index": [f"(partition|droplet){_NUMBER}", "index"],
    "valid": ["(is)?(valid|validity|accepted|included?)"],
    "invalid": ["(is)?(invalid|reject(ed)?|excluded?)"],
    "panel": [f"(panel|subarray)({_NUMBER}|name)"],
    "channel": ["channel(name)?", "dye|fluorophore|colou?r", "target(name)?"],
    "call": ["(is)?positive", "call", "result"],
    "intensity": ["intensity|rfu|fluorescence|amplitude|signal", "value|mean"],
    "count": ["(well|droplet|partition)?counts?", "(n|numberof)?(wells|droplets|partitions)|n"],
}
MAX_TABLE_COLUMNS = 200


@dataclass
class Table:
    """A column starts in `free`, and is taken from there when it gets a use."""

    free: dict[str, Column]
    lines: pl.Series
    likely_decimal: str | None
    has_titles: bool
    roles: dict[str, Column] = field(default_factory=dict)
    channels: list[str] = field(default_factory=list)
    calls: dict[str, Column] = field(default_factory=dict)
    intensities: dict[str, Column] = field(default_factory=dict)
    lines_of: dict[str, NDArray[np.bool_]] = field(default_factory=dict)  # under a channel column

    # What an instrument's format knows.
    channel_columns: list[str] | None = None
    lattice: Lattice | None = None
    passive_dye: str | None = None
    layout: dict[str, dict[str, Any]] = field(default_factory=dict)

    def named(self, pattern: str) -> list[str]:
        """The free columns whose `key` matches."""
        return [name for name in self.free if re.fullmatch(pattern, key(name))]

    def take(self, pattern: str) -> Column | None:
        return next((self.free.pop(name) for name in self.named(pattern)), None)

    def give_roles(self, **patterns: str) -> None:
        self.roles |= {role: c for role, pattern in patterns.items() if (c := self.take(pattern))}

    def first_in_panels(self, names: list[str]) -> dict[str, dict[str, str | None]]:
        """Take these columns, and give their cells on each panel's first line."""
        panels = self.roles["panel"]
        panels.labels()  # refuses blanks, and too many
        columns = {name: self.free.pop(name) for name in names if name in self.free}
        return {
            panels.cells[line]: dict.fromkeys(names)
            | {n: c.cells[line] for n, c in columns.items()}
            for line in panels.cells.arg_unique()
        }


def roles_by_name(names: Iterable[str]) -> dict[str, str]:
    keys, roles = {name: key(name) for name in names}, {}
    for role, patterns in ROLES.items():
        if found := [name for p in patterns for name in keys if re.fullmatch(p, keys[name])]:
            roles[role] = found[0]
    return roles


def header_index(sheet: Sheet, options: ReadOptions) -> int | None:
    """Where the header is in `sheet.head`. A grid, or a sheet of prose, has none."""
    named = list((options.columns or {}).values())
    rows = [[*filter(None, spread(cells))] for _, cells in sheet.head]
    width, names = sorted(map(len, rows))[len(rows) // 2], None
    for index, cells in enumerate(rows):
        if len(cells) > MAX_TABLE_COLUMNS or numbers_columns(cells):
            continue
        roles = roles_by_name(cells).keys()
        # x and y are calls too, but a row of calls repeats itself.
        is_names = len({*map(key, cells)}) == len(cells) or not is_row_of_wells(cells)
        has_axes = roles & {"row", "y"} and roles & {"column", "x"}
        has_places = has_axes or ("index" in roles and len(cells) > 2)
        if (has_places and is_names) or (named and all(find(cells, name) for name in named)):
            return index
    # Failing that, the last line of names above the data, if it is about as wide.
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


def read_table(sheet: Sheet, index: int, names: list[str] | None = None) -> Table:
    """The table under `sheet.head[index]`, whose cells name the columns unless `names` does."""
    (line, cells), *below = sheet.top(index + 21)[index:]
    may_be_a_well = UNKNOWN not in map(call_of, cells)  # as a lone `positive` may
    body, columns = sheet.body(line, () if may_be_a_well else cells), dict[str, Column]()
    names = names or cells
    for place, column in enumerate(body.get_columns()[1:]):
        name = (names[place] if place < len(names) else "") or f"(column {place + 1})"
        if name in columns:
            raise InputError(f"Line {line} has two columns called {listed([name])}. Rename one.")
        columns[name] = Column(name, column, body[LINE])
        if place >= len(names):
            cause = f"Name every column on line {line}, and quote any cell that holds the separator"
            columns.pop(name).refuse(column.is_not_null(), cause)
    # A comment left off the end of a line does no harm, but a call or a position does.
    filled = [i for i in range(len(names)) if body[str(i)].null_count() < len(body) / 2]
    sheet.check_widths(body, max(filled, default=0) + 1)
    some = [cell for _, cells in below for cell in cells]
    likely = "point" if sheet.decimal_point else decimal_mark(pl.Series(some, dtype=pl.String))
    return Table(columns, body[LINE], likely, has_titles=index > 0)
