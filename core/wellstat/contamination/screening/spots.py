"""Find compact spots whose wells are all blank, or all positive in one channel."""

import math
from collections.abc import Callable

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.lattice.bitgrid import BitGrid, Bits, Integers, Mask, word_at
from wellstat.contamination.lattice.counting import WELLS
from wellstat.contamination.lattice.tiles import surroundings
from wellstat.jit import kernel

# From the share of wells that are set, a bound on the chance that each further well of a spot is:
# so much in any spot, and so much more for each wall that a well of the spot has within it.
Chance = Callable[[float], tuple[float, float]]


def bubbles(data: ChipData, used: Mask, cluster_size: float) -> Mask | None:
    """Blank spots. They are smaller than dead zones, and are found by all channels together."""

    def chance(blank: float) -> tuple[float, float]:
        return blank ** (tuning.THINNEST_AROUND_A_BUBBLE / cluster_size), 0

    blank = data.grid.valid & ~np.bitwise_or.reduce(data.colours)
    risks = tuning.FALSE_BUBBLE_RISK, tuning.FURTHER_PATCH_RISK
    return _spots(data.grid, blank, data.tallies[0, WELLS] / data.grid.wells, used, chance, *risks)


def solid_spots(data: ChipData, used: Mask, rate: float) -> Mask | None:
    def chance(share: float) -> tuple[float, float]:
        return 1 - (1 - share) ** tuning.THICK_LOADING, tuning.WAYS_THROUGH_A_WALL * rate

    risk = tuning.FALSE_PATCH_RISK / len(data.colours)
    further = tuning.FURTHER_CLUMP_RISK
    found = [
        _spots(data.grid, colour, share, used, chance, risk, further)
        for colour, share in zip(data.colours, data.shares.tolist(), strict=True)
    ]
    spots = [one for one in found if one is not None]
    return np.logical_or.reduce(spots) if spots else None


def _spots(
    grid: BitGrid,
    plane: Bits,
    share: float,
    used: Mask,
    chance: Chance,
    risk: float,
    further_risk: float,
) -> Mask | None:
    def search(share: float, risk: float) -> Bits:
        evidence = math.log(grid.wells / risk)
        return _opened(plane, grid.neighbours, grid.start, grid.end, *chance(share), evidence)

    if grid.rows == 1:  # a single line of wells has no compact shapes
        return None
    if not np.count_nonzero(spots := search(share, risk)):
        return None
    # A gradient has a thin end and a thick one, so they must stand out from their surroundings too.
    found, wells = grid.unpack(np.array([spots, plane]))
    around = surroundings(found, used)
    size = max(int(np.count_nonzero(around)), 1)
    beside = int(np.count_nonzero(wells & around)) / size
    share = max(share, beside - math.sqrt(beside * (1 - beside) / size))
    if not search(share, risk).any():
        return None
    return np.asarray(grid.unpack(search(share, further_risk)[None])[0])


@kernel
def _opened(
    plane: Bits, steps: Integers, start: int, end: int, base: float, ways: float, evidence: float
) -> Bits:
    """The plane's wells that lie in a square or hexagon of them that is too large for chance.

    That is a morphological opening. Each erosion lengthens the shape in one direction.
    """
    kept, directions, sides = plane.copy(), 3 if steps[2] else 2, np.zeros(3, np.int64)
    for turn in range(tuning.LARGEST_SPOT_STEPS):
        sides[turn % directions] += 1
        a, b, c = sides
        area = a * b + b * c + c * a + a + b + c + 1
        walls = directions * area - (2 * (a + b + c) + 3 if directions == 3 else a + b + 2)
        step, left = steps[turn % directions], np.uint64(0)
        for word in range(start, end):
            kept[word] &= word_at(kept, word, step)
            left |= kept[word]
        if not left:
            return kept
        if area * -math.log(min(base + ways * walls / area, 1)) > evidence:
            for back in range(turn + 1):
                for word in range(end - 1, start - 1, -1):
                    kept[word] |= word_at(kept, word, -steps[back % directions])
            return kept
    return np.zeros_like(plane)
