"""A panel's result in the light of its plate."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from wellstat.chip import Chip
from wellstat.contamination import flags, tuning
from wellstat.contamination.analysis import Analysis, with_model
from wellstat.contamination.estimators.moment_condition import MomentCondition
from wellstat.contamination.estimators.propagation import estimates_of
from wellstat.contamination.options import FitOptions
from wellstat.contamination.outcome import result_of
from wellstat.contamination.plates.comparison import Comparison
from wellstat.contamination.plates.pooling import Pool
from wellstat.contamination.reported import lowest
from wellstat.contamination.results import FitResult
from wellstat.contamination.selection import Fitted, may_be_critical
from wellstat.intervals import two_sided
from wellstat.schema import Estimate


def judged_among(analysis: Analysis, panels: int, of_plate: float, level: float) -> Analysis:
    """With a lower limit that knows how many panels there are. See `_lower_limit`."""
    if analysis.solution is None or analysis.rate is None:
        return analysis
    low = _lower_limit(analysis.solution.condition, analysis.rate.low, panels, of_plate, level)
    return replace(analysis, own_rate=analysis.rate.model_copy(update={"low": low}))


def _lower_limit(
    own: MomentCondition, low: float, panels: int, of_plate: float, level: float
) -> float:
    """Of many sound panels, some look leaky by chance. So a lower limit above the plate's own
    must hold for all panels at once, by Bonferroni's rule."""
    if low <= of_plate or panels < 2:
        return low
    return max(own.interval(1 - (1 - level) / panels)[0], of_plate)


def corrected_by_plate(
    chips: Mapping[str, Chip],
    analyses: Mapping[str, Analysis],
    pool: Pool,
    comparison: Comparison,
    count: int,
    options: FitOptions,
) -> dict[str, FitResult]:
    """The results of the panels that the plate's model serves. Each keeps a rate of its own."""
    fitted, level, results = pool.fitted, options.level, {}
    if fitted.rate is None or any(flag.code in flags.UNRELIABLE for flag in fitted.flags):
        return {}
    conditions, plates_low = pool.evidence(analyses), lowest(fitted.rate, pool.rivals)
    if fitted.solution.free:  # then no panel has more runs than the plate's few
        count *= tuning.ROUGH_TAILS
    for number, stack in enumerate(fitted.solution.stacks):
        names = [pool.names[index] for index in stack.members]
        scatter = np.full(len(names), comparison.spread)
        for place, name in enumerate(names):
            if name in comparison.suspects:  # its own rate may be the right one after all
                distance = conditions[name].estimate() - fitted.rate.estimate
                scatter[place] = math.hypot(comparison.spread, distance / two_sided(level))
        found = estimates_of(number, fitted.solution, scatter, level)
        for name, data, estimates in zip(names, stack.panels, found, strict=True):
            analysis, own = analyses[name], conditions[name]
            if not data.can_tell or name in pool.unlike or _needs_more(analysis, fitted):
                continue
            low, high = own.interval(level)
            low = _lower_limit(own, low, count, plates_low, level)
            rate = Estimate(estimate=own.estimate(), low=low, high=high)
            if may_be_critical(rate, data.grid.critical_rate):
                rate = rate.model_copy(update={"high": 1.0})
            p_value = None if fitted.solution.free else analysis.p_value
            kept = [flag for flag in analysis.flags if flag is not flags.TOO_FEW_WELLS]
            analysis = replace(
                analysis, flags=kept, own_rate=rate, p_value=p_value or own.p_value()
            )
            analysis = with_model(chips[name], analysis, data, fitted)
            results[name] = result_of(chips[name], analysis, estimates, options, by_plate=True)
    return results


def _needs_more(panel: Analysis, plate: Fitted) -> bool:
    """Whether the panel's fit alone found what the plate's model lacks."""
    if panel.solution is None or panel.data is None:
        return False
    has_spill = any(data.spill for data in plate.datasets)
    lacks = panel.data.spill > has_spill or panel.data.bubbles > plate.datasets[0].bubbles
    return lacks or panel.is_unreliable
