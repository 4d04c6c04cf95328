"""Closed forms that come near the model: for weights, starts and tests, never for an estimate."""

import math
from functools import cache

import numpy as np

from wellstat.contamination.counting import CHANCE_PAIR, FAR, NEAR, TRIANGLES, WELLS
from wellstat.contamination.curve import Curve
from wellstat.contamination.layout import Floats, Integers, Layout
from wellstat.contamination.sample import Sample
from wellstat.jit import kernel

_GRID = np.r_[0, np.geomspace(1e-4, 1, 47)]  # in critical rates


def cluster_size(layout: Layout, rate: Floats) -> Floats:
    """About the mean size of a well's cluster: right to second order, and steep near critical."""
    degree = max(layout.mean_degree, 0.01)
    critical = layout.critical_rate * ((6 if layout.hexagonal else 4) / degree) ** 1.4
    share = np.minimum(rate / critical, 0.97)
    power = max(degree - 1, 0) * critical + 0.75 * share
    return np.asarray(1 + degree * rate / (1 - share) ** power)


@cache
def _subset_sums(channels: int) -> tuple[Floats, Floats]:
    """The matrix that sums over each pattern's subsets, and its inverse."""
    patterns = np.arange(1 << channels)
    inside = (patterns[:, None] & ~patterns == 0).astype(float)
    return inside, inside * (-1.0) ** np.bitwise_count(patterns[:, None] ^ patterns)


def _nothing_outside(sample: Sample) -> Floats:
    """For each pattern, the share of wells that show no channel outside it."""
    return sample.tallies[:, WELLS] / sample.layout.wells @ _subset_sums(len(sample.channels))[0]


def rough_curves(sample: Sample, critical: float) -> tuple[Curve, Curve]:
    """Agreeing neighbours against the chip's own patterns, and against nearby pairs."""
    if critical not in sample.rough:
        sample.rough[critical] = _rough_curves(sample, critical)
    return sample.rough[critical]


def _rough_curves(sample: Sample, critical: float) -> tuple[Curve, Curve]:
    tallies, slots, walls = sample.tallies, sample.slots, sample.layout.wall_count
    rates = _GRID * critical
    joined = rates + 3 * slots[TRIANGLES] / walls * rates**2 + 2 * rates**3
    joined = np.minimum(joined + 4 * rates**4 * (not sample.layout.hexagonal), 0.95)
    # A well shows what it would with one wall shut or, if joined there, that and its neighbour's.
    seen, shut = _nothing_outside(sample), 1 - joined[:, None]
    alone = 2 * seen / (shut + np.sqrt(shut**2 + 4 * (1 - shut) * seen))
    from_sums = _subset_sums(len(sample.channels))[1]
    by_chance = (alone @ from_sums) ** 2
    by_leak = joined[:, None] * (alone**2 @ from_sums - by_chance)
    rate = weighting_rate(sample.layout, 0.02)
    odds, _ = cluster_odds(sample, sample.shares)
    weight = odds / (1 - rate + rate * odds)
    expected = (by_leak + by_chance - by_chance[0]) @ weight * walls
    # Pairs come about as a Poisson count, and in clumps as clusters grow.
    pairs = walls * (np.abs(by_leak) + by_chance * (1 - np.sqrt(by_chance)) ** 2)
    clumps, near = 1 + 4 * rates, weight @ tallies[:, NEAR].sum(axis=1)
    cumulants = pairs @ weight**2 * clumps, pairs @ weight**3 * clumps**3
    overall = weight @ tallies[:, CHANCE_PAIR]
    nearby = weight @ tallies[:, FAR] / slots[FAR] if slots[FAR] else overall
    return (
        Curve(rates, near - walls * overall - expected, *cumulants),
        Curve(rates, near - walls * nearby - expected, *cumulants),
    )


def plausible_rate(sample: Sample) -> float:
    """A rate a little above the truth that uneven loading does not inflate."""
    curves = rough_curves(sample, sample.layout.critical_rate)
    overall, local = (
        curve.crossing(curve.gap - min(curve.gap[0], 0) + np.sqrt(curve.variance))
        for curve in curves
    )
    # Large clusters reach the nearby pairs too, so the local figure falls short as the rate grows.
    rate = min(overall, local * (1 + 8 * local))
    # So do both near critical, where agreement hardly grows any more.
    return rate * (1 + 1.5 * (rate / sample.layout.critical_rate) ** 2)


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


def pattern_frequencies(sample: Sample, rate: float, seeding: Floats) -> Floats:
    """The share of wells with each pattern, for targets that are not linked."""
    more = float(cluster_size(sample.layout, np.array(rate))) - 1 + 1e-9
    shape = _shape(more, (1 - rate) ** sample.layout.mean_degree)
    unseeded = np.exp(~sample.patterns @ np.log1p(-seeding))
    nothing_outside = unseeded * (1 + more / shape * (1 - unseeded)) ** -shape
    return np.asarray(nothing_outside @ _subset_sums(len(seeding))[1])


def weighting_rate(layout: Layout, rate: float) -> float:
    """Weights for a rate too small to detect would only give a moment a heavy tail."""
    return float(min(max(rate, layout.wall_count**-0.5), 0.15))


def cluster_odds(sample: Sample, seeding: Floats) -> tuple[Floats, Floats]:
    """For each pattern, how much likelier two and three wells show it if joined than if apart."""
    two, three = (2 - seeding) / seeding, (3 - 3 * seeding + seeding**2) / seeding**2
    return np.exp(sample.patterns @ np.log(two)), np.exp(sample.patterns @ np.log(three))


def _copies_outside(sample: Sample, rates: Floats, patterns: Integers) -> Floats:
    """(rates, patterns): copies per well of molecules that light a channel outside each pattern."""
    layout = sample.layout
    blank = np.maximum(_nothing_outside(sample)[patterns], 0.5 / layout.wells)
    return _copies(blank, cluster_size(layout, rates), (1 - rates) ** layout.mean_degree)


def molecules(sample: Sample, rates: Floats) -> Floats:
    """(rates, patterns): copies per well of the molecules that light exactly each pattern."""
    outside = _copies_outside(sample, rates, np.arange(len(sample.tallies)))
    return -outside @ _subset_sums(len(sample.channels))[1]


def seeding_chances(sample: Sample, rates: Floats) -> Floats:
    """(rates, species): the chances that would give the chip's own colours at each rate."""
    channels = len(sample.channels)
    copies = _copies_outside(sample, rates, -1 - sample.species[:channels])
    if sample.unevenness is not None:
        copies *= 1 + sample.unevenness * copies / 2
    if len(sample.species) > channels:
        linked = np.maximum(molecules(sample, rates)[:, sample.species[channels:]], 0)
        copies = np.hstack([np.maximum(copies - linked @ sample.carriers[channels:], 0), linked])
    return -np.expm1(-copies)
