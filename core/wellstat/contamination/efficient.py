"""The method of simulated moments, for one chip or for panels that share a rate.

For any rate, one seeding matches a chip's colours. That leaves a search along one line, for the
rate at which the simulated chips' neighbours agree as often as the real chip's do.
"""

from typing import NamedTuple

import numpy as np

from wellstat.contamination.approximate import rough_curves, seeding_chances
from wellstat.contamination.blend import blend
from wellstat.contamination.curve import Curve, pooled, two_sided
from wellstat.contamination.layout import Floats
from wellstat.contamination.moments import LEAK, moments_of
from wellstat.contamination.profile import MIN_RUNS, Profile, near_zero, profile_of, runs_needed
from wellstat.contamination.sample import Sample
from wellstat.schema import Estimate
from wellstat.work import Work

_MAX_ROUNDS = 9
_TREE_LIKE = 0.2  # of the critical rate: below it the closed forms come within...
_ROUGH_ERROR = 0.08  # ...this share of the rate


class Solution(NamedTuple):
    """`rate.high` is the critical rate where the chip allows that or more."""

    rate: Estimate
    p_value: float
    settled: bool  # false when no subcritical values were found that give the chip's moments
    profiles: list[Profile]


def solve(samples: list[Sample], level: float, seed: int, work: Work) -> Solution:
    critical = min(sample.layout.critical_rate for sample in samples)
    curve = rough = pooled([rough_curves(one, critical)[one.local] for one in samples])
    rates = _rates_to_simulate(curve, level, _ROUGH_ERROR)
    # A round with a fifth of the runs finds the place, unless the closed forms already have.
    final = curve.estimate() < _TREE_LIKE * critical and _spans(rates, curve, level)
    profiles: list[Profile] = []
    for attempt in range(_MAX_ROUNDS):
        stage = work.part(1 - 0.4**attempt, 1 - 0.4 ** (attempt + 1))
        profiles = _round(samples, profiles, curve.estimate(), rates, final, seed, stage)
        by_neighbours = pooled([profile.curve(critical) for profile in profiles])
        profiles = blend(profiles, by_neighbours)
        curve = pooled([profile.curve(critical) for profile in profiles])
        matched = all(profile.matched for profile in profiles)
        low, high = curve.interval(level)
        # The lines between the rates may be drawn on a little, unless they start from 0.
        slack = 0.25 * (rates[-1] - rates[1])
        first, last = (0, rates[-1]) if near_zero(rates) else (rates[1] - slack, rates[-1] + slack)
        settled = matched and first <= low and high <= last and _spans(rates, curve, level)
        if (settled and final) or (low >= critical and rates[-1] == critical and attempt):
            break
        final = (matched and first <= curve.estimate() <= last) or attempt > 3
        rates = _rates_to_simulate(curve, level, 0 if matched else _ROUGH_ERROR / 3)
    rate = Estimate(estimate=curve.estimate(), low=low, high=high)
    # Once one cluster holds most wells, triangles cancel the pairs, so pairs alone are tested.
    p_value = (rough if low > 0.5 * critical else by_neighbours).p_value()
    return Solution(rate, p_value, settled and rate.estimate < critical, profiles)


def _rates_to_simulate(curve: Curve, level: float, margin: float) -> Floats:
    """No leak, and three rates that span the interval and at least this share each way."""
    critical, estimate = curve.rates[-1], curve.estimate()
    reach, scores = two_sided(level) + 0.9, curve.scores()
    scores -= min(scores[0], 0)
    near_end = 0.02 * (estimate > 0.97 * critical)
    low = min(curve.crossing(scores - reach), estimate * (1 - max(margin, near_end, 1e-4)))
    high = min(max(curve.crossing(scores + reach), estimate * (1 + margin), 1e-6), critical)
    # One lies on the estimate if it can, since the curve bends between them.
    if low >= high / 4:
        third = (high - low) / 3
        return np.array([0, low, min(max(estimate, low + third), high - third), high])
    if estimate < high / 4:
        return np.array([0, max(estimate, 0.15 * high), 0.6 * high, high])
    return np.array([0, min(estimate / 2, 0.24 * high), min(estimate, 0.7 * high), high])


def _spans(rates: Floats, curve: Curve, level: float) -> bool:
    """Whether straight lines between these rates are fine enough for the interval."""
    needed = _rates_to_simulate(curve, level, 0)
    return bool(rates[-1] - rates[1] <= 3 * (needed[-1] - needed[1]))


def _round(
    samples: list[Sample],
    earlier: list[Profile],
    estimate: float,
    rates: Floats,
    final: bool,
    seed: int,
    work: Work,
) -> list[Profile]:
    def simulate(index: int) -> Profile:
        sample = samples[index]
        chances = _guess(sample, earlier[index] if earlier else None, np.append(rates, estimate))
        moments = moments_of(sample, estimate, sample.seeding(chances[-1]))
        runs = max(runs_needed(sample, moments) // len(samples), MIN_RUNS) // (1 if final else 5)
        share = work.part(index / len(samples), (index + 1) / len(samples))
        return profile_of(sample, moments, rates, chances[:-1], runs, seed, share)

    return [simulate(index) for index in range(len(samples))]


def _guess(sample: Sample, earlier: Profile | None, rates: Floats) -> Floats:
    """The closed form, times the factor by which the last simulations found it off."""
    tiny = 0.1 / sample.layout.wells
    chances = seeding_chances(sample, rates) + tiny
    if earlier is not None:
        was = seeding_chances(sample, earlier.rates) + tiny
        off = np.log(np.maximum(earlier.chances, was / 5) / was)
        chances *= np.exp(earlier.at(off, np.minimum(rates, earlier.rates[-1])))
    return np.minimum(chances, 1 - tiny)


def wilson(share: float, trials: float, level: float) -> tuple[float, float]:
    """The score interval of a binomial share."""
    spread = two_sided(level) ** 2 / trials
    centre, reach = share + spread / 2, (spread * share * (1 - share) + spread**2 / 4) ** 0.5
    return max((centre - reach) / (1 + spread), 0), min((centre + reach) / (1 + spread), 1)


def seeding_estimates(sample: Sample, solution: Solution, level: float) -> list[Estimate]:
    """Each channel's seeding probability: its error at a known rate, joined to the rate's own."""
    (profile,), rate, channels = solution.profiles, solution.rate, len(sample.channels)
    tiny = 0.1 / sample.layout.wells
    at_rates = np.array([rate.estimate, rate.high, rate.low])
    values = profile.at(profile.gap[:, -channels:], at_rates)
    if sample.unevenness is None:
        # Leaks only add positives, so no simulation noise may pass for a correction upwards.
        plain = sample.shares
        values += (np.minimum(values[0], plain) if rate.estimate else plain) - values[0]
    variance = np.maximum(profile.at(profile.variance, rate.estimate), tiny**2)
    with_leak = profile.at(profile.covariance[:, LEAK], rate.estimate)
    # More leaking means fewer seeds, hence the sign.
    correlations = np.clip(-with_leak / np.sqrt(variance * variance[LEAK]), -1, 1)
    estimates = []
    for (value, *at_limits), spread, correlation in zip(
        np.clip(values, tiny, 1 - tiny).T.tolist(),
        variance[-channels:],
        correlations[-channels:],
        strict=True,
    ):
        limits = wilson(value, value * (1 - value) / spread, level)
        own, from_rate = np.abs(np.array([limits, at_limits]) - value)
        # A lower rate limit near 0 understates how far the rate's error reaches.
        highest = value + own[1] + from_rate[1]
        if rate.low < rate.estimate / 2:
            from_rate[1] = from_rate.max()
        below, above = np.sqrt(own**2 + from_rate**2 + 2 * correlation * own * from_rate)
        low, high = max(value - below, tiny), min(value + above, highest, 1 - tiny)
        estimates.append(Estimate(estimate=value, low=low, high=high))
    return estimates
