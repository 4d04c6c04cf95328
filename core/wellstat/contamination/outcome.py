"""Put a chip's analysis and estimates into words and fields."""

from dataclasses import replace

import numpy as np

from wellstat import __version__
from wellstat.chip import Chip
from wellstat.contamination import flags
from wellstat.contamination.analysis import Analysis
from wellstat.contamination.diagnostics.verdict import described, judge, percent
from wellstat.contamination.estimators.concentration import channels_of, covariance_of
from wellstat.contamination.estimators.estimates import Estimates
from wellstat.contamination.lattice.bitgrid import BitGrid, Mask
from wellstat.contamination.lattice.tiles import grown
from wellstat.contamination.options import FitOptions
from wellstat.contamination.reported import caveats, contamination_of
from wellstat.contamination.results import Contamination, FitResult, Provenance, Verdict, Wells
from wellstat.intervals import standard_error, two_sided
from wellstat.schema import Estimate, Flag


def result_of(
    chip: Chip,
    analysis: Analysis,
    estimates: Estimates | None,
    options: FitOptions,
    by_plate: bool = False,
) -> FitResult:
    """`by_plate` says that the `estimates` were made with the plate's rate."""
    data, rate = analysis.data, analysis.own_rate or (estimates.rate if estimates else None)
    if rate and analysis.rate and analysis.rate.high == 1:  # no method can rule out critical
        rate = rate.model_copy(update={"high": 1.0})
    if flagged := [rival.flag for rival in analysis.rivals if rival.flag and rate]:
        analysis = replace(analysis, flags=analysis.flags + flagged)
    contamination = _contamination(analysis, rate, estimates if by_plate else None)
    is_published = options.method == "published" and estimates is not None
    fatal = flags.UNRELIABLE | flags.ALLOWED_FOR if is_published else flags.UNRELIABLE
    verdict, summary, found = _judged(analysis, contamination, fatal, options)

    seeding, doubted = estimates.seeding if estimates else [], verdict == "unreliable"
    applied = contamination.correction_rate or rate
    channels, about_channels = channels_of(
        chip, data, seeding, analysis.spill, applied, doubted, options
    )
    covariance = covariance_of(channels, data, estimates)
    if covariance and (reported := contamination.rate) and contamination.correction_rate:
        error = standard_error(reported, options.level)
        if analysis.passing.low < 1:  # the doubt then lies below
            error = (reported.high - reported.low) / 2 / two_sided(options.level)
        covariance[-1][-1] = max(covariance[-1][-1], error**2)
    return FitResult(
        verdict=verdict,
        summary=summary,
        contamination=contamination,
        flags=found + about_channels,
        channels=channels,
        covariance=covariance,
        wells=_wells(chip, analysis.valid, analysis.used),
        posterior=estimates.posterior if estimates else None,
        provenance=Provenance(
            version=__version__,
            method=options.method,
            seed=options.seed,
            options=options,
            chip_sha256=chip.sha256(),
        ),
    )


def _contamination(
    analysis: Analysis, rate: Estimate | None, of_plate: Estimates | None
) -> Contamination:
    """`rate` is that of the used wells."""
    data, walls = analysis.data, 0
    if data and analysis.leaking is not None:
        with_regions = analysis.used | grown(analysis.leaking > 0) & analysis.valid
        walls = BitGrid(data.grid.lattice, with_regions).wall_count
    found = contamination_of(
        rate,
        analysis.p_value,
        [data] if data else [],
        analysis.rivals,
        analysis.passing,
        analysis.regions,
        walls,
    )
    regions = [region for region, _ in analysis.regions]
    correction = of_plate.rate if of_plate else found.correction_rate
    return found.model_copy(
        update={
            "regions": regions,
            "by_direction": analysis.by_direction,
            "correction_rate": correction,
        }
    )


def _judged(
    analysis: Analysis, contamination: Contamination, fatal: frozenset[str], options: FitOptions
) -> tuple[Verdict, str, list[Flag]]:
    rate, found, default = contamination.rate, analysis.flags, analysis.rate
    spill = max((chance.high for chance in analysis.spill.values()), default=0)
    verdict, summary = judge(rate, found, fatal, options, spill)
    if verdict == "unreliable":
        return verdict, summary, found
    if options.method == "abc" and rate and default and not analysis.regions:
        # A flat prior puts most of its weight above any limit, and a narrow one all below it.
        both = {"low": min(rate.low, default.low), "high": max(rate.high, default.high)}
        if judge(rate.model_copy(update=both), found, fatal, options, spill)[0] != verdict:
            verdict, found = "inconclusive", [*found, flags.PRIOR_SENSITIVE]
            summary = (
                f"{described(rate, options)}, but that rests on the prior. The default method does "
                f"not put the rate on that side of the limit of {percent(options.max_rate)}."
            )
    if regions := contamination.regions:
        places = "One region leaks" if len(regions) == 1 else f"{len(regions)} regions leak"
        summary += f" {places} more than the rest of the chip"
        if verdict == "pass" and any(region.rate.high >= options.max_rate for region in regions):
            verdict, summary = "inconclusive", f"{summary}, so the chip does not pass"
        summary += "."
    if rate and verdict != "pass" and analysis.data:
        summary += caveats(rate, [analysis.data], analysis.rivals, bool(analysis.spill))
    return verdict, summary, found


def _wells(chip: Chip, valid: Mask, used: Mask) -> Wells:
    wells, left_out, spans = int(np.count_nonzero(valid)), 0, []
    if used is not valid:
        rows, edges = np.nonzero(np.diff(valid & ~used, axis=1, prepend=False, append=False))
        spans = np.column_stack([rows[::2], edges[::2], edges[1::2] - 1]).tolist()
        left_out = wells - int(np.count_nonzero(used))
    return Wells(
        lattice=chip.lattice,
        rows=valid.shape[0],
        columns=valid.shape[1],
        valid=wells,
        left_out=left_out,
        left_out_spans=spans,
    )
