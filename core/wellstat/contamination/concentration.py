"""Each channel's counts and concentrations, corrected and plain."""

import math
from collections.abc import Sequence

import numpy as np

from wellstat.chip import INVALID, POSITIVE, Chip
from wellstat.contamination import flags
from wellstat.contamination.curve import two_sided
from wellstat.contamination.options import FitOptions
from wellstat.contamination.results import Channel, Concentration
from wellstat.contamination.sample import Sample
from wellstat.schema import Estimate, Flag, OpenEstimate

_NEARLY_SATURATED = 0.995


def channels_of(
    chip: Chip,
    sample: Sample | None,
    seeding: Sequence[Estimate],
    rate: Estimate | None,
    doubted: bool,
    options: FitOptions,
) -> tuple[dict[str, Channel], list[Flag]]:
    """`seeding` is for the sample's channels, or empty where there was no fit."""
    if sample and not sample.layout.wells:
        sample = None
    fitted = dict(zip(sample.channels.tolist(), seeding, strict=False)) if sample else {}
    channels, empty, full = {}, [], []
    for index, (name, calls) in enumerate(zip(chip.channels, chip.calls, strict=True)):
        positive, valid = (int(np.count_nonzero(c)) for c in (calls == POSITIVE, calls != INVALID))
        plain = seeded = plain_share(positive, valid, options.level)
        if sample:
            seeded = plain_share(sample.all_positives[index], sample.layout.wells, options.level)
        empty += [name] * (not seeded.estimate)
        full += [name] * ((seeded.estimate or 0) >= _NEARLY_SATURATED)
        if index in fitted:
            seeded = OpenEstimate(**fitted[index].model_dump())
        elif sample and seeded.estimate and sample.layout.wall_count:
            seeded = _allowing_for_leaks(seeded, sample, index, rate, doubted, options.level)
        channels[name] = Channel(
            **dict(_concentration(seeded, options)),
            positive=positive,
            valid=valid,
            seeding_probability=seeded,
            uncorrected=_concentration(plain, options),
        )
    found = [flags.no_positives(empty)] if empty else []
    return channels, found + ([flags.saturated(full)] if full else [])


def plain_share(positive: int, wells: int, level: float) -> OpenEstimate:
    """The share of positives, with the interval that instruments give: normal in log copies."""
    if wells == 0:
        return OpenEstimate(estimate=None, low=0, high=1)
    share, unseen = positive / wells, -math.expm1(math.log1p(-level) / wells)
    if positive in (0, wells):
        return OpenEstimate(estimate=share, low=max(share - unseen, 0), high=min(share + unseen, 1))
    copies = -math.log1p(-share)
    factor = math.exp(two_sided(level) * math.sqrt(share / (wells - positive)) / copies)
    low, high = -math.expm1(-copies / factor), -math.expm1(-copies * factor)
    return OpenEstimate(estimate=share, low=low, high=high)


def _allowing_for_leaks(
    plain: OpenEstimate,
    sample: Sample,
    channel: int,
    rate: Estimate | None,
    doubted: bool,
    level: float,
) -> OpenEstimate:
    """A channel that was not fitted, with a lower limit that holds for any leak not ruled out."""
    layout = sample.layout
    if plain.estimate == 1 and not doubted:
        # Only a well with no open wall is sure to show that it had no seed.
        highest = rate.high if rate else layout.critical_rate
        sealed = int((1 - highest) ** np.arange(7) @ layout.wells_by_degree)
        low = plain_share(sealed, sealed, level).low
    else:
        low = plain_share(sample.fewest_clusters(channel), layout.wells, level).low
    return OpenEstimate(estimate=None if doubted else plain.estimate, low=low, high=plain.high)


def _concentration(share: OpenEstimate, options: FitOptions) -> Concentration:
    def copies(scale: float) -> OpenEstimate:
        estimate, low, high = (
            None if value is None or value >= 1 else abs(math.log1p(-value)) * scale
            for value in (share.estimate, share.low, share.high)
        )
        return OpenEstimate(estimate=estimate, low=low or 0, high=high)

    volume = options.well_volume_nl
    per_ul = copies(1000 * options.dilution / volume) if volume else None
    return Concentration(copies_per_well=copies(1), copies_per_ul=per_ul)
