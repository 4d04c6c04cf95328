"""QIAcuity's RFU export: a line for each partition and channel, with no positions."""

import polars as pl

from wellstat.files.header import Table
from wellstat.files.schema import ReadOptions
from wellstat.files.stated import role_of, to_number

NAME = "qiacuity"


def matches(keys: list[str]) -> bool:
    return {"well", "channel", "partition", "isinvalid"} <= set(keys)


def describe(table: Table, options: ReadOptions, notes: list[str]) -> None:
    table.give_roles(panel="well", channel="channel", index="partition", invalid="isinvalid")
    table.channel_columns = []
    sample, volume = (next(iter(table.named(p)), "") for p in ("sample.*", "cycledvolume.*"))
    wells = pl.DataFrame({role: table.roles[role].cells for role in ("panel", "index")})
    sizes = dict(wells.group_by("panel").agg(pl.n_unique("index")).iter_rows())
    for well, cells in table.first_in_panels([sample, volume]).items():
        table.layout[well] = {
            "sample": cells[sample],
            "role": role_of(None, cells[sample]),
            # The cycled volume is in µL, and is that of all the well's partitions, valid or not.
            "well_volume_nl": 1000 * to_number(cells[volume]) / sizes[well],
        }
