"""Bring a chip's channels into register, and tell how many dyes a colour picture shows."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.spatial import KDTree

from wellstat.geometry.imaging.photometry import Light
from wellstat.geometry.imaging.pyramid import Floats, Mask
from wellstat.geometry.imaging.robust import otsu_threshold, quantile
from wellstat.geometry.imaging.spots import Spots
from wellstat.schema import InputError

LARGEST_SHIFT = 6.5  # pixels, or else up to the nearest well
AGREES = 0.25  # pitches
VOTERS = 4000
# Shares of the brightest wells' contrast, which a JPEG's coarse colours do not reach: how far a
# dye's positives rise, and how far a colour table takes one colour below the ground.
OWN_DYE, FALSE_COLOUR = 0.09, 0.125


def registered(wells: Floats, spots: Spots, cell: Floats) -> Floats:
    """Where the wells lie in the channel that has these spots."""
    if len(spots.strength) < 3:
        return wells
    pitch = np.linalg.eigvalsh(cell)[0]
    bright = spots.points[:, spots.strength > 0.2 * spots.strength[2 + len(wells.T) // 5000]].T
    bright = bright[:: 1 + len(bright) // VOTERS]
    tree = KDTree(wells.T, balanced_tree=False, compact_nodes=False)

    def misses(shift: Floats) -> tuple[Floats, Floats]:
        distance, nearest = tree.query(bright - shift)
        return np.asarray(distance), bright - tree.data[nearest]

    # The commonest step from a well to a spot gives the shift, up to whole wells.
    distance, steps = misses(np.zeros(2))
    if not (distance < pitch).any():
        return wells
    few = np.flatnonzero(distance < pitch)
    few = few[:: 1 + len(few) // 100]
    alike = np.linalg.norm(steps[few, None] - steps[few], axis=2) < AGREES * pitch
    if alike.sum(axis=1).max() < max(3, 0.3 * len(few)):  # noise: the channel is empty
        return wells
    best = alike.sum(axis=1).argmax()
    shift, home = steps[few[alike[best]]].mean(axis=0), bright[few[best]] - steps[few[best]]
    # Whole wells show at the chip's edges, where a wrong shift leaves spots without a well.
    others = shift + home - tree.data[np.asarray(tree.query(home, 7)[1])[1:]]
    shifts = [shift, *others[np.hypot(*others.T) < LARGEST_SHIFT]]
    trials = [misses(shift) for shift in shifts]
    votes = np.array([np.count_nonzero(distance < 2 * AGREES * pitch) for distance, _ in trials])
    votes[0] += 4 + len(bright) // 1000
    distance, steps = trials[votes.argmax()]

    # Each colour is also magnified a little differently. With few spots, the ridge keeps that out.
    near, centre, size = distance < 1.5 * AGREES * pitch, wells.mean(axis=1), np.ptp(wells)
    design = np.c_[np.ones(near.sum()), (bright[near] - centre) / size]
    weights = np.linalg.solve(design.T @ design + np.diag([1e-6, 1, 1]), design.T @ steps[near])
    moved = wells + weights[0, :, None] + weights[1:].T @ (wells - centre[:, None]) / size
    return np.asarray(moved, np.float32)


def dyes(planes: list[Light]) -> list[list[int]]:
    """The red, green and blue planes, grouped by the dye that they show."""
    tops = [np.sort(plane.contrast)[-3] for plane in planes]
    top, order = max(tops), np.argsort(tops)[::-1].tolist()
    # A dye only adds light, but a colour table can make a well less blue than the ground.
    darkest = np.min([plane.contrast for plane in planes], axis=0)
    if _are_many(planes[order[0]].lit() & (darkest < -FALSE_COLOUR * top)):
        raise InputError(
            "The picture is in false colour, in which a brighter well does not always look "
            "brighter. Save it in grey, or send the camera's own file."
        )
    groups: list[list[int]] = []
    for index in order:
        for group in groups:
            if not _has_own_positives(planes[index], planes[group[0]], top):
                group.append(index)
                break
        else:
            groups.append([index])
    return sorted(groups)


def _has_own_positives(plane: Light, first: Light, top: float) -> bool:
    """Whether wells that are alike and dim in the `first` plane have two levels in this one.

    The bright ones are left out, since a JPEG scatters their colours most.
    """
    middle = (quantile(first.contrast, 0.02) + np.sort(first.contrast)[-3]) / 2
    # A white frame or caption lights the walls too.
    is_clear = np.abs(plane.wall - quantile(plane.wall, 0.5)) <= 2 * OWN_DYE * top
    wells = np.flatnonzero(is_clear & (first.contrast <= middle))
    if not len(wells):
        return False
    wells = wells[np.argsort(first.contrast[wells])]
    # One dye's colours lie on a rising curve, however a camera bends it.
    # It is no steeper than 1, as the first is the brightest plane.
    curve, dim = isotonic_regression(plane.contrast[wells]).x, first.contrast[wells]
    own = plane.contrast[wells] - dim - np.minimum.accumulate(curve - dim)
    is_upper = own > otsu_threshold(own)
    rise = own - quantile(own[~is_upper], 0.5)
    return _are_many(is_upper & (rise > np.maximum(OWN_DYE * top, 3 * plane.roughness[wells])))


def _are_many(wells: Mask) -> bool:
    """More than specks of dust would explain."""
    return bool(wells.sum() >= 4 + len(wells) // 1000)
