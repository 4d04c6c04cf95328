"""Tell a table from a typed grid, in a text file or among the sheets of a workbook."""

from wellstat.files import formats, planes, roles
from wellstat.files.header import header_index, read_table
from wellstat.files.names import ONLY_PANEL, choose, listed, note_unused
from wellstat.files.schema import Contents, NoWellsError, ReadOptions
from wellstat.files.sheets import HEAD_LINES, Sheet, text_sheet
from wellstat.files.table import read_panels
from wellstat.files.typed_grid import is_row_of_wells, read_grids, spread
from wellstat.files.unpack import members, refuse_foreign
from wellstat.files.workbook import worksheets
from wellstat.schema import InputError


def open_sheets(
    content: bytes, split_at_spaces: bool = True, of_wells: bool = False
) -> dict[str, Sheet]:
    """The sheets that hold anything. A text file is one sheet, without a name."""
    if "xl/workbook.xml" in members(content):
        sheets = worksheets(content)
    else:
        refuse_foreign(content)
        sheets = {"": text_sheet(content, split_at_spaces, of_wells)}
    if sheets := {name: sheet for name, sheet in sheets.items() if sheet.top(1)}:
        return sheets
    raise NoWellsError(f"The file is empty, or starts with {HEAD_LINES} blank lines.")


def read_spreadsheet(content: bytes, options: ReadOptions, notes: list[str]) -> Contents:
    sheets = open_sheets(content, of_wells=True)
    found = {n: formats.recognise(s) or (None, header_index(s, options)) for n, s in sheets.items()}
    tables = [name for name, (_, header) in found.items() if header is not None]
    names = [name for name in sheets if name in tables or _has_grid(sheets[name])]
    if not names:
        line, cells = next(iter(sheets.values())).head[0]
        raise NoWellsError(
            "Found neither a header such as `row,column,FAM` nor a grid of 1, 0 and x. Line "
            f"{line} has {listed(cells, 8)}. If the header is unusual, name its `columns`."
        )
    if (options.part and "" not in sheets) or (len(names) > 1 and tables):
        names = [choose(names, options.part, "sheets with wells", "part")]
    elif len(names) > 1:
        names = planes.channels_among(names, "sheets", options)
    if "" not in sheets:
        notes.append(f"Sheets read: {listed(names)}.")
        note_unused("Sheets", sheets, names, notes)

    sheet, (known, header) = sheets[names[0]], found[names[0]]
    if header is None:
        return _read_grids({name: sheets[name] for name in names}, options, notes)
    table = getattr(known, "split", read_table)(sheet, header)
    if known:
        known.describe(table, options, notes)
    notes.append(f"The table starts on line {table.lines[0]}, and has {len(table.lines):,} lines.")
    roles.assign(table, options, notes)
    panels = read_panels(table, options, notes)
    return Contents(known.NAME if known else "table", panels, table.layout)


def _has_grid(sheet: Sheet) -> bool:
    return any(is_row_of_wells(spread(cells)) for _, cells in sheet.head)


def _read_grids(sheets: dict[str, Sheet], options: ReadOptions, notes: list[str]) -> Contents:
    if options.named_thresholds or options.columns:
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
        chosen = planes.channels_among(grids, "grids", options)
        note_unused("Channels", grids, chosen, notes)
        grids = {name: grids[name] for name in chosen}
    else:
        grids = dict(zip(planes.name_channels(1, options), grids.values(), strict=True))
    return Contents("grid", {ONLY_PANEL: planes.readout_of(grids, options.lattice, notes)})
