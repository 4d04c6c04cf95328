"""Compare the leak rates of kinds of chip, such as seals or lots."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy

from wellstat.assay.merging import RandomEffects, random_effects
from wellstat.assay.panel import Panel
from wellstat.assay.results import Group
from wellstat.contamination.diagnostics.verdict import judge
from wellstat.contamination.flags import UNRELIABLE, panels_left_out
from wellstat.contamination.options import FitOptions
from wellstat.contamination.plate import fit_plate
from wellstat.contamination.results import FitResult
from wellstat.intervals import NORMAL, standard_error, tail
from wellstat.schema import Estimate, Flag
from wellstat.work import Work

_MOST_LISTED = 8
ONE_CHIP = Flag(
    code="one_chip",
    message="At most one chip of this group has a rate of its own, so its interval and any "
    "comparison leave out the spread from chip to chip. Run three or more of each kind.",
)


class _Mean(NamedTuple):
    rate: float
    variance: float
    freedom: float  # infinite where the variance is that of counting alone


def groups_of(
    panels: Mapping[str, Panel], options: FitOptions, work: Work
) -> tuple[dict[str, Group], float | None]:
    """Each group, and the p-value against one rate for them all."""
    members: dict[str, list[Panel]] = defaultdict(list)
    for panel in panels.values():
        if panel.entry.group:
            members[panel.entry.group].append(panel)
    groups, means = {}, {}
    for index, (name, own) in enumerate(members.items()):
        part = work.part(index / len(members), (index + 1) / len(members))
        groups[name], mean = _group(own, options, part)
        if mean:
            means[name] = mean
    if len(means) < 2:
        return groups, None
    first, *others = means
    for name in others:
        difference = _difference(means[name], means[first], options.level)
        update = {"compared_with": first, "difference": difference}
        groups[name] = groups[name].model_copy(update=update)
    return groups, _welch_p_value(list(means.values()))


def comparison(groups: Mapping[str, Group], p_value: float, level: float) -> str:
    """The answer in a sentence."""
    rates = [
        f"{name} {100 * rate.estimate:.2f}%"
        for name, group in groups.items()
        if (rate := group.contamination.rate) and group.verdict != "unreliable"
    ]
    more = " and others" if rates[_MOST_LISTED:] else ""
    finding = "leak at different rates" if p_value < 1 - level else "do not clearly differ"
    return f"The groups {finding} (p = {p_value:.2g}): {', '.join(rates[:_MOST_LISTED])}{more}."


def _group(panels: list[Panel], options: FitOptions, work: Work) -> tuple[Group, _Mean | None]:
    """Pooled as a plate, which also suits panels too small for a rate of their own."""
    plain = FitOptions(level=options.level, seed=options.seed, max_rate=options.max_rate)
    plate = fit_plate({one.name: one.chip for one in panels}, plain, work)
    unreliable = [name for name, fit in plate.panels.items() if fit.verdict == "unreliable"]
    fits = [fit for name, fit in plate.panels.items() if name not in unreliable]
    scatter, leaks = _scatter(fits, options.level), plate.contamination
    rate, mean = leaks.rate, None
    if rate:
        # A plate sets aside chips that differ from the rest. Here they are part of the answer.
        differ = any(flag.code == "panels_disagree" for flag in plate.flags)
        rate, mean = _with_spread(rate, scatter, differ, options.level)
        if differ and scatter:
            leaks = leaks.model_copy(update=_over_all_chips(fits))
    flags = [one for one in plate.flags if one.code not in ("panels_disagree", "panels_left_out")]
    flags += [panels_left_out(unreliable)] if unreliable else []
    flags += [ONE_CHIP] if rate and not scatter else []

    verdict, summary = judge(rate, flags, UNRELIABLE, options)
    if not fits:
        verdict, summary = plate.verdict, plate.summary
    elif verdict == "pass" and (unreliable or plate.verdict != "pass"):
        verdict, summary = "inconclusive", f"{summary} But that does not hold for every chip."
    group = Group(
        verdict=verdict,
        summary=summary,
        contamination=leaks.model_copy(update={"rate": rate}),
        flags=flags,
        panels=[one.name for one in panels],
        spread=scatter.spread if scatter else None,
    )
    return group, None if verdict == "unreliable" else mean


def _over_all_chips(fits: list[FitResult]) -> dict[str, object]:
    """The sum of the chips' affected wells, and their least p-value by Bonferroni's rule."""
    p_values = [p for fit in fits if (p := fit.contamination.p_value) is not None]
    wells = [dict(own) for fit in fits if (own := fit.contamination.affected_wells)]
    total = Estimate(**{end: sum(one[end] for one in wells) for end in Estimate.model_fields})
    return {"affected_wells": total, "p_value": min(len(fits) * min(p_values, default=1), 1)}


def _with_spread(
    pooled: Estimate, scatter: RandomEffects | None, differ: bool, level: float
) -> tuple[Estimate, _Mean]:
    error = standard_error(pooled, level)
    if not scatter or not scatter.spread:
        return pooled, _Mean(pooled.estimate, error**2, math.inf)
    rate = max(scatter.mean, 0) if differ else pooled.estimate
    wider, moved = scatter.widening(error, level), rate - pooled.estimate
    low, high = max(pooled.low + moved - wider, 0), min(pooled.high + moved + wider, 1)
    mean = _Mean(rate, max(scatter.error, error) ** 2, scatter.freedom)
    return Estimate(estimate=rate, low=low, high=high), mean


def _scatter(fits: list[FitResult], level: float) -> RandomEffects | None:
    rates, variances = [], []
    for fit in fits:
        if (rate := fit.contamination.rate) and rate.high < 1:
            error = standard_error(rate, level)
            # Estimates stop at 0. The p-value says how far below it this one would have gone.
            below = -NORMAL.inv_cdf(min(max(fit.contamination.p_value or 0, 0.5), 0.99)) * error
            rates.append(rate.estimate or below)
            variances.append(error**2)
    return random_effects(np.array(rates), np.array(variances)) if len(rates) > 1 else None


def _difference(one: _Mean, other: _Mean, level: float) -> Estimate:
    """Welch's interval."""
    variance = one.variance + other.variance
    doubt = sum((mean.variance / variance) ** 2 / mean.freedom for mean in (one, other))
    reach = scipy.special.stdtrit(1 / max(doubt, 1e-9), (1 + level) / 2) * math.sqrt(variance)
    difference = one.rate - other.rate
    return Estimate(estimate=difference, low=difference - reach, high=difference + reach)


def _welch_p_value(means: list[_Mean]) -> float:
    """Welch's analysis of variance, which for two groups agrees with the interval."""
    (rates, variances, freedom), groups = np.array(means).T, len(means)
    shares = 1 / variances / (1 / variances).sum()
    doubt = max(((1 - shares) ** 2 / freedom).sum(), 1e-9) / (groups**2 - 1)
    between = ((rates - shares @ rates) ** 2 / variances).sum() / (groups - 1)
    statistic = between / (1 + 2 * (groups - 2) * doubt)
    return max(float(scipy.special.fdtrc(groups - 1, 1 / (3 * doubt), statistic)), tail(math.inf))
