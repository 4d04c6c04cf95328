"""Look up wells by position and by site. A k-d tree and a dict take several times as long."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wellstat.geometry.unit_cell import Points, squared
from wellstat.jit import inner, kernel

Indices = NDArray[np.int32]
Integers = NDArray[np.int64]

NONE = -1
ROW = 1 << 32  # the site a·u + b·v is the one integer a + b·ROW, so that sites add as steps do
MOST_NEARBY = 32  # more is a clump and no lattice, and would take quadratic time
_FAR = 1e7  # reaches; strays further off than this would cost the sweep its precision


class Nearby(NamedTuple):
    """The wells within reach of `well` are `wells[starts[well] : starts[well + 1]]`."""

    starts: Indices
    wells: Indices


def in_strips(points: Points, reach: float) -> tuple[Integers, Nearby]:
    """An order of the points, strip by strip, and what lies near each in that order."""
    scaled = (points - points[len(points) // 2]) / reach
    keys = np.floor(scaled.real.clip(-_FAR, _FAR)) * 4 * _FAR + scaled.imag.clip(-_FAR, _FAR)
    order = np.argsort(keys)
    return order, Nearby(*_sweep(scaled[order], keys[order]))


@kernel
def _sweep(points: Points, keys: NDArray[np.float64]) -> tuple[Indices, Indices]:
    starts = np.zeros(len(points) + 1, np.int32)
    wells = np.empty(len(points) * MOST_NEARBY + 1, np.int32)  # unwritten pages take no memory
    firsts, count = np.zeros(3, np.int64), 0
    for well, point in enumerate(points):
        most = count + MOST_NEARBY
        for strip in range(3):
            level, first = keys[well] + (strip - 1) * 4 * _FAR, firsts[strip]
            while first < len(keys) and keys[first] < level - 1:
                first += 1
            firsts[strip] = first
            for other in range(first, min(first + most - count, len(keys))):
                if keys[other] > level + 1:
                    break
                wells[count] = other
                count += (squared(points[other] - point) < 1) & (other != well)
        starts[well + 1] = count
    return starts, wells[:count]


@kernel
def site_table(wells: int) -> Indices:
    """An empty hash table of wells by site, which will stay under a quarter full."""
    return np.full(4 << int(np.log2(wells) + 1), NONE, np.int32)


@inner
def slot_of(table: Indices, sites: Integers, site: int) -> int:
    """Where the well at this site is in the table, or else where it would go."""
    slot = ((site * 0x2545F4914F6CDD1D) >> 36) & (len(table) - 1)
    while table[slot] != NONE and sites[table[slot]] != site:
        slot = (slot + 1) & (len(table) - 1)
    return slot


def wall_steps(hexagonal: bool) -> NDArray[np.int64]:
    """The (a, b) of the sites that touch (0, 0), in order around it."""
    half = np.array([(1, 0), (0, 1), (-1, 1)][: 2 + hexagonal])
    return np.vstack([half, -half])
