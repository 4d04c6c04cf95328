"""The numbers behind the report's charts. templates/charts.html draws them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from wellstat.chip import Chip
from wellstat.contamination.diagnostics.spatial import (
    Correlation,
    correlation_by_distance,
    local_agreement,
)
from wellstat.contamination.results import FitResult
from wellstat.numbers import round_step
from wellstat.reports.sheet import as_png
from wellstat.reports.wells import extent

# Blue to orange, and pale where chance alone would put most tiles.
Z_COLOURS = {-6: "2166ac", -2: "dde9f3", 0: "f7f7f7", 2: "fde8cf", 5: "f1923a", 10: "7f2704"}
UNKNOWN_COLOUR = "b2b2b2"


@dataclass(frozen=True)
class Axis:
    """Round ticks that span some values."""

    ticks: list[float]

    @classmethod
    def over(cls, values: Iterable[float]) -> "Axis":
        spanned = [0, *values]
        low, high = min(spanned), max(spanned)
        step = round_step((high - low) / 5 or 1e-9)
        first, last = math.floor(low / step), math.ceil(high / step or 1)
        return cls([n * step for n in range(first, last + 1)])

    def at(self, value: float, start: float = 0, end: float = 100) -> float:
        """Where a value falls when the axis runs from `start` to `end`, or else at `end`."""
        along = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + min(along, 1) * (end - start), 2)

    def shares(self, values: NDArray[np.floating]) -> NDArray[np.floating]:
        """How far along the axis each value falls, from 0 to 1."""
        return np.asarray(np.interp(values, (self.ticks[0], self.ticks[-1]), (0, 1)))


def agreement(chip: Chip, fit: FitResult) -> tuple[bytes, int] | None:
    """A PNG of where neighbours agree beyond chance, and a tile's side. None if no tile tells."""
    if chip.lattice is None:
        return None
    z, tile = local_agreement(chip, fit)
    if np.isnan(z).all():
        return None
    stops = np.array([list(bytes.fromhex(colour)) for colour in Z_COLOURS.values()])
    colours = np.dstack([np.interp(z, list(Z_COLOURS), band) for band in stops.T])
    colours[np.isnan(z)] = list(bytes.fromhex(UNKNOWN_COLOUR))
    across, down = extent(chip.calls.shape[1:], chip.lattice)
    scale = min(800 / across, 400 / down)
    size = max(40, round(across * scale)), max(40, round(down * scale))
    on_chip = 0, 0, fit.wells.columns / tile, fit.wells.rows / tile  # the last tiles overhang
    picture = Image.fromarray(colours.astype(np.uint8))
    return as_png(picture.resize(size, Image.Resampling.NEAREST, on_chip)), tile


def correlation(chip: Chip, fit: FitResult) -> tuple[list[Correlation], Axis, Axis] | None:
    """The points, the axis of distance and the axis of correlation."""
    points = correlation_by_distance(chip, fit) if chip.lattice else []
    if not points:
        return None
    heights = (value for p in points for value in (p.observed, p.simulated, p.low, p.high))
    return points, Axis.over(p.distance for p in points), Axis.over(heights)
