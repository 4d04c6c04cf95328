"""Fit one chip."""

from dataclasses import replace

from wellstat.chip import NEGATIVE, POSITIVE, Chip
from wellstat.contamination.analysis import Analysis, analysed, dusted, screened
from wellstat.contamination.diagnostics.partial_leaks import Passing
from wellstat.contamination.doubt import allowing_for_doubt
from wellstat.contamination.estimators.bayesian import fit_abc
from wellstat.contamination.estimators.data import chip_data
from wellstat.contamination.estimators.estimates import Estimator
from wellstat.contamination.estimators.propagation import fit_efficient, widened
from wellstat.contamination.estimators.published import fit_published
from wellstat.contamination.lattice.bitgrid import critical_rate
from wellstat.contamination.options import FitOptions, check_limit
from wellstat.contamination.outcome import result_of
from wellstat.contamination.recipe import ChipRecipe
from wellstat.contamination.results import FitResult
from wellstat.contamination.synthetic import synthetic_chip
from wellstat.work import ALONE, UNWATCHED, Work

_DEFAULTS = FitOptions()
_ESTIMATORS: dict[str, Estimator] = {
    "efficient": fit_efficient,
    "published": fit_published,
    "abc": fit_abc,
}


def fit_chip(chip: Chip, options: FitOptions = _DEFAULTS, work: Work = UNWATCHED) -> FitResult:
    """How much the chip leaks, and its concentrations corrected for that."""
    if chip.lattice:
        check_limit(options.max_rate, critical_rate(chip.lattice))
    return allowing_for_doubt({"": chip}, lambda one: _fit_chip(one[""], options, work))


def _fit_chip(chip: Chip, options: FitOptions, work: Work) -> FitResult:
    share = 1 if options.method == "efficient" else 0.1
    analysis = dusted({"": chip}, {"": screened(chip, work.part(0, share / 10))})[""]
    analysis = analysed(chip, analysis, options, work.part(share / 10, share))
    return fit_alone(chip, analysis, options, work.part(share, 1))


def fit_alone(chip: Chip, analysis: Analysis, options: FitOptions, work: Work) -> FitResult:
    """The result of the chosen method, from the chip's own analysis."""
    data, solution, estimates = analysis.data, analysis.solution, None
    if chip.lattice and data and solution and analysis.rate:
        if options.method == "published":  # the paper leaves no well out, and allows for nothing
            data = chip_data(chip.lattice, chip.calls == POSITIVE, analysis.valid)
            analysis = replace(
                analysis, data=data, used=analysis.valid, regions=[], spill={}, passing=Passing()
            )
        estimates = _ESTIMATORS[options.method](chip, data, solution, options, work)
        if options.method == "abc" and solution.hinted:
            estimates = widened(estimates, fit_efficient(chip, data, solution, options, work))
    work.report(1)
    return result_of(chip, analysis, estimates, options)


def warm_up() -> None:
    """Compile every kernel, or load it from disk, so that no fit has to wait."""
    seeding = {"a": 0.3, "b": 0.02}  # the second is rare enough for exact limits
    chip = synthetic_chip(ChipRecipe(lattice="square", rows=32, columns=32, seeding=seeding))
    fit_chip(chip, work=ALONE)
    chip.calls[:, :16, :16] = NEGATIVE  # dead zones have imports of their own, as has `published`
    fit_chip(chip, FitOptions(method="published"), ALONE)
