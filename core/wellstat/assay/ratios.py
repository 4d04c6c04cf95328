"""A target against a reference: ratio, fraction and copy number."""

import math

from wellstat.assay.merging import score_interval
from wellstat.assay.results import Pattern
from wellstat.chip import Chip
from wellstat.contamination.results import FitResult
from wellstat.schema import OpenEstimate

# A few molecules that all carry both targets do not prove a ratio of exactly 1. The correlation
# is shrunk as if each target had this many more wells to itself, as Agresti and Coull add.
_UNSEEN_SINGLES = 2
_HANDFUL = 30  # positive wells; with more, exact limits cover under 97%


def ratio_of(target: OpenEstimate, reference: OpenEstimate, correlation: float) -> OpenEstimate:
    """From the two concentrations' own limits, so that it keeps whatever those allow for.

    This is Donner and Zou's MOVER. For symmetric limits it is Fieller's interval.
    """
    lowest_inverse = _lower_limit(reference, target, correlation)
    known = target.estimate is not None and reference.estimate
    return OpenEstimate(
        estimate=(target.estimate or 0) / (reference.estimate or 1) if known else None,
        low=_lower_limit(target, reference, correlation),
        high=1 / lowest_inverse if lowest_inverse else None,
    )


def _lower_limit(top: OpenEstimate, bottom: OpenEstimate, correlation: float) -> float:
    """The ratio at which the lower limit of top − ratio × bottom is 0."""
    if not top.low or not bottom.high:
        return 0
    if top.estimate is None or bottom.estimate is None:
        return top.low / bottom.high
    down, up = top.estimate - top.low, bottom.high - bottom.estimate
    constant, square = top.estimate**2 - down**2, bottom.estimate**2 - up**2
    half_linear = top.estimate * bottom.estimate - correlation * down * up
    lowest = constant / (half_linear + math.sqrt(max(half_linear**2 - square * constant, 0)))
    return min(lowest, top.estimate / bottom.estimate) if bottom.estimate else lowest


def with_mid_p(chip: Chip, fit: FitResult, channel: str) -> OpenEstimate:
    """A channel's copies per well. The exact limits of a handful of molecules would make a ratio
    cover 98% of the time, so the lower one becomes mid-p. With both so, it falls under 93%."""
    own, index = fit.channels[channel], chip.channels.index(channel)
    copies, is_known = own.copies_per_well, fit.covariance or not chip.lattice
    is_handful = own.positive <= min(_HANDFUL, own.valid / 20)
    if not (copies.estimate and is_handful and is_known) or channel in chip.doubtful:
        return copies
    variance = fit.covariance[index][index] if fit.covariance else 0
    molecule = max(variance / copies.estimate, 1 / own.valid)
    level = fit.provenance.options.level
    mid_p = score_interval(copies.estimate, lambda truths: truths * molecule, level)
    return copies.model_copy(update={"low": mid_p.low})


def against_reference(ratio: OpenEstimate, reference_copies: float) -> dict[str, OpenEstimate]:
    """The three fields of a `Target` that follow from its ratio."""
    estimate, high = (
        None if one is None else one / (1 + one) for one in (ratio.estimate, ratio.high)
    )
    fraction = OpenEstimate(
        estimate=estimate, low=ratio.low / (1 + ratio.low), high=1 if high is None else high
    )
    return {"ratio": ratio, "fraction": fraction, "copy_number": scaled(ratio, reference_copies)}


def correlation_of(
    chip: Chip, fit: FitResult, patterns: list[Pattern], one: str, other: str
) -> float:
    """Of two channels' concentrations, which share wells, linked molecules and the leak rate."""
    if one in chip.doubtful or other in chip.doubtful:  # wrong calls cancel in no ratio
        return 0
    if fit.covariance:
        i, j = (chip.channels.index(name) for name in (one, other))
        both, spread = fit.covariance[i][j], fit.covariance[i][i] * fit.covariance[j][j]
    else:
        wells, first, second, double = (
            sum(pattern.wells for pattern in patterns if all(map(pattern.calls.get, names)))
            for names in ((), (one,), (other,), (one, other))
        )
        both = wells * double - first * second
        spread = first * (wells - first) * second * (wells - second)
    if spread <= 0:
        return 0
    pair = fit.channels[one], fit.channels[other]
    telling = (min(own.positive, own.valid - own.positive) for own in pair)
    shrunk = math.prod(wells / (wells + _UNSEEN_SINGLES) for wells in telling)
    return max(min(both / math.sqrt(spread), 1), -1) * math.sqrt(shrunk)


def scaled(found: OpenEstimate, factor: float) -> OpenEstimate:
    estimate, high = (None if one is None else one * factor for one in (found.estimate, found.high))
    return OpenEstimate(estimate=estimate, low=found.low * factor, high=high)
