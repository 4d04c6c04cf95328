"""A coarse grid over the chip, in whose tiles the light is measured."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wellstat.calling.intensities import Floats, Values
from wellstat.jit import kernel
from wellstat.readout import Readout

FEWEST_WELLS = 60
# A small chip has smaller tiles, so as to keep up to 8 by 8 of them.
TILE_WELLS, FEWEST_IN_TILE, MOST_TILES = 64, 5, 1600


class Tiles(NamedTuple):
    """A coarse grid over the chip."""

    shape: tuple[int, int]
    places: NDArray[np.float32]  # (2, wells): down and across, in tiles

    def table(self, values: Values) -> Values:
        """A row for each tile: its wells in order, and then NaN."""
        return np.sort(_by_tile(values.ravel(), self.places, *self.shape), axis=1)

    def sums(self, values: Values, low: float, high: float) -> Floats:
        """In each tile, the count, sum and sum of squares of the values from `low` to `high`."""
        return _tile_sums(values.ravel(), self.places, *self.shape, low, high)

    def at_wells(self, surface: Floats) -> Values:
        """Bilinear between the tiles' centres, and straight on past the outer ones."""
        return _at_wells(surface, self.places)

    def some(self, wells: slice | NDArray[np.intp]) -> "Tiles":
        return Tiles(self.shape, np.ascontiguousarray(self.places[:, wells]))


def tiles_of(readout: Readout, shape: tuple[int, ...]) -> Tiles | None:
    """None where the wells are few, or their places unknown."""
    if readout.positions is not None:
        places = readout.positions[::-1].reshape(2, -1)
    elif readout.lattice is not None:
        places = np.indices(shape, np.float32).reshape(2, -1)
    else:
        return None
    wells = int(np.count_nonzero(np.isfinite(places[0])))
    if wells < FEWEST_WELLS:
        return None
    start = np.fmin.reduce(places, axis=1)
    extent = np.maximum(np.fmax.reduce(places, axis=1) - start, 1e-9)
    count = min(max(wells / TILE_WELLS, min(wells / FEWEST_IN_TILE, 64)), MOST_TILES)
    down = round(np.clip(math.sqrt(count * extent[0] / extent[1]), 1, count))
    sides = down, max(round(count / down), 1)
    scale = (0.9999 * np.array(sides) / extent).astype(np.float32)
    places = np.ascontiguousarray((places - start[:, None]) * scale[:, None], np.float32)
    return Tiles(sides, places)


@kernel
def _by_tile(values: Values, places: Values, down: int, across: int) -> Values:
    table = np.full((down * across, 2 * len(values) // (down * across)), np.nan, np.float32)
    counts = np.zeros(down * across, np.int64)
    for well, value in enumerate(values):
        if np.isfinite(value + places[0, well] + places[1, well]):
            tile = int(places[0, well]) * across + int(places[1, well])
            if counts[tile] < table.shape[1]:
                table[tile, counts[tile]] = value
                counts[tile] += 1
    return table


@kernel
def _tile_sums(
    values: Values, places: Values, down: int, across: int, low: float, high: float
) -> Floats:
    totals = np.zeros((3, down, across))
    for well, value in enumerate(values):
        if low <= value <= high and np.isfinite(places[0, well] + places[1, well]):
            row, column = int(places[0, well]), int(places[1, well])
            totals[0, row, column] += 1
            totals[1, row, column] += value - low
            totals[2, row, column] += (value - low) ** 2
    return totals


@kernel
def _at_wells(surface: Floats, places: Values) -> Values:
    down, across = surface.shape
    field = np.full(places.shape[1], surface.mean(), np.float32)
    for well in range(len(field)):
        y, x = places[0, well] - 0.5, places[1, well] - 0.5
        if np.isfinite(x + y):
            top, left = max(min(int(y), down - 2), 0), max(min(int(x), across - 2), 0)
            bottom, right = min(top + 1, down - 1), min(left + 1, across - 1)
            upper = surface[top, left] + (x - left) * (surface[top, right] - surface[top, left])
            lower = surface[bottom, left] + (x - left) * (
                surface[bottom, right] - surface[bottom, left]
            )
            field[well] = upper + (y - top) * (lower - upper)
    return field
