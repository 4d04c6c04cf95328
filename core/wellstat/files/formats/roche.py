"""Roche Digital LightCycler: `Channel2`, `Channel3` and so on, and a flag for each partition."""

import re

from wellstat.files.header import Table
from wellstat.files.schema import ReadOptions

NAME = "roche"


def matches(keys: list[str]) -> bool:
    has_channels = any(re.fullmatch(r"channel\d", key) for key in keys)
    return has_channels and any("flag" in key for key in keys)


def describe(table: Table, options: ReadOptions, notes: list[str]) -> None:
    if any(table.free[name].says_valid() for name in table.named(".*flag.*")):
        table.channel_columns = table.named(r"channel\d")
