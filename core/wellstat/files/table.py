"""A table with a line for each well, or for each well and channel."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from wellstat.chip import INVALID, MAX_CHANNELS, POSITIVE, Chip, Lattice, check_size
from wellstat.files.channels import Channel, read_channels
from wellstat.files.header import Table
from wellstat.files.names import ONLY_PANEL, choose, key, listed, settle_lattice
from wellstat.files.planes import NO_POSITIONS, UNKNOWN
from wellstat.files.positions import Places, check_offset, check_spacing
from wellstat.files.schema import ReadOptions
from wellstat.files.values import Column
from wellstat.schema import InputError

Lines = NDArray[np.intp] | slice

_MAYBE_PANEL = (
    "well(id|name|position)?",
    "(chip|array)(id|name)?",
    "sample(id|name)?",
    "plate(id|name)?",
)


def read_panels(
    table: Table, options: ReadOptions, point_is_sure: bool, notes: list[str]
) -> dict[str, Chip]:
    _settle_roles(table)
    roles = table.roles
    # Before the calls, so that a line of totals is refused for not being a well.
    positions = [roles[role].positions() for role in ("row", "column") if role in roles]
    channels = read_channels(table, options, point_is_sure, notes)
    if uses := [f"{listed([column.name])} as {role}" for role, column in roles.items()]:
        notes.append(f"Columns read: {', '.join(uses)}.")
    if table.others:
        notes.append(f"Columns not used: {listed(table.others, 200)}.")
    if "row" in roles:
        lattice = settle_lattice(options.lattice, "square" if table.format == "biomark" else None)
        rows, columns = positions
    else:
        if options.lattice and "index" not in roles:
            _check_no_positions(table)
        lattice, columns = None, _order(table, channels)
        rows = np.zeros_like(columns)
        notes.append(NO_POSITIONS)

    panels: dict[str, Chip] = {}
    span = unlisted = 0
    numbering = min(int(rows.min()), int(columns.min()))
    for name, lines in _panel_lines(roles.get("panel"), options):
        along = columns[lines] if lattice else np.unique(columns[lines], return_inverse=True)[1]
        places = Places.of(rows[lines], along)
        span += places.size
        check_size(1, span)
        calls = {c: _place(places, lines, channel, table) for c, channel in channels.items()}
        absent = np.logical_and.reduce([plane == UNKNOWN for plane in calls.values()])
        if absent.any():
            unlisted += int(absent.sum())
            _check_gaps(places, absent, calls, lattice, numbering)
        if lattice and not panels:
            notes.append(
                f"The file's row {places.top} and column {places.left} are the chip's first, "
                "and count as 0."
            )
        if chip := _chip(name, lattice, calls, absent, notes):
            panels[name] = chip
    if unlisted:
        notes.append(f"Took {unlisted:,} wells that the file does not list for invalid.")
    if not panels:
        raise InputError("The file has no valid well. Check the column that marks them.")
    return panels


def _settle_roles(table: Table) -> None:
    """Decide on the columns whose names alone do not tell."""
    roles, others = table.roles, table.others
    if ("row" in roles) != ("column" in roles):
        has, lacks = ("row", "column") if "row" in roles else ("column", "row")
        if len(roles[has].name) > 1:
            raise InputError(
                f"{listed([roles[has].name])} gives each well's {has}, but nothing gives its "
                f"{lacks}. Name it in `columns`, as in `row=Y,column=X`."
            )
        channel = roles.pop(has)  # one called R or Y
        others[channel.name] = channel
    if "row" in roles and "index" in roles:
        index = roles.pop("index")
        others[index.name] = index
    for column in [
        c for p in _MAYBE_PANEL for c in others.values() if re.fullmatch(p, key(c.name))
    ]:
        # A well's name is on a line for each channel at most, and a panel's on more.
        sizes = column.cells.unique_counts().to_numpy()
        is_well = key(column.name).startswith("well")
        if "row" in roles:
            is_panel = len(sizes) > 1 and sizes.min() > MAX_CHANNELS
        elif "index" in roles:
            is_panel = len(sizes) > 1 or (is_well and column.cells.count() > 0)
        else:
            is_panel = len(sizes) > 1 and bool(np.median(sizes) > MAX_CHANNELS)
            if is_well and not is_panel:
                _place_by_well_name(table, column)
        if is_panel and "panel" not in roles:
            roles["panel"] = others.pop(column.name)


def _place_by_well_name(table: Table, column: Column) -> None:
    """B12 is row B, column 12. Any other name is only an index."""
    parts = column.cells.cast(str).str.extract_groups(r"^([A-Za-z]{1,2})(\d+)$").struct.unnest()
    if not parts["1"].has_nulls() and parts["1"].n_unique() > 1:
        del table.others[column.name]
        for role, cells in zip(("row", "column"), parts, strict=True):
            table.roles[role] = Column(column.name, cells, column.lines)


def _check_no_positions(table: Table) -> None:
    numeric = [name for name, column in table.others.items() if column.is_numeric()]
    if len(numeric) > 1:
        raise InputError(
            f"No column is called row or column. If two of {listed(numeric)} give them, say so "
            "in `columns`, as in `row=Y,column=X`; if not, leave `lattice` out."
        )


def _order(table: Table, channels: dict[str, Channel]) -> NDArray[np.int32]:
    """Without positions, a well is known by its index or else by its place in the list."""
    if "index" in table.roles:
        return table.roles["index"].positions()
    calls, lines = next(iter(channels.values()))
    if lines is not None:
        raise InputError(
            "With a channel column, each line needs a row and a column, or a `partition` "
            "number, to tell which well it is. Name them in `columns`."
        )
    check_size(1, len(calls))
    return np.arange(len(calls), dtype=np.int32)


def _panel_lines(column: Column | None, options: ReadOptions) -> Iterator[tuple[str, Lines]]:
    if column is None:
        yield ONLY_PANEL, slice(None)
        return
    names, of_line = column.labels()
    wanted = options.panel and choose(names, options.panel, "panels", "panel")
    order = np.argsort(of_line, kind="stable")
    for name, lines in zip(names, np.split(order, np.bincount(of_line).cumsum()), strict=False):
        if not wanted or name == wanted:
            are_together = lines[-1] - lines[0] < len(lines)  # then nothing need be copied
            yield name, slice(lines[0], lines[-1] + 1) if are_together else lines


def _place(places: Places, lines: Lines, channel: Channel, table: Table) -> NDArray[np.int8]:
    """One channel of one panel, with UNKNOWN where no line gives a call."""
    calls, own = channel
    flat, calls = places.flat, calls[lines]
    if own is not None:
        flat, calls = flat[own[lines]], calls[own[lines]]
    elif places.is_in_order:
        return calls.reshape(places.shape)
    plane = np.full(places.size, UNKNOWN, np.int8)
    plane[flat] = calls
    if np.count_nonzero(plane != UNKNOWN) < len(flat):
        numbers = next(iter(table.roles.values())).lines.to_numpy()[lines]
        numbers = numbers if own is None else numbers[own[lines]]
        first, second = numbers[flat == flat[np.argmax(np.bincount(flat)[flat] > 1)]][:2]
        raise InputError(
            f"Lines {first} and {second} list the same well. Remove one, or name the column "
            "that tells them apart in `columns`, as in `panel=Sample` or `channel=Dye`."
        )
    return plane.reshape(places.shape)


def _check_gaps(
    places: Places,
    absent: NDArray[np.bool_],
    calls: dict[str, NDArray[np.int8]],
    lattice: Lattice | None,
    numbering: int,
) -> None:
    """Wells that a file leaves out are invalid, unless the gaps suggest another reading."""
    check_spacing(~absent)
    check_offset(places, lattice, numbering)
    positive = np.logical_or.reduce([plane == POSITIVE for plane in calls.values()])
    if absent.mean() > 0.3 and (absent | positive).all():
        raise InputError(
            "Every listed well is positive and many are not listed. List the negative wells "
            "too; if the others really are invalid, list one of them as x."
        )


def _chip(
    name: str,
    lattice: Lattice | None,
    calls: dict[str, NDArray[np.int8]],
    absent: NDArray[np.bool_],
    notes: list[str],
) -> Chip | None:
    kept = {}
    for channel, plane in calls.items():
        if plane.max() == UNKNOWN:
            gaps = plane == UNKNOWN
            count = np.count_nonzero(gaps & ~absent)
            if count > np.count_nonzero(~gaps) > 0:
                raise InputError(
                    f"Most wells of {listed([name])} have no line for {listed([channel])}. Check "
                    "that name's spelling, or list the `channels` without it."
                )
            if count and not gaps.all():
                notes.append(
                    f"{listed([name])}: {count:,} wells have no line for {listed([channel])}."
                )
            plane = plane | -gaps.view(np.int8)
        if plane.max() > INVALID:
            kept[channel] = plane
    if empty := [channel for channel in calls if channel not in kept]:
        notes.append(f"{listed([name])}: left out {listed(empty)}, for want of a valid well.")
    return Chip(lattice, tuple(kept), np.stack(list(kept.values()))) if kept else None
