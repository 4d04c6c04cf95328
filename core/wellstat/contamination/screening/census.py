"""Count a chip's small clumps by kind, with what it takes to say how many leaks would give."""

import math
from typing import NamedTuple

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.lattice.bitgrid import Floats, Integers
from wellstat.contamination.screening.agreement import Agreement
from wellstat.contamination.screening.clumps import find_clumps
from wellstat.jit import kernel

SIZES = np.arange(1, len(tuning.SIZES_OF_SPECKS) + 1)
ALL = -1  # in the place of a channel


class Census(NamedTuple):
    """A row for each panel and each pattern that dust shows: one channel, or all of them."""

    panel: Integers
    pattern: Integers
    channel: Integers
    clumps: Floats  # (rows, sizes, 2): those without a loop of neighbours, and those with one
    trees: Floats  # (rows, sizes): the places for a cluster, times the chance that it shows this
    by_chance: Floats  # (rows, sizes): what chance adds to the rate, for the next well to join
    degree: Floats
    loops: Floats  # (rows, sizes): the chance that a leak's cluster has a loop


@kernel
def census_of(
    panel: int, seen: Agreement, channels: Integers, degree: float, start: int, end: int
) -> Census:
    count, total, hexagonal = len(channels), seen.wells.sum(), seen.neighbours[2] != 0
    every = np.zeros((len(seen.wells), len(SIZES), 2))  # the clumps of every pattern
    every[:, 0, 0], every[:, 1, 0], seeds = seen.wells, seen.pairs, seen.wells.copy()
    for pattern, size, walls, _ in find_clumps(seen, 3, start, end)[0]:
        every[pattern, 0, 0] -= size
        every[pattern, 1, 0] -= walls
        seeds[pattern] -= size - 1
        if size <= len(SIZES):
            every[pattern, size - 1, int(walls >= size)] += 1
    every[:, 0, 0] -= 2 * every[:, 1, 0]
    seeds -= every[:, 1, 0]

    patterns = np.append(1 << np.arange(count), (1 << count) - 1)[: count + (count > 1)]
    showing = [seen.wells[np.arange(len(seeds)) & one == one].sum() for one in patterns]
    is_rare = np.array(showing) < tuning.RARE_ENOUGH_FOR_SPECKS * total
    patterns, channels = patterns[is_rare], np.append(channels, ALL)[: len(is_rare)][is_rare]
    shape = len(patterns), len(SIZES)
    # Neighbours that agree by chance were both seeded.
    seeds += degree / 2 * seen.wells**2 / total
    clumps, trees, by_chance = every[patterns], np.empty(shape), np.zeros(shape)
    for row, pattern in enumerate(patterns):
        share, shows = seen.wells[pattern] / total, np.ones(len(SIZES))
        for channel in range(count):
            seeded = seeds[np.arange(len(seeds)) >> channel & 1 == 1].sum() / total
            blank = max(1 - seeded, 0) ** SIZES
            shows *= 1 - blank if pattern >> channel & 1 else blank
        if channels[row] == ALL:
            # Linked targets share more wells than their own shares would give. So lone wells with
            # every channel set the scale, and are never taken for dust.
            shows = np.maximum(shows, SIZES * clumps[row, 0, 0] / total)
        by_chance[row, :-1] = share * shows[:-1] / (shows[1:] + 1e-300)
        around = degree * (1 + tuning.BORDER_BY_WELL * (SIZES - 1))
        trees[row] = total * _trees(degree) * shows * (1 - share) ** around
        if channels[row] == ALL:
            clumps[row, 0, 0] = trees[row, 0] = 0

    chance = tuning.HEXAGONAL_LOOP_CHANCE if hexagonal else tuning.SQUARE_LOOP_CHANCE
    by_chance[:, 1:] *= 1 - chance  # wells with a loop have several trees, but agree only once
    panels, degrees = np.full(len(patterns), panel), np.full(len(patterns), float(degree))
    loops: Floats = np.outer(
        np.ones(len(patterns)), 1 - (1 - chance) ** np.maximum(SIZES - 3 + hexagonal, 0)
    )
    return Census(panels, patterns, channels, clumps, trees, by_chance, degrees, loops)


@kernel
def _trees(degree: float) -> Floats:
    """The clusters of each size for each well, were there no loops (Fisher and Essam, 1961)."""
    found = np.empty(len(SIZES))
    for index, size in enumerate(SIZES):
        ways = math.lgamma((degree - 1) * size + 1) - math.lgamma((degree - 2) * size + 3)
        found[index] = degree * math.exp(ways - math.lgamma(size + 1))
    return found
