"""Find dead zones: patches where a target is all but absent."""

import math

import numpy as np
from numpy.typing import NDArray

from wellstat.contamination import tuning
from wellstat.contamination.lattice.bitgrid import Floats, Mask
from wellstat.contamination.lattice.tiles import Sums, grown, tile_shape, tile_sums
from wellstat.jit import kernel

_SEARCHES = [(tuning.THINNEST_LIVE_LOADING, tuning.FALSE_PATCH_RISK)] + [
    (tuning.FURTHER_PATCH_LOADING, tuning.FURTHER_PATCH_RISK)
] * 3


def dead_zones(targets: Mask, used: Mask, cluster_size: float) -> Mask | None:
    """Used wells in or beside a patch where one of the targets is all but absent."""
    live = used
    # Each zone left out shows better what the live wells hold, and so may uncover another.
    for dim, risk in _SEARCHES:
        before, (wells, *hits) = live, tile_sums(targets, live, *used.shape).ravel().tolist()
        for plane, count in zip(targets, hits, strict=True):
            share = 1 - (1 - count / max(wells, 1)) ** dim
            patches = _empty_patches(plane, used, share, cluster_size, risk / len(targets))
            if patches is not None and (patches & live).any():
                live = live & ~patches
        if live is before:
            break
    return None if live is used else used & ~live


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
    if not np.count_nonzero(marked):
        return None
    marked = _emptier_than_around(marked, sums, share, evidence)
    patches = grown(marked).repeat(height, axis=0).repeat(width, axis=1)
    return patches[: used.shape[0], : used.shape[1]] & used


def _emptier_than_around(marked: Mask, sums: Sums, share: float, evidence: float) -> Mask:
    """Drop patches that lie at the thin end of a gradient: those wells are live, and count."""
    from scipy import ndimage  # slow to import, and sound chips never get here

    labels, count = ndimage.label(marked)

    def wells_and_hits(where: Mask, of: NDArray[np.signedinteger]) -> Floats:
        return np.array([np.bincount(of[where], plane[where], count + 1) for plane in sums])

    around_wells, around_hits = wells_and_hits(~grown(marked), ndimage.maximum_filter(labels, 7))
    around = (around_hits + 10 * share) / (around_wells + 10)
    expected = np.minimum(1 - (1 - around) ** tuning.THINNEST_LIVE_LOADING, share)
    # Windows overhang a patch a little, so its inside may show better how empty it is.
    plain = np.zeros(count + 1, bool)
    for part in (marked, ~grown(~marked)):
        found = map(_evidence_of_emptiness, *wells_and_hits(part, labels), expected)
        plain |= np.fromiter(found, float) > evidence
    return np.asarray(marked & plain[labels])


@kernel
def _evidence_of_emptiness(wells: float, hits: float, share: float) -> float:
    """The log likelihood ratio against this share, or 0 if there are more than stray hits."""
    if hits >= tuning.STRAYS_IN_A_PATCH * share * wells:
        return 0.0
    of_misses = (wells - hits) * math.log((1 - hits / wells) / (1 - share))
    return of_misses + hits * math.log(max(hits, 1) / wells / share)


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
                if _evidence_of_emptiness(float(size), float(found), share) > evidence:
                    marked[row : row + height, left : left + width] = True
    return marked
