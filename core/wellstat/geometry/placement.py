"""Put wells that are known by x and y on a lattice."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wellstat.chip import INVALID, Lattice, check_size
from wellstat.geometry.growth import Patches, grow_patches
from wellstat.geometry.nearby import NONE, Integers, Nearby, in_strips
from wellstat.geometry.packing import pack
from wellstat.geometry.unit_cell import Points, squared, unit_cell
from wellstat.jit import kernel
from wellstat.readout import Readout
from wellstat.schema import InputError

TOUCHING = 1.2  # pitches; wells this close are taken to touch
MIN_WALLS_OF_PATCH = 0.6  # of its wells' contacts; a fragment with fewer is left unplaced
MIN_PLACED = 0.7  # of the wells, or there is no lattice
MIN_WALLS = 0.9  # of the placed wells' contacts, or there is none either
# Past this jitter, in pitches, wells often fit by chance. Synthetic loose packings then hold up to
# 0.91 of all their contacts as walls, and lattices 0.97 or more.
ROUGH, MIN_WALLS_IF_ROUGH = 0.07, 0.95


def place(readout: Readout) -> Readout:
    """Rearrange a row of wells with positions into the rows and columns of their lattice.

    Wells that fit no lattice go in spare rows at the bottom, and are marked `unplaced`. If there
    is no lattice at all, the wells stay in one row, sorted by position. A readout that has a
    lattice already, or no positions, comes back as it is.
    """
    if readout.lattice is not None or readout.positions is None:
        return readout
    x, y = readout.positions.reshape(2, -1).astype(np.float32)
    known = np.isfinite(x) & np.isfinite(y)
    wells = np.flatnonzero(known)
    wells = wells[np.argsort(_sortable(x[wells]) * 2**32 + _sortable(y[wells]))]
    points = x[wells].astype(np.complex128)
    points.imag = y[wells]
    _refuse_repeats(points)
    wells = np.r_[wells, _by_readings(readout, np.flatnonzero(~known))]

    found = _find_sites(points)
    if found is None:
        return _rearranged(readout, wells[None])
    lattice, placed, rows, columns = found
    spare = np.delete(wells, placed)
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    spare_rows = 1 - (-len(spare) // width) if len(spare) else 0  # the first stays empty
    check_size(len(readout.channels), (height + spare_rows) * width)
    grid = np.full((height + spare_rows, width), NONE)
    grid[rows, columns] = wells[placed]
    grid[height + 1 :].flat[: len(spare)] = spare
    unplaced = grid != NONE
    unplaced[:height] = False
    return replace(
        _rearranged(readout, grid), lattice=lattice, unplaced=unplaced if len(spare) else None
    )


def warm_up() -> None:
    """Compile every kernel, or load it from disk, so that no job has to wait."""
    x, y = np.indices((8, 4), np.float32).reshape(2, 1, -1)
    place(Readout(None, ("a",), positions=np.array([x + (x > 3) * np.float32(2.5), y])))


def _find_sites(points: Points) -> tuple[Lattice, Integers, Integers, Integers] | None:
    """The lattice, the points that lie on it, and their rows and columns."""
    cell = unit_cell(points) if len(points) > 1 else None
    if cell is None:
        return None
    order, nearby = in_strips(points, cell.reach)
    points = points[order]
    patches = grow_patches(points, nearby, cell)
    walls, contacts = _walls_and_contacts(points, nearby, patches, cell.hexagonal)
    kept = walls > MIN_WALLS_OF_PATCH * contacts  # the last entry, which NONE picks, has no walls
    placed = np.flatnonzero(kept[patches.patch])
    if len(placed) < MIN_PLACED * len(points) or walls.sum() < MIN_WALLS * contacts[kept].sum():
        return None
    if cell.jitter > ROUGH * abs(cell.u) and walls.sum() < MIN_WALLS_IF_ROUGH * contacts.sum():
        return None
    numbers = (kept.cumsum() - 1).astype(np.int32)
    patch, sites, frames = patches
    patches = Patches(numbers[patch[placed]], sites.take(placed, 0), frames.take(placed, 0))
    lattice, rows, columns = pack(points[placed], patches, cell)
    return lattice, order[placed], rows, columns


@kernel
def _walls_and_contacts(
    points: Points, nearby: Nearby, patches: Patches, hexagonal: bool
) -> tuple[Integers, Integers]:
    """For each patch and then for NONE: its wells' walls, and their contacts, walls or not."""
    patch, sites, frames = patches
    walls, missed = np.zeros((2, patch.max() + 2), np.int64)
    for well, own in enumerate(patch):
        for index in range(nearby.starts[well], nearby.starts[well + 1]):
            other = nearby.wells[index]
            a, b = sites[other, 0] - sites[well, 0], sites[other, 1] - sites[well, 1]
            apart = a * a + b * b + hexagonal * a * b  # 1 at a wall, 2 across a square's corner
            if own != NONE and patch[other] == own and apart <= 2:
                walls[own] += apart == 1
            elif squared(points[other] - points[well]) < TOUCHING**2 * squared(frames[well, 1]):
                missed[own] += 1
    return walls, walls + missed


def _sortable(values: NDArray[np.float32]) -> Integers:
    """Integers in the order of the floats. They sort far faster than pairs of floats do."""
    bits = values.view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)


def _refuse_repeats(points: Points) -> None:
    repeats = points[1:][points[1:] == points[:-1]]
    if len(repeats):
        raise InputError(
            f"More than one well is listed at x = {repeats[0].real:.7g}, y = {repeats[0].imag:.7g}"
            f" (repeated positions: {len(repeats):,}). List each well once, and give each chip or "
            "picture a panel or a file of its own."
        )


def _by_readings(readout: Readout, wells: Integers) -> Integers:
    """An order for wells with no position that does not depend on the order of the lines."""
    planes: list[NDArray[Any]] = [*readout.calls.values(), *readout.intensities.values()]
    return wells[np.lexsort([wells, *(plane.ravel()[wells] for plane in planes)])]


def _rearranged(readout: Readout, grid: Integers) -> Readout:
    """`grid` holds the index of the well at each site, or NONE, which picks the appended blank."""

    def moved(plane: NDArray[Any], blank: float) -> NDArray[Any]:
        return np.append(plane, plane.dtype.type(blank))[grid]

    assert readout.positions is not None
    return replace(
        readout,
        calls={name: moved(plane, INVALID) for name, plane in readout.calls.items()},
        intensities={name: moved(plane, np.nan) for name, plane in readout.intensities.items()},
        positions=np.array([moved(plane, np.nan) for plane in readout.positions]),
    )
