"""Each channel's counts and concentrations, corrected and plain."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from wellstat.chip import INVALID, POSITIVE, Chip
from wellstat.contamination import flags, tuning
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.estimators.estimates import Estimates
from wellstat.contamination.estimators.rare import exact_limits
from wellstat.contamination.options import FitOptions
from wellstat.contamination.results import Channel, Concentration
from wellstat.intervals import two_sided
from wellstat.schema import Estimate, Flag, OpenEstimate


def channels_of(
    chip: Chip,
    data: ChipData | None,
    seeding: Sequence[Estimate],
    spill: Mapping[str, Estimate],
    rate: Estimate | None,
    doubted: bool,
    options: FitOptions,
) -> tuple[dict[str, Channel], list[Flag]]:
    """`seeding` is for the data's channels, or empty where there was no fit."""
    if data and not data.grid.wells:
        data = None
    fitted = dict(zip(data.channels.tolist(), seeding, strict=False)) if data else {}
    volume, channels, empty, full = options.well_volume_nl, {}, [], []
    per_ul = 1000 * options.dilution / volume if volume else None
    for index, (name, calls) in enumerate(zip(chip.channels, chip.calls, strict=True)):
        positive, valid = (
            int(np.count_nonzero(calls == POSITIVE)),
            int(np.count_nonzero(calls != INVALID)),
        )
        seeded = plain_share(positive, valid, options.level)
        if data:
            seeded = plain_share(int(data.all_positives[index]), data.grid.wells, options.level)
        if not seeded.estimate:
            empty.append(name)
        elif seeded.estimate >= tuning.NEARLY_SATURATED:
            full.append(name)
        if index in fitted:
            seeded = OpenEstimate(**vars(fitted[index]))
        elif data and seeded.estimate and data.grid.wall_count:
            seeded = _allowing_for_leaks(seeded, data, index, rate, doubted, options.level)
        channels[name] = Channel(
            copies_per_well=_copies(seeded, 1),
            copies_per_ul=_copies(seeded, per_ul) if per_ul else None,
            positive=positive,
            valid=valid,
            calling=chip.calling.get(name),
            seeding_probability=seeded,
            spill=spill.get(name),
            uncorrected=_plain_concentration(positive, valid, options.level, per_ul),
        )
    found = (
        [flags.no_positives(empty, any(channels[name].positive for name in empty))] if empty else []
    )
    return channels, found + ([flags.saturated(full)] if full else [])


def covariance_of(
    channels: dict[str, Channel], data: ChipData | None, estimates: Estimates | None
) -> list[list[float]] | None:
    """Of each channel's copies per well, and then the rate."""
    if data is None or estimates is None:
        return None
    to_copies = np.zeros((len(channels) + 1, len(estimates.covariance)))
    to_copies[-1, -1] = 1
    for place, (channel, one) in enumerate(zip(data.channels, estimates.seeding, strict=True)):
        to_copies[channel, place] = 1 / (1 - one.estimate)
    return list((to_copies @ estimates.covariance @ to_copies.T).tolist())


@lru_cache(maxsize=1024)  # the panels of a plate have few counts between them
def plain_share(positive: int, wells: int, level: float) -> OpenEstimate:
    """The share of positives, with the interval that instruments give: normal in log copies.

    That is poor for a few positives or a few negatives, which get the exact one.
    """
    if wells == 0:
        return OpenEstimate(estimate=None, low=0, high=1)
    share, unseen = positive / wells, -math.expm1(math.log1p(-level) / wells)
    if positive in (0, wells):
        return OpenEstimate(estimate=share, low=max(share - unseen, 0), high=min(share + unseen, 1))
    if min(positive, wells - positive) < tuning.FEWEST_FOR_NORMAL:
        low, high = exact_limits(positive, wells, level)
        return OpenEstimate(estimate=share, low=low, high=high)
    copies = -math.log1p(-share)
    factor = math.exp(two_sided(level) * math.sqrt(share / (wells - positive)) / copies)
    low, high = -math.expm1(-copies / factor), -math.expm1(-copies * factor)
    return OpenEstimate(estimate=share, low=low, high=high)


def _allowing_for_leaks(
    plain: OpenEstimate,
    data: ChipData,
    channel: int,
    rate: Estimate | None,
    doubted: bool,
    level: float,
) -> OpenEstimate:
    """A channel that was not fitted, with a lower limit that holds for any leak not ruled out."""
    grid = data.grid
    if plain.estimate == 1 and not doubted:
        # Only a well with no open wall is sure to show that it had no seed.
        highest = rate.high if rate else grid.critical_rate
        sealed = int((1 - highest) ** np.arange(7) @ grid.wells_by_degree)
        low = plain_share(sealed, sealed, level).low
    else:
        low = plain_share(data.fewest_clusters(channel), grid.wells, level).low
    return OpenEstimate(estimate=None if doubted else plain.estimate, low=low, high=plain.high)


@lru_cache(maxsize=1024)
def _plain_concentration(
    positive: int, wells: int, level: float, per_ul: float | None
) -> Concentration:
    share = plain_share(positive, wells, level)
    return Concentration(
        copies_per_well=_copies(share, 1), copies_per_ul=_copies(share, per_ul) if per_ul else None
    )


def _copies(share: OpenEstimate, scale: float) -> OpenEstimate:
    estimate, low, high = [
        None if value is None or value >= 1 else abs(math.log1p(-value)) * scale
        for value in (share.estimate, share.low, share.high)
    ]
    return OpenEstimate(estimate=estimate, low=low or 0, high=high)
