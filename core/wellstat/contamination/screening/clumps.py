"""Find clumps of wells with one pattern that are too large for the leaks of the rest of the chip.

Small ones are specks of dust. Large ones are wells under a lifted seal, or along a crack.
"""

import math

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.lattice.bitgrid import BitGrid, Floats, Integers, Mask, word_at
from wellstat.contamination.lattice.tiles import surroundings
from wellstat.contamination.screening.agreement import Agreement, bit, flip, pattern_at
from wellstat.jit import kernel, popcount

# A row for each clump: its pattern, its wells, the walls between them, and the wells around it.
PATTERN, SIZE, WALLS, BORDER = range(4)


def odd_clumps(
    data: ChipData, seen: Agreement, used: Mask, rate: float, has_dust: bool
) -> Mask | None:
    grid, shares = data.grid, data.shares
    frequencies = np.zeros(len(seen.wells))

    def search(smallest: int, risk: float) -> tuple[Integers, Integers, Mask]:
        clumps, members = find_clumps(seen, smallest, grid.start, grid.end)
        odd = _too_large(clumps, seen, shares, frequencies, grid.wall_count, rate, risk)
        return clumps, members, odd

    if not has_dust:
        clumps, members, odd = search(3, tuning.FALSE_CLUMP_RISK)
        if not np.count_nonzero(odd):
            return None
        # They may lie where loading is heavy, so they must also stand out from their surroundings.
        around = surroundings(wells_of(grid, clumps, members, odd), used)
        patterns = (1 << np.arange(len(shares))) @ grid.unpack(data.colours)[:, around]
        counts = np.bincount(patterns, minlength=len(frequencies))
        frequencies[:] = np.maximum(counts - np.sqrt(counts), 0) / max(len(patterns), 1)
        if not search(3, tuning.FALSE_CLUMP_RISK)[2].any():
            return None
    clumps, members, odd = search(2, tuning.FURTHER_CLUMP_RISK)
    return wells_of(grid, clumps, members, odd)


def wells_of(grid: BitGrid, clumps: Integers, members: Integers, chosen: Mask) -> Mask:
    flat = np.zeros(64 * len(grid.valid), bool)
    flat[members[chosen.repeat(clumps[:, SIZE])]] = True
    return np.asarray(grid.unpack(np.packbits(flat, bitorder="little").view(np.uint64)[None])[0])


@kernel
def find_clumps(seen: Agreement, smallest: int, start: int, end: int) -> tuple[Integers, Integers]:
    """Those of at least two or three wells, and their wells one clump after the other."""
    agreeing, steps, paired = seen.agreeing, seen.neighbours, int(seen.pairs[1:].sum())
    clumps, members = np.empty((paired, 4), np.int64), np.empty(2 * paired, np.int64)
    visited, bordering = np.zeros_like(seen.lit), np.zeros_like(seen.lit)
    found = filled = 0
    for word in range(start, end):
        once = twice = np.uint64(0)
        for direction in range(3):
            walls = agreeing[direction]
            for side in (walls[word], word_at(walls, word, -steps[direction])):
                once, twice = once | side, twice | (once & side)
        waiting = once if smallest < 3 else twice
        while waiting & ~visited[word]:
            waiting &= ~visited[word]
            well = 64 * word + popcount((waiting & (np.uint64(0) - waiting)) - np.uint64(1))
            flip(visited, well)
            first = done = filled
            members[filled], filled, inside, border = well, filled + 1, 0, 0
            while done < filled:
                well, done = members[done], done + 1
                for direction in range(3):
                    for other in (well + steps[direction], well - steps[direction]):
                        if bit(agreeing[direction], min(well, other)):
                            inside += 1
                            if not bit(visited, other):
                                flip(visited, other)
                                members[filled], filled = other, filled + 1
                        elif bit(seen.walls[direction], min(well, other)) > bit(bordering, other):
                            flip(bordering, other)
                            border += 1
            for well in members[first:filled]:
                for step in steps:
                    bordering[(well + step) >> 6] = bordering[(well - step) >> 6] = 0
            row, found = clumps[found], found + 1
            row[PATTERN], row[SIZE] = pattern_at(seen.colours, well), filled - first
            row[WALLS], row[BORDER] = inside // 2, border
    return clumps[:found], members[:filled]


@kernel
def _too_large(
    clumps: Integers,
    seen: Agreement,
    shares: Floats,
    frequencies: Floats,
    walls: int,
    rate: float,
    risk: float,
) -> Mask:
    """Which clumps the rest of the chip would give with less than this risk.

    A few clumps can make a whole chip look leaky. So all start as suspects, and those that the
    rest explains go back to the rest, until none does.
    """
    odd, total = np.ones(len(clumps), np.bool_), seen.wells.sum()
    # At high rates clusters overlap, and pairs fall short of the straight line.
    stretch, changed = max(rate / _leaking(seen.wells, seen.pairs, seen, walls)[0], 1), True
    while changed:
        wells, pairs, changed = seen.wells.copy(), seen.pairs.copy(), False
        for index in np.flatnonzero(odd):
            wells[clumps[index, PATTERN]] -= clumps[index, SIZE]
            pairs[clumps[index, PATTERN]] -= clumps[index, WALLS]
        leaking = stretch * _leaking(wells, pairs, seen, walls)
        # Several unlikely clumps together are evidence that none is alone.
        allowed = min(risk * odd.sum() ** 2, tuning.FURTHER_CLUMP_RISK)
        for index in np.flatnonzero(odd):
            pattern, size, _, border = clumps[index]
            seeded = by_chance = thick = 1.0
            for channel, share in enumerate(shares):
                is_lit = pattern >> channel & 1
                seeded *= min(size * share, 1) if is_lit else 1
                by_chance *= share if is_lit else 1 - share
                thick *= tuning.THICK_LOADING if is_lit else 1
            # Linked targets share more wells than their own shares would give.
            by_chance = max(by_chance, wells[pattern] / total, frequencies[pattern])
            lone = max(wells[pattern] - 2 * pairs[pattern], total * frequencies[pattern])
            joins = by_chance * thick + tuning.WAYS_INTO_A_CLUMP * leaking[pattern]
            chance = _chance_to_grow(size, border, joins)
            if max(total * seeded / size, lone) * chance > allowed:
                odd[index], changed = False, True
    return odd


@kernel
def _leaking(wells: Floats, pairs: Floats, seen: Agreement, walls: int) -> Floats:
    """An upper limit of the rate for each pattern, or for the blank one of the chip as a whole.

    A single channel has a higher one of its own where it spills.
    """
    total, found = seen.wells.sum(), np.zeros(len(wells))
    excess = exposure = variance = 0.0
    for pattern in range(1, len(wells)):
        share, weight = wells[pattern] / total, seen.weight[pattern]
        more, possible = pairs[pattern] - walls * share**2, walls * share * seen.gain[pattern]
        if not pattern & (pattern - 1):
            found[pattern] = more / (possible + 100)
        excess, exposure = excess + weight * more, exposure + weight * possible
        variance += pairs[pattern] * (weight * (1 - share)) ** 2
    overall = (max(excess, 0) + math.sqrt(variance) + 1) / (exposure + 1e-9)
    return np.maximum(found, overall)


@kernel
def _chance_to_grow(size: int, border: int, joins: float) -> float:
    """Chernoff's bound: of the wells that a growing clump meets, each joins with this chance."""
    joined = (size - 1) / (size - 1 + border + 1e-9)
    if joined <= joins:
        return 1.0
    evidence = (size - 1) * math.log(joined / joins) + border * math.log((1 - joined) / (1 - joins))
    return math.exp(-evidence) / math.sqrt(size)
