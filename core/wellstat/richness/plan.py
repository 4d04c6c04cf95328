"""What more draws would bring, and how many a target needs."""

from collections.abc import Callable
from math import ceil, log
from typing import Any, Unpack

import numpy as np

from wellstat.richness.abundance import Abundance
from wellstat.richness.flags import abundance_flags, posterior_flags
from wellstat.richness.forecast import Forecast
from wellstat.richness.given import SampleOptions, Table, one_sample
from wellstat.richness.law_fit import binned
from wellstat.richness.mixture import MixturePosterior
from wellstat.richness.plan_schema import DrawsNeeded, PlanRequest, PlanResult, Targets
from wellstat.richness.posterior import Posterior
from wellstat.richness.saturation import saturation_curve
from wellstat.richness.schema import MAX_DRAWS, Prior
from wellstat.richness.unseen import Unseen, equally_common, from_posterior
from wellstat.schema import Estimate, Flag

PLAN_CASES = 600
OUT_OF_REACH = Flag(
    code="out_of_reach",
    message=f"A target may take over {MAX_DRAWS:,} draws in all, or kinds that no sample will "
    "show. Ask for less.",
)


class PlanOptions(SampleOptions, total=False):
    kinds: int
    more_draws: int
    completeness: float
    certainty_of_all: float
    precision: float
    saturation: bool


def plan_richness(
    request: PlanRequest | Table | None = None, **options: Unpack[PlanOptions]
) -> PlanResult:
    """Say what more draws from a pool would show, or how many a target needs.

    Args:
        request: The sample so far, as for `estimate_richness`; or a `PlanRequest`.
        **options: The sample and how to read it, as for `estimate_richness`, or the pool's known
            size as `kinds`, or both. Then any of the questions: what `more_draws` would show, and
            the draws that show a share of the kinds (`completeness`), that show all with a given
            probability (`certainty_of_all`), or that bring half the interval to a share of the
            median (`precision`). `saturation=False` leaves out the saturation curve.

    Returns:
        The plan, whose draws are in addition to those made. It prints as a summary, and `plot()`
        draws its saturation curve.

    Raises:
        InputError: The sample or an option cannot be used, or the table has several samples.

    Example:
        >>> plan = plan_richness(draws=384, distinct=250, completeness=0.95)
        >>> plan.draws_for_completeness.estimate
        849
    """
    if not isinstance(request, PlanRequest):
        options.setdefault("saturation", True)
    request = one_sample(PlanRequest, request, options)
    abundance, (draws, distinct) = request.assumed_abundance, request.totals
    plan = _plan_equal if abundance == "equal" else _plan_unequal
    answers, unseen, flags = plan(request)
    if request.more_draws is not None:
        answers |= _outlook(request, request.more_draws, unseen(request.more_draws))
    if request.saturation:
        answers["saturation"] = saturation_curve(request, unseen)
    if counts := request.frequencies:
        flags += abundance_flags(Abundance(counts).equal_abundance_p_value(), abundance)
    return PlanResult(
        draws=draws,
        distinct=distinct,
        abundance=abundance,
        model="equal_abundance" if abundance == "equal" else "unequal_abundance",
        level=request.level,
        asked=Targets(**{name: getattr(request, name) for name in Targets.model_fields}),
        flags=flags,
        **answers,
    )


# The draws that the targets need, the unseen kinds as more draws would meet them, and flags.
Plan = tuple[dict[str, Any], Callable[[int], Unseen], list[Flag]]


def _plan_equal(request: PlanRequest) -> Plan:
    draws, distinct = request.totals
    if request.kinds:
        sizes, bounded, flags = [request.kinds] * 3, True, []
        cases = equally_common([request.kinds], distinct)
    else:
        posterior = Posterior(draws, distinct, request.prior)
        low, high = posterior.interval(request.level)
        bounded = posterior.has_upper_limit
        sizes = [low, posterior.quantile(0.5), high] if bounded else [low]
        cases = from_posterior(posterior, distinct)
        flags = posterior_flags(request, posterior)

    answers: dict[str, Any] = {}
    if request.completeness:
        answers["draws_for_completeness"] = _for_completeness(sizes, distinct, request.completeness)
    if (certainty := request.certainty_of_all) and bounded:
        answers["draws_to_see_all"] = _bisect(lambda more: cases.chance_of_all(more) >= certainty)
    if request.precision:
        needed = [_for_precision(request, size, request.precision) for size in sizes]
        answers["draws_for_precision"] = _draws_needed(needed)
        if None in needed:
            flags.append(OUT_OF_REACH)
    return answers, lambda _: cases, flags


def _plan_unequal(request: PlanRequest) -> Plan:
    draws, distinct = request.totals
    prior = Prior(min=request.kinds, max=request.kinds) if request.kinds else request.prior
    found, level = binned(request.frequencies), request.level
    posterior = MixturePosterior(found, prior, level)
    flags = [] if request.kinds else posterior_flags(request, posterior)
    bounded, low = posterior.has_upper_limit, (1 - level) / 2
    levels = [low, 0.5, (1 + level) / 2] if bounded else [low]
    forecast = Forecast(posterior.typical_cases(PLAN_CASES), distinct, draws - int(found[0]))
    most = MAX_DRAWS - draws

    answers: dict[str, Any] = {}
    needs: list[int | None] = []
    if request.completeness:
        by_case = forecast.draws_for_completeness(request.completeness, most)
        ends = np.quantile(by_case, levels, method="inverted_cdf")
        needs += [ceil(more) if more <= most else None for more in ends]
        answers["draws_for_completeness"] = _draws_needed(needs)
    if (certainty := request.certainty_of_all) and bounded:
        more = _bisect(lambda m: m > most or forecast.unseen(m).chance_of_all(m) >= certainty)
        needs.append(more if more <= most else None)
        answers["draws_to_see_all"] = needs[-1]
    if target := request.precision:
        needed = [
            forecast.near(at).draws_for_precision(target, found, level, most) for at in levels
        ]
        answers["draws_for_precision"] = _draws_needed(needed)
        needs += needed
    if None in needs:
        flags.append(OUT_OF_REACH)
    return answers, forecast.unseen, flags


def _outlook(request: PlanRequest, more: int, cases: Unseen) -> dict[str, Estimate]:
    """Means over the cases, and intervals for what will really be found."""
    distinct, steps = request.totals[1], 2**50

    def new_kinds(level: float) -> int:
        return _bisect(lambda new: cases.chance_of_at_most(new, more) >= level)

    def completeness(level: float) -> float:
        def reached(step: int) -> bool:
            new = step / steps * (cases.kinds + distinct) - distinct
            return step >= steps or cases.chance_of_at_most(new, more) >= level

        return _bisect(reached) / steps

    def estimate(means: np.ndarray, quantile: Callable[[float], float]) -> Estimate:
        mean = float(cases.weights @ means)
        low, high = quantile((1 - request.level) / 2), quantile((1 + request.level) / 2)
        return Estimate(estimate=mean, low=min(low, mean), high=max(high, mean))

    new = cases.expected_new(more)
    return {
        "new_kinds": estimate(new, new_kinds),
        "completeness": estimate((distinct + new) / (distinct + cases.kinds), completeness),
    }


def _for_completeness(sizes: list[int], distinct: int, target: float) -> DrawsNeeded:
    """The draws after which each pool is expected to have shown that share of its kinds."""
    pools = equally_common(sizes, distinct)
    needed: list[int | None] = []
    for unseen, log_missed in zip(pools.kinds, pools.log_missed(1), strict=True):
        allowed = (1 - target) * (unseen + distinct)
        needed.append(ceil(log(allowed / unseen) / log_missed) if unseen > allowed else 0)
    return _draws_needed(needed)


def _for_precision(request: PlanRequest, size: int, target: float) -> int | None:
    """The draws after which a typical sample from a pool of this size is precise enough."""
    draws, distinct = request.totals
    pool = equally_common([size], distinct)

    def enough(more: int) -> bool:
        if draws + more > MAX_DRAWS:
            return True
        seen = distinct + round(pool.expected_new(more)[0])
        if seen >= draws + more:
            return False
        posterior = Posterior(draws + more, seen, Prior())
        low, high = posterior.interval(request.level)
        return (high - low) / 2 <= target * posterior.quantile(0.5)

    more = _bisect(enough)
    return more if draws + more <= MAX_DRAWS else None


def _draws_needed(needed: list[int | None]) -> DrawsNeeded:
    """From the needs of a small, a central and a large pool, or of a lower bound alone."""
    if len(needed) == 1:
        return DrawsNeeded(estimate=None, low=needed[0], high=None)
    known = [draws for draws in needed if draws is not None]
    high = None if None in needed else max(known)
    return DrawsNeeded(estimate=needed[1], low=min(known, default=None), high=high)


def _bisect(holds: Callable[[int], bool]) -> int:
    """The whole number from which on a condition holds, however large."""
    fails, passes = -1, 0
    while not holds(passes):
        fails, passes = passes, 256 * passes + 1
    while passes - fails > max(1, passes >> 50):
        middle = (fails + passes) // 2
        fails, passes = (fails, middle) if holds(middle) else (middle, passes)
    return passes
