"""Fit one chip."""

from collections.abc import Sequence

import numpy as np

from wellstat import __version__
from wellstat.chip import NEGATIVE, POSITIVE, Chip
from wellstat.contamination import flags
from wellstat.contamination.analysis import Analysis, analyse
from wellstat.contamination.bayesian import fit_abc
from wellstat.contamination.concentration import channels_of
from wellstat.contamination.efficient import seeding_estimates
from wellstat.contamination.layout import Mask
from wellstat.contamination.options import FitOptions
from wellstat.contamination.published import fit_published
from wellstat.contamination.recipe import ChipRecipe
from wellstat.contamination.results import FitResult, Provenance, Wells
from wellstat.contamination.sample import sample_of
from wellstat.contamination.synthetic import synthetic_chip
from wellstat.contamination.verdict import contamination_of, judge
from wellstat.schema import Estimate
from wellstat.work import UNWATCHED, Work

_DEFAULTS = FitOptions()


def fit_chip(chip: Chip, options: FitOptions = _DEFAULTS, work: Work = UNWATCHED) -> FitResult:
    """How much the chip leaks, and its concentrations corrected for that."""
    return fit_and_analyse(chip, options, work)[0]


def warm_up() -> None:
    """Compile every kernel, or load it from disk, so that no fit has to wait."""
    recipe = ChipRecipe(lattice="square", rows=32, columns=32, seeding={"a": 0.3}, rate=0.01)
    chip = synthetic_chip(recipe)
    chip.calls[:, :16, :16] = NEGATIVE  # dead zones have imports of their own, as has `published`
    fit_chip(chip, FitOptions(method="published"), Work(threads=lambda: 1))


def fit_and_analyse(chip: Chip, options: FitOptions, work: Work) -> tuple[FitResult, Analysis]:
    share = 1 if options.method == "efficient" else 0.1
    analysis = analyse(chip, options, work.part(0, share))
    sample, solution, rate, used = analysis.sample, analysis.solution, analysis.rate, analysis.used
    seeding: Sequence[Estimate] = []
    found, fatal, posterior = list(analysis.flags), flags.UNRELIABLE, None
    rest = work.part(share, 1)
    if chip.lattice and sample and solution and rate:
        if options.method == "efficient":
            seeding = seeding_estimates(sample, solution, options.level)
        elif options.method == "published":
            used, fatal = analysis.valid, fatal | flags.ALLOWED_FOR
            sample = sample_of(chip.lattice, chip.calls == POSITIVE, used)
            rate, seeding = fit_published(sample, options, rest)
        else:
            rate, seeding, posterior = fit_abc(chip, sample, solution, options, rest)
    if rate and analysis.rate and analysis.rate.high == 1:  # no method can rule out critical
        rate = rate.model_copy(update={"high": 1.0})

    verdict, summary = judge(rate, found, fatal, options)
    if posterior and rate and analysis.rate:
        # A flat prior puts most of its weight above any limit, and a narrow one all below it.
        low, high = min(rate.low, analysis.rate.low), max(rate.high, analysis.rate.high)
        cautious = judge(rate.model_copy(update={"low": low, "high": high}), found, fatal, options)
        if cautious[0] != verdict:
            (verdict, summary), found = cautious, [*found, flags.PRIOR_SENSITIVE]
    doubted = verdict == "unreliable"
    channels, about_channels = channels_of(chip, sample, seeding, rate, doubted, options)
    work.report(1)
    result = FitResult(
        verdict=verdict,
        summary=summary,
        contamination=contamination_of(
            rate, solution.p_value if solution else None, [sample.layout] if sample else []
        ),
        flags=found + about_channels,
        channels=channels,
        wells=_wells(chip, analysis.valid, used),
        posterior=posterior,
        provenance=Provenance(
            version=__version__,
            method=options.method,
            seed=options.seed,
            options=options,
            chip_sha256=chip.sha256(),
        ),
    )
    return result, analysis


def _wells(chip: Chip, valid: Mask, used: Mask) -> Wells:
    left_out, spans = valid & ~used, []
    if left_out.any():
        rows, edges = np.nonzero(np.diff(left_out, axis=1, prepend=False, append=False))
        spans = np.column_stack([rows[::2], edges[::2], edges[1::2] - 1]).tolist()
    return Wells(
        lattice=chip.lattice,
        rows=valid.shape[0],
        columns=valid.shape[1],
        valid=int(np.count_nonzero(valid)),
        left_out=int(np.count_nonzero(left_out)),
        left_out_spans=spans,
    )
