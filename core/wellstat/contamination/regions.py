"""Find places that no subcritical leak explains: empty patches, solid patches and bright rims."""

import math

import numpy as np

from wellstat.contamination.layout import Mask
from wellstat.contamination.tiles import Sums, grown, tile_shape, tile_sums
from wellstat.jit import kernel

_FALSE_ALARMS = 0.003  # for each search, on a sound chip
_FURTHER_ALARMS = 0.2
_STRAYS = 0.15  # of its expected share, that a patch may hold and still be plainly empty
_RIM_SCORE = 4.0
_RIM_EXCESS = 1.25
_RIM_DEPTH = 3


def dead_zones(targets: Mask, used: Mask, cluster_size: float) -> Mask:
    """Used wells in or beside a patch where one of the targets is all but absent."""
    dead = np.zeros_like(used)
    # Each zone left out shows better what the live wells hold, and so may uncover another.
    for again in range(4):
        live = used & ~dead
        wells, found = int(np.count_nonzero(live)), False
        for plane in targets:
            share = np.count_nonzero(plane & live) / max(wells, 1)
            # A place that is only loaded more thinly is not dead. Once the chip is known to have
            # dead zones, it takes less to believe in another.
            dim, risk = (0.9, _FURTHER_ALARMS) if again else (0.75, _FALSE_ALARMS)
            patches = _empty_patches(
                plane, used, 1 - (1 - share) ** dim, cluster_size, risk / len(targets)
            )
            if patches is not None and (patches & live).any():
                dead |= patches
                found = True
        if not found:
            break
    return dead


def solid_patches(positive: Mask, used: Mask, rate: float) -> Mask:
    """Used wells in a patch that is all but full in some channel."""
    solid, wells = np.zeros_like(used), np.count_nonzero(used)
    for plane in positive:
        share = np.count_nonzero(plane & used) / wells
        # Each well of a patch has about five ways of getting its colour by a leak.
        negatives = (1 - share) ** 1.6 - 5 * rate
        patches = _empty_patches(~plane, used, negatives, 1.0, _FALSE_ALARMS / len(positive))
        if patches is not None:
            solid |= patches
    return solid


def _empty_patches(
    plane: Mask, used: Mask, share: float, cluster_size: float, risk: float
) -> Mask | None:
    """Windows with far less than `share` of their wells set: small, large, tall and wide."""
    if not 0 < share < 1:
        return None
    evidence = cluster_size * math.log(max(used.size / 3, 1) / risk)
    area = evidence / -math.log1p(-share)
    if area > used.size / 2:
        return None
    window = tile_shape(area, used.shape)
    height, width = (min(max(math.ceil(side / 4), 2), side) for side in window)
    sums = tile_sums(plane[None], used, height, width)
    down, across = math.ceil(window[0] / height), math.ceil(window[1] / width)
    marked = _mark_windows(sums, down, across, share, evidence)
    if not marked.any():
        return None
    patches = grown(marked).repeat(height, axis=0).repeat(width, axis=1)
    return patches[: used.shape[0], : used.shape[1]] & used


@kernel
def _mark_windows(sums: Sums, down: int, across: int, share: float, evidence: float) -> Mask:
    _, rows, columns = sums.shape
    totals = np.zeros((2, rows + 1, columns + 1), np.int32)  # of all tiles above and to the left
    for plane in range(2):
        for row in range(rows):
            along = 0
            for column in range(columns):
                along += sums[plane, row, column]
                totals[plane, row + 1, column + 1] = totals[plane, row, column + 1] + along
    marked = np.zeros((rows, columns), np.bool_)
    for tall, wide in ((2, 2), (4, 4), (1, 5), (5, 1)):  # in halves of the smallest window
        height, width = min(-(-tall * down // 2), rows), min(-(-wide * across // 2), columns)
        for row in range(rows - height + 1):
            wells, hits = totals[0, row + height], totals[1, row + height]
            wells_above, hits_above = totals[0, row], totals[1, row]
            for left in range(columns - width + 1):
                right = np.uint64(left + width)
                size = wells[right] - wells[left] - wells_above[right] + wells_above[left]
                found = hits[right] - hits[left] - hits_above[right] + hits_above[left]
                if found < _STRAYS * share * size:
                    deviance = (size - found) * math.log((1 - found / size) / (1 - share))
                    deviance += found * math.log(max(found, 1) / size / share)
                    if deviance > evidence:
                        marked[row : row + height, left : left + width] = True
    return marked


def bright_rims(targets: Mask, used: Mask, cluster_size: float) -> Mask:
    """Used wells along holes, or along the chip's edge, where those are too often positive."""
    rims = np.zeros_like(used)
    missing = np.ones((used.shape[0] + 2, used.shape[1] + 2), bool)  # the edge, then the holes
    missing[1:-1, 1:-1] = False
    kinds = [missing]
    if not used.all():
        holes = np.pad(~used, 1)
        # Scattered invalid wells would drown the rims of real holes, so those are tried first.
        kinds += [grown(~grown(~holes)), holes]
    for hole in kinds:
        for _ in range(_RIM_DEPTH):
            hole = grown(hole)
            rest = used & ~rims
            rim = hole[1:-1, 1:-1] & rest
            # Holes may lie where loading is heavy, so a rim must also outshine its surroundings.
            if not (
                _outshines(targets, rim, rest & ~rim, cluster_size)
                and _outshines(targets, rim, _surroundings(hole, rest), cluster_size)
            ):
                break
            rims |= rim
    return rims


def _surroundings(hole: Mask, used: Mask) -> Mask:
    near = grown(grown(hole))
    beyond: Mask = (grown(grown(near)) & ~near)[1:-1, 1:-1] & used
    return beyond if beyond.sum() > used.sum() / 100 else used & ~hole[1:-1, 1:-1]


def _outshines(targets: Mask, rim: Mask, rest: Mask, cluster_size: float) -> bool:
    sizes = np.count_nonzero(rim), np.count_nonzero(rest)
    if min(sizes) == 0:
        return False
    noise = math.sqrt((1 / sizes[0] + 1 / sizes[1]) * cluster_size**1.4)
    for plane in targets:
        bright, usual = (
            (np.count_nonzero(plane & wells) + 0.375) / (size + 0.75)
            for wells, size in zip((rim, rest), sizes, strict=True)
        )
        score = 2 * (math.asin(bright**0.5) - math.asin(usual**0.5)) / noise
        if score > _RIM_SCORE and math.log1p(-bright) < _RIM_EXCESS * math.log1p(-usual):
            return True
    return False
