"""The method of simulated moments, for one chip or for panels that share a rate.

For any rate, one seeding matches a chip's colours, and one spill its pairs in each channel. That
leaves a search along one line, for the rate at which the simulated chips' neighbours agree as often
as the real chip's do.
"""

from collections.abc import Callable

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.estimators.auxiliary_moments import auxiliary_weights
from wellstat.contamination.estimators.closed_forms import seeding_chances
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.estimators.estimates import Solution, Stack
from wellstat.contamination.estimators.matching import Points, runs_needed, simulate_at
from wellstat.contamination.estimators.moment_condition import MomentCondition
from wellstat.contamination.estimators.moments import EXTRAS, moments_of_panels
from wellstat.contamination.estimators.nodes import covers, rates_to_simulate, spans
from wellstat.contamination.estimators.rough import rough_condition
from wellstat.contamination.estimators.simulated_moments import SimulatedMoments, summed
from wellstat.contamination.lattice.bitgrid import Floats
from wellstat.schema import Estimate
from wellstat.work import Work

_MAX_ROUNDS = 9
_MOST_IN_A_STACK = 64  # more would spill out of the processor's cache


def solve(
    datasets: list[ChipData],
    level: float,
    seed: int,
    work: Work,
    is_hopeless: Callable[[Solution], bool] | None = None,
    roughly: bool = False,
) -> Solution:
    """`is_hopeless` may end the search unsettled, where the model is plainly the wrong one.

    `roughly` ends it after one short round, which is enough to widen an interval.
    """
    critical, count = min(data.grid.critical_rate for data in datasets), len(datasets)
    free = sorted({extra for data in datasets for extra in data.extras})
    condition = rough = rough_condition(datasets, critical)
    rates = rates_to_simulate(condition, level, tuning.ROUGH_ERROR, count)
    # A round with a fifth of the runs finds the place, unless the closed forms already have.
    is_tree_like = condition.estimate() < tuning.TREE_LIKE * critical
    final = is_tree_like and not free and spans(rates, condition, level, count)
    found = None
    for attempt in range(_MAX_ROUNDS):
        stage = work.part(1 - 0.4**attempt, 1 - 0.4 ** (attempt + 1))
        stacks, matched = _round(datasets, found, condition.estimate(), rates, final, seed, stage)
        simulated = summed([stack.own for stack in stacks])
        total = simulated.freed(free)
        by_neighbours = total.condition(critical)
        weights = auxiliary_weights(total, by_neighbours)
        condition = _with_no_negative_spill(total.with_leak(weights), free, critical)
        low, high = condition.interval(level)
        rate = Estimate(estimate=condition.estimate(), low=low, high=high)
        matched = matched and _extras_match(total, free, rate.estimate)
        settled = matched and covers(rates, low, high) and spans(rates, condition, level, count)
        # Once one cluster holds most wells, triangles cancel the pairs, so pairs alone are tested.
        p_value = (rough if low > 0.5 * critical else by_neighbours).p_value()
        is_subcritical = (settled or roughly) and rate.estimate < critical
        found = Solution(
            rate, p_value, is_subcritical, condition, stacks, simulated, total, free, weights
        )
        if (
            roughly
            or (settled and final)
            or (low >= critical and rates[-1] == critical and attempt)
        ):
            break
        if final and is_hopeless and is_hopeless(found):
            return found._replace(settled=False)
        # The extras are all but linear, so one step from anywhere comes near enough.
        is_near = matched or (bool(free) and is_tree_like)
        final = (is_near and covers(rates, rate.estimate, rate.estimate)) or attempt > 3
        margin = 0 if matched else tuning.ROUGH_ERROR / 3
        rates = rates_to_simulate(condition, level, margin, count)
    assert found
    return found


def _with_no_negative_spill(
    total: SimulatedMoments, free: list[int], critical: float
) -> MomentCondition:
    """A rate is also ruled out where it alone gives a channel more pairs than the chip has.

    That bounds it on a chip with too few wells of several channels to say more.
    """
    condition, spills = total.condition(critical), [EXTRAS.start + one for one in free if one]
    if not spills:
        return condition
    errors = np.sqrt(total.variance[:, spills].max(axis=0)) + 1e-12
    scores = (total.at(total.gap[:, spills], condition.rates) / errors).min(axis=1)
    beyond = np.minimum(scores - min(scores[0], 0) + tuning.NEGATIVE_SPILL_SCORE, 0)
    return condition._replace(gap=condition.gap + beyond * np.sqrt(condition.variance + 1))


def _extras_match(total: SimulatedMoments, free: list[int], rate: float) -> bool:
    if not free:
        return True
    fitted, simulated, variance = (
        total.at(values, rate)[free]
        for values in (total.gap[:, EXTRAS], total.extras, total.variance[:, EXTRAS])
    )
    allowed = 3 * np.sqrt(np.abs(variance)) + tuning.LINEAR_STEP_IN_EXTRAS * fitted.max()
    return bool((np.abs(np.maximum(fitted, 0) - simulated) <= allowed).all())


def _round(
    datasets: list[ChipData],
    earlier: Solution | None,
    estimate: float,
    rates: Floats,
    final: bool,
    seed: int,
    work: Work,
) -> tuple[list[Stack], bool]:
    with_estimate = np.append(rates, estimate)
    extras = np.zeros((len(with_estimate), EXTRAS.stop - EXTRAS.start))
    if earlier and earlier.free:
        fitted = earlier.total.at(earlier.total.gap[:, EXTRAS], with_estimate)
        extras[:, earlier.free] = np.clip(fitted[:, earlier.free], 0, 0.9)
    stacks, all_matched, groups = [], True, _stackable(datasets)
    for index, members in enumerate(groups):
        panels = [datasets[member] for member in members]
        chances = _guess(
            panels, earlier.stacks[index].own if earlier else None, with_estimate, extras
        )
        moments = moments_of_panels(panels, estimate, panels[0].seeding(chances[-1]))
        runs = max(runs_needed(panels[0], moments[0]) // len(datasets), tuning.MIN_RUNS)
        if panels[0].spill and len(datasets) == 1:  # each run costs twice as much
            runs = max(runs // 2, tuning.MIN_RUNS_WITH_SPILL)
        share = work.part(index / len(groups), (index + 1) / len(groups))
        points = Points(rates, chances[:-1], extras[:-1])
        own, matched = simulate_at(
            panels, moments, points, runs // (1 if final else 5), seed, share
        )
        stacks.append(Stack(members, panels, own))
        all_matched &= matched
    return stacks, all_matched


def _stackable(datasets: list[ChipData]) -> list[list[int]]:
    """The places of panels whose moments have one shape."""
    groups: dict[object, list[int]] = {}
    for index, data in enumerate(datasets):
        model = data.grid.hexagonal, data.species.tobytes(), data.compares_nearby
        groups.setdefault(
            model if data.grid.wells < tuning.LARGEST_SMALL_PANEL else index, []
        ).append(index)
    return [
        group[start : start + _MOST_IN_A_STACK]
        for group in groups.values()
        for start in range(0, len(group), _MOST_IN_A_STACK)
    ]


def _guess(
    panels: list[ChipData], earlier: SimulatedMoments | None, rates: Floats, extras: Floats
) -> Floats:
    """(rates, panels, species): the closed form, times the factor by which the last simulations
    found it off."""
    tiny = np.array([[0.1 / data.grid.wells] for data in panels])
    every = rates if earlier is None else np.append(rates, earlier.rates)
    closed = seeding_chances(panels, every) + tiny
    chances, was = closed[: len(rates)], closed[len(rates) :]
    if earlier is not None:
        channels, within = len(panels[0].channels), np.minimum(rates, earlier.rates[-1])
        columns = slice(-channels - chances.shape[2], -channels)
        off = np.log(np.clip(earlier.gap[..., columns], was / 5, 1) / was)
        # More spill means fewer seeds, as a share of what there was.
        step = (extras - earlier.at(earlier.extras, within))[:, None, None]
        moved = (step @ earlier.at(earlier.slopes[..., columns] / was[:, :, None], within))[:, :, 0]
        chances *= np.exp(earlier.at(off, within) - np.clip(moved, -1, 1))
    return np.asarray(np.minimum(chances, 1 - tiny))
