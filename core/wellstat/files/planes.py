"""From a plane for each channel to a readout: the last step of every reader."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wellstat.chip import (
    INVALID,
    MAX_NAME_LENGTH,
    MAX_PANELS,
    NEGATIVE,
    POSITIVE,
    Lattice,
    check_size,
)
from wellstat.files.names import choose_channels, is_dye, listed
from wellstat.files.schema import ReadOptions
from wellstat.readout import Readout
from wellstat.schema import InputError, TooLargeError

# More calls, which last only while a file is being read. CROSS is a cell with an x.
CROSS, BLANK, UNKNOWN = -3, -2, 2
MAX_SLIPS = 3  # calls with more kinds of stray number are intensities that are often 0
MAX_NUMBER = 1e30  # leaves room to add up 32-bit floats
NO_POSITIONS = "The file gives no positions, so no lattice was used."
NO_LATTICE = (
    "The file does not say how its wells lie. Set `lattice` to square, hex-even-rows, "
    "hex-odd-rows, hex-even-columns or hex-odd-columns."
)


def required(lattice: Lattice | None) -> Lattice:
    if lattice:
        return lattice
    raise InputError(NO_LATTICE)


def settle_blanks(calls: NDArray[np.int8], channel: str, notes: list[str]) -> NDArray[np.int8]:
    """Blank wells are invalid, unless blank may be how this file writes a negative."""
    if calls.min(initial=0) > BLANK:
        return calls
    blanks = np.count_nonzero(calls == BLANK)
    if blanks and (calls == POSITIVE).any() and not (calls == NEGATIVE).any():
        raise InputError(
            f"{listed([channel])} has no negative well, so its blank, NA or -1 cells may mean "
            "negative or invalid. Write 0 for negative and x for invalid."
        )
    for count, cells in ((blanks, "blank, NA or -1"), (np.count_nonzero(calls == CROSS), "x")):
        if count:
            notes.append(f"{listed([channel])}: took {count:,} {cells} cells for invalid wells.")
    return np.maximum(calls, INVALID)


def check_crosses(channels: Collection[NDArray[np.int8]]) -> None:
    """An x may be a tick, unless positives are written otherwise or all channels share it."""
    if not channels or any(calls.max(initial=0) == POSITIVE for calls in channels):
        return
    first, *rest = (calls == CROSS for calls in channels)
    is_shared = rest and all(np.array_equal(first, other) for other in rest)
    if not is_shared and (rest or first.any()):
        raise InputError(
            "No well is marked positive, so x may mean positive or invalid. Write 1 for positive "
            "and 0 for negative; if the x wells are invalid, write `invalid` in their cells."
        )


def _check_neighbours(valid: NDArray[np.bool_]) -> None:
    """A honeycomb drawn in alternate cells has far fewer wells side by side than chance gives."""
    by_chance = np.count_nonzero(valid) ** 2 / valid.size
    pairs = (valid[1:] & valid[:-1], valid[:, 1:] & valid[:, :-1])
    if by_chance > 8 and min(map(np.count_nonzero, pairs)) < by_chance / 10:
        raise InputError(
            "The wells stand in alternate cells, so none has its neighbours. Close the gaps, with "
            "a cell for each well: `lattice` says which rows or columns are shifted."
        )


def check_panels(panels: Collection[str]) -> None:
    if len(panels) > MAX_PANELS:
        raise TooLargeError(f"The file has over {MAX_PANELS:,} panels. Split it.")
    if not all(0 < len(panel) <= MAX_NAME_LENGTH for panel in panels):
        raise InputError(f"A panel's name needs 1 to {MAX_NAME_LENGTH} characters.")


def without_void_panels(grids: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    """Unchecked JSON panels, less those with no valid well. If that is all, they stay to fail."""

    def is_void(grid: Any) -> bool:
        try:
            planes = [*grid.get("channels", {}).values(), *grid.get("intensities", {}).values()]
            rows = planes if "x" in grid else [row for rows in planes for row in rows]
            return any(rows) and all(set(row) <= {"x", "X", None} for row in rows)
        except (TypeError, KeyError, AttributeError):
            return False

    kept = {name: grid for name, grid in grids.items() if not is_void(grid)}
    if kept and (void := [name for name in grids if name not in kept]):
        notes.append(f"Left out {listed(void, MAX_PANELS)}, for want of a valid well.")
    return kept or grids


def channels_among(names: Collection[str], things: str, options: ReadOptions) -> list[str]:
    """Several grids may be one chip's channels or several chips. Only a dye's name tells."""
    if not options.channels and not all(map(is_dye, names)):
        raise InputError(
            f"The file has several {things}: {listed(names)}. If they are the channels of one "
            "chip, list them in `channels`; to read just one, name it there."
        )
    return choose_channels(names, options.channels or [*names], "channels")


def name_channels(count: int, options: ReadOptions) -> list[str]:
    """Names for planes that have none."""
    names = options.channels or [f"c{index}" for index in range(count)]
    if len(set(names)) != count or len(names) != count:
        raise InputError(f"Give `channels` {count} different names, one for each in the file.")
    return names


def readout_of(
    planes: Mapping[str, NDArray[Any]], lattice: Lattice | None, notes: list[str]
) -> Readout:
    """Planes of 8-bit integers are calls, and the others are intensities."""
    shapes = {plane.shape for plane in planes.values()}
    if len(shapes) > 1:
        sizes = ", ".join(f"{listed([n])} is {p.shape[0]}×{p.shape[1]}" for n, p in planes.items())
        raise InputError(f"Every channel needs the same rows and columns, but {sizes}.")
    rows, columns = shapes.pop()
    check_size(len(planes), rows * columns)
    notes.append(f"Read {rows:,} rows of {columns:,} wells. Channels: {listed(planes)}.")
    if is_list := min(rows, columns) == 1:
        notes.append(NO_POSITIONS)
        planes = {name: plane.reshape(1, -1) for name, plane in planes.items()}
    calls = {name: plane for name, plane in planes.items() if plane.dtype == np.int8}
    check_crosses(calls.values())
    calls = {name: settle_blanks(plane, name, notes) for name, plane in calls.items()}
    intensities = {name: plane for name, plane in planes.items() if name not in calls}
    if not is_list:
        valid = [p > INVALID for p in calls.values()] + [~np.isnan(p) for p in intensities.values()]
        _check_neighbours(np.logical_or.reduce(valid))
    return Readout(None if is_list else required(lattice), tuple(planes), calls, intensities)


def size_of(readout: Readout) -> int:
    planes: Mapping[str, NDArray[Any]] = readout.calls or readout.intensities
    return next(iter(planes.values())).size
