"""Leave out rims, specks and leaking regions, and keep what is needed to report them."""

import numpy as np

from wellstat.contamination import flags, tuning
from wellstat.contamination.estimators.data import ChipData, chip_data
from wellstat.contamination.estimators.rough import plausible_rate, rough_condition, rough_scores
from wellstat.contamination.lattice.bitgrid import Mask
from wellstat.contamination.lattice.tiles import Labels, grown, labelled
from wellstat.contamination.screening import rims, spots
from wellstat.contamination.screening.clumps import odd_clumps
from wellstat.contamination.screening.regions import leaking_region, reshaped
from wellstat.contamination.screening.remaining import Remaining
from wellstat.contamination.screening.sorting import sort_patches


def leave_out_rims(chip: Remaining) -> list[Mask]:
    """A rim whose wells agree with each other is a leaking seal, and is given back."""
    bright = rims.bright_rims(chip.targets, chip.used, chip.cluster_size)
    if not np.count_nonzero(bright):
        return []
    channels, rim = chip.data.channels, chip_data(chip.lattice, chip.positive, bright)
    if not (count := chip.leave_out(bright)):
        return []
    if (rim.all_positives[channels] > tuning.FLOODED_SHARE * count).all() or _leaks(rim, chip.rate):
        return [bright]
    chip.flags.append(flags.rims(count))
    return []


def _leaks(rim: ChipData, elsewhere: float) -> bool:
    """Its neighbours must agree more than nearby wells too, since a rim may be brighter on one
    side. But long clusters reach those wells, so that takes less."""
    if not rim.can_tell:
        return False
    if rough_condition([rim], rim.grid.critical_rate).estimate() < tuning.REGION_RATIO * elsewhere:
        return False
    overall, nearby = (rough_scores(rim, nearby).sum(axis=1) for nearby in (False, True))
    needed = tuning.LEAKING_RIM_SCORE * overall[1] ** 0.5
    return bool(overall[0] > needed and nearby[0] > needed / 3)


def _leave_out_regions(chip: Remaining) -> Mask:
    """They come with their invalid wells, so that a gap does not split one."""
    before, whole = chip.used, (chip.data, chip.seen, chip.cluster_size)
    rectangles = np.zeros(before.shape, bool)
    for _ in range(tuning.MAX_RECTANGLES):
        if not chip.can_go_on or (rectangle := _leave_out_a_rectangle(chip)) is None:
            break
        rectangles |= rectangle
    if chip.used is before or not chip.can_go_on:
        return rectangles
    shapes = reshaped(*whole, rectangles)
    if not np.array_equal(shapes, rectangles):
        chip.use(before & ~shapes)
    return shapes


def _leave_out_a_rectangle(chip: Remaining) -> Mask | None:
    before = chip.used
    if chip.rate > tuning.HIGHEST_SCANNED_SHARE * chip.data.grid.critical_rate:
        return None
    region = leaking_region(chip.data, chip.seen, chip.cluster_size)
    if region is None or not chip.leave_out(region):
        return None
    # The scan weighs pairs by the whole chip's loading, which can flatter one end of a gradient.
    inside = chip_data(chip.lattice, chip.positive, region & before)
    if (
        inside.can_tell
        and chip.data.can_tell
        and plausible_rate(inside) < tuning.REGION_RATIO * chip.rate
    ):
        chip.use(before)
        return None
    return region


def leave_out_local_leaks(chip: Remaining, has_dust: bool) -> list[Mask]:
    """Specks and leaking regions alike, which are sorted later."""
    before = chip.used
    if (clumps := odd_clumps(chip.data, chip.seen, chip.used, chip.rate, has_dust)) is not None:
        chip.leave_out(clumps)
    for _ in range(3):  # each spot left out lowers the rate that the next must stand out from
        solid = spots.solid_spots(chip.data, chip.used, chip.rate) if chip.can_go_on else None
        if solid is None or not chip.leave_out(solid):
            break
    regions = _leave_out_regions(chip)
    return [] if chip.used is before else [before & ~chip.used | regions & ~chip.valid]


def sort_out(chip: Remaining, odd: Mask) -> tuple[Labels | None, int]:
    """Flag the specks and leave out all margins. Give the regions, and `Sorted.merged`."""
    before, shares = chip.used | odd & chip.valid, chip.data.all_positives / chip.data.grid.wells
    specks, regions, merged = sort_patches(odd, before, chip.positive, shares)
    chip.leave_out(grown(regions | specks))
    if specks.any():
        count, first = int(np.count_nonzero(specks)), divmod(int(specks.argmax()), specks.shape[1])
        most = max(tuning.MOST_IN_SPECKS * np.count_nonzero(before), 3 * tuning.LARGEST_SPECK)
        chip.flags.append(flags.SPOTS if count > most else flags.dust(count, *first))
    return labelled(regions) * before if regions.any() else None, merged
