"""Instruments' and programs' own tables, each known by its header.

A module has a `NAME`, `matches(keys)` for the `key` of each name in a header, and
`describe(table, options, notes)`, which adds what only that format knows. One that is no plain
table under one header also has `split(sheet, index)`, in place of `header.read_table`.
"""

from importlib import import_module
from types import ModuleType

from wellstat.files.names import key
from wellstat.files.sheets import Sheet

_MODULES = (  # the first that matches is taken
    "absolute_q biomark naica qiacuity quantasoft qx_clusters roche videoscan cellprofiler imagej "
    "wells_csv summary"
)
FORMATS = [import_module(f"{__name__}.{name}") for name in _MODULES.split()]
MAX_TITLE_LINES = 30
MAX_COLUMNS = 1000  # CellProfiler writes hundreds


def recognise(sheet: Sheet) -> tuple[ModuleType, int] | None:
    """The format, and where its header is in `sheet.head`."""
    for index, (_, cells) in enumerate(sheet.top(MAX_TITLE_LINES)):
        keys = [spelling for cell in cells if (spelling := key(cell))]
        for module in FORMATS:
            if len(cells) <= MAX_COLUMNS and module.matches(keys):
                return module, index
    return None
