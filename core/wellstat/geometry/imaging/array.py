"""An array of wells as it was found, and the regular patterns that only look like one."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from wellstat.geometry.imaging.filling import Filling
from wellstat.geometry.imaging.neighbourhoods import Neighbourhoods
from wellstat.geometry.imaging.photometry import Light, Stencil, measure, subsample
from wellstat.geometry.imaging.pyramid import Floats, Level, Mask
from wellstat.geometry.imaging.robust import otsu_threshold, quantile
from wellstat.schema import InputError
from wellstat.work import UNWATCHED

EDGE = 0.3  # pitches: a well nearer than this to the picture's edge is cut off
# Where bright field's ground lies, from 0 at the walls' light to 1 at the wells'. Paper is whiter.
GROUND = 0.25, 1.3
FEWEST_PAIRED = 30  # positives; so many do not all lie in pairs by chance or by leaking


class Wells(NamedTuple):
    points: Floats  # (2, wells): x and y
    cell: Floats
    stencil: Stencil
    light: Light
    nearby: Neighbourhoods
    filling: Filling


def inside_picture(levels: list[Level], cell: Floats, points: Floats) -> Mask:
    """The wells that the picture's edge does not cut off."""
    (height, width), (across, down) = levels[0].pixels.shape, EDGE * np.hypot(*cell) - 0.5
    x, y = points
    is_across = (x > across) & (x < width - 1 - across)
    return np.asarray(is_across & (y > down) & (y < height - 1 - down))


def refuse_lookalikes(levels: list[Level], wells: Wells) -> None:
    if _is_bright_field(levels, wells):
        raise InputError(
            "The wells are no brighter than the ground around the chip, as in a bright-field or "
            "an inverted picture. Send the fluorescence picture, with bright wells on black."
        )
    if _are_sides_of_rings(wells):
        raise InputError(
            "The wells show as rings with dark middles, which cannot be measured. Focus on the "
            "middle of the wells, or send a table of their positions and intensities."
        )


def _is_bright_field(levels: list[Level], wells: Wells) -> bool:
    """Dark rims enclose what looks like bright wells, with walls darker than the ground."""
    light, points = wells.light, wells.points
    usual, brightest = (quantile(light.contrast, share) for share in (0.5, 0.995))
    if not wells.filling.negatives_show or brightest > 2 * usual:
        return False
    hull = cv2.convexHull(np.ascontiguousarray(points.T), returnPoints=False)
    corners = hull.ravel().astype(np.intp)
    outward = points[:, corners] - points.mean(axis=1, keepdims=True)
    beyond = points[:, corners] + 1.5 * wells.cell @ (outward / np.hypot(*outward))
    seen = inside_picture(levels, wells.cell, beyond)
    if seen.sum() < 3:
        return False
    ground = measure(levels, wells.stencil, beyond[:, seen], UNWATCHED)
    wall, contrast = (
        wells.nearby.mean(values, 2)[corners[seen]] for values in (light.wall, light.contrast)
    )
    is_lit = np.digitize((ground.wall - wall) / contrast, GROUND) == 1
    has_noise = ground.roughness > 0.1 * quantile(light.roughness, 0.5)
    return bool(np.mean(is_lit & has_noise) > 0.7)


def _are_sides_of_rings(wells: Wells) -> bool:
    """The two sides of a ring pass for oblong wells, but are always positive together."""
    narrowest, widest = np.linalg.eigvalsh(wells.cell)
    if widest < 1.5 * narrowest:
        return False
    positive = wells.light.contrast > otsu_threshold(wells.light.contrast)
    if positive.sum() < FEWEST_PAIRED:
        return False
    nearest = np.asarray(KDTree(wells.points.T).query(subsample(wells.points[:, positive]).T, 7)[1])
    beside, further = positive[nearest[:, 1:3]], positive[nearest[:, 5:]]
    return bool(beside.any(axis=1).mean() > 0.95 and further.mean() < 0.6)
