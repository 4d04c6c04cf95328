"""The default analysis of one chip: screen it, fit it, and check the fit."""

from dataclasses import dataclass

import numpy as np

from wellstat.chip import INVALID, POSITIVE, Chip
from wellstat.contamination import flags
from wellstat.contamination.checks import misfits_of, with_links
from wellstat.contamination.efficient import Solution, solve
from wellstat.contamination.layout import Mask
from wellstat.contamination.options import FitOptions
from wellstat.contamination.sample import Sample
from wellstat.contamination.screening import screen
from wellstat.schema import Estimate, Flag
from wellstat.work import Work

_MIRRORED = {
    "hex-even-rows": "hex-odd-rows",
    "hex-odd-rows": "hex-even-rows",
    "hex-even-columns": "hex-odd-columns",
    "hex-odd-columns": "hex-even-columns",
}


@dataclass(frozen=True)
class Analysis:
    valid: Mask  # in every channel
    used: Mask
    flags: list[Flag]
    sample: Sample | None = None
    solution: Solution | None = None  # None where the chip has nothing to fit
    rate: Estimate | None = None


def analyse(chip: Chip, options: FitOptions, work: Work) -> Analysis:
    valid = chip.calls.min(axis=0) != INVALID
    if chip.lattice is None:
        return Analysis(valid, valid, [flags.NO_POSITIONS])
    used, sample, found = screen(chip.lattice, chip.calls == POSITIVE, valid, work.part(0, 0.1))
    if not sample.can_tell:
        one_sided = sample.layout.wells and not sample.telling_wells  # has flags of its own
        return Analysis(valid, used, found if one_sided else [*found, flags.TOO_FEW_WELLS], sample)

    def named(pairs: list[tuple[int, int]]) -> list[tuple[str, str]]:
        names = [chip.channels[channel] for channel in sample.channels]
        return [(names[one], names[other]) for one, other in pairs]

    solution = solve([sample], options.level, options.seed, work.part(0.1, 0.9))
    misfits = misfits_of(sample, solution)
    if solution.settled and misfits.linked:
        found.append(flags.linked_targets(named(misfits.linked)))
        sample = with_links(sample, misfits.linked, solution.rate.estimate)
        solution = solve([sample], options.level, options.seed, work.part(0.9, 1))
        misfits = misfits_of(sample, solution)
    rate, about_rate = usable_rate(solution, sample.layout.critical_rate)
    found += about_rate
    if rate is not None:
        found += [flags.directional(_MIRRORED.get(chip.lattice))] * misfits.directional
        found += [flags.SECOND_NEIGHBOURS] * misfits.second_neighbours
        found += [flags.NEIGHBOURS_DIFFER] * misfits.neighbours_differ
        found += [flags.exclusive_targets(named(misfits.exclusive))] * bool(misfits.exclusive)
    return Analysis(valid, used, found, sample, solution, rate)


def usable_rate(solution: Solution, critical: float) -> tuple[Estimate | None, list[Flag]]:
    """The rate, unless the wells cannot tell it, and the flags that say why."""
    rate = solution.rate
    if rate.high >= critical and rate.low == 0:
        return None, [flags.TOO_FEW_WELLS]
    if rate.estimate >= critical:
        return None, [flags.NEAR_CRITICAL, flags.SUPERCRITICAL]
    if not solution.settled:
        return None, [flags.UNMATCHED]
    # The model ends at the critical rate, and just short of it upper limits prove too low.
    close = rate.estimate > 0.85 * critical and 3 * rate.high - 2 * rate.estimate > critical
    if close or rate.high >= critical:
        return rate.model_copy(update={"high": 1.0}), [flags.NEAR_CRITICAL]
    near = rate.high > 0.85 * critical and rate.estimate > 0.6 * critical
    return rate, [flags.NEAR_CRITICAL] * near


def spans_of(mask: Mask) -> list[tuple[int, int, int]]:
    """The runs of a mask: row, first column, last column."""
    if not mask.any():
        return []
    rows, edges = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    return list(
        zip(rows[::2].tolist(), edges[::2].tolist(), (edges[1::2] - 1).tolist(), strict=True)
    )
