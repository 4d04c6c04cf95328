"""Put a plate's pooled rate and its panels' results into words and fields."""

from collections.abc import Mapping

from wellstat.chip import Chip
from wellstat.contamination import flags
from wellstat.contamination.analysis import Analysis, spill_by_name
from wellstat.contamination.diagnostics.verdict import judge
from wellstat.contamination.options import FitOptions
from wellstat.contamination.plates.comparison import Comparison
from wellstat.contamination.plates.pooling import Pool, sort_out
from wellstat.contamination.reported import caveats, contamination_of
from wellstat.contamination.results import Contamination, FitResult, PlateResult, Verdict
from wellstat.numbers import joined
from wellstat.schema import Estimate


def plate_result(
    chips: Mapping[str, Chip],
    analyses: Mapping[str, Analysis],
    pool: Pool | None,
    comparison: Comparison,
    panels: dict[str, FitResult],
    options: FitOptions,
) -> PlateResult:
    datasets, left_out = sort_out(analyses)
    # One bad panel does not sink the rest, but the rest cannot vouch for many.
    too_many = len(left_out) > max(len(datasets) / 3, 1) or not datasets
    fatal = flags.UNRELIABLE | {"panels_left_out"} if too_many else flags.UNRELIABLE
    left_out += [name for name in comparison.outliers if name not in left_out]
    found = [flags.panels_left_out(left_out)] if left_out else []
    spill = _spill(chips, pool)
    if pool:
        found += pool.fitted.flags + ([flags.spill(spill)] if spill else [])
        found += [rival.flag for rival in pool.rivals if rival.flag]
    elif all(chip.lattice is None for chip in chips.values()):
        found.append(flags.NO_POSITIONS)
    elif not left_out:
        found.append(flags.TOO_FEW_WELLS)
    if comparison.is_scattered:
        found.append(flags.panels_disagree(comparison.suspects))
    elif comparison.outliers:
        found.append(flags.panels_differ(comparison.outliers))
        fatal -= {"panels_disagree"}

    contamination = _contamination(pool, analyses)
    most_spill = max((chance.high for chance in spill.values()), default=0)
    verdict, summary = judge(contamination.rate, found, fatal, options, most_spill)
    if {flag.code for flag in found} & fatal == {"panels_disagree"}:
        summary = (
            "The panels do not leak at one rate, so the plate has no single verdict. Each panel's "
            "own verdict and corrected concentrations still hold."
        )
    if left_out and verdict != "unreliable":
        summary += f" That leaves out {len(left_out)} of {len(panels)} panels."
    if pool and contamination.rate and verdict in ("fail", "inconclusive"):
        summary += caveats(contamination.rate, pool.fitted.datasets, pool.rivals, bool(spill))
    verdict, summary = _with_suspects(verdict, summary, comparison, panels, options.max_rate)
    return PlateResult(
        verdict=verdict,
        summary=summary,
        contamination=contamination,
        flags=found,
        pooled_panels=pool.names if pool else list(datasets),
        agreement_p_value=comparison.p_value,
        panels=panels,
    )


def _contamination(pool: Pool | None, analyses: Mapping[str, Analysis]) -> Contamination:
    """The pool leaves out the panels' leaking regions, which the plate's mean rate takes in."""
    if pool is None:
        return Contamination()
    fitted, regions = pool.fitted, [one for name in pool.names for one in analyses[name].regions]
    walls = sum(data.grid.wall_count for data in fitted.datasets) + sum(own for _, own in regions)
    found = contamination_of(
        fitted.rate,
        fitted.solution.p_value,
        fitted.datasets,
        pool.rivals,
        fitted.passing,
        regions,
        walls,
    )
    return found.model_copy(update={"by_direction": fitted.by_direction})


def _spill(chips: Mapping[str, Chip], pool: Pool | None) -> dict[str, Estimate]:
    found: dict[str, Estimate] = {}
    if pool and pool.fitted.spill:
        for name, data in zip(pool.names, pool.fitted.datasets, strict=True):
            found |= spill_by_name(chips[name], data, pool.fitted)
    return dict(sorted(found.items()))


def _with_suspects(
    verdict: Verdict,
    summary: str,
    comparison: Comparison,
    panels: dict[str, FitResult],
    limit: float,
) -> tuple[Verdict, str]:
    """The panels that agree cannot pass a plate on which another leaks."""
    patchy = [name for name, one in panels.items() if one.contamination.regions]
    failing = [name for name, one in panels.items() if one.verdict == "fail" != verdict]
    doubted = [name for name, one in panels.items() if _may_hide_a_leak(one, limit)]
    apart = [*comparison.outliers, *patchy, *failing, *doubted]
    named = list(dict.fromkeys([*comparison.suspects, *apart]))
    if named:
        which = f"Panels {joined(named)}" if named[1:] else f"Panel {named[0]}"
        summary += f" {which} may leak differently from the rest."
    if verdict == "pass" and any(panels[name].verdict != "pass" for name in apart):
        return "inconclusive", f"{summary} So the plate as a whole does not pass."
    return verdict, summary


def _may_hide_a_leak(panel: FitResult, limit: float) -> bool:
    rate = panel.contamination.rate
    looks_leaky = flags.SUPERCRITICAL in panel.flags or (rate is not None and rate.low > limit)
    return panel.verdict == "unreliable" and looks_leaky
