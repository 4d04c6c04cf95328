"""Even out sharp steps in the light, as between stitched pictures.

The bright side of a step looks like a solid patch of dim positives, and so does a large leak. But
light also brightens the true positives that stand in it, and a leak does not.
"""

import math

import numpy as np

from wellstat.calling.clusters import CLEAR
from wellstat.calling.intensities import Floats, Values
from wellstat.calling.threshold import Split
from wellstat.calling.tiles import Tiles

LEAST_AREA = 0.07  # of the chip; a smaller patch is left as it is
MOST_STEP = 2.2  # as a ratio; a brighter patch is left too
RAISED = 4  # spreads, from the dimmest wells of the dimmest tiles to those of a raised tile
# Tiles must usually hold so many negatives, or chance would leave many of them with none.
USUAL_NEGATIVES = 4
FEWEST_POSITIVES = 3


def without_seams(values: Values, split: Split, tiles: Tiles) -> tuple[Values, bool]:
    """The evened values, and whether positives bear out that the step was one of light."""
    least = tiles.table(values)[:, 0].reshape(tiles.shape).astype(np.float64)
    floors = np.sort(least[~np.isnan(least)])
    if not len(floors) or min(floor := floors[len(floors) // 12], split.negative.centre) <= 0:
        return values, True
    noise = split.negative.spread / split.negative.centre
    gains = least / floor
    raised = (gains > 1 + RAISED * noise) & (gains < MOST_STEP)
    if raised.sum() < max(LEAST_AREA * len(floors), 3):
        return values, True
    dim = tiles.sums(values, -math.inf, floor * (1 + RAISED * noise))[0]
    if np.median(dim[dim > 0]) < USUAL_NEGATIVES:
        return values, True

    # A step runs through tiles, so each well takes the highest gain nearby that it could be under.
    row, column = np.nan_to_num(tiles.places).astype(np.intp)
    flat, gain = values.ravel(), np.ones(values.size, np.float32)
    for plane in _around(np.where(gains < MOST_STEP, gains, 1)).astype(np.float32):
        nearby = plane[row, column]
        np.maximum(gain, nearby, out=gain, where=flat > nearby * floor * (1 - noise))
    even = flat / gain

    inner, outer = raised[row, column], _around(dim).min(axis=0)[row, column] > 0
    # Wells elsewhere that are as bright as the raised area show that to be a level of positives.
    step = float(np.median(gains[raised]))
    bright = even > floor * min(1 + (CLEAR + 3) * noise, max(step + 2 * noise, 1 + 7 * noise))
    inside, outside = flat[bright & inner], flat[bright & outer]
    if min(len(inside), len(outside)) >= FEWEST_POSITIVES:
        is_light = np.median(inside) > np.median(outside) * math.sqrt(step)
        return even.reshape(values.shape) if is_light else values, True
    # Under light, the area would have shown positives as the rest does.
    expected = len(outside) * inner.sum() / max(outer.sum(), 1)
    if len(inside) < FEWEST_POSITIVES <= min(len(outside), expected / 4):
        return values, True
    was_negative = np.mean(flat[inner & ~bright] > split.threshold) < 0.01
    return even.reshape(values.shape), bool(was_negative)


def _around(plane: Floats) -> Floats:
    """(9, rows, columns): each tile and those beside it."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(plane, 1, "edge"), plane.shape)
    return windows.reshape(9, *plane.shape)
