"""Absolute Q's partitions: a line for each, or for each partition and dye with its place."""

import numpy as np
import polars as pl

from wellstat.files.header import Table
from wellstat.files.names import stem
from wellstat.files.schema import ReadOptions
from wellstat.files.stated import role_of

NAME = "absolute q"


def matches(keys: list[str]) -> bool:
    is_wide = "wellid" in keys and any(key.endswith(("pos", "threshold")) for key in keys)
    return {"index", "reject"} <= set(keys) and (is_wide or {"channel", "c40"} <= set(keys))


def describe(table: Table, options: ReadOptions, notes: list[str]) -> None:
    table.give_roles(panel="wellid" if table.named("wellid") else "well|sample")
    # ROX shows that a partition is filled. It has no `_pos` column unless it is a probe.
    table.channel_columns = table.named(".+pos") or table.named("fam|vic|hex|aby|jun|cy5")
    if table.named("c40"):
        # C40 is the light after the last cycle. `PosLike` only rates the curve.
        table.give_roles(channel="channel", call="posc40", intensity="c40")
        table.give_roles(row="row", column="column")
        table.passive_dye = "ROX"
        if {"row", "column"} <= table.roles.keys():
            _place(table, options, notes)
    if "panel" in table.roles:
        dyes = [stem(name) for name in table.channel_columns]
        stated = table.first_in_panels(["Sample", *(f"{dye}_target" for dye in dyes)])
        for well, cells in stated.items():
            table.layout[well] = {
                "sample": cells["Sample"],
                "role": role_of(None, cells["Sample"]),
                "targets": {dye: cells[f"{dye}_target"] for dye in dyes},
            }


def _place(table: Table, options: ReadOptions, notes: list[str]) -> None:
    """The export does not say which chambers share a wall, so no lattice is assumed."""
    rows, columns = (table.roles[role].positions().astype(int) for role in ("row", "column"))
    if regions := table.take("region"):
        # Regions that count from one corner each are set side by side, a column apart.
        names, region = regions.labels()
        corners = {(rows[region == i].min(), columns[region == i].min()) for i in range(len(names))}
        if len(corners) < len(names):
            columns = columns + region.astype(int) * (np.ptp(columns) + 2)
            table.roles["column"] = table.roles["column"].holding(pl.Series(columns))
    if not options.lattice:
        del table.roles["column"]
        wells = pl.Series(rows * (np.ptp(columns) + 1) + columns)
        table.roles["index"] = table.roles.pop("row").holding(wells)
        notes.append("For a contamination rate from `Row` and `Column`, set `lattice`.")
