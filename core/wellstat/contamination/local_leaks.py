"""The rates of the regions that leak more than the rest of a chip, and the chip's mean rate."""

import math
from collections.abc import Sequence
from dataclasses import replace

from wellstat.chip import POSITIVE, Chip
from wellstat.contamination import tuning
from wellstat.contamination.estimators.concentration import plain_share
from wellstat.contamination.estimators.data import ChipData, chip_data
from wellstat.contamination.estimators.efficient import solve
from wellstat.contamination.lattice.bitgrid import BitGrid
from wellstat.contamination.lattice.tiles import Labels
from wellstat.contamination.options import FitOptions
from wellstat.contamination.results import Region
from wellstat.schema import Estimate
from wellstat.work import Work


def regions_of(
    chip: Chip, labels: Labels, rest: ChipData, options: FitOptions, work: Work
) -> list[tuple[Region, int]]:
    """Each region and its walls, from the top of the chip down. Each is fitted as a chip."""
    from scipy import ndimage  # slow to import, and sound chips never get here

    boxes, found = ndimage.find_objects(labels), []
    for index, (rows, columns) in enumerate(boxes):
        # From an even row and column, so that the same ones are shifted.
        box = slice(rows.start & ~1, rows.stop), slice(columns.start & ~1, columns.stop)
        data = chip_data(
            rest.grid.lattice, chip.calls[:, *box] == POSITIVE, labels[box] == index + 1
        )
        rate = _rate(data, rest, options, work.part(index / len(boxes), (index + 1) / len(boxes)))
        if _may_be_dirt(data.grid):
            rate = rate.model_copy(update={"low": 0.0})
        ends = [(span.start, span.stop - 1) for span in (rows, columns)]
        region = Region(rows=ends[0], columns=ends[1], wells=data.grid.wells, rate=rate)
        found.append((region, data.grid.wall_count))
    return found


def _may_be_dirt(grid: BitGrid) -> bool:
    """A crack and a fibre give the same calls, as do a few joined wells and a large speck."""
    is_thin = grid.mean_degree < tuning.THIN_REGION * grid.neighbour_count
    return is_thin or grid.wells <= tuning.LARGEST_DIRT


def _rate(data: ChipData, rest: ChipData, options: FitOptions, work: Work) -> Estimate:
    grid, elsewhere = data.grid, rest.all_positives / max(rest.grid.wells, 1)
    # The channel that shows best how full the region is: one that is not full everywhere.
    fullest = (data.all_positives * (elsewhere < tuning.FLOODED_SHARE) + 1 - elsewhere).argmax()
    is_flooded = data.all_positives[fullest] > tuning.FLOODED_SHARE * grid.wells
    if data.can_tell and not is_flooded:
        # Its rate may vary within it, which makes the positives as uneven as loading would. But
        # where one cluster holds most wells, nearby pairs agree as well as neighbours do.
        local = bool(data.all_positives[fullest] < tuning.MOSTLY_ONE_CLUSTER * grid.wells)
        model = replace(data, local=local, spill=rest.spill and len(data.channels) > 1)
        solution = solve([model], options.level, options.seed, work)
        if solution.settled and solution.rate.high < grid.critical_rate:
            return solution.rate
        return solution.rate.model_copy(update={"high": 1.0})
    # One cluster holds nearly all. A well stays negative if it has no seed and no open wall.
    negative = plain_share(int(grid.wells - data.all_positives[fullest]), grid.wells, options.level)
    unseeded = max(1 - elsewhere[fullest], 1e-9)
    estimate, low = (
        1 - min((share or 0) / unseeded, 1) ** (1 / max(grid.mean_degree, 1))
        for share in (negative.estimate, negative.high)
    )
    return Estimate(estimate=estimate, low=min(low, grid.critical_rate), high=1)


def mean_rate(
    rest: Estimate, walls: int, regions: Sequence[tuple[Region, int]], neighbours: int
) -> Estimate:
    """Over all `walls`. The parts' reaches add as independent errors do."""
    parts = [(region.rate, own / walls) for region, own in regions]
    of_rest = 1 - sum(share for _, share in parts)
    mean = of_rest * rest.estimate + sum(share * rate.estimate for rate, share in parts)
    # The walls along an outline may belong to either side.
    outlines = tuning.OUTLINE_ERROR * sum(
        region.rate.estimate * (neighbours * region.wells - 2 * own) / walls
        for region, own in regions
    )
    # The regions that may be dirt may all be so at once.
    dirt = sum(share * rate.estimate for rate, share in parts if not rate.low)
    sure = [(rest, of_rest), *((rate, share) for rate, share in parts if rate.low)]
    below = dirt + math.hypot(
        outlines, *(share * (rate.estimate - rate.low) for rate, share in sure)
    )
    parts.append((rest, of_rest))
    above = math.hypot(outlines, *(share * (rate.high - rate.estimate) for rate, share in parts))
    high = 1 if rest.high == 1 else min(mean + above, 1)
    return Estimate(estimate=min(mean, 1), low=max(mean - below, 0), high=high)
