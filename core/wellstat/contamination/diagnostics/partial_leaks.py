"""Tell walls that pass every channel from those that pass two, on a chip with spill.

The fit takes a wall that passes two channels for a leak. Walls that pass each target by chance do
that far more often than they pass three, and the fitted rate is then too high.
"""

import math
from statistics import median_low
from typing import NamedTuple

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.lattice.bitgrid import Floats
from wellstat.intervals import two_sided
from wellstat.schema import Estimate

_LIT = (np.arange(8)[:, None] >> np.arange(3) & 1).astype(bool)  # (patterns, three channels)
_SETS = [0b011, 0b101, 0b110, 0b111]  # each two of the channels, and all three


class Passing(NamedTuple):
    """The share of the walls in a fitted rate that pass every channel."""

    estimate: float = 1
    low: float = 1

    def of(self, rate: Estimate) -> Estimate:
        """The upper limit stays, so that no chip passes for it."""
        if self.low == 1:
            return rate
        estimate, low = rate.estimate * self.estimate, rate.low * self.low
        return Estimate(estimate=estimate, low=low, high=rate.high)


def passing_all(
    datasets: list[ChipData], rate: Estimate, spill: dict[int, Estimate], level: float
) -> Passing:
    """`spill` is by slot. A channel with few positives says nothing of what passes."""
    wells, shares = sum(data.grid.wells for data in datasets), [data.shares for data in datasets]
    fewest = tuning.FEWEST_FOR_NORMAL / wells
    further = median_low(int(np.count_nonzero(one > fewest)) for one in shares) - 2
    if further < 1 or not spill or not rate.estimate:
        return Passing()
    # Walls that pass each target by chance show as spill in every channel. However they differ,
    # each further channel then passes at least as readily as the second did.
    third, low = 1.0, rate.low / (rate.low + min(one.high for one in spill.values()) + 1e-12)
    if with_three := [data for data in datasets if len(data.channels) >= 3]:
        found, weight = np.sum([_passing(data, rate.estimate) for data in with_three], axis=0)
        two = max(found[:3].sum() / weight[:3].sum(), rate.estimate / 2)
        short, error = 1 - found[3] / weight[3] / two, 1 / math.sqrt(weight[3]) / two
        measured = 1 - short - two_sided(level) * error
        low = max(low, measured)
        if short > tuning.PARTIAL_LEAK_SCORE * error:
            # A shortfall that is only just clear counts for little.
            third, low = 1 - short + (tuning.PARTIAL_LEAK_SCORE * error) ** 2 / short, measured
    return Passing(*(min(max(float(share), 0.0), 1.0) ** further for share in (third, low)))


def _passing(data: ChipData, rate: float) -> Floats:
    """(2, sets): the share of walls that pass each set of channels times its weight; the weight.

    Take the product of two neighbours' centred calls over a set. Its mean is 0 unless their wall
    passes the whole set. The three channels that vary most are used.
    """
    grid, chosen = data.grid, np.argsort(np.abs(data.shares - 0.5))[:3]
    colours, shares = data.colours[chosen], data.shares[chosen]
    wells = np.bitwise_and.reduce(np.where(_LIT[..., None], colours, ~colours), axis=1) & grid.valid
    beside = np.array([grid.shifted(plane, grid.neighbours) for plane in wells])
    pairs = np.array([np.bitwise_count(plane & beside).sum(axis=(1, 2)) for plane in wells])

    centred = (_LIT - shares) / np.sqrt(shares * (1 - shares))
    products = np.array([centred[:, _LIT[one]].prod(axis=1) for one in _SETS])
    # Linked targets give a product a mean of its own.
    products -= (products @ np.bitwise_count(wells).sum(axis=1))[:, None] / grid.wells
    joined = np.where(_LIT, 1 - (1 - shares) ** 2, (1 - shares) ** 2).prod(axis=1)
    if_passed, variance = products**2 @ joined, 1 + rate * products**4 @ joined
    total = np.einsum("sp,pq,sq->s", products, pairs, products)
    return np.asarray([total, grid.wall_count * if_passed] * if_passed / variance)
