"""Judge a contamination rate against the caller's limit."""

from collections.abc import Iterable, Sequence, Set
from decimal import Decimal

from wellstat.contamination.flags import IN_A_FEW_WORDS
from wellstat.contamination.lattice.bitgrid import BitGrid
from wellstat.contamination.options import FitOptions
from wellstat.contamination.results import Region, Verdict
from wellstat.schema import Estimate, Flag


def affected_wells(
    rate: Estimate, grids: Iterable[BitGrid], regions: Sequence[tuple[Region, int]] = ()
) -> Estimate:
    """The wells with a leaking wall: on these grids at this rate, and in each region at its own."""
    by_degree = [
        sum(wells) for wells in zip(*(grid.wells_by_degree for grid in grids), strict=True)
    ]
    found = {}
    for end, chance in vars(rate).items():
        found[end] = sum(
            [wells * (1 - (1 - chance) ** walls) for walls, wells in enumerate(by_degree) if wells]
        )
        for region, walls in regions:
            sealed = (1 - getattr(region.rate, end)) ** (2 * walls / region.wells)
            found[end] += region.wells * (1 - sealed)
    return Estimate(**found)


def judge(
    rate: Estimate | None, flags: list[Flag], fatal: Set[str], options: FitOptions, spill: float = 0
) -> tuple[Verdict, str]:
    """The verdict, and the same in a plain sentence. A flag whose code is `fatal` overrules.

    `spill` is the upper limit of the worst channel's. It may be a leak, so it keeps from passing.
    """
    if codes := dict.fromkeys(flag.code for flag in flags if flag.code in fatal):
        reasons = " and ".join(IN_A_FEW_WORDS.get(code, code.replace("_", " ")) for code in codes)
        return "unreliable", (
            "The model does not describe these wells, so do not rely on the rate or the corrected "
            f"concentrations; see the warning{'s' * (len(codes) > 1)} about {reasons}."
        )
    if rate is None:
        return "inconclusive", "These wells cannot tell whether the walls between them leak."
    limit, level = (f"{100 * share:.10g}%" for share in (options.max_rate, options.level))
    if rate.high + spill < options.max_rate:
        return "pass", (
            f"At most {percent(rate.high, options.max_rate)} of the walls leak ({level} "
            f"confidence), which is below the limit of {limit}."
        )
    found = described(rate, options)
    if rate.low > options.max_rate:
        return "fail", f"{found}, which is above the limit of {limit}."
    if rate.high < options.max_rate:
        return "inconclusive", (
            f"{found}. But one channel alone crosses up to {percent(spill)} of them, and the two "
            f"together could be above the limit of {limit}."
        )
    return "inconclusive", f"{found}, which could be above or below the limit of {limit}."


def described(rate: Estimate, options: FitOptions) -> str:
    low, high = (percent(end, options.max_rate) for end in (rate.low, rate.high))
    level = f"{100 * options.level:.10g}%"
    return f"About {percent(rate.estimate)} of the walls leak ({level} interval {low} to {high})"


def percent(rate: float, limit: float = -1) -> str:
    """To three digits, or as many more as keep it on its side of the limit."""
    for digits in range(3, 12):
        text = f"{100 * rate:.{digits}g}"
        beyond = round(float(text) - 100 * limit, 12)
        if (beyond > 0, beyond < 0) == (rate > limit, rate < limit):
            break
    return f"{Decimal(text):f}%"
