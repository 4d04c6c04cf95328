"""One estimate from replicates, with an interval that allows for their scatter."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import scipy

from wellstat.contamination.estimators.moment_condition import MomentCondition
from wellstat.contamination.lattice.bitgrid import Floats
from wellstat.intervals import two_sided
from wellstat.schema import OpenEstimate

# Replicates disagree when their scatter is beyond both chance and ordinary pipetting.
DISAGREE_P_VALUE, DISAGREE_CV = 0.005, 0.1
# Student's factor is 12.7 for two replicates. Scatter that they do not show is held to this CV.
MOST_HIDDEN_CV = 0.2
_SHARED_P_VALUE = 0.05  # for a plate's pooled scatter, and for its upper limit
# Where an interval's ends are looked for: in standard errors each way, and in shares of the
# estimate, since the lower limit of a few molecules lies close to 0.
_STEPS, _SHARES = np.sinh(np.linspace(-3, 4.5, 76)), np.r_[0, np.geomspace(1e-4, 0.9, 24)]

Variance = Callable[[Floats], Floats]
Trust = Literal["sound", "doubtful", "unreliable"]


class Replicate(NamedTuple):
    """One panel's measurement of something that cannot be negative."""

    panel: str
    found: OpenEstimate
    trust: Trust  # the limits of a `doubtful` one hold an error that does not average out
    variance: Variance  # of the estimate, for each value that the truth may have
    shortfall: float = 0  # how far below 0 the estimate fell before it was set to 0
    shared: float = 0  # the part of its standard error that comes from the plate's leak rate


class Pipetting(NamedTuple):
    """What a plate's other samples say about the scatter of replicates."""

    cv: float = 0  # that they plainly share, raised by Student's factor for its own error
    hidden_cv: float = MOST_HIDDEN_CV  # the most that they may have beyond it


class Merged(NamedTuple):
    found: OpenEstimate
    cv: float | None = None
    outliers: tuple[str, ...] = ()


class RandomEffects(NamedTuple):
    """A mean with random effects, by DerSimonian and Laird."""

    mean: float
    spread: float  # the standard deviation of the true values
    between: float  # the standard error of the mean that this spread causes
    error: float  # the mean's whole standard error
    freedom: float  # fewer where some values weigh little
    p_value: float  # against no spread

    def widening(self, counting_error: float, level: float) -> float:
        """What to add to the reach of the interval from counting alone.

        It is nothing where the scatter is what chance gives, and grows until the interval is
        Student's. Student's throughout would cover 99% of the time for sound triplicates.
        """
        if not self.spread:
            return 0
        student = float(scipy.special.stdtrit(self.freedom, (1 + level) / 2))
        to_student = student * self.error - two_sided(level) * counting_error
        return max(min(student * self.between, to_student), 0)


def random_effects(values: Floats, variances: Floats) -> RandomEffects:
    weights, freedom = 1 / variances, len(values) - 1
    total = weights.sum()
    chi_square = weights @ (values - weights @ values / total) ** 2
    excess = 0.0
    if chi_square > freedom > 0:
        excess = (chi_square - freedom) * total / (weights @ (total - weights))
    weights = 1 / (variances + excess)
    shares = weights / weights.sum()
    return RandomEffects(
        mean=float(shares @ values),
        spread=math.sqrt(excess),
        between=math.sqrt(excess * shares @ shares),
        error=weights.sum() ** -0.5,
        freedom=max(1 / (shares @ shares) - 1, 1),
        p_value=float(scipy.special.chdtrc(freedom, chi_square)) if excess else 1,
    )


def score_interval(
    value: float, variance: Variance, level: float, ceiling: float = math.inf
) -> OpenEstimate:
    """The true values that `value` does not contradict, found as the leak rate's are.

    It suits a handful of molecules, and gives an upper bound alone near 0.
    """
    estimate, unit = min(max(value, 0), ceiling), 1e-9
    for _ in range(12):  # at a bound the variance is 0, so take it one standard error inside
        inside = np.clip([estimate - unit, estimate + unit], 0, ceiling)
        unit = max(math.sqrt(variance(inside).max()), 1e-12)
    truths = np.unique(np.clip(np.r_[estimate * _SHARES, estimate + unit * _STEPS], 0, ceiling))
    spread = variance(truths) / unit**2
    # As for Poisson and binomial counts, the third cumulant is the variance times its slope.
    third = spread * np.gradient(spread, truths / unit)
    low, high = MomentCondition(truths, (value - truths) / unit, spread, third).interval(level)
    if variance(np.array([estimate]))[0] < 1e-6 * unit**2:  # none seen: the rule of three
        unseen = -math.log1p(-level) * unit
        low, high = max(estimate - unseen, 0), min(estimate + unseen, ceiling)
    return OpenEstimate(estimate=estimate, low=min(low, estimate), high=max(high, estimate))


def merge(
    replicates: list[Replicate], level: float, pipetting: Pipetting, ceiling: float = math.inf
) -> Merged:
    """Unreliable replicates count only where there is no other, and then give limits alone."""
    usable = [one for one in replicates if one.trust != "unreliable"]
    if not usable:
        return Merged(_spanning(None, [one.found for one in replicates]))
    measured = [one for one in usable if one.found.estimate is not None]
    if not measured:  # all saturated, so the most diluted one says most
        return Merged(max((one.found for one in usable), key=lambda found: found.low))
    sound = [one for one in measured if one.trust == "sound"] or measured
    found, outliers = sound[0].found, tuple[str, ...]()
    if sound[1:]:
        pipetted = [_pipetted(one, pipetting.cv) for one in sound]
        found, outliers = _pooled(pipetted, level, pipetting.hidden_cv, ceiling)
    # A saturated or unreliable replicate adds nothing, unless it contradicts the rest.
    apart = [one for one in replicates if one not in measured and _are_apart(one.found, found)]
    spanned = apart + [one for one in measured if one.trust == "doubtful"]
    values = np.array([one.found.estimate for one in measured])
    return Merged(
        _spanning(found.estimate, [found, *(one.found for one in spanned)]),
        float(values.std(ddof=1) / values.mean()) if measured[1:] and values.any() else None,
        (*outliers, *(one.panel for one in apart)),
    )


def pipetting_of(samples: list[list[Replicate]], level: float) -> Pipetting:
    """A duplicate alone agrees or differs by luck, so the plate's scatter is pooled."""
    chi_square = freedom = per_variance = 0.0
    for replicates in samples:
        sound = [one for one in replicates if one.trust == "sound" and one.found.estimate]
        if sound[1:]:
            values, mean, variances = _weighted_mean(sound, math.inf)
            if not _disagree(random_effects(values, variances)):
                weights = mean**2 / variances
                chi_square += ((values - mean) ** 2 / variances).sum()
                freedom += len(sound) - 1
                per_variance += weights.sum() - weights @ weights / weights.sum()
    if not freedom:
        return Pipetting()
    is_plain = scipy.special.chdtrc(freedom, chi_square) < _SHARED_P_VALUE
    student = scipy.special.stdtrit(freedom, (1 + level) / 2) / two_sided(level)
    shared = (chi_square * student**2 - freedom) / per_variance if is_plain else 0
    highest = chi_square * freedom / scipy.special.chdtri(freedom, 1 - _SHARED_P_VALUE)
    hidden = max((highest - freedom) / per_variance - shared, 0)
    return Pipetting(math.sqrt(shared), min(math.sqrt(hidden), MOST_HIDDEN_CV))


def _pipetted(one: Replicate, cv: float) -> Replicate:
    return one._replace(variance=lambda truths: one.variance(truths) + (cv * truths) ** 2)


def _are_apart(one: OpenEstimate, other: OpenEstimate) -> bool:
    return any(
        lower.high is not None and upper.low > (1 + DISAGREE_CV) * lower.high
        for lower, upper in ((one, other), (other, one))
    )


def _disagree(scatter: RandomEffects) -> bool:
    return scatter.p_value < DISAGREE_P_VALUE and scatter.spread > DISAGREE_CV * scatter.mean


def _variances(replicates: list[Replicate], truths: Floats, ceiling: float) -> Floats:
    """(replicates, truths): the parts that are independent, and so average out."""
    inside = np.clip(truths, 1e-12, ceiling - 1e-12)
    whole = np.array([one.variance(inside) for one in replicates])
    shared = np.array([[one.shared**2] for one in replicates])
    return np.asarray(np.maximum(whole - shared, whole / 10) + 1e-40)


def _weighted_mean(replicates: list[Replicate], ceiling: float) -> tuple[Floats, float, Floats]:
    """The values, their mean, and their variances at it: at their own, low counts weigh more."""
    values = np.array([(one.found.estimate or 0) - one.shortfall for one in replicates])
    mean = float(values.mean())
    for _ in range(2):
        variances = _variances(replicates, np.array([mean]), ceiling)[:, 0]
        mean = float((values / variances).sum() / (1 / variances).sum())
    return values, mean, variances


def _pooled(
    replicates: list[Replicate], level: float, hidden_cv: float, ceiling: float
) -> tuple[OpenEstimate, tuple[str, ...]]:
    values, mean, variances = _weighted_mean(replicates, ceiling)
    pooled = 1 / (1 / variances).sum()
    shared = (np.array([one.shared for one in replicates]) @ (pooled / variances)) ** 2

    def variance(truths: Floats) -> Floats:
        return np.asarray(1 / (1 / _variances(replicates, truths, ceiling)).sum(axis=0) + shared)

    counted = score_interval(mean, variance, level, ceiling)
    scatter = random_effects(values, variances)
    centre, error = min(max(scatter.mean, 0), ceiling), math.sqrt(pooled + shared)
    if not scatter.spread or not centre:
        return counted, ()

    widest = hidden_cv * centre + (scatter.spread if _disagree(scatter) else 0)
    most = two_sided(level) * (math.hypot(error, widest / scatter.spread * scatter.between) - error)
    wider, high = min(scatter.widening(error, level), most), counted.high or 0
    if counted.low:  # errors of volume multiply
        moved, factor = centre / mean, math.exp(wider / centre)
        low, high = moved * counted.low / factor, moved * high * factor
    else:
        low, high = 0, high + max(centre - mean, 0) + wider
    found = OpenEstimate(estimate=centre, low=low, high=min(high, ceiling))
    if not _disagree(scatter):
        return found, ()
    furthest = np.argmax((values - mean) ** 2 / np.maximum(variances - pooled, 1e-40))
    suspects = [replicates[furthest]] if replicates[2:] else replicates
    return found, tuple(one.panel for one in suspects)


def _spanning(estimate: float | None, intervals: list[OpenEstimate]) -> OpenEstimate:
    highs = [one.high for one in intervals if one.high is not None]
    high = max(highs) if len(highs) == len(intervals) else None
    return OpenEstimate(estimate=estimate, low=min(one.low for one in intervals), high=high)
