"""Closed forms that come near the model: for weights and starts, never for an estimate."""

import math

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.lattice.bitgrid import BitGrid, Floats
from wellstat.contamination.lattice.counting import WELLS
from wellstat.jit import kernel


def cluster_size(grid: BitGrid, rate: float) -> float:
    """About the mean size of a well's cluster: right to second order, and steep near critical."""
    degree = max(grid.mean_degree, 0.01)
    thinning = grid.neighbour_count / degree
    critical = grid.critical_rate * thinning**tuning.CRITICAL_RATE_EXPONENT
    share = min(rate / critical, 0.97)
    power = max(degree - 1, 0) * critical + tuning.CLUSTER_STEEPNESS * share
    return float(1 + degree * rate / (1 - share) ** power)


@kernel
def over_subsets(values: Floats, sign: int) -> Floats:
    """In place, each pattern's sum over its subsets; with the sign -1, the inverse of that."""
    channel = 1
    while channel < len(values):
        for pattern in range(len(values)):
            if pattern & channel:
                values[pattern] += sign * values[pattern - channel]
        channel *= 2
    return values


def _nothing_outside(data: ChipData) -> Floats:
    """For each pattern, the share of wells that show no channel outside it."""
    return over_subsets(data.tallies[:, WELLS] / data.grid.wells, 1)


@kernel
def _shape(more: float, sealed: float) -> float:
    """A cluster is taken for one well and a negative binomial number `more`, on average. This is
    that number's shape, given the chance that the cluster is one `sealed` well."""
    shape = 0.6
    for _ in range(8):
        shape = min(-math.log(sealed - 1e-10) / math.log1p(more / shape), 10)
    return shape


@kernel
def _copies(blank: Floats, sizes: Floats, sealed: Floats) -> Floats:
    """(rates, shares): the copies per well that leave each share of wells blank."""
    copies = np.zeros((len(sizes), len(blank)))
    for rate in range(len(sizes)):
        more = sizes[rate] - 1 + 1e-9
        shape = _shape(more, sealed[rate])
        for index, share in enumerate(blank):
            found = 0.0
            for _ in range(12):  # Newton's steps rise to the root, as the function is concave
                reach = more / shape * -math.expm1(-found)
                slope = 1 + more * math.exp(-found) / (1 + reach)
                step = -(math.log(share) + found + shape * math.log1p(reach)) / slope
                found += step
                if step < 1e-3 * found:
                    break
            copies[rate, index] = found
    return copies


def pattern_frequencies(data: ChipData, rate: float, seeding: Floats) -> Floats:
    """The share of wells with each pattern, for targets that are not linked."""
    more = cluster_size(data.grid, rate) - 1 + 1e-9
    shape = _shape(more, (1 - rate) ** data.grid.mean_degree)
    unseeded = np.exp(~data.patterns @ np.log1p(-seeding))
    nothing_outside = unseeded * (1 + more / shape * (1 - unseeded)) ** -shape
    return over_subsets(nothing_outside, -1)


def weighting_rate(grid: BitGrid, rate: float) -> float:
    """Weights for a rate too small to detect would only give a moment a heavy tail."""
    return float(min(max(rate, max(grid.wall_count, 1) ** -0.5), tuning.HEAVIEST_WEIGHTING_RATE))


def cluster_odds(data: ChipData, seeding: Floats) -> tuple[Floats, Floats]:
    """For each pattern, how much likelier two and three wells show it if joined than if apart."""
    two, three = (2 - seeding) / seeding, (3 - 3 * seeding + seeding**2) / seeding**2
    return np.exp(np.log(two) @ data.patterns.T), np.exp(np.log(three) @ data.patterns.T)


def _copies_for(grid: BitGrid, rates: Floats, blank: Floats) -> Floats:
    """(rates, shares): the copies per well that leave each share of the grid's wells blank."""
    sizes = np.array([cluster_size(grid, rate) for rate in rates.tolist()])
    return _copies(np.maximum(blank, 0.5 / grid.wells), sizes, (1 - rates) ** grid.mean_degree)


def unevenness_before_leaks(data: ChipData, rate: float, seen: Floats) -> Floats:
    """Leaks add more to a thin loading than to a thick one, and so hide some of its variance."""
    thinner, thicker = (
        _copies_for(data.grid, np.array([rate]), (1 - data.shares) ** power)[0]
        for power in (0.9, 1.1)
    )
    stretch = np.log(thicker / thinner) / math.log(1.1 / 0.9)
    return np.asarray(np.minimum(seen * stretch**2, tuning.MAX_UNEVENNESS))


def molecules(data: ChipData, rates: Floats) -> Floats:
    """(rates, patterns): copies per well of the molecules that light exactly each pattern."""
    outside = _copies_for(data.grid, rates, _nothing_outside(data))
    return np.array([over_subsets(-copies, -1) for copies in outside])


def seeding_chances(panels: list[ChipData], rates: Floats) -> Floats:
    """(rates, panels, species): the chances that would give each its own colours at each rate."""
    channels = len(panels[0].channels)
    copies = np.empty((len(rates), len(panels), len(panels[0].species)))
    for grid in {data.grid for data in panels}:
        places = [place for place, data in enumerate(panels) if data.grid is grid]
        blank = 1 - np.concatenate([panels[place].shares for place in places])
        copies[:, places, :channels] = _copies_for(grid, rates, blank).reshape(
            len(rates), -1, channels
        )
    for data, own, linked in zip(
        panels, *np.split(copies.swapaxes(0, 1), [channels], 2), strict=True
    ):
        if data.unevenness is not None:
            own *= 1 + data.unevenness * own / 2
        if linked.size:
            linked[:] = np.maximum(molecules(data, rates)[:, data.species[channels:]], 0)
            own[:] = np.maximum(own - linked @ data.carriers[channels:], 0)
    return -np.expm1(-copies)
