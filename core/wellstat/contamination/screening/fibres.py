"""Find fibres in a rare channel, where they can outnumber the true positives.

The other searches follow neighbours that agree in every channel. A fibre also runs diagonally, and
across the other channels' positives, so they would see only its pieces.
"""

import math

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.lattice.bitgrid import Mask
from wellstat.contamination.lattice.counting import NEAR


def fibres(data: ChipData, rate: float) -> Mask | None:
    """Touching positives, more than chance, spill and leaks at this rate would join."""
    if min(data.shares.tolist()) > tuning.RARE_ENOUGH_FOR_FIBRES:
        return None
    found, pairs = None, data.tallies[:, NEAR].sum(axis=1) @ data.patterns
    is_clumped = pairs > tuning.PAIRS_IN_FIBRES * data.positives + tuning.LARGEST_SPECK / 2
    for channel in np.flatnonzero(is_clumped & (data.shares <= tuning.RARE_ENOUGH_FOR_FIBRES)):
        from scipy import ndimage  # slow to import, and sound chips never get here

        labels, count = ndimage.label(data.grid.unpack(data.colours[[channel]])[0], np.ones((3, 3)))
        sizes = np.bincount(labels.ravel())
        # Each well brings in so many more, as in a branching process. Its size has a long tail.
        offspring = min(8 * data.shares[channel] + data.grid.mean_degree * rate, 1)
        per_well = offspring - 1 - math.log(offspring)
        is_long = (sizes - tuning.LARGEST_SPECK) * per_well > math.log(
            count / tuning.FALSE_CLUMP_RISK
        )
        is_long[0] = False
        if is_long.any():
            found = is_long[labels] if found is None else found | is_long[labels]
    return found
