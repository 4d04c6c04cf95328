"""Find specks of dust that are too small to tell one by one, from the sizes of all clumps.

Leaks that gave so many clumps of four would give far more pairs. So the counts of clumps by size
and shape are fitted twice, by leaks alone and by leaks and dust, over all panels of a plate.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.lattice.bitgrid import Floats, Integers, Mask
from wellstat.contamination.screening.agreement import Agreement
from wellstat.contamination.screening.clumps import PATTERN, SIZE, WALLS, find_clumps, wells_of
from wellstat.jit import kernel

_RATES = np.geomspace(2e-4, 0.16, 64)
_OF_DUST = np.array(tuning.SIZES_OF_SPECKS)
_SIZES = np.arange(1, len(_OF_DUST) + 1)
_ALL = -1  # in the place of a channel


class Specks(NamedTuple):
    sure: Mask
    possible: Mask  # the sure ones are among them


class _Census(NamedTuple):
    """A row for each panel and each pattern that dust shows: one channel, or all of them."""

    panel: Integers
    pattern: Integers
    channel: Integers
    clumps: Floats  # (rows, sizes, 2): those without a loop of neighbours, and those with one
    trees: Floats  # (rows, sizes): the places for a cluster, times the chance that it shows this
    by_chance: Floats  # (rows, sizes): what chance adds to the rate, for the next well to join
    degree: Floats
    loops: Floats  # (rows, sizes): the chance that a leak's cluster has a loop


def find_specks(
    panels: Sequence[tuple[ChipData, Agreement, Integers]], has_dust: bool
) -> dict[int, Specks]:
    """By the panel's place. Each comes with a number for each of its dyes, the same on all.

    Where other dust was found, a hint is enough.
    """
    rows = (
        _census(place, seen, dyes[data.channels], max(grid.mean_degree, 2.0), grid.start, grid.end)
        for place, (data, seen, dyes) in enumerate(panels)
        for grid in [data.grid]
    )
    census = _Census(*map(np.concatenate, zip(*rows, strict=True)))
    wells = sum(data.grid.wells for data, _, _ in panels)
    most = max(tuning.HANDFUL_OF_SPECKS, int(tuning.MOST_IN_SPECKS * wells))
    sure, possible = np.zeros((2, *census.clumps.shape), bool)
    dyes = max(len(data.channels) for data, _, _ in panels)
    for channel in set(census.channel.tolist()):
        # The dust of one channel is told from its own clumps, since it may spill too.
        used = (census.channel == channel) | (channel == _ALL)
        evidence, chance = _fit(census, used, channel, most)
        if len(panels) > 1 and evidence > tuning.HINT_OF_SPECKS:
            own = np.bincount(census.panel, (chance * census.clumps).sum(axis=(1, 2)))
            sizes = np.array([data.grid.wells for data, _, _ in panels])[census.panel]
            larger = np.maximum(sizes / tuning.LARGEST_SMALL_PANEL, 1)
            used &= own[census.panel] <= tuning.MOST_SPECKS_IN_A_PANEL * larger
            evidence, chance = _fit(census, used, channel, most)
        evidence -= math.log(dyes + (dyes > 1))  # each pattern is one more try
        evidence += has_dust * (tuning.EVIDENCE_OF_SPECKS - tuning.HINT_OF_SPECKS)
        suspects = chance > tuning.CHANCE_OF_POSSIBLE_SPECK
        count, of_dust = census.clumps[suspects].sum(), (chance * census.clumps)[suspects].sum()
        if evidence > tuning.HINT_OF_SPECKS and count <= min(most, 2 * of_dust):
            possible |= suspects
            sure |= (chance > 0.5) & (evidence > tuning.EVIDENCE_OF_SPECKS)

    found = {}
    for place in set(census.panel[possible.any(axis=(1, 2))].tolist()):
        (data, seen, _), own = panels[place], census.panel == place
        found[place] = _located(data, seen, census.pattern[own], sure[own], possible[own])
    return found


def _located(
    data: ChipData, seen: Agreement, patterns: Integers, sure: Mask, possible: Mask
) -> Specks:
    """The wells of the clumps of these kinds."""
    clumps, members = find_clumps(seen, 2, data.grid.start, data.grid.end)
    kinds = np.zeros((2, len(seen.wells), len(_SIZES) + 1, 2), bool)  # the last size is any larger
    kinds[:, patterns, :-1] = sure, possible
    size, has_loop = clumps[:, SIZE], clumps[:, WALLS] >= clumps[:, SIZE]
    chosen = kinds[:, clumps[:, PATTERN], np.minimum(size - 1, len(_SIZES)), has_loop.astype(int)]
    return Specks(*(wells_of(data.grid, clumps, members, one) for one in chosen))


@kernel
def _census(
    panel: int, seen: Agreement, channels: Integers, degree: float, start: int, end: int
) -> _Census:
    count, total, hexagonal = len(channels), seen.wells.sum(), seen.neighbours[2] != 0
    every = np.zeros((len(seen.wells), len(_SIZES), 2))  # the clumps of every pattern
    every[:, 0, 0], every[:, 1, 0], seeds = seen.wells, seen.pairs, seen.wells.copy()
    for pattern, size, walls, _ in find_clumps(seen, 3, start, end)[0]:
        every[pattern, 0, 0] -= size
        every[pattern, 1, 0] -= walls
        seeds[pattern] -= size - 1
        if size <= len(_SIZES):
            every[pattern, size - 1, int(walls >= size)] += 1
    every[:, 0, 0] -= 2 * every[:, 1, 0]
    seeds -= every[:, 1, 0]

    patterns = np.append(1 << np.arange(count), (1 << count) - 1)[: count + (count > 1)]
    showing = [seen.wells[np.arange(len(seeds)) & one == one].sum() for one in patterns]
    is_rare = np.array(showing) < tuning.RARE_ENOUGH_FOR_SPECKS * total
    patterns, channels = patterns[is_rare], np.append(channels, _ALL)[: len(is_rare)][is_rare]
    shape = len(patterns), len(_SIZES)
    # Neighbours that agree by chance were both seeded.
    seeds += degree / 2 * seen.wells**2 / total
    clumps, trees, by_chance = every[patterns], np.empty(shape), np.zeros(shape)
    for row, pattern in enumerate(patterns):
        share, shows = seen.wells[pattern] / total, np.ones(len(_SIZES))
        for channel in range(count):
            seeded = seeds[np.arange(len(seeds)) >> channel & 1 == 1].sum() / total
            blank = max(1 - seeded, 0) ** _SIZES
            shows *= 1 - blank if pattern >> channel & 1 else blank
        if channels[row] == _ALL:
            # Linked targets share more wells than their own shares would give. So lone wells with
            # every channel set the scale, and are never taken for dust.
            shows = np.maximum(shows, _SIZES * clumps[row, 0, 0] / total)
        by_chance[row, :-1] = share * shows[:-1] / (shows[1:] + 1e-300)
        around = degree * (1 + tuning.BORDER_BY_WELL * (_SIZES - 1))
        trees[row] = total * _trees(degree) * shows * (1 - share) ** around
        if channels[row] == _ALL:
            clumps[row, 0, 0] = trees[row, 0] = 0

    chance = tuning.HEXAGONAL_LOOP_CHANCE if hexagonal else tuning.SQUARE_LOOP_CHANCE
    by_chance[:, 1:] *= 1 - chance  # wells with a loop have several trees, but agree only once
    panels, degrees = np.full(len(patterns), panel), np.full(len(patterns), float(degree))
    loops: Floats = np.outer(
        np.ones(len(patterns)), 1 - (1 - chance) ** np.maximum(_SIZES - 3 + hexagonal, 0)
    )
    return _Census(panels, patterns, channels, clumps, trees, by_chance, degrees, loops)


@kernel
def _trees(degree: float) -> Floats:
    """The clusters of each size for each well, were there no loops (Fisher and Essam, 1961)."""
    found = np.empty(len(_SIZES))
    for index, size in enumerate(_SIZES):
        ways = math.lgamma((degree - 1) * size + 1) - math.lgamma((degree - 2) * size + 3)
        found[index] = degree * math.exp(ways - math.lgamma(size + 1))
    return found


@kernel
def _fit(census: _Census, used: Mask, channel: int, most: int) -> tuple[float, Floats]:
    """The log likelihood ratio for dust of one pattern, and the chance that each clump is dust."""
    kinds = np.argwhere(census.clumps * used.reshape(-1, 1, 1))
    by_leaks, of_dust = np.empty((len(_RATES), len(kinds))), np.zeros(len(kinds))
    likelihood, expected = np.zeros(len(_RATES)), np.empty(census.trees.shape)
    larger = np.zeros(len(_RATES))  # the clumps of three or more to expect, of that pattern
    dusty = (used & (census.channel == channel)).sum()
    for step, rate in enumerate(_RATES):
        for row in np.flatnonzero(used):
            term = (1 - rate) ** census.degree[row]  # all of a lone well's walls are shut
            shut = term / (1 - rate) ** 2
            for index in range(len(_SIZES)):
                expected[row, index] = term * census.trees[row, index]
                likelihood[step] -= expected[row, index]
                term *= shut * (rate + census.by_chance[row, index])
            if census.channel[row] == channel:
                larger[step] += expected[row, 2:].sum()
        for kind, (row, index, has_loop) in enumerate(kinds):
            loop = census.loops[row, index]
            by_leaks[step, kind] = expected[row, index] * (loop if has_loop else 1 - loop) + 1e-300
            tight = 1 - (1 - loop) ** tuning.TIGHTER_THAN_LEAKS
            if census.channel[row] == channel:
                of_dust[kind] = (tight if has_loop else 1 - tight) * _OF_DUST[index] / dusty
    counts = np.array([census.clumps[row, index, has_loop] for row, index, has_loop in kinds])

    likelihood += (np.log(by_leaks) * counts).sum(axis=1)
    # The law of trees is rough, and among many clumps its errors would pass for dust.
    by_leaks *= (1 + tuning.ROUGH_TREES * larger / (larger + tuning.MANY_CLUMPS)).reshape(-1, 1)
    best, best_step, best_specks, specks = -np.inf, 0, 0, 1
    while specks <= most:
        with_dust = (
            likelihood + (np.log1p(specks * of_dust / by_leaks) * counts).sum(axis=1) - specks
        )
        if with_dust.max() <= best:
            break
        best, best_step, best_specks = with_dust.max(), with_dust.argmax(), specks
        specks += (specks + 1) // 2
    chance = np.zeros_like(census.clumps)
    if _RATES[best_step] > tuning.HIGHEST_RATE_WITH_SPECKS:
        return -np.inf, chance
    for kind, (row, index, has_loop) in enumerate(kinds):
        dust = best_specks * of_dust[kind]
        chance[row, index, has_loop] = dust / (dust + by_leaks[best_step, kind])
    return best - likelihood.max(), chance
