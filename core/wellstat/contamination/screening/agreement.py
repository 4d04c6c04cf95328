"""Where neighbours show one pattern, wall by wall, for the searches that locate leaks."""

import math
from typing import NamedTuple

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.estimators.closed_forms import over_subsets
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.lattice.bitgrid import Bits, Floats, Integers, word_at
from wellstat.contamination.lattice.counting import FAR, NEAR, WELLS
from wellstat.jit import inner, kernel


class Agreement(NamedTuple):
    """Blank wells take no part: a leak between them leaves no trace."""

    colours: Bits
    valid: Bits
    lit: Bits  # positive in some channel
    walls: Bits
    agreeing: Bits  # the walls ahead of a lit well that have its pattern on their other side
    neighbours: Integers
    # For each pattern: its wells, its agreeing pairs, the chance that such a pair's wall is open,
    # and how much likelier a neighbour is to agree for each unit of the rate.
    wells: Floats
    pairs: Floats
    weight: Floats
    gain: Floats


def agreement_of(data: ChipData, rate: float) -> Agreement:
    grid, tallies = data.grid, data.tallies
    lit = np.bitwise_or.reduce(data.colours)
    agreeing = _agreeing(data.colours, lit, grid.walls, grid.neighbours, grid.start, grid.end)
    by_pattern = _by_pattern(tallies, grid.wells, rate)
    return Agreement(
        data.colours, grid.valid, lit, grid.walls, agreeing, grid.neighbours, *by_pattern
    )


def highest_own_rate(data: ChipData, seen: Agreement) -> float:
    """The rate that would clump the worst channel as its spill does, to be on the low side."""
    walls, far, found = data.grid.wall_count, data.possible[FAR], 0.0
    for pattern in data.species.tolist() if far and len(data.species) > 1 else []:
        pairs, exposure = seen.pairs[pattern], seen.wells[pattern] * seen.gain[pattern]
        excess = pairs - walls / far * data.tallies[pattern, FAR] - math.sqrt(pairs) - 2
        found = max(found, excess / (exposure * walls / data.grid.wells + 1))
    return found


@kernel
def _by_pattern(tallies: Floats, total: int, rate: float) -> Floats:
    # For each pattern, the chance that two wells show it once they are joined.
    joined = np.maximum(over_subsets(over_subsets(tallies[:, WELLS] / total, 1) ** 2, -1), 0)
    found, rate = np.zeros((4, len(joined))), max(rate, tuning.LOCATING_RATE)
    for pattern in range(len(joined)):
        share = tallies[pattern, WELLS] / total
        found[0, pattern], found[1, pattern] = tallies[pattern, WELLS], tallies[pattern, NEAR].sum()
        if pattern and share:
            found[2, pattern] = rate * joined[pattern] / (rate * joined[pattern] + share**2)
            found[3, pattern] = max(joined[pattern] * (1 - 2 * share) / share + share, 0)
    return found


@kernel
def _agreeing(
    colours: Bits, lit: Bits, walls: Bits, offsets: Integers, start: int, end: int
) -> Bits:
    agreeing = walls & lit
    for direction, offset in enumerate(offsets):
        same = agreeing[direction]
        for channel in range(len(colours)):
            colour = colours[channel]
            for word in range(start, end):
                same[np.uint64(word)] &= ~(colour[np.uint64(word)] ^ word_at(colour, word, offset))
    return agreeing


@inner
def bit(plane: Bits, well: int) -> int:
    return int(np.int64((plane[np.uint64(well >> 6)] >> np.uint64(well & 63)) & np.uint64(1)))


@inner
def flip(plane: Bits, well: int) -> None:
    plane[np.uint64(well >> 6)] ^= np.uint64(1) << np.uint64(well & 63)


@inner
def pattern_at(colours: Bits, well: int) -> int:
    pattern = 0
    for channel in range(len(colours)):
        pattern |= bit(colours[channel], well) << channel
    return pattern
