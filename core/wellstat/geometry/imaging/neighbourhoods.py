"""Averages over the wells around each well, whatever lattice they lie on."""

import cv2
import numpy as np
from numpy.typing import NDArray

from wellstat.geometry.imaging.pyramid import Floats, Mask


class Neighbourhoods:
    """Sums wells into squares of one pitch, which can then be blurred like a picture."""

    def __init__(self, points: Floats, cell: Floats) -> None:
        self.pitches = np.linalg.inv(cell).astype(np.float32) @ points
        self.pitches -= self.pitches.min(axis=1, keepdims=True)
        column, row = self.pitches.astype(np.intp)
        self._shape = int(row.max()) + 1, int(column.max()) + 1
        self._square = row * self._shape[1] + column

    def mean(self, values: Floats | Mask, reach: float, among: Mask | None = None) -> Floats:
        """With Gaussian weights of `reach` pitches. Far from any of `among`, their overall mean."""
        weights = np.ones(len(values), bool) if among is None else among
        values = values * weights
        overall, little = np.float32(values.sum() / max(weights.sum(), 1)), 1e-3
        return (self.total(values, reach) + little * overall) / (
            self.total(weights, reach) + little
        )

    def greatest(self, values: Floats) -> Floats:
        """Of the well and those next to it."""
        plane = np.zeros(self._shape, np.float32)
        np.maximum.at(plane.ravel(), self._square, values)
        return np.asarray(cv2.dilate(plane, np.ones((3, 3))).ravel()[self._square], np.float32)

    def pairs(self, apart: int) -> NDArray[np.intp]:
        """(2, pairs): wells about so many pitches apart, across the picture or down it."""
        well = np.full(self._shape, -1)
        well.ravel()[self._square] = np.arange(len(self._square))
        steps = (well[:, :-apart], well[:, apart:]), (well[:-apart], well[apart:])
        both = np.hstack([np.reshape(step, (2, -1)) for step in steps])
        return np.asarray(both.compress(both.min(axis=0) >= 0, axis=1))

    def lamp_terms(self) -> Floats:
        """A quadratic in x and y, which follows a lamp's light and not a bubble's shadow."""
        x, y = self.pitches / self.pitches.max() - 0.5
        return np.array([np.ones_like(x), x, y, x * x, x * y, y * y])

    def total(self, values: Floats | Mask, reach: float) -> Floats:
        """Unlike the mean, it falls off at the chip's edge, as scattered light does."""
        sums = np.bincount(self._square, values, self._shape[0] * self._shape[1])
        plane = sums.astype(np.float32).reshape(self._shape)
        blurred = cv2.GaussianBlur(plane, (0, 0), reach, borderType=cv2.BORDER_CONSTANT)
        return np.asarray(blurred.ravel()[self._square], np.float32)
