"""ImageJ's Results table. `Mean` is the intensity, and `Ch` parts the channels."""

from wellstat.files.header import Table
from wellstat.files.schema import ReadOptions

NAME = "imagej"
MEASUREMENTS = (
    "label area mean stddev mode min max x y xm ym perim bx by width height major minor angle "
    "circ feret intden median skew kurt rawintden ch slice frame feretx ferety feretangle "
    "minferet ar round solidity minthr maxthr group"
)


def matches(keys: list[str]) -> bool:
    return "mean" in keys and set(keys) <= set(MEASUREMENTS.split())


def describe(table: Table, options: ReadOptions, notes: list[str]) -> None:
    table.channel_columns = table.named("mean")
    if any(table.free[name].cells.n_unique() > 1 for name in table.named("ch")):
        table.give_roles(channel="ch", intensity="mean")
        numbers = table.roles["channel"]
        table.roles["channel"] = numbers.holding("Ch" + numbers.cells)
