"""From the fitted rate to the one that is reported, for a chip, a panel or a plate."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from wellstat.contamination import tuning
from wellstat.contamination.diagnostics.partial_leaks import Passing
from wellstat.contamination.diagnostics.verdict import affected_wells
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.lattice.counting import WELLS
from wellstat.contamination.local_leaks import mean_rate
from wellstat.contamination.results import Contamination, Region
from wellstat.schema import Estimate, Flag


class Rival(NamedTuple):
    """What is left of the evidence for a leak, if a fault that the wells only hint at is real."""

    low: float
    p_value: float
    flag: Flag | None = None


def lowest(rate: Estimate, rivals: Sequence[Rival]) -> float:
    return min([rate.low, *(rival.low for rival in rivals)])


def contamination_of(
    fitted: Estimate | None,
    p_value: float | None,
    datasets: list[ChipData],
    rivals: Sequence[Rival],
    passing: Passing,
    regions: Sequence[tuple[Region, int]],
    walls: int,
) -> Contamination:
    """`fitted` is the rate of the used wells. `walls` includes those of the regions."""
    if p_value is not None:
        p_value = max([p_value, *(rival.p_value for rival in rivals)])
    if any(region.rate.low for region, _ in regions):
        p_value = min(p_value or 1, len(datasets) * tuning.REGION_P_VALUE)
    if fitted is None:
        return Contamination(p_value=p_value)
    if rivals:
        fitted = fitted.model_copy(update={"low": lowest(fitted, rivals)})
    if merged := sum(data.merged for data in datasets):
        higher = fitted.high + merged / sum(map(_walls_that_would_show, datasets))
        fitted = fitted.model_copy(update={"high": min(higher, 1)})
    rate = passing.of(fitted)
    affected = affected_wells(rate, [data.grid for data in datasets], regions)
    if regions:
        rate = mean_rate(rate, walls, regions, datasets[0].grid.neighbour_count)
    correction = None if rate is fitted else fitted
    return Contamination(
        rate=rate, p_value=p_value, affected_wells=affected, correction_rate=correction
    )


def caveats(rate: Estimate, datasets: list[ChipData], rivals: Sequence[Rival], spills: bool) -> str:
    """For the summary of a chip that does not pass: what else its rate may hold."""
    said = ""
    for rival in rivals:
        if rival.low <= rate.low < rate.estimate / 2:
            said += (
                " Some of the evidence lies in a few small clumps, which may be dust."
                if rival.flag
                else " There is a hint of spill or small bubbles, which the interval allows for."
            )
    if any(data.merged for data in datasets):
        said += " The upper limit allows that clumps which were taken for dust are leaks."
    if all(len(data.channels) < 2 for data in datasets):
        return f"{said} With one channel, the rate may include light that spills into neighbours."
    joined_in_two = rate.estimate * math.fsum(map(_walls_for_two_channels, datasets))
    if rate.low and not spills and joined_in_two < tuning.PAIRS_AGAINST_SPILL:
        said += (
            " Few wells hold several targets, so the rate may include light that spills into "
            "neighbours."
        )
    return said


def _walls_that_would_show(data: ChipData) -> float:
    """Were they open: those with a positive well on either side."""
    blank = data.tallies[0, WELLS] / data.grid.wells
    return float(data.grid.wall_count * (1 - blank**2) + 1)


def _walls_for_two_channels(data: ChipData) -> float:
    """A leak shows in a channel only where the two wells differed."""
    differing = [2 * share * (1 - share) for share in data.shares.tolist()]
    return data.grid.wall_count * sum(one * other for one, other in combinations(differing, 2))
