"""Find false positives along the rims of holes and along the chip's edge."""

import math

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.lattice.bitgrid import Mask
from wellstat.contamination.lattice.tiles import grown, tile_sums
from wellstat.jit import kernel


def bright_rims(targets: Mask, used: Mask, cluster_size: float) -> Mask:
    """Used wells along holes, or along the chip's edge, where those are too often positive."""
    rims, edge = np.zeros(used.shape, bool), np.ones(used.shape, bool)
    edge[1:-1, 1:-1] = False
    first_rings = [edge]
    if np.count_nonzero(used) < used.size:
        # Scattered invalid wells would drown the rims of real holes, so those are tried first.
        first_rings += [grown(grown(~grown(used))), grown(~used) | edge]
    for near in first_rings:
        for _ in range(tuning.RIM_DEPTH):
            rest = used & ~rims
            # Holes may lie where loading is heavy, so a rim must also outshine its surroundings.
            if not (
                _outshines(targets, near & rest, rest & ~near, cluster_size)
                and _outshines(targets, near & rest, _surroundings(near, rest), cluster_size)
            ):
                break
            rims, near = rims | near & rest, grown(near)
    return rims


def _surroundings(hole: Mask, used: Mask) -> Mask:
    near = grown(grown(hole))
    beyond: Mask = grown(grown(near)) & ~near & used
    return beyond if beyond.sum() > used.sum() / 100 else used & ~hole


@kernel
def _outshines(targets: Mask, rim: Mask, rest: Mask, cluster_size: float) -> bool:
    inside = tile_sums(targets, rim, *rim.shape).ravel()
    outside = tile_sums(targets, rest, *rim.shape).ravel()
    if not (inside[0] and outside[0]):
        return False
    noise = math.sqrt((1 / inside[0] + 1 / outside[0]) * cluster_size**tuning.RIM_VARIANCE_EXPONENT)
    for plane in range(1, len(inside)):
        bright = (inside[plane] + 0.375) / (inside[0] + 0.75)
        usual = (outside[plane] + 0.375) / (outside[0] + 0.75)
        score = 2 * (math.asin(bright**0.5) - math.asin(usual**0.5)) / noise
        excess = math.log1p(-bright) / math.log1p(-usual)
        if score > tuning.RIM_SCORE and excess > tuning.RIM_EXCESS:
            return True
    return False
