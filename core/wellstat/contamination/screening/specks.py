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
from wellstat.contamination.screening.census import ALL, SIZES, Census, census_of
from wellstat.contamination.screening.clumps import PATTERN, SIZE, WALLS, find_clumps, wells_of
from wellstat.jit import kernel

_RATES = np.geomspace(2e-4, 0.16, 64)
_OF_DUST = np.array(tuning.SIZES_OF_SPECKS)


class Specks(NamedTuple):
    sure: Mask
    possible: Mask  # the sure ones are among them


def find_specks(
    panels: Sequence[tuple[ChipData, Agreement, Integers]], has_dust: bool
) -> dict[int, Specks]:
    """By the panel's place. Each comes with a number for each of its dyes, the same on all.

    Where other dust was found, a hint is enough.
    """
    rows = (
        census_of(
            place, seen, dyes[data.channels], max(grid.mean_degree, 2.0), grid.start, grid.end
        )
        for place, (data, seen, dyes) in enumerate(panels)
        for grid in [data.grid]
    )
    census = Census(*map(np.concatenate, zip(*rows, strict=True)))
    wells = sum(data.grid.wells for data, _, _ in panels)
    most = max(tuning.HANDFUL_OF_SPECKS, int(tuning.MOST_IN_SPECKS * wells))
    sure, possible = np.zeros((2, *census.clumps.shape), bool)
    tries = max(len(data.channels) for data, _, _ in panels)
    hint = tuning.HINT_OF_SPECKS + (tries > 1) * tuning.MORE_FOR_SEVERAL_DYES
    for channel in set(census.channel.tolist()):
        # The dust of one channel is told from its own clumps, since it may spill too.
        used = (census.channel == channel) | (channel == ALL)
        evidence, chance = _fit(census, used, channel, most)
        if len(panels) > 1 and evidence > tuning.HINT_OF_SPECKS:
            # A panel with many such clumps leaks, where the others do not.
            own = np.bincount(census.panel, (chance * census.clumps).sum(axis=(1, 2)))
            sizes = np.array([data.grid.wells for data, _, _ in panels])[census.panel]
            larger = np.maximum(sizes / tuning.LARGEST_SMALL_PANEL, 1)
            used &= own[census.panel] <= tuning.MOST_SPECKS_IN_A_PANEL * larger
            evidence, chance = _fit(census, used, channel, most)
        evidence -= math.log(tries + (tries > 1))  # each pattern is one more try
        evidence += has_dust * (tuning.EVIDENCE_OF_SPECKS - tuning.HINT_OF_SPECKS)
        suspects = chance > tuning.CHANCE_OF_POSSIBLE_SPECK
        if evidence > hint and census.clumps[suspects].sum() <= most:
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
    kinds = np.zeros((2, len(seen.wells), len(SIZES) + 1, 2), bool)  # the last size is any larger
    kinds[:, patterns, :-1] = sure, possible
    size, has_loop = clumps[:, SIZE], clumps[:, WALLS] >= clumps[:, SIZE]
    chosen = kinds[:, clumps[:, PATTERN], np.minimum(size - 1, len(SIZES)), has_loop.astype(int)]
    return Specks(*(wells_of(data.grid, clumps, members, one) for one in chosen))


@kernel
def _fit(census: Census, used: Mask, channel: int, most: int) -> tuple[float, Floats]:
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
            for index in range(len(SIZES)):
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
