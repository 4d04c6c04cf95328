"""Popcounts of a chip, real or simulated, from which every method forms its moments.

A well's pattern is the set of channels that it shows, as a bit mask. Two wells agree when their
patterns are equal. Counts are kept for each block of the chip, so that a few simulated chips show
the variance that would otherwise take hundreds.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from wellstat.contamination.lattice.bitgrid import BitGrid, Bits, Floats, Integers, Step, word_at
from wellstat.contamination.lattice.simulator import Run, Setup, blank_run, disturb, sow, spread
from wellstat.jit import inner, kernel, popcount
from wellstat.work import Work

# What is counted in each group of wells. Those from ALONG to FAR count agreeing wells: neighbours
# in three directions, mutual neighbours, second neighbours, and wells two or three apart. LONELY
# wells agree with no neighbour, ENCLOSED ones with the six or eight around them, and RINGED ones
# with the wells three times as far away in those directions.
WELLS, ALONG, DOWN, SLANT, TRIANGLES, SECOND, FAR, LONELY, ENCLOSED, RINGED = range(10)
# The chance that wells agree and are in the group: two from the block, three from the block, and
# one from the block with one drawn from the plan's `frequencies`. Last, the chance that two from
# the block are both in the group, whether they agree or not.
CHANCE_PAIR, CHANCE_TRIPLE, CHANCE_MATCH, CHANCE_BOTH = range(10, 14)
TALLIES = 14
NEAR = slice(ALONG, SLANT + 1)

_TILE = 160  # words counted together, in the first-level cache
_WORDS_PER_CALL = (
    15_000  # about half a millisecond, so that threads share evenly and a job can stop
)
NOT_SOWN = np.zeros((0, 0, 0))
_NONE, NO_OVERLAPS = np.zeros(0, np.int64), np.zeros((0, 3), np.int64)


class Plan(NamedTuple):
    """What to count.

    The groups are the classes of patterns, then the wells that show all of each `subset`. An
    overlap (a, b, offset) counts the wells with channel a whose partner has channel b. The first
    offsets are the neighbours ahead, those behind, and the second neighbours. The last are FAR's.
    """

    blocks: Integers
    possible: Floats  # (blocks, tallies) had every well agreed
    valid: Bits
    offsets: Integers
    pairs: Bits
    rings: Integers  # which offsets ENCLOSED needs, and in a second row which RINGED does
    first_far: int
    class_of_pattern: Integers
    classes: int
    frequencies: Floats
    subsets: Integers
    overlaps: Integers


class _Room(NamedTuple):
    agree: Bits
    in_rings: Bits
    halves: Bits
    groups: Bits
    histogram: Integers


def plan_of(
    grid: BitGrid,
    blocks: int = 1,
    class_of_pattern: Integers = _NONE,
    subsets: Integers = _NONE,
    overlaps: Integers = NO_OVERLAPS,
    far_stretch: int = 0,
    frequencies: Floats | None = None,
) -> Plan:
    """RINGED and FAR are counted only if `far_stretch`, which multiplies FAR's steps, is set."""
    if (blocks, far_stretch) not in grid.layouts:
        grid.layouts[blocks, far_stretch] = _layout(grid, blocks, far_stretch)
    layout: Plan = grid.layouts[blocks, far_stretch]
    return layout._replace(
        class_of_pattern=class_of_pattern,
        classes=max(class_of_pattern.tolist(), default=-1) + 1,
        frequencies=np.zeros(len(class_of_pattern)) if frequencies is None else frequencies,
        subsets=subsets,
        overlaps=overlaps,
    )


def _layout(grid: BitGrid, blocks: int, far_stretch: int) -> Plan:
    """What depends on the wells alone: the plan for a chip without channels."""
    steps, rings, far = _steps(grid.hexagonal, far_stretch)
    offsets, one_class = grid.offsets(steps + far), np.zeros(1, np.int64)
    wells = grid.valid, offsets, grid.pairs(offsets), rings, len(steps)
    plan = Plan(
        grid.bands(blocks), np.zeros((0, 0)), *wells, one_class, 1, np.zeros(1), _NONE, NO_OVERLAPS
    )
    return plan._replace(possible=count(plan.pairs[:0], plan))


@cache
def _steps(hexagonal: bool, far_stretch: int) -> tuple[list[Step], Integers, list[Step]]:
    """The steps to all but the far wells, which of them make up each ring, and the far ones."""
    slant = int(hexagonal)
    ahead = [(0, 1), (1, 0), (slant, -slant)]
    steps = ahead + [(-down, -on) for down, on in ahead]
    if hexagonal:
        steps, rings = [*steps, (1, 1), (2, -1), (1, -2)], [[0, 1, 2, 3, 4, 5]]
    else:
        steps += [(1, 1), (1, -1), (0, 0), (-1, -1), (-1, 1)]
        rings = [[0, 1, 3, 4, 6, 7, 9, 10]]
    if not far_stretch:
        return steps, np.array(rings), []
    rings.append([len(steps) + index for index in range(len(rings[0]))])
    steps += [(3 * steps[index][0], 3 * steps[index][1]) for index in rings[0]]
    far = [
        (down * far_stretch, on * far_stretch)
        for down in range(4)
        for on in range(-3, 4)
        if (down or on > 0) and 3 <= down**2 + on**2 + slant * down * on <= 10
    ]
    return steps, np.array(rings), far


def count(colours: Bits, plan: Plan) -> Floats:
    """(blocks, counts): each group's tallies, then the overlaps."""
    counts = np.zeros((len(plan.blocks) - 1, _width(plan)))
    _count_chip(colours, plan, counts)
    return counts


def count_simulated(
    setup: Setup,
    plan: Plan,
    parameters: Floats,
    streams: Integers,
    seed: int,
    work: Work,
    sown: Floats = NOT_SOWN,
) -> Floats:
    """(runs, blocks, counts) of a simulated chip for each row of parameters.

    As many of the first runs as `sown` has rows also give it what `_count_sown` counts.
    """
    counts = np.zeros((len(streams), len(plan.blocks) - 1, _width(plan)))
    size = math.ceil(_WORDS_PER_CALL / len(setup.valid))
    work.map(
        lambda runs: _count_runs(
            setup, plan, parameters[runs], streams[runs], seed, counts[runs], sown[runs]
        ),
        [slice(first, first + size) for first in range(0, len(streams), size)],
    )
    return counts


def _width(plan: Plan) -> int:
    return (plan.classes + len(plan.subsets)) * TALLIES + len(plan.overlaps)


@inner
def _find_agreement(colours: Bits, plan: Plan, start: int, size: int, room: _Room) -> None:
    for index in range(len(plan.offsets)):
        agree, pairs, offset = room.agree[index], plan.pairs[index, start:], plan.offsets[index]
        for word in range(size):
            agree[word] = pairs[word]
        for channel in range(len(colours)):
            colour, here = colours[channel], colours[channel, start:]
            for word in range(size):
                agree[word] &= ~(here[word] ^ word_at(colour, start + word, offset))
    for ring in range(len(plan.rings)):
        within = room.in_rings[ring]
        for word in range(size):
            within[word] = ~np.uint64(0)
        for index in plan.rings[ring]:
            agree = room.agree[index]
            for word in range(size):
                within[word] &= agree[word]


@inner
def _split(colours: Bits, valid: Bits, start: int, size: int, masks: Bits) -> None:
    """The wells of each pattern of these channels."""
    inside = valid[start:]
    for word in range(size):
        masks[0, word] = inside[word]
    for channel in range(len(colours)):
        colour = colours[channel, start:]
        for pattern in range(1 << channel):
            without, having = masks[pattern], masks[pattern + (1 << channel)]
            for word in range(size):
                having[word] = without[word] & colour[word]
                without[word] &= ~colour[word]


@inner
def _find_groups(colours: Bits, plan: Plan, start: int, size: int, room: _Room) -> None:
    half = len(colours) // 2
    _split(colours[:half], plan.valid, start, size, room.halves[0])
    _split(colours[half:], plan.valid, start, size, room.halves[1])
    for group in range(len(room.groups)):
        mask, inside = room.groups[group], plan.valid[start:]
        for word in range(size):
            mask[word] = inside[word] if group >= plan.classes else np.uint64(0)
    for pattern in range(len(plan.class_of_pattern)):
        low, high = room.halves[0, pattern & ((1 << half) - 1)], room.halves[1, pattern >> half]
        mask, wells = room.groups[plan.class_of_pattern[pattern]], 0
        for word in range(size):
            both = low[word] & high[word]
            mask[word] |= both
            wells += popcount(both)
        room.histogram[pattern] += wells
    for index in range(len(plan.subsets)):
        for channel in range(len(colours)):
            if plan.subsets[index] >> channel & 1:
                mask, colour = room.groups[plan.classes + index], colours[channel, start:]
                for word in range(size):
                    mask[word] &= colour[word]


@inner
def _tally(mask: Bits, room: _Room, size: int, first_far: int, tallies: Floats) -> None:
    agree, in_rings = room.agree, room.in_rings
    wells = along = down = slant = triangles = second = far = lonely = enclosed = ringed = 0
    for word in range(size):
        group = mask[word]
        east, south, west = group & agree[0, word], group & agree[1, word], group & agree[2, word]
        wells += popcount(group)
        along += popcount(east)
        down += popcount(south)
        slant += popcount(west)
        triangles += popcount(east & south) + popcount(south & west)
        behind = agree[3, word] | agree[4, word] | agree[5, word]
        lonely += popcount(group & ~(east | south | west | behind))
        enclosed += popcount(group & in_rings[0, word])
        ringed += popcount(group & in_rings[1, word])
        for row in range(6, 9):
            second += popcount(group & agree[row, word])
    for row in range(first_far, len(agree)):
        distant = agree[row]
        for word in range(size):
            far += popcount(mask[word] & distant[word])
    for tally, found in enumerate(
        (wells, along, down, slant, triangles, second, far, lonely, enclosed, ringed)
    ):
        tallies[tally] += found


@inner
def _add_chances(plan: Plan, histogram: Integers, counts: Floats) -> None:
    total = 0
    for wells in histogram:
        total += wells
    per_pair, per_third = 1 / max(total * (total - 1), 1), 1 / max(total - 2, 1)
    for group in range(plan.classes + len(plan.subsets)):
        members = counts[group * TALLIES + WELLS]
        counts[group * TALLIES + CHANCE_BOTH] = members * (members - 1) * per_pair
    for pattern in range(len(histogram)):
        wells, histogram[pattern] = histogram[pattern], 0
        if wells:
            match = wells * plan.frequencies[pattern] / total
            counts[plan.class_of_pattern[pattern] * TALLIES + CHANCE_MATCH] += match
        if wells > 1:
            pair = wells * (wells - 1) * per_pair
            for index in range(-1, len(plan.subsets)):
                if index < 0 or not plan.subsets[index] & ~pattern:
                    group = plan.class_of_pattern[pattern] if index < 0 else plan.classes + index
                    counts[group * TALLIES + CHANCE_PAIR] += pair
                    counts[group * TALLIES + CHANCE_TRIPLE] += pair * (wells - 2) * per_third


@kernel
def _room_for(plan: Plan) -> _Room:
    return _Room(
        np.empty((len(plan.offsets), _TILE), np.uint64),
        np.zeros((2, _TILE), np.uint64),
        np.empty((2, 16, _TILE), np.uint64),
        np.empty((plan.classes + len(plan.subsets), _TILE), np.uint64),
        np.zeros(len(plan.class_of_pattern), np.int64),
    )


@kernel
def _count(colours: Bits, plan: Plan, room: _Room, counts: Floats) -> None:
    groups = len(room.groups)
    for block in range(len(counts)):
        first, last = plan.blocks[block], plan.blocks[block + 1]
        for start in range(first, last if groups else first, _TILE):
            size = min(_TILE, last - start)
            _find_agreement(colours, plan, start, size, room)
            _find_groups(colours, plan, start, size, room)
            for group in range(groups):
                tallies = counts[block, group * TALLIES :]
                _tally(room.groups[group], room, size, plan.first_far, tallies)
        _add_chances(plan, room.histogram, counts[block])
        for index in range(len(plan.overlaps)):
            one, other = colours[plan.overlaps[index, 0]], colours[plan.overlaps[index, 1]]
            offset, both = plan.overlaps[index, 2], 0
            for word in range(first, last):
                both += popcount(one[np.uint64(word)] & word_at(other, word, offset))
            counts[block, groups * TALLIES + index] = both


@kernel
def _count_chip(colours: Bits, plan: Plan, counts: Floats) -> None:
    _count(colours, plan, _room_for(plan), counts)


@inner
def _count_sown(setup: Setup, run: Run, blocks: Integers, sown: Floats) -> None:
    """For each block and channel: the seeds, their neighbouring pairs, and the open walls that
    have a seed on one side. The means of these are known exactly."""
    for block in range(len(blocks) - 1):
        for channel in range(setup.channels):
            colour, seeds, pairs, leaks = run.colours[channel], 0, 0, 0
            for word in range(blocks[block], blocks[block + 1]):
                at = np.uint64(word)
                seeds += popcount(colour[at])
                for direction in range(3):
                    beside = word_at(colour, word, setup.neighbours[direction])
                    pairs += popcount(colour[at] & beside & setup.walls[direction, at])
                    leaks += popcount((colour[at] ^ beside) & run.open_walls[direction, at])
            for kind, found in enumerate((seeds, pairs, leaks)):
                sown[block, kind * setup.channels + channel] = found


@kernel
def _count_runs(
    setup: Setup,
    plan: Plan,
    parameters: Floats,
    streams: Integers,
    seed: int,
    counts: Floats,
    sown: Floats,
) -> None:
    run, room = blank_run(setup), _room_for(plan)
    for index in range(len(streams)):
        sow(setup, parameters[index], seed, streams[index], run)
        if index < len(sown):
            _count_sown(setup, run, plan.blocks, sown[index])
        spread(setup, run)
        if parameters.shape[1] > len(setup.species) + 1:
            disturb(setup, parameters[index, len(setup.species) : -1], seed, streams[index], run)
        for channel in range(setup.channels):  # wells may take part in leaks, and yet not count
            colour = run.colours[channel]
            for word in range(len(colour)):
                colour[word] &= plan.valid[word]
        _count(run.colours, plan, room, counts[index])
