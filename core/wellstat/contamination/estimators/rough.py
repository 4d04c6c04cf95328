"""A rough rate from a chip's tallies alone: for starts and tests, never for an estimate."""

import math

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.estimators.closed_forms import over_subsets, weighting_rate
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.estimators.moment_condition import MomentCondition, crossing
from wellstat.contamination.lattice.bitgrid import Floats
from wellstat.contamination.lattice.counting import CHANCE_PAIR, FAR, NEAR, TRIANGLES, WELLS
from wellstat.jit import kernel

_GRID = np.concatenate([[0], np.geomspace(1e-4, 1, 47)])  # in critical rates
_USUAL_RATE = 0.02  # that the pairs are weighted for
# The gap is that of agreeing neighbours against the chip's own patterns, or against nearby pairs.
_OVERALL, _NEARBY, _VARIANCE, _THIRD = range(4)


def rough_condition(datasets: list[ChipData], critical: float) -> MomentCondition:
    """Independent panels add their moments, and so their cumulants."""
    total = np.zeros((3, len(_GRID)))
    for data in datasets:
        lines = _lines_of(data, critical)
        total[0] += lines[_NEARBY if data.local else _OVERALL]
        total[1:] += lines[_VARIANCE:]
    return MomentCondition(_GRID * critical, *total)


def nearby_rate(data: ChipData) -> float:
    """An estimate that uneven loading does not inflate."""
    critical = data.grid.critical_rate
    return crossing(_GRID * critical, _lines_of(data, critical)[_NEARBY])


def plausible_rate(data: ChipData) -> float:
    """A rate a little above the truth that uneven loading does not inflate."""
    critical = data.grid.critical_rate
    return _plausible_rate(_lines_of(data, critical), critical)


@kernel
def _plausible_rate(lines: Floats, critical: float) -> float:
    overall, local = [
        crossing(_GRID * critical, gap - min(gap[0], 0) + np.sqrt(lines[_VARIANCE]))
        for gap in (lines[_OVERALL], lines[_NEARBY])
    ]
    # Large clusters reach the nearby pairs too, so the local figure falls short as the rate grows.
    rate = min(overall, local * (1 + tuning.LOCAL_SHORTFALL * local))
    # So do both near critical, where agreement hardly grows any more.
    return rate * (1 + tuning.CRITICAL_SHORTFALL * (rate / critical) ** 2)


def _lines_of(data: ChipData, critical: float) -> Floats:
    if critical not in data.rough:
        weighted_for = weighting_rate(data.grid, _USUAL_RATE)
        data.rough[critical] = _lines(
            data.tallies, data.possible, weighted_for, critical, data.grid.hexagonal
        )
    return data.rough[critical]


@kernel
def _lines(
    tallies: Floats, possible: Floats, weighted_for: float, critical: float, hexagonal: bool
) -> Floats:
    walls, weight = possible[NEAR].sum(), _weights(tallies, weighted_for)
    seen = over_subsets(tallies[:, WELLS] / possible[WELLS], 1)
    near = (weight * tallies[:, NEAR].sum(axis=1)).sum()
    overall = (weight * tallies[:, CHANCE_PAIR]).sum()
    nearby = (weight * tallies[:, FAR]).sum() / possible[FAR] if possible[FAR] else overall
    lines, alone, both = np.empty((4, len(_GRID))), np.empty_like(seen), np.empty_like(seen)
    without_leaks = 0.0
    for step, rate in enumerate(_GRID * critical):
        joined = rate + 3 * possible[TRIANGLES] / walls * rate**2 + 2 * rate**3
        joined = min(joined + (0 if hexagonal else 4 * rate**4), 0.95)
        # A well shows what it would with one wall shut or, if joined there, its neighbour's too.
        for pattern, share in enumerate(seen):
            shut = 1 - joined
            alone[pattern] = 2 * share / (shut + math.sqrt(shut**2 + 4 * joined * share))
            both[pattern] = alone[pattern] ** 2
        over_subsets(alone, -1)
        over_subsets(both, -1)
        expected = variance = third = 0.0
        for pattern, own in enumerate(weight):
            by_chance = alone[pattern] ** 2
            by_leak = joined * (both[pattern] - by_chance)
            pairs = abs(by_leak) + by_chance * (1 - abs(alone[pattern])) ** 2
            expected += own * (by_leak + by_chance)
            variance, third = variance + own**2 * pairs, third + own**3 * pairs
        if not step:
            without_leaks = expected
        # Pairs come about as a Poisson count, and in clumps as clusters grow.
        clumps, leaked = 1 + tuning.CLUMPING_OF_PAIRS * rate, expected - without_leaks
        lines[_OVERALL, step] = near - walls * (overall + leaked)
        lines[_NEARBY, step] = near - walls * (nearby + leaked)
        lines[_VARIANCE, step] = walls * variance * clumps
        lines[_THIRD, step] = walls * third * clumps**3
    return lines


@kernel
def _weights(tallies: Floats, rate: float) -> Floats:
    """For each pattern, the chance that an agreeing pair's wall is open, over the rate."""
    patterns, odds = np.arange(len(tallies)), np.ones(len(tallies))
    channel = 1
    while channel < len(tallies):
        is_lit = patterns & channel > 0
        share = (tallies[:, WELLS] * is_lit).sum() / tallies[:, WELLS].sum()
        odds, channel = odds * np.where(is_lit, (2 - share) / share, 1), 2 * channel
    return odds / (1 - rate + rate * odds)


def rough_scores(data: ChipData, nearby: bool) -> Floats:
    """(2, directions): the weighted agreeing pairs beyond chance, and their variance."""
    tallies, possible = data.tallies, data.possible
    weight, pairs = _weights(tallies, weighting_rate(data.grid, _USUAL_RATE)), tallies[:, NEAR]
    chance = (
        tallies[:, FAR] / possible[FAR] if nearby and possible[FAR] else tallies[:, CHANCE_PAIR]
    )
    by_chance = chance[:, None] * possible[NEAR]
    # The mean over the directions, or one that leaks would be held to a higher standard.
    usual = pairs.sum(axis=1, keepdims=True) * possible[NEAR] / max(data.grid.wall_count, 1)
    spread = np.maximum(usual - by_chance, 0) + by_chance * (1 - np.sqrt(chance[:, None])) ** 2
    return np.array([weight @ (pairs - by_chance), weight**2 @ spread])
