"""Decide which wells a fit may use, and name what is wrong with the chip."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wellstat.chip import Lattice
from wellstat.contamination import flags, tuning
from wellstat.contamination.estimators.closed_forms import (
    unevenness_before_leaks,
)
from wellstat.contamination.estimators.data import FEWEST_TELLING_WELLS, ChipData
from wellstat.contamination.estimators.rough import nearby_rate
from wellstat.contamination.lattice.bitgrid import BitGrid, Mask
from wellstat.contamination.lattice.tiles import Labels, grown
from wellstat.contamination.screening import loading, patches, spots
from wellstat.contamination.screening.agreement import Agreement
from wellstat.contamination.screening.fibres import fibres
from wellstat.contamination.screening.odd_wells import (
    leave_out_local_leaks,
    leave_out_rims,
    sort_out,
)
from wellstat.contamination.screening.remaining import Remaining
from wellstat.schema import Flag
from wellstat.work import Work


class Screening(NamedTuple):
    used: Mask
    data: ChipData
    flags: list[Flag]
    leaking: Labels | None = None  # the wells of each region, which are not among the used ones
    seen: Agreement | None = None  # None where specks could not be told from leaks


def screen(
    lattice: Lattice, positive: Mask, valid: Mask, work: Work, dust: Mask | None = None
) -> Screening:
    """`dust` is wells that are known to lie in specks."""
    chip = Remaining(lattice, positive, valid)
    # These go first, as they would make the rest of a rare channel look dead.
    long = fibres(chip.data, chip.rate) if chip.can_go_on else None
    odd = [one for one in (long, dust) if one is not None and chip.leave_out(one)]
    if chip.can_go_on:
        _leave_out_dead_zones(chip)
    if chip.can_go_on:
        odd += leave_out_rims(chip)
    work.report(0.3)
    if chip.can_go_on:
        odd += leave_out_local_leaks(chip, has_dust=long is not None or dust is not None)
    leaking, merged = sort_out(chip, np.logical_or.reduce(odd)) if odd else (None, 0)
    if chip.can_go_on:
        empty = spots.bubbles(chip.data, chip.used, chip.cluster_size)
        if empty is not None and (count := chip.leave_out(grown(empty))):
            chip.flags.append(flags.bubbles(count))
    work.report(0.6)
    if not chip.can_go_on:
        return Screening(chip.used, chip.data, chip.flags, leaking)

    data, used, found = chip.data, chip.used, chip.flags
    has_dead_zones = any(flag.code == "dead_zones" for flag in found)
    size = chip.clump_size
    score, variance = loading.unevenness(chip.targets, used, size)
    if score > tuning.SCORE_FOR_LOCAL_BASELINE or has_dead_zones:
        data = replace(data, local=True)
    # A variance that barely shows was mostly chosen by noise.
    if score > tuning.SCORE_FOR_UNEVEN_LOADING:
        seen = variance[-len(data.channels) :]
        data = replace(data, unevenness=unevenness_before_leaks(data, nearby_rate(data), seen))
    if score > tuning.SCORE_FOR_UNEVEN_LOADING or has_dead_zones:
        found.append(flags.UNEVEN_LOADING)
    if line := loading.streak(chip.targets, used, size):
        found.append(flags.streaks(*line))
    if used is not valid:  # the margins that were left out still leak into the wells beside them
        data = replace(data, merged=merged, live=BitGrid(lattice, grown(grown(used)) & valid))
    # On a small panel, one speck can be the whole of a high rate.
    hides_specks = chip.rate > tuning.LARGE_CLUSTERS * data.grid.critical_rate
    hides_specks &= data.telling_wells > tuning.LARGEST_SMALL_PANEL
    return Screening(used, data, found, leaking, None if hides_specks else chip.seen)


def _leave_out_dead_zones(chip: Remaining) -> None:
    before, dead = chip.used, patches.dead_zones(chip.targets, chip.used, chip.clump_size)
    if dead is None:
        return
    strays = np.count_nonzero(dead & chip.targets[0])
    if not (count := chip.leave_out(dead)):
        return
    # Beside a flooded patch, the rest of a sparse chip only looks dead.
    is_flooded = chip.data.all_positives.max() > tuning.FLOODED_SHARE * chip.data.grid.wells
    if is_flooded and count > 3 * chip.data.grid.wells and strays >= FEWEST_TELLING_WELLS:
        chip.use(before)
    else:
        chip.flags.append(flags.dead_zones(count))
