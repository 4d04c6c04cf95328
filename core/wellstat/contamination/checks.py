"""Compare the fitted model with the chip on moments that the fit did not use."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from wellstat.chip import Lattice
from wellstat.contamination import flags
from wellstat.contamination.approximate import molecules, rough_curves
from wellstat.contamination.curve import normal_score, pooled
from wellstat.contamination.efficient import Solution
from wellstat.contamination.layout import Floats
from wellstat.contamination.moments import (
    BLANK_SPOTS,
    BRIGHT_SPOTS,
    DIRECTIONS,
    LEAK,
    OVERLAPS,
    SECOND_NEIGHBOURS,
    channel_pairs,
)
from wellstat.contamination.profile import Profile, summed
from wellstat.contamination.sample import Sample, sample_of
from wellstat.schema import Estimate, Flag

Pair = tuple[int, int]

_MIRRORED: dict[Lattice, Lattice] = {
    "hex-even-rows": "hex-odd-rows",
    "hex-odd-rows": "hex-even-rows",
    "hex-even-columns": "hex-odd-columns",
    "hex-odd-columns": "hex-even-columns",
}
_LOG_ODDS = 3.0
_SCORE, _CLEAR_SCORE = 3.3, 3.8
_SCORE_FOR_OVERLAPS = 3.6  # there are up to 28 of them
# A large chip shows the slightest departure from the model, so one must also be big enough to
# matter: beside the rate, or as a share of all wells or of the rarer channel's.
_SHARE_OF_RATE, _NEGLIGIBLE_RATE = 0.1, 3e-4
_SHARE_IN_SPOTS = 3e-4
_LINKED_SHARE, _EXCLUSIVE_SHARE = 0.02, 0.1
_MAX_LINKED_SPECIES = 12


def spatial_flags(samples: list[Sample], solution: Solution) -> list[Flag]:
    """How the layout of agreeing wells contradicts the fit, on one chip or over many panels."""
    spatial = summed(solution.profiles, OVERLAPS.start)
    gap, score, slope = _residuals(spatial, solution.rate)
    matters = np.abs(gap) > slope * max(_SHARE_OF_RATE * solution.rate.estimate, _NEGLIGIBLE_RATE)
    wrong, mirrored = (score > _SCORE) & matters, _MIRRORED.get(samples[0].layout.lattice)
    found = []
    if mirrored and solution.p_value < 0.3 and _evidence_for_mirror(samples) > _LOG_ODDS:
        found.append(flags.wrong_offset(mirrored))
    elif wrong[DIRECTIONS].any():
        found.append(flags.DIRECTIONAL)
    # Leaving out a panel whose neighbours only happen to differ would bias a plate, so that needs
    # more evidence, as do the long-tailed counts of spots.
    clear = score > _CLEAR_SCORE
    spots, wells = [BLANK_SPOTS, BRIGHT_SPOTS], sum(sample.layout.wells for sample in samples)
    if clear[LEAK] and matters[LEAK] and gap[LEAK] < 0:
        found.append(flags.NEIGHBOURS_DIFFER)
    elif (clear[spots] & (gap[spots] > _SHARE_IN_SPOTS * wells + 3)).any():
        found.append(flags.SPOTS)
    elif wrong[SECOND_NEIGHBOURS] and not found:
        found.append(flags.SECOND_NEIGHBOURS)
    return found


def odd_pairs(sample: Sample, solution: Solution) -> tuple[list[Pair], list[Pair]]:
    """The channels that share wells too often for the fit, and those that do so too rarely."""
    pairs = channel_pairs(sample)
    if not pairs:
        return [], []
    gap, score, _ = _residuals(
        summed(solution.profiles, OVERLAPS.start + len(pairs)), solution.rate
    )
    rarer = sample.positives[np.array(pairs)].min(axis=1)
    excess = (score[OVERLAPS] > _SCORE_FOR_OVERLAPS) * gap[OVERLAPS] / rarer
    return (
        [pairs[index] for index in np.flatnonzero(excess > _LINKED_SHARE)],
        [pairs[index] for index in np.flatnonzero(excess < -_EXCLUSIVE_SHARE)],
    )


def _residuals(profile: Profile, rate: Estimate) -> tuple[Floats, Floats, float]:
    """Each moment's gap at the fitted rate, its size as a normal score, and LEAK's slope."""
    gap, at_low, at_high = profile.at(profile.gap, np.array([rate.estimate, rate.low, rate.high]))
    covariance = profile.at(profile.covariance, rate.estimate)
    slope = (at_low - at_high) / max(rate.high - rate.low, 1e-12)
    # The error of the fitted rate moves every check.
    moved, own = slope / max(slope[LEAK], 1e-12), covariance.diagonal()
    moved[LEAK] = 0
    variance = np.maximum(own + moved**2 * own[LEAK] - 2 * moved * covariance[LEAK], own / 2)
    # A check on rare events may have seen none in the simulations, yet one event proves nothing.
    variance[OVERLAPS] += 0.5
    score = normal_score(gap, variance, profile.at(profile.third, rate.estimate))
    return gap, np.abs(score), slope[LEAK]


def _evidence_for_mirror(samples: list[Sample]) -> float:
    """The log odds that the other rows, or columns, are the shifted ones.

    The two lattices share two thirds of their walls, so the wrong one shows two thirds of the leak.
    """
    named, mirrored = [], []
    for sample in samples:
        layout, local = sample.layout, sample.local
        planes = layout.unpack(np.vstack([sample.colours, layout.valid]))
        other = sample_of(_MIRRORED.get(layout.lattice, layout.lattice), planes[:-1], planes[-1])
        named.append(rough_curves(sample, samples[0].layout.critical_rate)[local])
        mirrored.append(rough_curves(other, samples[0].layout.critical_rate)[local])
    ours, theirs = pooled(named), pooled(mirrored)
    variance = np.interp(theirs.estimate(), theirs.rates, theirs.variance)
    return float((max(theirs.gap[0], 0) ** 2 - max(ours.gap[0], 0) ** 2) / (2 * variance + 1e-12))


def with_links(sample: Sample, linked: list[Pair], rate: float) -> Sample:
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
