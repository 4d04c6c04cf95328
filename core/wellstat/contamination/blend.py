"""Two more moments that sharpen the rate, each where it can be trusted."""

import numpy as np

from wellstat.contamination.curve import Curve
from wellstat.contamination.moments import CLUMPING, LEAK, MIXING
from wellstat.contamination.profile import Profile, summed

_LARGE_CLUSTERS = 0.5  # of the critical rate
_LEAK_SCORES = (2.0, 3.5)  # MIXING fades in between these...
_CONFLICT_SCORES = (2.3, 3.3)  # ...and out between these


def blend(profiles: list[Profile], by_neighbours: Curve) -> list[Profile]:
    if profiles[0].rates[-1] > _LARGE_CLUSTERS * by_neighbours.rates[-1]:
        return [_with_clumping(profile) for profile in profiles]
    share = _trust_in_mixing(profiles, by_neighbours)
    return [profile.blended(MIXING, 1, share) for profile in profiles] if share else profiles


def _with_clumping(profile: Profile) -> Profile:
    """Weigh agreement and lone positives by how clearly each still changes with the rate."""
    both, rates = [LEAK, CLUMPING], profile.rates
    slope = np.maximum(profile.gap[1, both] - profile.gap[-1, both], 1e-9) / (rates[-1] - rates[1])
    return profile.blended(CLUMPING, *(slope / (profile.variance[2, both] + 1)))


def _trust_in_mixing(profiles: list[Profile], by_neighbours: Curve) -> float:
    """Leaks also put colours together in one well, which on a full chip is half the evidence.

    But so do linked targets. So mixing only refines a leak that the neighbours have already shown,
    and only while the two agree on its size.
    """
    shown = float(np.interp(by_neighbours.scores()[0], _LEAK_SCORES, (0, 1)))
    if not shown:
        return 0
    rate, whole = by_neighbours.estimate(), summed(profiles, MIXING + 1)
    slope = whole.gap[1] - whole.gap[-1]
    conflict = np.zeros(MIXING + 1)  # MIXING, free of the rate's own error
    conflict[[LEAK, MIXING]] = -slope[MIXING] / max(slope[LEAK], 1e-12), 1
    variance = conflict @ whole.at(whole.covariance, rate) @ conflict
    if variance <= 0:
        return 0
    score = abs(whole.at(whole.gap, rate)[MIXING]) / np.sqrt(variance)
    return shown * float(np.interp(score, _CONFLICT_SCORES, (1, 0)))
