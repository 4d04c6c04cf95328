"""A chip at a bit a well, laid out so that every neighbour is a constant number of bits away.

Rows follow each other in one flat array with a few empty guard bits between them. Hexagonal rows
slide back by half a well each (axial coordinates), and chips of hexagonal columns are transposed,
so all five lattices share the same kernels.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wellstat.chip import Lattice
from wellstat.jit import inner, kernel, shift_pair

Bits = NDArray[np.uint64]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Step = tuple[int, int]  # rows down, then wells along the row

MAX_ROW_STEP = 9
_VECTOR = 8  # words
_SMALL = 4000  # wells


@inner
def word_at(plane: Bits, word: int, offset: int) -> np.uint64:
    """The 64 wells that lie `offset` bits on from those of `word`."""
    # An unsigned index spares numba's check for negative ones, which would stop vectorisation.
    low = np.uint64(word + (offset >> 6))
    return np.uint64(shift_pair(plane[low + np.uint64(1)], plane[low], np.uint64(offset & 63)))


@kernel
def _shifted(plane: Bits, offsets: Integers, start: int, end: int) -> Bits:
    moved = np.zeros((len(offsets), len(plane)), np.uint64)
    for row, offset in enumerate(offsets):
        if offset:
            for word in range(start, end):
                moved[row, np.uint64(word)] = word_at(plane, word, offset)
    return moved


def critical_rate(lattice: Lattice) -> float:
    """Above it, one cluster spans the chip."""
    return 0.5 if lattice == "square" else 2 * math.sin(math.pi / 18)


class BitGrid:
    """Where the valid wells of one chip lie. Wells fill the words from `start` to `end`."""

    def __init__(self, lattice: Lattice, valid: Mask, guard: int = 5) -> None:
        self.lattice = lattice
        self.hexagonal = lattice != "square"
        self.neighbour_count = 6 if self.hexagonal else 4
        self.transposed = lattice.endswith("columns")
        self.rows, self.columns = valid.T.shape if self.transposed else valid.shape
        self.pitch = self.columns + guard
        self._even_rows_shifted = "even" in lattice
        self.start = (min(self.rows - 1, MAX_ROW_STEP) * self.pitch + 128) // 64 + 1
        self.start += -self.start % _VECTOR
        self.end = self.start + math.ceil(self.rows * self.pitch / 64 / _VECTOR) * _VECTOR
        self.valid: Bits = self.pack(valid[None])[0]
        self.wells = int(np.count_nonzero(valid))
        # A square lattice has no third direction, which the step (0, 0) stands for.
        self.neighbours = self.offsets([(0, 1), (1, 0), (1, -1) if self.hexagonal else (0, 0)])
        self.walls = self.pairs(self.neighbours)
        self.wall_count = int(np.bitwise_count(self.walls).sum())
        self.mean_degree = 2 * self.wall_count / max(self.wells, 1)
        self.critical_rate = critical_rate(lattice)
        self.layouts: dict[tuple[int, int], Any] = {}  # counting.py keeps its plans here

    def offsets(self, steps: Sequence[Step]) -> Integers:
        """Steps in bits; 0 for one that no pair of wells on this chip spans."""
        return np.array(
            [down * self.pitch + on if abs(down) < self.rows else 0 for down, on in steps]
        )

    def shifted(self, plane: Bits, offsets: Integers) -> Bits:
        """For each offset, what every well sees that far on."""
        return _shifted(plane, offsets, self.start, self.end)

    def pairs(self, offsets: Integers) -> Bits:
        """For each offset, the valid wells that have a valid partner that far on."""
        return self.shifted(self.valid, offsets) & self.valid

    @cached_property
    def wells_by_degree(self) -> list[int]:
        """How many wells have 0, 1, ... 6 valid neighbours."""
        at_least = np.zeros((8, len(self.valid)), np.uint64)
        at_least[0] = self.valid
        for has_neighbour in self.pairs(np.r_[self.neighbours, -self.neighbours]):
            at_least[1:] |= at_least[:-1] & has_neighbour
        return list((-np.diff(np.bitwise_count(at_least).sum(axis=1, dtype=np.int64))).tolist())

    @cached_property
    def row_starts(self) -> Integers:
        """The bit of each row's first well."""
        rows = np.arange(self.rows)
        slide = (rows + self._even_rows_shifted) // 2 * self.hexagonal
        return np.asarray(64 * self.start + rows * self.pitch - slide)

    def bands(self, count: int) -> Integers:
        """Word bounds of up to `count` bands with about as many valid wells each."""
        if count == 1:
            return np.array([self.start, self.end])
        filled = np.bitwise_count(self.valid).cumsum(dtype=np.int64)
        cuts = np.searchsorted(filled, np.arange(1, count) * self.wells / count)
        # Loops over whole vectors, four at a time where there is room, leave no slow remainder.
        unit = _VECTOR * (4 if self.end - self.start > 8 * _VECTOR * count else 1)
        cuts = np.minimum(self.start + (cuts - self.start + unit // 2) // unit * unit, self.end)
        return np.array(sorted({self.start, *cuts.tolist(), self.end}))

    def pack(self, planes: Mask) -> Bits:
        flat = np.zeros((len(planes), 64 * (self.end + self.start)), bool)
        for rows, place in self._places(flat, planes):
            place[:] = rows
        return np.packbits(flat, axis=1, bitorder="little").view(np.uint64)

    def unpack(self, packed: Bits) -> Mask:
        shape = (self.columns, self.rows) if self.transposed else (self.rows, self.columns)
        planes = np.empty((len(packed), *shape), bool)
        flat = np.unpackbits(packed.view(np.uint8), axis=1, bitorder="little").view(bool)
        for rows, place in self._places(flat, planes):
            rows[:] = place
        return planes

    def positions(self, plane: Bits) -> Integers:
        """The row and column of each set well, in the order of the bits."""
        wells = self.unpack(plane[None])[0]
        return np.argwhere(wells.T)[:, ::-1] if self.transposed else np.argwhere(wells)

    def _places(self, flat: Mask, planes: Mask) -> Iterator[tuple[Mask, Mask]]:
        """The even rows of the planes, then the odd ones, each with its view into `flat`."""
        strides = flat.shape[1], 2 * self.pitch - self.hexagonal, 1
        for parity in range(min(2, self.rows) if len(planes) else 0):
            rows = (planes.mT if self.transposed else planes)[:, parity::2]
            first = 64 * self.start + parity * (self.pitch - self._even_rows_shifted)
            yield rows, np.ndarray(rows.shape, bool, flat, first, strides)


def grid_of(lattice: Lattice, valid: Mask) -> BitGrid:
    """The panels of a plate mostly have the same wells, so small grids are kept and shared."""
    if valid.size > _SMALL:
        return BitGrid(lattice, valid)
    return _small_grid(lattice, valid.shape, valid.tobytes())


@lru_cache(maxsize=16)
def _small_grid(lattice: Lattice, shape: tuple[int, ...], valid: bytes) -> BitGrid:
    return BitGrid(lattice, np.frombuffer(valid, bool).reshape(shape))
