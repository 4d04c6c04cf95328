"""What would settle an inconclusive verdict."""

import numpy as np

from wellstat.contamination.options import FitOptions
from wellstat.contamination.planning import Design, walls_per_well, wells_needed
from wellstat.contamination.planning_schema import MAX_PLANNED_RATE
from wellstat.contamination.results import FitResult, Judged

CHANCE = 0.9
GOOD_SEEDING = 0.2  # within a quarter of the fewest wells, for one to four dyes
_HOPELESS = 1000  # times the wells that were run
# These say what helps.
_OTHER_CAUSES = {"poor_separation", "prior_sensitive", "near_critical", "local_leak", "spill"}


def with_advice(result: Judged, fits: list[FitResult], options: FitOptions) -> str:
    """The result's summary. `fits` are the panels behind its rate."""
    fits = [one for one in fits if one.wells.lattice] if result.verdict == "inconclusive" else []
    rate = result.contamination.rate
    if (
        not fits
        or (rate and not rate.low <= options.max_rate <= rate.high)  # then wells are not the cause
        or options.max_rate > MAX_PLANNED_RATE
        or any(flag.code in _OTHER_CAUSES for flag in result.flags)
    ):
        return result.summary
    fits.sort(key=lambda fit: sum(one.positive for one in fit.channels.values()))
    typical, wells = fits[len(fits) // 2], sum(one.wells.valid for one in fits)
    seeding = [one.seeding_probability.estimate or 0 for one in typical.channels.values()]
    shape, dyes = typical.wells, max(sum(0 < one < 1 for one in seeding), 1)
    share = max(shape.valid, 1) / (shape.rows * shape.columns)
    # Invalid wells mostly lie together, at edges and in bubbles, and cost the rest few walls.
    walls = walls_per_well(str(shape.lattice), shape.rows, shape.columns, 1) * share**0.5
    design = Design(walls, seeding, 0, options.max_rate, options.level)

    needed = wells_needed(design, CHANCE)
    supposing = "If no wall leaks"
    if rate and rate.estimate and (rate.low or (needed and needed <= wells)):
        design = design._replace(rate=rate.estimate)
        needed = wells_needed(design, CHANCE)
        percent = np.format_float_positional(100 * rate.estimate, 2, fractional=False, trim="-")
        supposing = f"If the rate is {percent}%"

    ways = []
    if needed and needed < _HOPELESS * wells:
        ways.append(f"about {max(needed, 2 * wells):,} such wells, on one chip or as a plate")
    more = max(dyes, 2)
    better = wells_needed(design._replace(seeding=[GOOD_SEEDING] * more), CHANCE)
    if better and better < min((needed or np.inf) / 2, _HOPELESS * wells):
        ways.append(
            f"{better:,} wells with {more} dyes, each positive in {GOOD_SEEDING:.0%} of them"
        )
    if ways:
        means = ", or by ".join(ways)
        return f"{result.summary} {supposing}, it would be settled 9 times in 10 by {means}."
    if design.rate:
        return f"{result.summary} {supposing}, that is too near the limit for more wells to settle."
    return result.summary
