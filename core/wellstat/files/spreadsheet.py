"""Tell a table from a typed grid, in a text file or among the sheets of a workbook."""

from wellstat.chip import Chip
from wellstat.files import planes
from wellstat.files.header import header_index, read_table
from wellstat.files.names import ONLY_PANEL, choose, listed
from wellstat.files.schema import ReadOptions
from wellstat.files.sheets import HEAD_LINES, Sheet, TextSheet
from wellstat.files.table import read_panels
from wellstat.files.typed_grid import read_grids, starts_grid
from wellstat.files.unpack import ZIP, is_workbook, members
from wellstat.files.workbook import worksheets
from wellstat.schema import InputError


def open_sheets(content: bytes, split_at_spaces: bool = True) -> dict[str, Sheet]:
    """The sheets that hold anything. A text file is one sheet, without a name."""
    if content.startswith(ZIP) and is_workbook(members(content)):
        sheets = worksheets(content)
    else:
        sheets = {"": TextSheet(content, split_at_spaces)}
    if sheets := {name: sheet for name, sheet in sheets.items() if sheet.head}:
        return sheets
    raise InputError(f"The file is empty, or starts with {HEAD_LINES} blank lines.")


def read_spreadsheet(
    content: bytes, options: ReadOptions, notes: list[str]
) -> tuple[str, dict[str, Chip]]:
    """The file's format and its panels."""
    sheets = open_sheets(content)
    headers = {name: header_index(sheet, options) for name, sheet in sheets.items()}
    names = [
        name
        for name, sheet in sheets.items()
        if headers[name] is not None or any(starts_grid(cells) for _, cells in sheet.head)
    ]
    if not names:
        line, cells = next(iter(sheets.values())).head[0]
        raise InputError(
            "Found neither a header such as `row,column,FAM` nor a grid of 1, 0 and x. Line "
            f"{line} has {listed(cells, 8)}. If the header is unusual, name its `columns`."
        )
    has_table = any(headers[name] is not None for name in names)
    if (options.part and "" not in sheets) or (len(names) > 1 and has_table):
        names = [choose(names, options.part, "sheets with wells", "part")]
    elif len(names) > 1:
        names = planes.channels_among(names, "sheets", options, [])
    if "" not in sheets:
        notes.append(f"Sheets read: {listed(names)}.")
    if others := [name for name in sheets if name not in names]:
        notes.append(f"Sheets not used: {listed(others)}.")

    sheet, header = sheets[names[0]], headers[names[0]]
    if header is None:
        return "grid", {ONLY_PANEL: _grid_chip({n: sheets[n] for n in names}, options, notes)}
    table = read_table(sheet, header, options, notes)
    return table.format, read_panels(table, options, sheet.decimal_point, notes)


def _grid_chip(sheets: dict[str, Sheet], options: ReadOptions, notes: list[str]) -> Chip:
    if options.thresholds or options.columns:
        raise InputError(
            "`thresholds` and `columns` are for a table with a line for each well, but no header "
            "was found, or none with those columns. Check their names, or leave them out."
        )
    by_sheet = {name: read_grids(sheet, options.lattice, notes) for name, sheet in sheets.items()}
    grids = next(iter(by_sheet.values()))
    if len(by_sheet) > 1:
        if any(len(found) > 1 for found in by_sheet.values()):
            raise InputError("A sheet has several grids. Choose one sheet with `part`.")
        grids = {name: grid for name, found in by_sheet.items() for grid in found.values()}
    elif len(grids) > 1:
        grids = {n: grids[n] for n in planes.channels_among(list(grids), "grids", options, notes)}
    else:
        grids = dict(zip(planes.name_channels(1, options), grids.values(), strict=True))
    return planes.chip_of(grids, options.lattice, notes)
