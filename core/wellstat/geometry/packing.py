"""Lay patches side by side on one grid, the way up and in the order that they have on the chip."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from wellstat.chip import Lattice
from wellstat.geometry.gaps import gaps_before
from wellstat.geometry.growth import Patches
from wellstat.geometry.nearby import NONE, ROW, Indices, Integers, site_table, slot_of, wall_steps
from wellstat.geometry.unit_cell import Points, UnitCell
from wellstat.jit import kernel

SPARE_AREA = 1.15  # a grid may be this much larger than the smallest, to stand more upright
ANCHORS_TRIED = 12  # nearest patches; if none of them is laid yet, the middle one serves


def pack(points: Points, patches: Patches, cell: UnitCell) -> tuple[Lattice, Integers, Integers]:
    """The lattice, and each well's row and column. Patches are numbered from 0 with no gaps."""
    patch, hexagonal, walls = patches.patch, cell.hexagonal, wall_steps(cell.hexagonal)
    sizes = np.bincount(patch)
    main = sizes.argmax()
    sums = (np.bincount(patch, z.real) + 1j * np.bincount(patch, z.imag) for z in patches.frames.T)
    means: Points = np.transpose([total / sizes for total in sums])

    # Any two walls that follow each other can serve as the steps along a line and to the next.
    bases = np.vstack([np.stack([walls, np.roll(walls, way, 0)], 1) for way in (1, -1)])
    steps = np.einsum("kij,pj->pki", bases, means[:, 1:])
    inverses = np.rint(np.linalg.inv(bases)).astype(np.int64)
    best, in_columns = _upright(patches.sites[patch == main], inverses, steps[main], hexagonal)
    along, across = steps[main, best]
    turns = inverses[np.abs(steps - [along, across]).sum(axis=2).argmin(axis=1)]
    first, second = patches.sites.T
    a, b = (first * turns[:, 0, axis][patch] + second * turns[:, 1, axis][patch] for axis in (0, 1))

    # A gap gets an empty line, or two where one would swap the shifted lines of hexagons.
    halves = a + hexagonal * (a + b)
    down = gaps_before(points, patch, b, halves, cell)
    on = gaps_before(points, patch, halves, b, cell)
    a, b = a + on - hexagonal * down, b + (1 + hexagonal) * down
    if len(sizes) > 1:
        to_sites = np.linalg.inv([[along.real, along.imag], [across.real, across.imag]])
        a, b = _side_by_side(patch, a, b, means[:, 0], to_sites, walls)

    line, halves = b - b.min(), 2 * a + hexagonal * b
    halves -= halves.min()
    if not hexagonal:
        return "square", line, halves // 2
    odd_shifted = (halves[0] + line[0]) % 2 == 0
    if in_columns:
        return "hex-odd-columns" if odd_shifted else "hex-even-columns", halves // 2, line
    return "hex-odd-rows" if odd_shifted else "hex-even-rows", line, halves // 2


def _upright(
    sites: NDArray[np.int32], inverses: Integers, steps: Points, hexagonal: bool
) -> tuple[int, bool]:
    """The basis whose lines best follow the patch's outline and the picture's rows or columns."""
    some = sites[:: len(sites) // 500 | 1]
    a, b = np.moveaxis(some @ inverses, 2, 0)
    area = (np.ptp(a + hexagonal * b / 2, axis=1) + 1) * (np.ptp(b, axis=1) + 1)
    along, across = steps.T / np.abs(steps.T)
    clockwise = (across / along).imag > 0
    upright = np.array([along.real * clockwise, along.imag * ~clockwise * hexagonal])
    upright[:, area > SPARE_AREA * area.min()] = -1
    in_columns, best = divmod(int(upright.argmax()), len(steps))
    return best, bool(in_columns)


def _side_by_side(
    patch: Indices,
    a: Integers,
    b: Integers,
    centres: Points,
    to_sites: NDArray[np.float64],
    walls: Integers,
) -> tuple[Integers, Integers]:
    """Each patch goes beside its anchor: the nearest of the large patches laid before it."""
    sizes = np.bincount(patch)
    xy = np.c_[centres.real, centres.imag]
    small = sizes < np.median(sizes[patch]) / 4
    middle = centres[np.where(small, np.inf, np.abs(centres - centres[patch].mean())).argmin()]
    order = np.lexsort([np.abs(centres - middle), small])
    large = order[: np.count_nonzero(~small)]
    ranks = np.arange(1, min(len(large), ANCHORS_TRIED) + 1)
    nearest = np.asarray(KDTree(xy[large]).query(xy[order], ranks)[1])
    earlier = nearest < np.arange(len(order))[:, None]
    anchors = large[nearest[np.arange(len(order)), earlier.argmax(axis=1)] * earlier.any(axis=1)]

    own = np.c_[np.bincount(patch, a), np.bincount(patch, b)] / sizes[:, None]
    spread = np.bincount(patch, a * a + b * b) / sizes - (own**2).sum(axis=1)
    radii = sizes / np.sqrt(24 * spread + 4)  # half a square's side, and near half a strip's width
    members, starts = np.argsort(patch, kind="stable"), np.r_[0, sizes.cumsum()]
    around = np.r_[0, walls[:, 0] + walls[:, 1] * ROW]
    shifts = _slide(
        (a + b * ROW)[members], starts, order, anchors, xy @ to_sites, own, radii, around
    )
    return a + shifts[:, 0][patch], b + shifts[:, 1][patch]


@kernel
def _slide(
    sites: Integers,
    starts: Integers,
    order: Integers,
    anchors: Integers,
    centres: NDArray[np.float64],
    own_centres: NDArray[np.float64],
    radii: NDArray[np.float64],
    around: Integers,
) -> Integers:
    """Slide each patch away from its anchor, in about its true direction, until it is clear."""
    table, shifts = site_table(len(sites)), np.zeros((len(order), 2), np.int64)
    for patch, anchor in zip(order, anchors):  # noqa: B905
        wells = sites[starts[patch] : starts[patch + 1]]
        way = centres[patch] - centres[anchor] + 1e-9  # even a patch within a ring needs a way
        distance = np.abs(way).max()
        way /= distance
        origin = shifts[anchor] + own_centres[anchor] - own_centres[patch]
        origin += min(distance, radii[patch] + radii[anchor]) * way
        ahead, aside, well, clear, shift = 0.0, 0.0, 0, 0, 0
        while patch != anchor and clear < len(wells):
            if clear == 0:
                shifts[patch, 0] = np.rint(origin[0] + ahead * way[0] - aside * way[1])
                shifts[patch, 1] = np.rint(origin[1] + ahead * way[1] + aside * way[0])
                shift = shifts[patch, 0] + shifts[patch, 1] * ROW
            touches = False
            for step in around:
                touches |= table[slot_of(table, sites, wells[well] + shift + step)] != NONE
            if not touches:
                well, clear = (well + 1) % len(wells), clear + 1
                continue
            # The well that touched is tried first at the next place, so most cost one look.
            aside, clear = -aside + (aside <= 0), 0
            if aside > min(ahead / 2, radii[patch]):
                ahead, aside = ahead + 1, 0.0
        wells += shift
        for well in range(starts[patch], starts[patch + 1]):
            table[slot_of(table, sites, sites[well])] = well
    return shifts
