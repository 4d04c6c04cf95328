"""Fit each panel of a plate, and one rate to them all."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from wellstat.chip import MAX_PANELS, Chip
from wellstat.contamination import flags
from wellstat.contamination.analysis import checked_rate
from wellstat.contamination.curve import normal_score, tail
from wellstat.contamination.efficient import Solution, solve
from wellstat.contamination.fit import fit_and_analyse
from wellstat.contamination.moments import LEAK
from wellstat.contamination.options import FitOptions
from wellstat.contamination.results import FitResult, PlateResult
from wellstat.contamination.sample import Sample
from wellstat.contamination.verdict import contamination_of, judge
from wellstat.schema import InputError
from wellstat.work import UNWATCHED, Work

_DEFAULTS = FitOptions()
_DISAGREEMENT = 0.005  # the p-value below which panels are flagged


def fit_plate(
    panels: Mapping[str, Chip], options: FitOptions = _DEFAULTS, work: Work = UNWATCHED
) -> PlateResult:
    """The pooled rate always comes from the efficient moments, whatever the panels' method."""
    if not 1 <= len(panels) <= MAX_PANELS:
        raise InputError(f"A plate needs 1 to {MAX_PANELS} panels; this one has {len(panels)}.")
    names, done = list(panels), np.zeros(len(panels))

    def threads() -> int:
        return max(work.threads() // len(panels), 1)

    def fit_panel(index: int) -> tuple[FitResult, Sample | None]:
        name = names[index]

        def report(share: float) -> None:
            done[index] = share
            work.report(0.8 * float(done.mean()))

        try:
            result, analysis = fit_and_analyse(panels[name], options, Work(report, threads))
        except InputError as error:
            raise InputError(f"Panel {name}: {error}") from error
        # Whether a panel gave a rate of its own must not decide, as that depends on its leaks.
        sound = analysis.solution and not flags.UNRELIABLE & {flag.code for flag in analysis.flags}
        return result, analysis.sample if sound else None

    fitted = replace(work, report=lambda _: None).map(fit_panel, range(len(names)))
    fits = dict(zip(names, fitted, strict=True))
    samples = {name: sample for name, (_, sample) in fits.items() if sample}
    doubted = [name for name, (result, _) in fits.items() if result.verdict == "unreliable"]
    left = [name for name in doubted if name not in samples]
    found = [flags.panels_left_out(left)] if left else []
    rate = p_value = agreement = None
    if samples:
        solution = solve(list(samples.values()), options.level, options.seed, work.part(0.8, 1))
        rate, about_rate = checked_rate(list(samples.values()), solution)
        found, p_value = found + about_rate, solution.p_value
        if rate and len(samples) > 1:
            agreement, worst = _agreement(solution)
            found += [flags.panels_disagree(list(samples)[worst])] * (agreement < _DISAGREEMENT)
    elif all(chip.lattice is None for chip in panels.values()):
        found.append(flags.NO_POSITIONS)
    elif not doubted:
        found.append(flags.TOO_FEW_WELLS)
    # One bad panel does not sink the rest, but the rest cannot vouch for a mostly bad plate.
    fatal = flags.UNRELIABLE | ({"panels_left_out"} if len(left) >= len(samples) else set())
    verdict, summary = judge(rate, found, fatal, options)
    if left and verdict != "unreliable":
        summary += f" That leaves out {len(left)} of {len(panels)} panels as unreliable."
    return PlateResult(
        verdict=verdict,
        summary=summary,
        contamination=contamination_of(rate, p_value, (one.layout for one in samples.values())),
        flags=found,
        pooled_panels=list(samples),
        agreement_p_value=agreement,
        panels={name: result for name, (result, _) in fits.items()},
    )


def _agreement(solution: Solution) -> tuple[float, int]:
    """The p-value against one rate for all panels, and the panel furthest from it."""
    rate = solution.rate.estimate
    columns = [
        [one.at(values[:, LEAK], rate) for values in (one.gap, one.variance, one.third)]
        for one in solution.profiles
    ]
    scores, freedom = np.abs(normal_score(*np.array(columns).T.copy())), len(columns) - 1
    # Two tests share the p-value: a chi-square for general scatter, and one for a single outlier.
    scatter = normal_score(*np.array([[scores @ scores - freedom], [2 * freedom], [8 * freedom]]))
    outlier = 2 * len(scores) * tail(scores.max())
    return min(2 * tail(scatter[0]), 2 * outlier, 1), int(scores.argmax())
