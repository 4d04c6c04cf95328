"""Take out the light that a positive well sheds on its neighbours.

Spill brightens every negative beside a positive a little, and a leak turns a few of them
positive. So spill moves the median of those negatives and a leak does not, and only what the
median shows is taken out.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from wellstat.calling.clusters import cluster_of
from wellstat.calling.intensities import Mask, Values, dithered, entropy, some_wells
from wellstat.calling.threshold import Split
from wellstat.chip import Lattice
from wellstat.readout import Readout

# For each group of neighbours in turn, the sum over them at every well. All neighbours come first.
Neighbours = Callable[[Values], Iterator[Values]]

# Of a well's light, on one neighbour. With more, a surrounded negative would outshine a positive.
MOST_SPILL = 0.2
STANDARD_ERRORS = 4
ENOUGH_WELLS = 100_000  # their medians are sure to a hundredth of a spread
# Of the brightest wells' rise: more than a surrounded negative gains, less than a positive has.
SHINING = 0.4
# Without a lattice, wells this close are neighbours, in usual distances to the nearest.
REACH = 1.4


def neighbours_of(readout: Readout) -> Neighbours | None:
    unplaced = readout.unplaced
    mostly_placed = unplaced is None or unplaced.mean() < 0.01 or readout.positions is None
    if readout.lattice is not None and mostly_placed:
        return partial(_on_lattice, readout.lattice)
    return None if readout.positions is None else _by_distance(readout.positions.reshape(2, -1).T)


def without_spill(
    measured: Values, values: Values, split: Split, neighbours: Neighbours, step: float
) -> Values:
    """`values` and their `split` say which wells shine; they may be an earlier answer."""
    if split.positive is None:
        return measured
    # Strong spill makes a cluster for each count of bright neighbours, and the threshold may lie
    # among those. So go by the brightest wells, short of the few that may be dust.
    top, baseline = split.ordered.item(-1 - split.positives // 10), split.negative.centre
    cut = max(split.threshold, baseline + SHINING * (top - baseline))
    shine, dim = np.where(values > cut, values - baseline, 0), values <= cut
    groups = neighbours(shine)
    light = next(groups)
    if (share := _resistant_slope(light, measured, dim)) <= 0:
        return measured
    # Spill reaches both calls about alike. A patch of glare passes for it, but lights itself most.
    bright = shine > 0
    if share * (light[bright].mean() - light[dim].mean()) > shine[bright].mean() / 2:
        return measured
    corrected = measured - share * light
    for light in groups:
        corrected -= _resistant_slope(light, corrected, dim) * light
    some = some_wells(measured.size)
    before, after = (entropy(dithered(one.ravel()[some], step)) for one in (measured, corrected))
    return corrected if after < before + 0.02 else measured  # a false slope blurs the clusters


def _resistant_slope(light: Values, values: Values, dim: Mask) -> float:
    """Through the medians of the more and the less lit wells; 0 if chance explains it."""
    wells = np.flatnonzero(dim)
    wells = wells[some_wells(len(wells), ENOUGH_WELLS)]
    light, values = light.ravel()[wells], values.ravel()[wells]
    lit = light > light.sum() / max(len(wells), 1)
    groups = np.flatnonzero(~lit), np.flatnonzero(lit)
    if min(map(len, groups)) < 3:
        return 0
    less, more = (cluster_of(np.sort(values[group])) for group in groups)
    near, far = (cluster_of(np.sort(light[group])).centre for group in groups)
    spread = max(less, more, key=lambda one: one.wells).spread
    error = 1.25 * spread * math.sqrt(1 / less.wells + 1 / more.wells)  # of two medians
    if abs(more.centre - less.centre) <= STANDARD_ERRORS * error:
        return 0
    return min(max((more.centre - less.centre) / (far - near), -MOST_SPILL), MOST_SPILL)


def _on_lattice(lattice: Lattice, shine: Values) -> Iterator[Values]:
    """Then each direction alone, since a stretched lattice spills more where wells are closer."""
    if lattice.endswith("columns"):
        in_rows: Lattice = "hex-even-rows" if "even" in lattice else "hex-odd-rows"
        yield from (light.T for light in _on_lattice(in_rows, shine.T))
        return
    padded = np.zeros((shine.shape[0] + 2, shine.shape[1] + 2), np.float32)
    padded[1:-1, 1:-1] = shine
    above, level, below = (
        [rows[:, :-2], rows[:, 1:-1], rows[:, 2:]]
        for rows in (padded[:-2], padded[1:-1], padded[2:])
    )
    along = level[0] + level[2]
    if lattice == "square":
        down = above[1] + below[1]
        yield from (along + down, along, down)
        yield above[0] + above[2] + below[0] + below[2]
    else:
        shifted = (np.arange(len(shine)) % 2 == ("odd" in lattice))[:, None]
        falling = np.where(shifted, above[1] + below[2], above[0] + below[1])
        rising = np.where(shifted, above[2] + below[1], above[1] + below[0])
        yield from (along + falling + rising, along, falling, rising)


def _by_distance(points: Values) -> Neighbours | None:
    from scipy.spatial import KDTree

    wells = np.flatnonzero(np.isfinite(points).all(axis=1))
    if len(wells) < 8:
        return None
    distances, nearest = map(np.asarray, KDTree(points[wells]).query(points[wells], range(2, 8)))
    close = distances <= REACH * np.median(distances[:, 0])
    nearest = wells[nearest]

    def neighbours(shine: Values) -> Iterator[Values]:
        light = np.zeros(shine.size, np.float32)
        light[wells] = (shine.ravel()[nearest] * close).sum(axis=1)
        yield light.reshape(shine.shape)

    return neighbours
