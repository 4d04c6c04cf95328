"""From a share of seeded wells to copies per well and per microlitre."""

import math

from wellstat.contamination.curve import two_sided
from wellstat.contamination.options import FitOptions
from wellstat.contamination.results import Channel, Concentration
from wellstat.schema import OpenEstimate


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


def channel_result(
    positive: int, valid: int, seeding: OpenEstimate, options: FitOptions
) -> Channel:
    corrected = _concentration(seeding, options)
    return Channel(
        positive=positive,
        valid=valid,
        seeding_probability=seeding,
        copies_per_well=corrected.copies_per_well,
        copies_per_ul=corrected.copies_per_ul,
        uncorrected=_concentration(plain_share(positive, valid, options.level), options),
    )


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
