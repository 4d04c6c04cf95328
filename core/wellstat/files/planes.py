"""From a plane of calls for each channel to a chip: the last step of every reader."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wellstat.chip import INVALID, MAX_PANELS, NEGATIVE, POSITIVE, Chip, Lattice, check_size
from wellstat.files.names import DYE, choose, key, listed, settle_lattice
from wellstat.files.schema import ReadOptions
from wellstat.schema import InputError

# More calls, which last only while a file is being read. CROSS is a cell with an x.
CROSS, BLANK, UNKNOWN = -3, -2, 2
NO_POSITIONS = "The file gives no positions, so no lattice was used."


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
    if any(calls.max(initial=0) == POSITIVE for calls in channels):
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


def without_void_panels(grids: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    """Unchecked JSON panels, less those with no valid well. If that is all, they stay to fail."""

    def is_void(grid: Any) -> bool:
        try:
            rows = [row for rows in grid["channels"].values() for row in rows]
            return any(rows) and all(set(row) <= {"x", "X", None} for row in rows)
        except (TypeError, KeyError, AttributeError):
            return False

    kept = {name: grid for name, grid in grids.items() if not is_void(grid)}
    if kept and (void := [name for name in grids if name not in kept]):
        notes.append(f"Left out {listed(void, MAX_PANELS)}, for want of a valid well.")
    return kept or grids


def above(
    intensities: NDArray[np.float64], threshold: float, channel: str, notes: list[str]
) -> NDArray[np.int8]:
    blank = np.isnan(intensities)
    is_one = intensities == 1
    if not 0 <= threshold < 1 and is_one.any() and (is_one | blank | (intensities == 0)).all():
        raise InputError(
            f"{listed([channel])} holds calls of 0 and 1, not intensities. "
            "Leave it out of `thresholds`."
        )
    notes.append(f"{listed([channel])}: a well above {threshold:.10g} is positive.")
    if blank.any():
        notes.append(f"{listed([channel])}: took {blank.sum():,} blank cells for invalid wells.")
    return np.where(blank, np.int8(INVALID), intensities > threshold)


def chosen_channels(names: Collection[str], options: ReadOptions, notes: list[str]) -> list[str]:
    chosen = [choose(names, name, "channels", "channels") for name in options.channel_names]
    if chosen and (others := [name for name in names if name not in chosen]):
        notes.append(f"Channels not used: {listed(others)}.")
    return chosen or list(names)


def thresholds_of(names: Collection[str], options: ReadOptions) -> dict[str, float]:
    asked = options.threshold_by_channel.items()
    return {choose(names, name, "channels", "thresholds"): value for name, value in asked}


def channels_among(
    names: list[str], things: str, options: ReadOptions, notes: list[str]
) -> list[str]:
    """Several grids may be one chip's channels or several chips. Only a dye's name tells."""
    if not options.channels and not all(DYE.fullmatch(key(name)) for name in names):
        raise InputError(
            f"The file has several {things}: {listed(names)}. If they are the channels of one "
            "chip, list them in `channels`; to read just one, name it there."
        )
    return chosen_channels(names, options, notes)


def name_channels(count: int, options: ReadOptions) -> list[str]:
    """Names for planes that have none."""
    names = options.channel_names or [f"c{index}" for index in range(count)]
    if len(set(names)) != count or len(names) != count:
        raise InputError(f"Give `channels` {count} different names, one for each in the file.")
    return names


def chip_of(
    planes: Mapping[str, NDArray[np.int8]], lattice: Lattice | None, notes: list[str]
) -> Chip:
    shapes = {plane.shape for plane in planes.values()}
    if len(shapes) > 1:
        sizes = ", ".join(f"{listed([n])} is {p.shape[0]}×{p.shape[1]}" for n, p in planes.items())
        raise InputError(f"Every channel needs the same rows and columns, but {sizes}.")
    rows, columns = shapes.pop()
    check_size(len(planes), rows * columns)
    check_crosses(planes.values())
    calls = np.stack([settle_blanks(plane, name, notes) for name, plane in planes.items()])
    notes.append(f"Read {rows:,} rows of {columns:,} wells. Channels: {listed(planes)}.")
    if min(rows, columns) == 1:
        notes.append(NO_POSITIONS)
        return Chip(None, tuple(planes), calls.reshape(len(calls), 1, -1))
    _check_neighbours(calls.max(axis=0) > INVALID)
    return Chip(settle_lattice(lattice), tuple(planes), calls)
