"""Turn a table's row and column numbers into places on a chip."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wellstat.chip import Lattice, check_size
from wellstat.schema import InputError

MIN_LISTED_SHARE = 0.2


@dataclass(frozen=True)
class Places:
    top: int
    left: int
    shape: tuple[int, int]
    flat: NDArray[np.int32]
    """Each line's well, counted row by row."""

    @classmethod
    def of(cls, rows: NDArray[np.integer], columns: NDArray[np.integer]) -> "Places":
        top, left = int(rows.min()), int(columns.min())
        height, width = int(rows.max()) - top + 1, int(columns.max()) - left + 1
        check_size(1, height * width)
        flat = np.subtract(rows, top, dtype=np.int32)
        flat *= width
        flat += columns
        flat -= left
        return cls(top, left, (height, width), flat)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def is_in_order(self) -> bool:
        """Whether every well is listed once, row by row."""
        return len(self.flat) == self.size and bool((self.flat[1:] > self.flat[:-1]).all())


def check_spacing(listed: NDArray[np.bool_]) -> None:
    """Positions in µm, or in steps of 2, would leave the wells without their neighbours."""
    count = np.count_nonzero(listed)
    pairs = (listed[1:] & listed[:-1], listed[:, 1:] & listed[:, :-1])
    is_spaced = any(pair.size and np.count_nonzero(pair) < count / 10 for pair in pairs)
    if is_spaced or count < MIN_LISTED_SHARE * listed.size:
        raise InputError(
            f"The file's {count:,} wells are spread over {listed.shape[0]:,} rows and "
            f"{listed.shape[1]:,} columns. Look for a stray position, number rows and columns "
            "in steps of 1 rather than by distance, and list the negative wells too."
        )


def check_offset(places: Places, lattice: Lattice | None, numbering: int) -> None:
    """Were a whole first row left out, every shifted row would be taken for an unshifted one."""
    if lattice is None or lattice == "square":
        return
    line, first = ("row", places.top) if lattice.endswith("rows") else ("column", places.left)
    if numbering in (0, 1) and (first - numbering) % 2:
        raise InputError(
            f"The file counts from {numbering}, but its first {line} is {first}, so it is unclear "
            f"which {line}s are shifted. List a well of {line} {numbering} as invalid, or number "
            "rows and columns from the same start."
        )
