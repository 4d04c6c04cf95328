"""Our own wells.csv, whose channels stand between `column` and `left_out`."""

from wellstat.files.header import Table, roles_by_name
from wellstat.files.schema import ReadOptions

NAME = "wells.csv"
_PLACES = ["x", "y", "row", "column"]


def matches(keys: list[str]) -> bool:
    return _PLACES in (keys[:4], keys[1:5]) and "leftout" in keys


def describe(table: Table, options: ReadOptions, notes: list[str]) -> None:
    is_plain = table.named("leftout") == [*table.free][-1:]  # else columns were added
    table.take("leftout")
    notes.append("`left_out` was not read, since the fit finds those wells again.")
    table.give_roles(panel="panel")
    # The rows and columns do not say which lattice they count, but x and y show it.
    x, y, _, _ = map(table.take, _PLACES)
    if x and y and x.cells.count():  # droplets have none
        table.roles |= {"x": x, "y": y}
    masks = [name for role, name in roles_by_name(table.free).items() if "valid" in role]
    channels = [name for name in table.free if name not in masks and name[-10:] != "_intensity"]
    for name in channels:
        table.free[name] = table.free[name].holding(table.free[name].cells.fill_null("invalid"))
    table.channel_columns = channels if is_plain else None
