"""Fit one chip."""

from collections.abc import Sequence

import numpy as np

from wellstat import __version__
from wellstat.chip import INVALID, POSITIVE, Chip
from wellstat.contamination import flags
from wellstat.contamination.analysis import Analysis, analyse, spans_of
from wellstat.contamination.bayesian import fit_abc
from wellstat.contamination.concentration import channel_result, plain_share
from wellstat.contamination.efficient import seeding_estimates
from wellstat.contamination.options import FitOptions
from wellstat.contamination.published import fit_published
from wellstat.contamination.recipe import ChipRecipe
from wellstat.contamination.results import FitResult, Provenance, Wells
from wellstat.contamination.sample import Sample, sample_of
from wellstat.contamination.synthetic import synthetic_chip
from wellstat.contamination.verdict import contamination_of, judge
from wellstat.schema import Estimate, OpenEstimate
from wellstat.work import UNWATCHED, Work

_DEFAULTS = FitOptions()
_NEARLY_SATURATED = 0.995


def fit_chip(chip: Chip, options: FitOptions = _DEFAULTS, work: Work = UNWATCHED) -> FitResult:
    """How much the chip leaks, and its concentrations corrected for that."""
    return fit_and_analyse(chip, options, work)[0]


def warm_up() -> None:
    """Compile every kernel, or load it from disk, so that no fit has to wait."""
    recipe = ChipRecipe(lattice="square", rows=32, columns=32, seeding={"a": 0.3}, rate=0.01)
    for method in ("efficient", "published"):  # the second has imports of its own
        fit_chip(synthetic_chip(recipe), FitOptions(method=method), Work(threads=lambda: 1))


def fit_and_analyse(chip: Chip, options: FitOptions, work: Work) -> tuple[FitResult, Analysis]:
    share = 1 if options.method == "efficient" else 0.1
    analysis = analyse(chip, options, work.part(0, share))
    sample, solution, rate, used = analysis.sample, analysis.solution, analysis.rate, analysis.used
    seeding: Sequence[Estimate] = []
    fatal, posterior = flags.UNRELIABLE, None
    if chip.lattice and sample and solution and rate:
        seeding = seeding_estimates(sample, solution, options.level)
        if options.method == "abc":
            rate, seeding, posterior = fit_abc(chip, sample, solution, options, work.part(share, 1))
        elif options.method == "published":
            used, fatal = analysis.valid, fatal | flags.ALLOWED_FOR
            sample = sample_of(chip.lattice, chip.calls == POSITIVE, used)
            rate, seeding = fit_published(sample, options, work.part(share, 1))

    fitted = dict(zip(sample.channels.tolist(), seeding, strict=False)) if sample else {}
    doubted = any(flag.code in fatal for flag in analysis.flags)
    channels, shares = {}, {}
    for index, (name, calls) in enumerate(zip(chip.channels, chip.calls, strict=True)):
        lit = calls == POSITIVE
        positive, valid = int(np.count_nonzero(lit)), int(np.count_nonzero(calls != INVALID))
        counted = (positive, valid)
        if sample and sample.layout.wells:
            counted = int(np.count_nonzero(lit & used)), sample.layout.wells
        shares[name] = counted[0] / counted[1] if counted[1] else 0
        if index in fitted:
            seeded = OpenEstimate(**fitted[index].model_dump())
        else:
            seeded = _unfitted(index, *counted, sample, rate, doubted, options.level)
        channels[name] = channel_result(positive, valid, seeded, options)

    found = list(analysis.flags)
    if empty := [name for name, share in shares.items() if share == 0]:
        found.append(flags.no_positives(empty))
    if full := [name for name, share in shares.items() if share >= _NEARLY_SATURATED]:
        found.append(flags.saturated(full))
    verdict, summary = judge(rate, found, fatal, options)
    left_out = analysis.valid & ~used
    work.report(1)
    return FitResult(
        verdict=verdict,
        summary=summary,
        contamination=contamination_of(
            rate, solution.p_value if solution else None, [sample.layout] if sample else []
        ),
        flags=found,
        channels=channels,
        wells=Wells(
            lattice=chip.lattice,
            rows=used.shape[0],
            columns=used.shape[1],
            valid=int(np.count_nonzero(analysis.valid)),
            left_out=int(np.count_nonzero(left_out)),
            left_out_spans=spans_of(left_out),
        ),
        posterior=posterior,
        provenance=Provenance(
            version=__version__,
            method=options.method,
            seed=options.seed,
            options=options,
            chip_sha256=chip.sha256(),
        ),
    ), analysis


def _unfitted(
    channel: int,
    positive: int,
    wells: int,
    sample: Sample | None,
    rate: Estimate | None,
    doubted: bool,
    level: float,
) -> OpenEstimate:
    """The plain share, with a lower limit that holds for any leaking that is not ruled out."""
    plain = plain_share(positive, wells, level)
    if sample is None or positive == 0 or not sample.layout.wall_count:
        return plain
    if positive == wells and not doubted:
        # Only a well with no open wall is sure to show that it had no seed.
        highest = rate.high if rate else sample.layout.critical_rate
        sealed = float((1 - highest) ** np.arange(7) @ sample.layout.wells_by_degree)
        return plain.model_copy(
            update={"low": max(1 + (plain.low - 1) * wells / max(sealed, 1), 0)}
        )
    clusters = sample.fewest_clusters(channel)
    low = plain_share(clusters, wells, level).low
    return OpenEstimate(estimate=None if doubted else plain.estimate, low=low, high=plain.high)
