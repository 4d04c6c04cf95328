"""Closed forms that treat the lattice as a tree. They choose where to simulate, never a result."""

from functools import cache

import numpy as np

from wellstat.contamination.counting import CHANCE_PAIR, FAR, NEAR, TRIANGLES, WELLS
from wellstat.contamination.curve import Curve
from wellstat.contamination.layout import Floats, Layout
from wellstat.contamination.moments import cluster_odds, weighting_rate
from wellstat.contamination.sample import Sample

_GRID = np.r_[0, np.geomspace(1e-4, 1, 47)]  # in critical rates


def cluster_size(layout: Layout, rate: Floats) -> Floats:
    """About the mean size of a well's cluster; it diverges at the critical rate."""
    return np.maximum(1 - rate / layout.critical_rate, 0.02) ** -2.1


@cache
def _subset_sums(channels: int) -> tuple[Floats, Floats]:
    """The matrix that sums over each pattern's subsets, and its inverse."""
    patterns = np.arange(1 << channels)
    inside = (patterns[:, None] & ~patterns == 0).astype(float)
    return inside, inside * (-1.0) ** np.bitwise_count(patterns[:, None] ^ patterns)


def _without_one_wall(sample: Sample, joined: Floats) -> tuple[Floats, Floats]:
    """The chance that a well shows nothing outside each pattern: as seen, and with a wall shut."""
    seen = sample.tallies[:, WELLS] / sample.layout.wells @ _subset_sums(len(sample.channels))[0]
    shut = 1 - joined[:, None]
    return seen, 2 * seen / (shut + np.sqrt(shut**2 + 4 * (1 - shut) * seen))


def rough_curve(sample: Sample, critical: float, local: bool) -> Curve:
    """Agreeing neighbours against the chip's own patterns or, if `local`, against nearby pairs."""
    tallies, slots, walls = sample.tallies, sample.slots, sample.layout.wall_count
    rates = _GRID * critical
    joined = rates + 3 * slots[TRIANGLES] / walls * rates**2 + 2 * rates**3
    _, alone = _without_one_wall(sample, joined)
    from_sums = _subset_sums(len(sample.channels))[1]
    by_chance = (alone @ from_sums) ** 2
    by_leak = joined[:, None] * (alone**2 @ from_sums - by_chance)
    rate = weighting_rate(sample.layout, 0.02)
    odds, _ = cluster_odds(sample.shares)
    weight = odds / (1 - rate + rate * odds)
    baseline = tallies[:, FAR] / slots[FAR] if local and slots[FAR] else tallies[:, CHANCE_PAIR]
    expected = (by_leak + by_chance - by_chance[0]) @ weight
    observed = (tallies[:, NEAR].sum(axis=1) / walls - baseline) @ weight
    noise = (np.abs(by_leak) + by_chance * (1 - np.sqrt(by_chance)) ** 2) @ weight**2
    gap = max(observed, 0) - expected
    return Curve(rates, walls * gap, walls * noise * (1 + 4 * rates), 0 * rates)


def plausible_rate(sample: Sample) -> float:
    """A rate a little above the truth that uneven loading does not inflate."""
    curves = (rough_curve(sample, sample.layout.critical_rate, local) for local in (False, True))
    overall, local = (curve.crossing(curve.gap + np.sqrt(curve.variance)) for curve in curves)
    # Large clusters reach the nearby pairs too, so the local figure falls short as the rate grows.
    return min(overall, local * (1 + 8 * local))


def molecules(sample: Sample, rates: Floats) -> Floats:
    """(rates, patterns): copies per well of the molecules that light exactly each pattern."""
    seen, alone = _without_one_wall(sample, rates)
    tiny = 0.5 / sample.layout.wells
    apparent = -np.log(np.maximum(seen, tiny))
    degree = 2 * sample.layout.wall_count / sample.layout.wells
    imported = -degree * np.log(1 - rates[:, None] * (1 - alone))
    at_least = 0.7 * apparent / cluster_size(sample.layout, rates)[:, None]
    copies: Floats = -np.maximum(apparent - imported, at_least)
    return copies @ _subset_sums(len(sample.channels))[1]


def seeding_chances(sample: Sample, rates: Floats) -> Floats:
    """(rates, species): the chances that would give the chip's own colours at each rate."""
    found, channels = molecules(sample, rates), len(sample.channels)
    # Each channel alone, since the rarest patterns of several may be missing from the chip.
    totals = -(found @ _subset_sums(channels)[0])[:, -1 - sample.species[:channels]]
    if sample.unevenness is not None:
        totals = totals * (1 + sample.unevenness * totals / 2)
    linked = np.maximum(found[:, sample.species[channels:]], 0)
    single = np.maximum(totals - linked @ sample.carriers[channels:], 0)
    return -np.expm1(-np.hstack([single, linked]))
