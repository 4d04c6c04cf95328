"""Find rectangles whose walls leak more than the rest: a scan statistic, after Kulldorff.

Each tile's agreeing pairs are compared with what its own patterns give by chance, so heavy
loading is no evidence. What is left is taken for a Poisson count that comes in clumps.
"""

import math

import numpy as np
from numpy.typing import NDArray

from wellstat.contamination import tuning
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.lattice.bitgrid import BitGrid, Floats, Integers, Mask, word_at
from wellstat.contamination.lattice.tiles import labelled
from wellstat.contamination.screening.agreement import Agreement, bit, pattern_at
from wellstat.jit import inner, kernel, popcount

# Weighted sums over the walls of lit wells: the pairs that agree, those that chance gives, and
# those that a unit of the rate adds. The first two leave out a part of chance that does not vary.
PAIRS, CHANCE, EXPOSURE = range(3)
_MARGIN = 8  # wells; a shape may reach so far beyond its rectangles
Maps = NDArray[np.float32]


def leaking_region(data: ChipData, seen: Agreement, cluster_size: float) -> Mask | None:
    """The rectangle that stands out most, if any does."""
    grid = data.grid
    tile, shape = _tile(grid, cluster_size), (grid.rows, grid.columns)
    if grid.wells < tuning.FEWEST_TILES * tile[0] * tile[1]:
        return None
    reach = cluster_size**tuning.CLUSTER_REACH_EXPONENT
    sums = _sums(seen, grid.row_starts, grid.columns, tile, tile)
    evidence, *corners = _scan(sums, _least_clumping(seen) * reach)
    if evidence <= math.log(sums[0].size) + tuning.REGION_EVIDENCE:
        return None
    top, bottom, left, right = (
        min(corner * tile[index // 2], shape[index // 2]) for index, corner in enumerate(corners)
    )
    wells = _sums(seen, grid.row_starts, grid.columns, tile, (1, 1))
    rows, columns = _trimmed(wells, slice(top, bottom), slice(left, right))
    region = np.zeros(shape, bool)
    region[rows, columns] = True
    return region.T if grid.transposed else region


def _tile(grid: BitGrid, cluster_size: float) -> tuple[int, int]:
    for_speed = min(round(math.sqrt(grid.rows * grid.columns) / tuning.TILES_A_SIDE), 16)
    side = max(for_speed, round(7 * cluster_size**tuning.CLUSTER_REACH_EXPONENT))
    height = min(side, grid.rows)
    return height, min(side * side // height, grid.columns)


def reshaped(data: ChipData, seen: Agreement, cluster_size: float, rectangles: Mask) -> Mask:
    """Each group of rectangles, or the shape that the leaks take within it if that fits far better.

    Rectangles around a diagonal band hold sound wells too, and such a mixture fits too high a rate.
    """
    from scipy import ndimage  # slow to import, and sound chips never get here

    grid = data.grid
    wells = _sums(seen, grid.row_starts, grid.columns, _tile(grid, cluster_size), (1, 1))
    wells = wells.mT if grid.transposed else wells
    outside = wells.sum(axis=(1, 2), dtype=float, where=~rectangles)
    labels, found = labelled(rectangles), np.zeros_like(rectangles)
    for index, (rows, columns) in enumerate(ndimage.find_objects(labels)):
        box = tuple(
            slice(max(one.start - _MARGIN, 0), one.stop + _MARGIN) for one in (rows, columns)
        )
        found[box] |= _best_shape(wells[:, *box], labels[box] == index + 1, outside)
    return found


def _best_shape(wells: Maps, rectangles: Mask, outside: Floats) -> Mask:
    """Where the evidence for the rate inside, averaged over the wells around, is positive."""
    from scipy import ndimage

    shape, evidence = rectangles, []
    for _ in range(4):
        to_score = _to_score(wells.sum(axis=(1, 2), dtype=float, where=shape), outside)
        scores = np.tensordot(to_score.astype(np.float32), wells, 1)
        evidence.append(scores[shape].sum())
        # So wide that the average inside stands about two standard errors above 0.
        width = scores[shape].std() / max(scores[shape].mean(), 1e-9) / math.sqrt(math.pi)
        above = ndimage.gaussian_filter(scores, np.clip(width, 1.5, _MARGIN), truncate=2.5) > 0
        islands = ndimage.label(above)[0]
        own = np.bincount(islands.ravel(), (scores * rectangles * above).ravel())
        shape = (own > tuning.REGION_EVIDENCE + own.max() / 20)[islands]
        if not shape.any():
            return rectangles
    return shape if evidence[-1] > tuning.BETTER_SHAPE * evidence[0] else rectangles


def _trimmed(wells: Maps, rows: slice, columns: slice) -> tuple[slice, slice]:
    """Move each side to where the rate inside fits better than the rate outside."""
    whole = wells.sum(axis=(1, 2), dtype=float)
    for _ in range(3):
        inside = wells[:, rows, columns].sum(axis=(1, 2), dtype=float)
        to_score = _to_score(inside, whole - inside)
        rows = _best_stretch(to_score @ wells[:, :, columns].sum(axis=2))
        columns = _best_stretch(to_score @ wells[:, rows].sum(axis=1))
    return rows, columns


def _to_score(inside: Floats, outside: Floats) -> Floats:
    """Weights that turn a place's sums into its log likelihood ratio for the rate inside."""
    rest = max(_rate(*outside), tuning.LEAST_BACKGROUND)
    step = max(_rate(*inside) - rest, 1e-6)
    log_ratio = math.log1p(step * inside[EXPOSURE] / (inside @ [0, 1, rest] + 1e-9))
    middle = step * inside[EXPOSURE] / (log_ratio + 1e-12) - inside[CHANCE]
    return np.asarray(log_ratio * np.array([1, -1, -middle / (inside[EXPOSURE] + 1e-9)]))


def _best_stretch(scores: Floats) -> slice:
    totals = np.append(0, scores.cumsum())
    end = int((totals[1:] - np.minimum.accumulate(totals[:-1])).argmax()) + 1
    return slice(end - 1 - int(totals[end - 1 :: -1].argmin()), end)


def _rate(pairs: float, chance: float, exposure: float) -> float:
    return (pairs - chance) / (exposure + 1e-9)


_compiled_rate = inner(_rate)


@kernel
def _least_clumping(seen: Agreement) -> float:
    """The variance of the weighted pairs over their mean, were they independent."""
    weighted = seen.weight * seen.pairs * (1 - seen.wells / seen.wells.sum()) ** 2
    return float(((weighted * seen.weight).sum() + 1) / (weighted.sum() + 1))


@kernel
def _sums(
    seen: Agreement, starts: Integers, columns: int, tile: tuple[int, int], cell: tuple[int, int]
) -> Maps:
    """Over each cell. Chance is that of drawing the neighbour from the well's own tile."""
    rows, across = len(starts), -(-columns // tile[1])
    sums = np.zeros((3, -(-rows // cell[0]), -(-columns // cell[1])), np.float32)
    tile_of, cell_of = np.arange(columns) // tile[1], np.arange(columns) // cell[1]
    counts, wells = np.zeros((across, len(seen.wells))), np.zeros(across)
    overall = seen.wells / seen.wells.sum()  # stands in for the well itself, so that one is enough
    lit = np.empty((tile[0] * columns, 3), np.int64)
    for top in range(0, rows, tile[0]):
        counts[:], wells[:], found = 0, 0, 0
        for row in range(top, min(top + tile[0], rows)):
            for index in range(across):
                last = min((index + 1) * tile[1], columns)
                for first in range(index * tile[1], last, 64):
                    inside = ~np.uint64(0) >> np.uint64(max(first + 64 - last, 0))
                    wells[index] += popcount(word_at(seen.valid, 0, starts[row] + first) & inside)
            for first in range(0, columns, 64):
                waiting = word_at(seen.lit, 0, starts[row] + first)
                waiting &= ~np.uint64(0) >> np.uint64(max(first + 64 - columns, 0))
                while waiting:
                    column = first + popcount(~waiting & (waiting - np.uint64(1)))
                    waiting &= waiting - np.uint64(1)
                    pattern = pattern_at(seen.colours, starts[row] + column)
                    counts[tile_of[column], pattern] += 1
                    lit[found, 0], lit[found, 1], lit[found, 2] = row, column, pattern
                    found += 1
        others, last_row, down = 1 / np.maximum(wells, 1), -1, 0
        for index in range(found):
            row, column, pattern = lit[index, 0], lit[index, 1], lit[index, 2]
            if row != last_row:
                last_row, down = row, row // cell[0]
            walls = agreeing = 0
            for direction in range(3):
                walls += bit(seen.walls[direction], starts[row] + column)
                agreeing += bit(seen.agreeing[direction], starts[row] + column)
            own, at, weight = tile_of[column], cell_of[column], seen.weight[pattern]
            share = (counts[own, pattern] - 1 + overall[pattern]) * others[own]
            # With the tile's counts known, chance varies less than a Poisson count of its size.
            steady = share * (1 - (1 - share) ** 2)
            sums[PAIRS, down, at] += weight * (agreeing - walls * steady)
            sums[CHANCE, down, at] += weight * walls * (share - steady)
            sums[EXPOSURE, down, at] += weight * walls * seen.gain[pattern]
    return sums


@inner
def _deviance(found: float, expected: float) -> float:
    return found * math.log(max(found, 1e-9) / expected) - found + expected


@kernel
def _scan(sums: Maps, least_clumping: float) -> tuple[float, int, int, int, int]:
    """The best window's log likelihood ratio, and its top, bottom, left and right in tiles."""
    _, rows, columns = sums.shape
    totals = np.zeros((rows + 1, columns + 1, 3))  # of all tiles above and to the left
    for row in range(rows):
        for column in range(columns):
            for kind in range(3):
                beside = totals[row, column + 1, kind] + totals[row + 1, column, kind]
                beside -= totals[row, column, kind]
                totals[row + 1, column + 1, kind] = beside + sums[kind, row, column]
    pairs, chance, exposure = totals[-1, -1]
    rate = max(_compiled_rate(pairs, chance, exposure), tuning.LEAST_BACKGROUND)
    expected = chance + rate * exposure + 1e-6
    # From the differences between tiles, to which a region adds only along its border.
    excess = (sums[PAIRS] - sums[CHANCE] - np.float32(rate) * sums[EXPOSURE]).ravel()
    scatter = np.square(excess[1:] - excess[:-1]).sum() / 2
    clumping = max(scatter / expected, least_clumping)
    best, corners = tuning.REGION_EVIDENCE * clumping, (0, 0, 0, 0)
    across = _windows(columns)
    for top, bottom in _windows(rows):
        strip = totals[bottom] - totals[top]
        for left, right in across:
            found, by_chance = strip[right, 0] - strip[left, 0], strip[right, 1] - strip[left, 1]
            exposed = strip[right, 2] - strip[left, 2]
            usual = by_chance + rate * exposed + 1e-9
            # The normal approximation overstates the evidence, and spares most logarithms.
            if max(found - usual, 0) ** 2 < best * usual * (1 - usual / expected):
                continue
            rest = _compiled_rate(pairs - found, chance - by_chance, exposure - exposed)
            if exposed > tuning.LARGEST_REGION * exposure or (
                _compiled_rate(found, by_chance, exposed) < tuning.REGION_RATIO * rest
            ):
                continue
            evidence = _deviance(found, usual) + _deviance(pairs - found, expected - usual)
            evidence -= _deviance(pairs, expected)
            if evidence > best:
                best, corners = evidence, (top, bottom, left, right)
    return (best / clumping, *corners)


@kernel
def _windows(tiles: int) -> list[tuple[int, int]]:
    """Stretches of every length, coarsely: `_trimmed` finds the exact ends."""
    found, size = [(0, tiles)], 1
    while size < tiles:
        stride = -(-size // 3)
        for first in range(0, tiles - size + stride, stride):
            found.append((min(first, tiles - size), min(first + size, tiles)))
        size += -(-size * 2 // 3)
    return found
