"""Stilla's Naica: the droplets of one chamber, with x and y in pixels."""

from wellstat.files.header import Table
from wellstat.files.schema import ReadOptions

NAME = "naica"


def matches(keys: list[str]) -> bool:
    return any(key.endswith("fluovalue") for key in keys)


def describe(table: Table, options: ReadOptions, notes: list[str]) -> None:
    table.channel_columns = table.named(".+fluovalue")
