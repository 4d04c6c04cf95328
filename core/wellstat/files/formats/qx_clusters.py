"""QX Manager's cluster data: a line for each cluster of a well, with its count of droplets."""

from dataclasses import replace

import polars as pl

from wellstat.files.formats.quantasoft import unclassified
from wellstat.files.header import Table, read_table
from wellstat.files.schema import ReadOptions
from wellstat.files.sheets import Sheet

NAME = "bio-rad clusters"


def matches(keys: list[str]) -> bool:
    return {"well", "target1", "count", "ch1mean"} <= set(keys)


def split(sheet: Sheet, index: int) -> Table:
    """Other tables follow, whose headers also start with `Well`."""
    header = sheet.head[index][1]
    second = pl.when(pl.col("0") == header[0]).then("1").forward_fill().str.strip_chars()
    own = sheet.cells.select(pl.when(second == header[1]).then(pl.all()).name.keep())
    return read_table(replace(sheet, cells=own), 0)


def describe(table: Table, options: ReadOptions, notes: list[str]) -> None:
    table.give_roles(panel="well", count="count")
    table.channel_columns = table.channels = table.named(r"target\d+")
    table.calls = {name: unclassified(table.free.pop(name)) for name in table.channels}
