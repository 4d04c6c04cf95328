"""The efficient moments: the model's score, written out for clusters of up to three wells.

An open wall makes two wells agree in every channel, so the evidence lies in agreeing neighbours,
each weighted by the chance that its wall is open. Triangles take back what three mutual neighbours
count twice. What chance alone gives is subtracted. It comes from the block's own patterns, so that
linked targets are no evidence, or on an uneven chip from nearby pairs.

Panels with the same model are weighted together: arrays here have a first axis of panels.
"""

from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from wellstat.chip import MAX_CHANNELS
from wellstat.contamination import tuning
from wellstat.contamination.estimators.closed_forms import pattern_frequencies, weighting_rate
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.estimators.weights import PatternWeights, pattern_weights
from wellstat.contamination.lattice import counting
from wellstat.contamination.lattice.bitgrid import Floats, Integers
from wellstat.contamination.lattice.counting import (
    CHANCE_BOTH,
    CHANCE_MATCH,
    CHANCE_PAIR,
    CHANCE_TRIPLE,
    ENCLOSED,
    FAR,
    LONELY,
    NEAR,
    RINGED,
    SECOND,
    TALLIES,
    TRIANGLES,
    WELLS,
)

# The moments that follow one for each species. LEAK is fitted, with the help of the next two where
# they are safe and useful (see auxiliary_moments.py). The rest check the fit. Where that shows
# bubbles or spill, their chances (the extras) are fitted to BLANK_SPOTS and SPILLS.
LEAK, CLUMPING, MIXING = range(3)
DIRECTIONS, SECOND_NEIGHBOURS = slice(3, 6), 6
BRIGHT_SPOTS, BLANK_SPOTS = 7, 8
SHARED = 9 + MAX_CHANNELS  # so many mean the same on every panel of a plate
SPILLS, EXTRAS, OVERLAPS = slice(9, SHARED), slice(BLANK_SPOTS, SHARED), slice(SHARED, None)
BUBBLES = 0  # among the extras; each channel's spill follows


class Moments(NamedTuple):
    plan: counting.Plan
    weights: Floats  # (blocks, counts, moments)
    observed: Floats


def channel_pairs(data: ChipData) -> list[tuple[int, int]]:
    """The order of OVERLAPS."""
    return list(combinations(range(len(data.channels)), 2))


def moments_of(data: ChipData, rate: float, seeding: Floats) -> Moments:
    """Moments that are best near these values, and valid at any."""
    return moments_of_panels([data], rate, seeding[None])[0]


def moments_of_panels(panels: list[ChipData], rate: float, seeding: Floats) -> list[Moments]:
    first, pairs = panels[0], channel_pairs(panels[0])
    tiny = np.array([[0.5 / data.grid.wells] for data in panels])
    seeding = np.clip(_steadied(panels, seeding), tiny, 1 - tiny)
    leak = np.array([weighting_rate(data.grid, rate) for data in panels])
    by_pattern = pattern_weights(panels, rate, leak, seeding)
    classes = by_pattern.pair.shape[1]
    plans = [
        _plan(data, rate, own, class_of_pattern, classes)
        for data, own, class_of_pattern in zip(panels, seeding, by_pattern.classes, strict=True)
    ]
    possible = np.array([plan.possible for plan in plans])
    weights = _less_chance(_group_weights(first, by_pattern, possible.sum(axis=1)), possible, first)

    count, blocks, groups, _, moments = weights.shape
    tallies, overlaps = groups * TALLIES, len(plans[0].overlaps)
    whole = np.zeros((count, blocks, tallies + overlaps, moments + len(pairs)))
    whole[:, :, :tallies, :moments] = weights.reshape(count, blocks, -1, moments)
    whole[:, :, tallies : tallies + len(pairs), moments:] = np.eye(len(pairs))
    if pairs:
        _add_spills(whole, panels, plans, possible, 1 / (seeding + 2 * leak[:, None]))
    counts = np.array([counting.count(panels[at].colours, plan) for at, plan in enumerate(plans)])
    observed = counts.reshape(count, 1, -1) @ whole.reshape(count, -1, whole.shape[-1])
    return list(map(Moments, plans, whole, observed[:, 0]))


def _steadied(panels: list[ChipData], seeding: Floats) -> Floats:
    """Each panel's seeding, drawn towards the plate's mean as far as chance explains their scatter.

    A leak adds positives, which would lower a small panel's own weights and so the plate's rate.
    """
    if len(panels) < 4:
        return seeding
    slots, steadied = np.array([data.spill_slots for data in panels]), seeding.copy()
    by_chance = seeding * (1 - seeding) / np.array([[data.grid.wells] for data in panels])
    for slot in np.unique(slots):
        own = seeding[slots == slot]
        real = max(1 - by_chance[slots == slot].mean() / (own.var() + 1e-12), 0)
        steadied[slots == slot] = own.mean() + real * (own - own.mean())
    return steadied


def _plan(
    data: ChipData, rate: float, seeding: Floats, class_of_pattern: Integers, classes: int
) -> counting.Plan:
    grid = data.grid
    near_critical = min(rate / grid.critical_rate, 0.97)
    # Several correlation lengths; clusters so large that they are surely seeded do not count.
    block_rows = max(
        16, min(4 * (1 - near_critical) ** (-4 / 3), 3 * min(seeding.tolist()) ** -0.5)
    )
    blocks = grid.wells / (block_rows * min(grid.columns, grid.rows * 100) + 1000)
    far_stretch = 1 if near_critical < tuning.FAR_PAIRS_MOVE_OUT else 3
    plan = counting.plan_of(
        grid,
        min(int(blocks), tuning.MAX_BLOCKS) if blocks >= 3 else 1,
        class_of_pattern,
        data.species,
        far_stretch=far_stretch if data.compares_nearby else 0,
        frequencies=pattern_frequencies(data, rate, seeding) if data.shows_mixing else None,
    )
    steps = plan.offsets.tolist()
    overlaps = _overlaps(len(data.channels), (*steps[:3], *steps[plan.first_far :]))
    return plan._replace(classes=classes, overlaps=overlaps)


@lru_cache(maxsize=16)
def _overlaps(channels: int, offsets: tuple[int, ...]) -> Integers:
    """Each pair of channels in one well, then each channel with itself at these offsets."""
    if channels < 2:  # one channel alone cannot tell spill from leaks
        return counting.NO_OVERLAPS
    pairs = [(*pair, 0) for pair in combinations(range(channels), 2)]
    return np.array(pairs + [(one, one, offset) for one in range(channels) for offset in offsets])


def _group_weights(data: ChipData, by_pattern: PatternWeights, possible: Floats) -> Floats:
    """(panels, groups, tallies, moments), for all but SPILLS and OVERLAPS."""
    channels, species, hexagonal = len(data.channels), len(data.species), data.grid.hexagonal
    pair, blank, (count, classes) = by_pattern.pair, by_pattern.blank, by_pattern.pair.shape
    weights = np.zeros((count, classes + species, TALLIES, species + SHARED))
    of_classes = weights[:, :classes, :, species:]
    of_classes[:, :, NEAR, LEAK] = pair[..., None]
    of_classes[:, :, TRIANGLES, LEAK] = hexagonal * (by_pattern.triangle - 3 * pair)
    # Near critical, agreement hardly grows any more, but lone positives still become rarer.
    of_classes[:, :, LONELY, CLUMPING] = blank - 1
    of_classes[:, :, ENCLOSED, BLANK_SPOTS] = blank
    of_classes[:, :, ENCLOSED, BRIGHT_SPOTS] = 1 - blank
    # These checks are scaled like LEAK, so that they read as rates.
    near = possible[:, None, NEAR]
    walls = near.sum(axis=2, keepdims=True)
    contrasts = (near > 0) * (np.eye(3) * walls / np.maximum(near, 1) - 1)
    of_classes[:, :, NEAR, DIRECTIONS] = pair[..., None, None] * contrasts[:, None]
    seconds = np.maximum(possible[:, None, SECOND], 1)
    of_classes[:, :, SECOND, SECOND_NEIGHBOURS] = pair * walls[:, 0] / seconds

    # A species' moment counts its seeds: its wells, less those that a leak probably coloured.
    weights[:, classes:, WELLS, :species] = np.eye(species)
    of_channels, own = weights[:, classes : classes + channels, :, :channels], np.eye(channels)
    in_pair, in_triangle = by_pattern.copied_in_pair, by_pattern.copied_in_triangle
    of_channels[:, :, NEAR] = -(own * in_pair[:, None])[:, :, None]
    of_channels[:, :, TRIANGLES] = hexagonal * own * (3 * in_pair - in_triangle)[:, None]
    return weights


def _less_chance(group_weights: Floats, possible: Floats, data: ChipData) -> Floats:
    """(panels, blocks, groups, tallies, moments), with weights that take off what chance gives."""
    weights, species = group_weights[:, None].repeat(possible.shape[1], axis=1), len(data.species)
    of_pairs = [*range(NEAR.start, NEAR.stop), SECOND]
    by_chance = (possible[:, None, :, of_pairs] @ group_weights[:, :, of_pairs]).swapaxes(1, 2)
    if data.compares_nearby:
        # Over the whole chip: far pairs reach further down than near ones, so block by block a
        # gradient down the chip would pass for leaking.
        totals = possible.sum(axis=1).T[..., None, None, None]
        weights[:, :, :, FAR] = -by_chance.sum(axis=1, keepdims=True) / np.maximum(totals[FAR], 1)
        weights[:, :, :, TRIANGLES] = 0
        weights[:, :, :, ENCLOSED] *= totals[RINGED] > 0
        per_ring = totals[ENCLOSED] / np.maximum(totals[RINGED], 1)
        weights[:, :, :, RINGED] = -weights[:, :, :, ENCLOSED] * per_ring
        return weights
    weights[:, :, :, CHANCE_PAIR] = -by_chance
    triangles = possible[:, :, TRIANGLES, None, None]
    weights[:, :, :, CHANCE_TRIPLE] = -triangles * weights[:, :, :, TRIANGLES]
    if data.shows_mixing:
        # What LEAK took off, to first order: a square would bias the rate on small chips.
        weights[:, :, :, CHANCE_MATCH, species + MIXING] = 2 * by_chance[..., species + LEAK]
    return weights


def _add_spills(
    whole: Floats,
    panels: list[ChipData],
    plans: list[counting.Plan],
    possible: Floats,
    scale: Floats,
) -> None:
    """Each channel's pairs of positive neighbours less chance, whatever the others show.

    With the `scale` they add up to the score of one spill for all channels.
    """
    first, (count, channels) = panels[0], scale.shape
    offsets = np.array([plan.overlaps[len(channel_pairs(first)) :, 2] for plan in plans])
    per_pair = (offsets.reshape(count, channels, -1)[:, 0] > 0).astype(float)
    walls, steps = possible[:, :, NEAR].sum(axis=2), per_pair.shape[1]
    if first.compares_nearby:
        far = np.maximum(possible[:, :, FAR].sum(axis=1), 1)
        per_pair[:, 3:] *= -(walls.sum(axis=1) / far)[:, None]
    columns = len(first.species) + SPILLS.start + np.array([data.spill_slots for data in panels])
    every = np.arange(count)
    for channel, (column, own) in enumerate(zip(columns.T, scale.T[..., None], strict=True)):
        start = whole.shape[2] - (channels - channel) * steps
        whole[every, :, start : start + steps, column] = (own * per_pair)[:, None]
        if not first.compares_nearby:
            chance = (plans[0].classes + channel) * TALLIES + CHANCE_BOTH
            whole[every, :, chance, column] = -own * walls
