"""VideoScan's droplets. Its locating channel shows every droplet, and holds no target."""

from wellstat.files.header import Table
from wellstat.files.schema import ReadOptions

NAME = "videoscan"


def matches(keys: list[str]) -> bool:
    return "locatingchvalue" in keys


def describe(table: Table, options: ReadOptions, notes: list[str]) -> None:
    table.channel_columns = table.named(r"ch\d+value")
