"""Compare the fitted model with the chip on moments that the fit did not use."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from wellstat.contamination.approximate import molecules
from wellstat.contamination.curve import normal_score
from wellstat.contamination.efficient import Solution
from wellstat.contamination.moments import (
    DIRECTIONS,
    LEAK,
    OVERLAPS,
    SECOND_NEIGHBOURS,
    channel_pairs,
)
from wellstat.contamination.sample import Sample

_SCORE = 3.3
_SCORE_FOR_OVERLAPS = 3.6  # there are up to 28 of them
# A large chip shows the slightest departure from the model, so one must also be big enough to
# matter: beside the rate, or as a share of the rarer channel's wells.
_SHARE_OF_RATE, _NEGLIGIBLE_RATE = 0.1, 3e-4
_LINKED_SHARE, _EXCLUSIVE_SHARE = 0.02, 0.1
_MAX_LINKED_SPECIES = 12


class Misfits(NamedTuple):
    directional: bool
    second_neighbours: bool
    neighbours_differ: bool
    linked: list[tuple[int, int]]
    exclusive: list[tuple[int, int]]


def misfits_of(sample: Sample, solution: Solution) -> Misfits:
    (profile,), rate = solution.profiles, solution.rate
    checks = profile.gap[:, : -len(sample.channels)]
    gap, at_low, at_high = profile.at(checks, np.array([rate.estimate, rate.low, rate.high]))
    variance, third, with_leak = (
        profile.at(cumulant[:, : len(gap)], rate.estimate)
        for cumulant in (profile.variance, profile.third, profile.covariance[:, LEAK])
    )
    slope = (at_low - at_high) / max(rate.high - rate.low, 1e-12)
    # The error of the fitted rate moves every check.
    moved = slope / max(slope[LEAK], 1e-12)
    moved[LEAK] = 0
    variance = np.maximum(
        variance + moved**2 * variance[LEAK] - 2 * moved * with_leak, variance / 2
    )
    # A check on rare events may have seen none in the simulations, yet one event proves nothing.
    variance[OVERLAPS] += 0.5
    score = np.abs(normal_score(gap, variance, third))

    matters = np.abs(gap) > slope[LEAK] * max(_SHARE_OF_RATE * rate.estimate, _NEGLIGIBLE_RATE)
    wrong = (score > _SCORE) & matters
    pairs = channel_pairs(sample)
    rarer = np.array([min(sample.positives[a], sample.positives[b]) for a, b in pairs])
    excess = (score[OVERLAPS] > _SCORE_FOR_OVERLAPS) * gap[OVERLAPS] / rarer
    return Misfits(
        directional=bool(wrong[DIRECTIONS].any()),
        second_neighbours=bool(wrong[SECOND_NEIGHBOURS]),
        neighbours_differ=bool(wrong[LEAK] and gap[LEAK] < 0),
        linked=[pairs[index] for index in np.flatnonzero(excess > _LINKED_SHARE)],
        exclusive=[pairs[index] for index in np.flatnonzero(excess < -_EXCLUSIVE_SHARE)],
    )


def with_links(sample: Sample, linked: list[tuple[int, int]], rate: float) -> Sample:
    """Add a species for each set of mutually linked channels that has molecules of its own."""
    copies = molecules(sample, np.array([rate]))[0]
    candidates = []
    for pattern in np.argsort(-copies).tolist():
        lit = [channel for channel in range(len(sample.channels)) if pattern >> channel & 1]
        mutual = len(lit) > 1 and set(combinations(lit, 2)) <= set(linked)
        if mutual and copies[pattern] > _LINKED_SHARE * sample.shares[lit].min():
            candidates.append(pattern)
    species = np.array([*sample.species, *candidates[:_MAX_LINKED_SPECIES]])
    return replace(sample, species=species)
