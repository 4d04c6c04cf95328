"""Decide which wells a fit may use, and name what is wrong with the chip."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wellstat.chip import Lattice
from wellstat.contamination import flags, tuning
from wellstat.contamination.estimators.closed_forms import (
    cluster_size,
    unevenness_before_leaks,
)
from wellstat.contamination.estimators.data import FEWEST_TELLING_WELLS, ChipData, chip_data
from wellstat.contamination.estimators.rough import nearby_rate, plausible_rate, rough_scores
from wellstat.contamination.lattice.bitgrid import BitGrid, Mask
from wellstat.contamination.lattice.tiles import Labels, grown, labelled
from wellstat.contamination.screening import loading, patches, rims, spots
from wellstat.contamination.screening.agreement import Agreement, agreement_of, highest_own_rate
from wellstat.contamination.screening.clumps import odd_clumps
from wellstat.contamination.screening.fibres import fibres
from wellstat.contamination.screening.regions import leaking_region, reshaped
from wellstat.contamination.screening.sorting import sort_patches
from wellstat.schema import Flag
from wellstat.work import Work


class Screening(NamedTuple):
    used: Mask
    data: ChipData
    flags: list[Flag]
    leaking: Labels | None = None  # the wells of each region, which are not among the used ones
    seen: Agreement | None = None  # None where specks could not be told from leaks


class _Remaining:
    """The wells that are still in use, and what each search needs to know about them."""

    def __init__(self, lattice: Lattice, positive: Mask, valid: Mask) -> None:
        self.lattice, self.positive, self.valid = lattice, positive, valid
        self.flags: list[Flag] = []
        self.use(valid)

    def use(self, used: Mask) -> None:
        self.used, self.data = used, chip_data(self.lattice, self.positive, used)
        if self.data.can_tell:
            channels = self.data.channels.tolist()
            # The channels to look at, after their union if there are several.
            self.targets = self.positive[channels[:1] + channels if channels[1:] else channels]
            for plane in self.targets[2:]:
                self.targets[0] |= plane
            # The leaks that the searches must not mistake for an artefact.
            self.rate = plausible_rate(self.data)
            self.cluster_size = cluster_size(self.data.grid, self.rate)
            self.seen = agreement_of(self.data, self.rate)
            # One channel may clump more, by spill or under a fibre.
            clumping = max(highest_own_rate(self.data, self.seen), self.rate)
            self.clump_size = cluster_size(self.data.grid, clumping)

    def leave_out(self, wells: Mask) -> int:
        """How many that was. Where none would be left, none are."""
        count = int(np.count_nonzero(wells & self.used))
        if count == self.data.grid.wells:
            self.flags.append(flags.NOTHING_LEFT)
            return 0
        if count:
            self.use(self.used & ~wells)
        return count

    @property
    def can_go_on(self) -> bool:
        return self.data.can_tell and flags.NOTHING_LEFT not in self.flags


def screen(
    lattice: Lattice, positive: Mask, valid: Mask, work: Work, dust: Mask | None = None
) -> Screening:
    """`dust` is wells that are known to lie in specks."""
    chip = _Remaining(lattice, positive, valid)
    # These go first, as they would make the rest of a rare channel look dead.
    long = fibres(chip.data, chip.rate) if chip.can_go_on else None
    odd = [one for one in (long, dust) if one is not None and chip.leave_out(one)]
    if chip.can_go_on:
        _leave_out_dead_zones(chip)
    if chip.can_go_on:
        odd += _leave_out_rims(chip)
    work.report(0.3)
    if chip.can_go_on:
        odd += _leave_out_local_leaks(chip, has_dust=long is not None or dust is not None)
    leaking, merged = _sort_out(chip, np.logical_or.reduce(odd)) if odd else (None, 0)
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
        data = replace(
            data,
            unevenness=unevenness_before_leaks(
                data, nearby_rate(data), variance[-len(data.channels) :]
            ),
        )
    if score > tuning.SCORE_FOR_UNEVEN_LOADING or has_dead_zones:
        found.append(flags.UNEVEN_LOADING)
    if line := loading.streak(chip.targets, used, size):
        found.append(flags.streaks(*line))
    if used is not valid:  # the margins that were left out still leak into the wells beside them
        data = replace(data, merged=merged, live=BitGrid(lattice, grown(grown(used)) & valid))
    may_show_specks = chip.rate < tuning.LARGE_CLUSTERS * data.grid.critical_rate
    return Screening(used, data, found, leaking, chip.seen if may_show_specks else None)


def _leave_out_dead_zones(chip: _Remaining) -> None:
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


def _leave_out_rims(chip: _Remaining) -> list[Mask]:
    """A rim whose wells agree with each other is a leaking seal, and is given back."""
    bright = rims.bright_rims(chip.targets, chip.used, chip.cluster_size)
    if not np.count_nonzero(bright):
        return []
    channels, rim = chip.data.channels, chip_data(chip.lattice, chip.positive, bright)
    if not (count := chip.leave_out(bright)):
        return []
    if (rim.all_positives[channels] > tuning.FLOODED_SHARE * count).all() or _agrees(rim):
        return [bright]
    chip.flags.append(flags.rims(count))
    return []


def _agrees(rim: ChipData) -> bool:
    """Against nearby wells too, since a rim may be brighter on one side. But long clusters reach
    those, so that takes less."""
    if not rim.can_tell:
        return False
    overall, nearby = (rough_scores(rim, nearby).sum(axis=1) for nearby in (False, True))
    needed = tuning.LEAKING_RIM_SCORE * overall[1] ** 0.5
    return bool(overall[0] > needed and nearby[0] > needed / 3)


def _leave_out_regions(chip: _Remaining) -> Mask:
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


def _leave_out_a_rectangle(chip: _Remaining) -> Mask | None:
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


def _leave_out_local_leaks(chip: _Remaining, has_dust: bool) -> list[Mask]:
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


def _sort_out(chip: _Remaining, odd: Mask) -> tuple[Labels | None, int]:
    """Flag the specks and leave out all margins. Give the regions, and `Sorted.merged`."""
    before, shares = chip.used | odd & chip.valid, chip.data.all_positives / chip.data.grid.wells
    specks, regions, merged = sort_patches(odd, before, chip.positive, shares)
    chip.leave_out(grown(regions | specks))
    if specks.any():
        count, first = int(np.count_nonzero(specks)), divmod(int(specks.argmax()), specks.shape[1])
        most = max(tuning.MOST_IN_SPECKS * np.count_nonzero(before), 3 * tuning.LARGEST_SPECK)
        chip.flags.append(flags.SPOTS if count > most else flags.dust(count, *first))
    return labelled(regions) * before if regions.any() else None, merged
