"""One panel as it was measured: what a file gives, before its wells are placed and called."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from wellstat.chip import Chip, Lattice, Picture

Threshold = float | Literal["auto"]


@dataclass(frozen=True, eq=False)
class Readout:
    """Every plane is rows × columns. Without a lattice, the wells stand in one row.

    Each of the `channels` has calls, intensities or both.
    """

    lattice: Lattice | None
    channels: tuple[str, ...]
    calls: Mapping[str, NDArray[np.int8]] = field(default_factory=dict)
    """The instrument's own: POSITIVE, NEGATIVE or INVALID."""
    intensities: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    """NaN marks an invalid well."""
    positions: NDArray[np.float32] | None = None
    """The planes x and y, in the file's own unit; NaN where there is no well."""
    unplaced: NDArray[np.bool_] | None = None
    """Wells that fit no lattice, and are kept in spare rows."""
    picture: Picture | None = None

    def chip(self, calls: Mapping[str, NDArray[np.int8]], **more: Any) -> Chip:
        """With these calls, and `more` of a chip's fields."""
        stacked = np.stack([calls[name] for name in self.channels])
        more |= {"positions": self.positions, "unplaced": self.unplaced, "picture": self.picture}
        return Chip(self.lattice, self.channels, stacked, **more)
