"""Give wells their sites by growing patches outwards from seeds, the most regular wells first.

Each well hands its own copy of the unit cell on to the next, slightly corrected, so a patch
follows any smooth bending. It ends where the wells stop fitting: at a gap or a grain's border.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wellstat.geometry.nearby import (
    NONE,
    ROW,
    Indices,
    Integers,
    Nearby,
    site_table,
    slot_of,
    wall_steps,
)
from wellstat.geometry.unit_cell import Points, UnitCell, cross, squared
from wellstat.jit import inner, kernel

# How far a well may lie from its site: this many jitters, within these shares of the pitch.
TOLERANCE_IN_JITTERS, LEAST_TOLERANCE, MOST_TOLERANCE = 5, 0.22, 0.4
GAIN = 0.25  # of the misfit around a well goes into its cell; more would follow the jitter
FALSE_WALL = 0.6  # pitches from where a neighbour should be; the next site is at 1
MIN_SHARE = 0.5  # of the wells around one must fit, for a patch to grow from it
LEVELS = 12  # of misfit, in the queue

Frame = tuple[complex, complex, complex]  # where a well's site lies, and the steps u and v there


class Patches(NamedTuple):
    patch: Indices  # of each well, or NONE
    sites: NDArray[np.int32]  # wells × (a, b)
    frames: Points  # wells × Frame


def grow_patches(points: Points, nearby: Nearby, cell: UnitCell) -> Patches:
    pitch = abs(cell.u)
    tolerance = np.clip(
        TOLERANCE_IN_JITTERS * cell.jitter, LEAST_TOLERANCE * pitch, MOST_TOLERANCE * pitch
    )
    return Patches(*_grow(points, nearby, cell.u, cell.v, wall_steps(cell.hexagonal), tolerance))


@inner
def nearest_site(point: complex, frame: Frame) -> tuple[float, float, complex]:
    """Its a and b, and how far the point is from it."""
    centre, u, v = frame
    step, scale = point - centre, 1 / cross(u, v)
    a, b = np.rint(cross(step, v) * scale), np.rint(cross(u, step) * scale)
    return a, b, step - complex(a * u.real + b * v.real, a * u.imag + b * v.imag)


@inner
def _settle(
    points: Points, nearby: Nearby, well: int, frame: Frame, tolerance: float
) -> tuple[Frame, float, float]:
    """The frame refitted around a well, the share of wells there that fit, and their misfit."""
    centre, u, v = frame
    shift, along_u, along_v = points[well] - centre, 0j, 0j
    fitting, misfit, sum_a, sum_b, leverage = 0, 0.0, 0.0, 0.0, 4.0
    start, stop = nearby.starts[well], nearby.starts[well + 1]
    for index in range(start, stop):
        a, b, miss = nearest_site(points[nearby.wells[index]], frame)
        misfit += min(squared(miss), tolerance**2)
        if squared(miss) < tolerance**2:
            fitting += 1
            shift += miss
            along_u += complex(a * miss.real, a * miss.imag)
            along_v += complex(b * miss.real, b * miss.imag)
            sum_a, sum_b, leverage = sum_a + a, sum_b + b, leverage + (a * a + b * b) / 2
    shift *= 1 / (fitting + 1)
    u += (along_u - sum_a * shift) * (GAIN / leverage)
    v += (along_v - sum_b * shift) * (GAIN / leverage)
    count = max(stop - start, 1)
    return (centre + shift, u, v), fitting / count, np.sqrt(misfit / count) / tolerance


@kernel
def _seed_frame(
    points: Points, nearby: Nearby, well: int, u: complex, v: complex, tolerance: float
) -> tuple[Frame, float]:
    """The cell as it is or turned towards a neighbour, whichever fits best, and the share."""
    best, best_share, least = (points[well], u, v), 0.0, np.inf
    others = nearby.wells[nearby.starts[well] : nearby.starts[well + 1]]
    for index in range(-1, len(others)):
        turn = 1 + 0j if index < 0 else (points[others[index]] - points[well]) / u
        if abs(abs(turn) - 1) < LEAST_TOLERANCE:
            frame = (points[well], u * turn / abs(turn), v * turn / abs(turn))
            for _ in range(4):
                frame, share, misfit = _settle(points, nearby, well, frame, tolerance)
            if misfit < least:
                best, best_share, least = frame, share, misfit
            if share == 1:
                break
    return best, best_share


@kernel
def _grow(
    points: Points, nearby: Nearby, u: complex, v: complex, walls: Integers, tolerance: float
) -> tuple[Indices, NDArray[np.int32], Points]:
    """Seeds whose surroundings all fit go first. The table holds only the patch that is growing."""
    count = len(points)
    patch, steps = np.full(count, NONE, np.int32), np.zeros((count, 2), np.int32)
    sites, table = np.zeros(count, np.int64), site_table(count)
    frames = np.zeros((count, 3), np.complex128)
    frames[:, 1], frames[:, 2] = u, v
    heads, behind = np.full(LEVELS + 1, NONE), np.empty(count, np.int32)  # a stack for each level
    filled, patches = np.empty(count, np.int32), 0
    for least_share in (1.0, MIN_SHARE):
        for seed in range(count):
            if patch[seed] != NONE:
                continue
            frame, share = _seed_frame(points, nearby, seed, u, v, tolerance)
            if share < least_share:
                continue
            patch[seed], frames[seed] = patches, frame
            filled[0], size = slot_of(table, sites, 0), 1
            table[filled[0]] = heads[0] = seed
            behind[seed], level = NONE, 0
            while level <= LEVELS:
                parent = heads[level]
                if parent == NONE:
                    level += 1
                    continue
                heads[level] = behind[parent]
                known = frames[parent, 0], frames[parent, 1], frames[parent, 2]
                for index in range(nearby.starts[parent], nearby.starts[parent + 1]):
                    well = nearby.wells[index]
                    if patch[well] != NONE:
                        continue
                    a, b, miss = nearest_site(points[well], known)
                    if squared(miss) > tolerance**2:
                        continue
                    site = sites[parent] + int(a) + int(b) * ROW
                    slot = slot_of(table, sites, site)
                    if table[slot] != NONE:
                        continue
                    frame = points[well] - miss, known[1], known[2]
                    frame, share, misfit = _settle(points, nearby, well, frame, tolerance)
                    touching = _true_walls(points, table, sites, walls, site, frame)
                    # A well among strangers is at a border or fits by chance. It needs more proof,
                    # and the patch grows no further from it.
                    at_home, is_exact = share >= MIN_SHARE, squared(miss) < (tolerance / 2) ** 2
                    if touching < (0 if at_home else 1 if is_exact else 2):
                        continue
                    patch[well], sites[well], table[slot] = patches, site, well
                    frames[well, 0], frames[well, 1], frames[well, 2] = frame
                    steps[well, 0], steps[well, 1] = steps[parent, 0] + a, steps[parent, 1] + b
                    filled[size], size = slot, size + 1
                    if at_home:
                        rank = int(misfit * LEVELS)
                        behind[well], heads[rank], level = heads[rank], well, min(level, rank)
            table[filled[:size]] = NONE
            patches += 1
    return patch, steps, frames


@inner
def _true_walls(
    points: Points, table: Indices, sites: Integers, walls: Integers, site: int, frame: Frame
) -> int:
    """How many wells of the patch border on this site; NONE if one of them really lies elsewhere.

    That happens where the patch has grown around both sides of a dislocation.
    """
    centre, u, v = frame
    count = 0
    for index in range(len(walls)):
        a, b = walls[index, 0], walls[index, 1]
        other = table[slot_of(table, sites, site + a + b * ROW)]
        if other != NONE:
            if squared(points[other] - centre - a * u - b * v) > FALSE_WALL**2 * squared(u):
                return NONE
            count += 1
    return count
