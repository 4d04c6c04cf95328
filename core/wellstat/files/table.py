"""The panels of a table whose columns have their roles."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wellstat.chip import INVALID, POSITIVE, Lattice, check_size
from wellstat.files import planes
from wellstat.files.header import Table
from wellstat.files.names import ONLY_PANEL, find, listed
from wellstat.files.roles import MIN_LISTED_SHARE
from wellstat.files.schema import ReadOptions
from wellstat.readout import Readout
from wellstat.schema import InputError

Array = NDArray[Any]
Planes = dict[str, Array]  # by channel


def read_panels(table: Table, options: ReadOptions, notes: list[str]) -> dict[str, Readout]:
    """A line is a well, a well in one channel, or a count of wells."""
    roles = table.roles
    axes = _axes(table, options)  # before the calls, so that a line of totals is named as one
    lattice = planes.required(table.lattice or options.lattice) if "row" in roles else None
    calls, intensities = _values(table, options, notes)
    numbers, panels, span = table.lines.to_numpy(), {}, 0
    for panel, lines in _panel_lines(table, None if intensities else options.panel):
        places = [axis[lines] for axis in axes]
        shape, wells = _wells(places, lattice, len(numbers[lines]))
        check_size(1, span := span + shape[0] * shape[1])
        called, measured, has_line = Planes(), Planes(), Planes()
        in_all = None if table.lines_of else _listed(shape, wells, numbers[lines])
        for name in table.channels:
            own = np.flatnonzero(table.lines_of[name][lines]) if table.lines_of else slice(None)
            if not len(at := wells[own]):
                continue
            has_line[name] = _listed(shape, at, numbers[lines][own]) if in_all is None else in_all
            if name in calls:
                called[name] = _plane(shape, at, calls[name][lines][own], INVALID)
            if name in intensities:
                measured[name] = _plane(shape, at, intensities[name][lines][own], np.nan)
        if not all(plane.all() for plane in has_line.values()):
            _check_gaps(panel, has_line, called, notes)
            _check_origin(places, axes, lattice)
        positions = None
        if "x" in roles:
            positions = np.stack([_plane(shape, wells, axis, np.nan) for axis in places])
        if "count" in roles:
            counts = _plane(shape, wells, roles["count"].whole_numbers().to_numpy()[lines], 0)[0]
            check_size(1, span := span + int(counts.sum()) - len(counts))
            called = {name: plane.repeat(counts, axis=1) for name, plane in called.items()}
        if has_line:
            panels[panel] = Readout(lattice, tuple(has_line), called, measured, positions)
    if lattice:
        notes.append("The first row and column that a panel lists count as 0.")
    elif "x" not in roles:
        notes.append(planes.NO_POSITIONS)
    return panels


def _axes(table: Table, options: ReadOptions) -> list[Array]:
    """What tells one well from another: rows and columns, x and y, an index, or nothing."""
    roles = table.roles
    if column := roles.get("count"):
        if {"row", "x", "index", "channel"} & roles.keys() or table.intensities:
            raise InputError("A table of counts has calls for each channel, and no places.")
        is_count = column.whole_numbers().is_between(0, 10**12).fill_null(False)
        column.refuse(~is_count, "A count is a whole number")
        if table.channel_columns is not None:  # an instrument may list a pattern twice
            return []
        for one in table.calls.values():
            one.refuse(one.calls == planes.BLANK, "In a table of counts, write 1, 0 or invalid")
        patterns = np.stack([one.calls for one in reversed(table.calls.values())], axis=1)
        return [np.unique(patterns, axis=0, return_inverse=True)[1]]
    if "x" not in roles:
        return [roles[role].positions() for role in ("row", "column", "index") if role in roles]
    axes = [roles[role].numbers(options.decimal, table.likely_decimal) for role in "xy"]
    for role, axis in zip("xy", axes, strict=True):
        roles[role].refuse(np.isnan(axis), "Each line must be a well, with its x and y")
    return [axis.astype(np.float32) for axis in axes]


def _values(table: Table, options: ReadOptions, notes: list[str]) -> tuple[Planes, Planes]:
    """The calls and the intensities on each line."""
    valid = np.full(len(table.lines), True)
    for role in {"valid", "invalid"} & table.roles.keys():
        valid &= table.roles[role].validity(marks_invalid=role == "invalid")
    calls, intensities = Planes(), Planes()
    for name, column in table.calls.items():
        counted = valid & table.lines_of[name] if table.lines_of else valid
        calls[name] = column.calls | (counted.view(np.int8) - 1)  # -1 is INVALID; `where` is slow
    light = {column.name: column for column in table.intensities.values()}

    @cache  # under a channel column, all channels share one
    def numbers(name: str) -> Array:
        if re.search(r"(?i)(?<![a-z])c[tq](?![a-z])", name):
            raise InputError(f"{listed([name])} holds cycles, not intensities.")
        values = light[name].numbers(options.decimal, table.likely_decimal)
        return np.where(valid, values.astype(np.float32), np.nan)

    for name, column in table.intensities.items():
        try:
            intensities[name] = numbers(column.name)
        except InputError as error:
            if name not in calls or options.thresholds:
                raise
            notes.append(f"Read the calls without their intensities. {error}")
    planes.check_crosses([plane[table.lines_of.get(name, ...)] for name, plane in calls.items()])
    return {n: planes.settle_blanks(plane, n, notes) for n, plane in calls.items()}, intensities


def _panel_lines(table: Table, wanted: str | None) -> Iterator[tuple[str, Array | slice]]:
    if "panel" not in table.roles:
        yield ONLY_PANEL, slice(None)
        return
    names, of_line = table.roles["panel"].labels()
    only = wanted and find(names, wanted)
    order = np.argsort(of_line, kind="stable")
    for name, lines in zip(names, np.split(order, np.bincount(of_line).cumsum()), strict=False):
        if not only or name == only:
            yield name, lines


def _wells(axes: list[Array], lattice: Lattice | None, count: int) -> tuple[tuple[int, int], Array]:
    """A panel's rows and columns, and each line's well, counted row by row."""
    if not axes:
        return (1, count), np.arange(count)
    if not lattice:
        places = axes[0] if len(axes) == 1 else axes[1] + 1j * axes[0]
        distinct, wells = np.unique(places, return_inverse=True)
        return (1, len(distinct)), wells
    height, width = (int(axis.max()) - int(axis.min()) + 1 for axis in axes)
    check_size(1, height * width)
    rows, columns = (axis - axis.min() for axis in axes)
    return (height, width), (rows * width + columns).astype(np.intp)


def _plane(shape: tuple[int, int], wells: Array, values: Array, absent: float) -> Array:
    plane = np.full(shape, absent, values.dtype)
    plane.reshape(-1)[wells] = values
    return plane


def _listed(shape: tuple[int, int], wells: Array, numbers: Array) -> Array:
    has_line = _plane(shape, wells, np.array(True), False)
    if np.count_nonzero(has_line) < len(wells):
        first, second = numbers[wells == wells[np.argmax(np.bincount(wells)[wells] > 1)]][:2]
        raise InputError(
            f"Lines {first} and {second} list the same well. Remove one, or name the column "
            "that tells them apart in `columns`, as in `panel=Sample` or `channel=Dye`."
        )
    return has_line


def _check_gaps(panel: str, has_line: Planes, calls: Planes, notes: list[str]) -> None:
    """Wells that a file leaves out are invalid, unless the gaps suggest another reading."""
    wells = np.logical_or.reduce([*has_line.values()])
    count = np.count_nonzero(wells)
    pairs = (wells[1:] & wells[:-1], wells[:, 1:] & wells[:, :-1])
    is_spaced = any(pair.size and np.count_nonzero(pair) < count / 10 for pair in pairs)
    if is_spaced or count < MIN_LISTED_SHARE * wells.size:
        raise InputError(
            f"The file's {count:,} wells are spread over {wells.shape[0]:,} rows and "
            f"{wells.shape[1]:,} columns. Look for a stray position, and list the negative wells "
            "too. If these are distances, give them the roles `x` and `y` in `columns`."
        )
    positive = np.logical_or.reduce([plane == POSITIVE for plane in calls.values()])
    if count < 0.7 * wells.size and (~wells | positive).all():
        raise InputError(
            "Every listed well is positive and many are not listed. List the negative wells "
            "too; if the others really are invalid, list one of them as x."
        )
    for name, plane in has_line.items():
        lack = f"of {listed([panel])} have no line for {listed([name])}"
        if np.count_nonzero(plane) < count / 2:
            raise InputError(f"Most wells {lack}. Check its spelling, or list the `channels`.")
        if not plane.all():
            notes.append(f"{np.count_nonzero(~plane):,} wells {lack}, and count as invalid.")


def _check_origin(own: list[Array], axes: list[Array], lattice: Lattice | None) -> None:
    """Were a whole first row left out, every shifted row would be taken for an unshifted one."""
    if lattice and lattice != "square":
        line, first = ("row", own[0].min()) if "rows" in lattice else ("column", own[1].min())
        start = min(axis.min() for axis in axes)
        if start in (0, 1) and (first - start) % 2:
            raise InputError(
                f"The file counts from {start}, but its first {line} is {first}, so it is unclear "
                f"which {line}s are shifted. List a well of {line} {start} as invalid, or number "
                "rows and columns from the same start."
            )
