"""Fit the plain model, and add to it what the checks show: links, directions, bubbles or spill."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from wellstat.contamination import flags, tuning
from wellstat.contamination.diagnostics import directions
from wellstat.contamination.diagnostics.checks import (
    Pair,
    Residuals,
    misfit,
    odd_pairs,
    residuals_of,
    with_links,
)
from wellstat.contamination.diagnostics.partial_leaks import Passing, passing_all
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.estimators.efficient import solve
from wellstat.contamination.estimators.estimates import Solution
from wellstat.contamination.estimators.moments import BLANK_SPOTS, BUBBLES
from wellstat.contamination.estimators.propagation import extras_of
from wellstat.contamination.options import FitOptions
from wellstat.contamination.results import Directions
from wellstat.schema import Estimate, Flag
from wellstat.work import Work


class Fitted(NamedTuple):
    """The model of one chip, or of panels that share it."""

    datasets: list[ChipData]
    solution: Solution
    rate: Estimate | None  # as fitted; None where the wells cannot tell it
    flags: list[Flag]  # those that need no channel's name
    spill: dict[int, Estimate]  # by slot, where there is a sign of it
    passing: Passing
    by_direction: Directions | None
    linked: list[Pair]
    exclusive: list[Pair]


class _Attempt(NamedTuple):
    datasets: list[ChipData]
    solution: Solution
    left: Residuals
    left_alone: Residuals  # as if it were not one among many


def fit_model(datasets: list[ChipData], options: FitOptions, work: Work, among: int = 1) -> Fitted:
    """A chip that is one `among` many panels needs more evidence of a fault.

    Links are looked for on a single chip alone, since each panel has targets of its own.
    """
    bounds, is_single = pairwise(1 - 0.3 ** np.arange(12)), len(datasets) == 1

    def plainly_spills(solution: Solution) -> bool:
        if solution.rate.estimate > tuning.TREE_LIKE * datasets[0].grid.critical_rate:
            return False
        left = residuals_of(solution, None, among)
        return left.beyond_for_spill > tuning.PLAIN_SPILL + max(left.beyond_for_bubbles, 0)

    def attempt(models: list[ChipData], **how: Any) -> _Attempt:
        solution = solve(models, options.level, options.seed, work.part(*next(bounds)), **how)
        own = solution.fitted(solution.stacks[0]).panel(0) if is_single else None
        left = residuals_of(solution, own, among)
        return _Attempt(
            models, solution, left, residuals_of(solution, own, 1) if among > 1 else left
        )

    fit = attempt(datasets, is_hopeless=plainly_spills)
    if not fit.solution.settled and plainly_spills(fit.solution):
        fit = attempt(_with_spill(datasets))

    linked = odd_pairs(fit.datasets[0], fit.left)[0] if is_single and fit.solution.settled else []
    if linked:
        fit = attempt([with_links(fit.datasets[0], linked, fit.solution.rate.estimate)])

    differ = fit.solution.settled and fit.left.directions_differ
    cause = directions.other_cause(fit.datasets, fit.solution.rate.estimate) if differ else None
    is_directional = differ and not cause
    for _ in range(3):  # the proportions settle in one step, unless rates are high
        if is_directional and fit.solution.settled and fit.left.directions_differ:
            fit = attempt(directions.with_directions(fit.datasets, fit.solution))

    while not cause and (extra := _with_an_extra(fit)):
        richer, is_shown = extra
        other = attempt(richer, roughly=not is_shown)
        if not _is_worth_having(other, fit, options.level):
            break
        if not is_shown or _is_implausible(other, fit, options.level):
            hinted = other.solution if other.solution.settled else None
            fit = fit._replace(solution=fit.solution._replace(hinted=hinted))
            break
        fit = other
    if fit.solution.settled and not differ:
        cause = directions.wrong_offset(fit.datasets, fit.solution, among)
    return _checked(fit, [cause] if cause else [], is_directional, linked, options.level)


def _with_an_extra(fit: _Attempt) -> tuple[list[ChipData], bool] | None:
    """The model with bubbles or spill, and whether the chip shows that or only hints at it.

    Bubbles also look a little like spill, so the one with the better evidence comes first.
    """
    first, rate = fit.datasets[0], fit.solution.rate
    if rate.estimate > tuning.LARGE_CLUSTERS * first.grid.critical_rate:
        return None
    has_spill = any(data.spill for data in fit.datasets)
    for_spill = -np.inf if has_spill else fit.left_alone.beyond_for_spill
    for_bubbles = -np.inf if first.bubbles else fit.left_alone.beyond_for_bubbles
    # Small panels show bubbles poorly, and a plate's faint leak may well be one on each.
    is_faint = len(fit.datasets) > 1 and 0 < rate.low < tuning.FAINT_LEAK * rate.estimate
    if max(for_bubbles + is_faint * tuning.SHORT_OF_SHOWN, for_spill) < -tuning.SHORT_OF_SHOWN:
        return None
    if for_bubbles > for_spill or for_spill < -tuning.SHORT_OF_SHOWN:
        with_bubbles = [replace(data, bubbles=True) for data in fit.datasets]
        return with_bubbles, fit.left.beyond_for_bubbles > 0
    return _with_spill(fit.datasets), fit.left.beyond_for_spill > 0


def _with_spill(datasets: list[ChipData]) -> list[ChipData]:
    return [replace(data, spill=len(data.channels) > 1) for data in datasets]


def _is_worth_having(richer: _Attempt, fit: _Attempt, level: float) -> bool:
    """A large chip shows the slightest departure from the model, so an extra must also matter."""
    fitted = extras_of(richer.solution, level)
    added = [extra for extra in fitted if extra not in fit.solution.free]
    if added == [BUBBLES]:
        # Among few positives, bubbles hardly show, and chance alone would suggest a great many.
        is_clear = fit.left.score[BLANK_SPOTS] > tuning.CLEAR_MISFIT_SCORE
        most = 1 if is_clear else tuning.PLAUSIBLE_BUBBLES
        return tuning.NEGLIGIBLE_BUBBLES < fitted[BUBBLES].estimate < most
    least = max(tuning.NEGLIGIBLE_SPILL, tuning.MISFIT_SHARE_OF_RATE * fit.solution.rate.estimate)
    return any(fitted[extra].estimate > least for extra in added)


def _is_implausible(richer: _Attempt, fit: _Attempt, level: float) -> bool:
    """Spill hardly shows on a full chip. Where chance suggests it there, the fit finds a great
    deal of it, or cannot say how much."""
    spill = [one for extra, one in extras_of(richer.solution, level).items() if extra != BUBBLES]
    is_new = richer.datasets[0].bubbles == fit.datasets[0].bubbles
    if not is_new or fit.left.beyond_for_spill > tuning.SHORT_OF_SHOWN:
        return False
    is_large = any(one.estimate > tuning.PLAUSIBLE_SPILL for one in spill)
    return is_large or not any(one.low for one in spill)


def _checked(
    fit: _Attempt, found: list[Flag], is_directional: bool, linked: list[Pair], level: float
) -> Fitted:
    """The rate, unless the wells cannot tell it, and the flags that cast doubt on it."""
    datasets, solution, left, _ = fit
    rate, critical = solution.rate, min(data.grid.critical_rate for data in datasets)

    def without_a_rate(*why: Flag) -> Fitted:
        return Fitted(datasets, solution, None, list(why), {}, Passing(), None, linked, [])

    if rate.high >= critical and rate.low == 0:
        return without_a_rate(flags.TOO_FEW_WELLS)
    if rate.estimate >= critical:
        return without_a_rate(flags.NEAR_CRITICAL, flags.SUPERCRITICAL)
    if not solution.settled:
        return without_a_rate(flags.UNMATCHED)
    if may_be_critical(rate, critical):
        rate = rate.model_copy(update={"high": 1.0})
    is_high = rate.estimate > tuning.HIGH_SHARE_OF_CRITICAL * critical
    if is_high and rate.high > tuning.NEAR_SHARE_OF_CRITICAL * critical:
        found.insert(0, flags.NEAR_CRITICAL)
    by_direction = None
    if is_directional and rate.low > 0:
        by_direction = directions.directions_of(datasets, solution, level)
        found.append(flags.directional_leak(by_direction))
    elif is_directional and not solution.free:  # one direction must disagree, which no leak does
        found.append(flags.DIRECTIONAL)
    wrong = misfit(left, sum(data.grid.wells for data in datasets))
    has_cause = any(flag.code in flags.UNRELIABLE for flag in found)
    if wrong and not (has_cause and wrong is flags.SECOND_NEIGHBOURS):
        found.append(wrong)

    extras = extras_of(solution, level)
    if bubbles := extras.pop(BUBBLES, None):
        wells_in_one = 1 + (6 if datasets[0].grid.hexagonal else 8)
        found.append(flags.hidden_bubbles(bubbles.estimate * wells_in_one))
    spill = {extra - 1: chance for extra, chance in extras.items()}
    # All channels are allowed spill once one shows it, but not all need show it themselves.
    shown = {slot: chance for slot, chance in spill.items() if chance.low > 0}
    shown = shown or {slot: chance for slot, chance in spill.items() if chance.estimate > 0}
    exclusive = odd_pairs(datasets[0], left)[1] if len(datasets) == 1 else []
    passing = passing_all(datasets, rate, spill, level)
    return Fitted(datasets, solution, rate, found, shown, passing, by_direction, linked, exclusive)


def may_be_critical(rate: Estimate, critical: float) -> bool:
    """The model ends at the critical rate, and just short of it upper limits prove too low."""
    is_near = rate.estimate > tuning.NEAR_SHARE_OF_CRITICAL * critical
    reach = tuning.REACHES_TO_CRITICAL * (rate.high - rate.estimate)
    return rate.high >= critical or (is_near and rate.estimate + reach > critical)
