"""The default analysis of one chip: screen it, fit it, and check the fit."""

from dataclasses import dataclass

import numpy as np

from wellstat.chip import POSITIVE, Chip
from wellstat.contamination import flags
from wellstat.contamination.checks import odd_pairs, spatial_flags, with_links
from wellstat.contamination.efficient import Solution, solve
from wellstat.contamination.layout import Mask
from wellstat.contamination.options import FitOptions
from wellstat.contamination.sample import Sample
from wellstat.contamination.screening import screen
from wellstat.schema import Estimate, Flag
from wellstat.work import Work


@dataclass(frozen=True)
class Analysis:
    valid: Mask  # in every channel
    used: Mask
    flags: list[Flag]
    sample: Sample | None = None
    solution: Solution | None = None  # None where the chip has nothing to fit
    rate: Estimate | None = None


def analyse(chip: Chip, options: FitOptions, work: Work) -> Analysis:
    valid = chip.valid_wells()
    if chip.lattice is None:
        return Analysis(valid, valid, [flags.NO_POSITIONS])
    used, sample, found = screen(chip.lattice, chip.calls == POSITIVE, valid, work.part(0, 0.1))
    if not sample.can_tell:
        one_sided = sample.layout.wells and not sample.telling_wells  # has flags of its own
        return Analysis(valid, used, found if one_sided else [*found, flags.TOO_FEW_WELLS], sample)

    def named(pairs: list[tuple[int, int]]) -> list[tuple[str, str]]:
        in_order = sorted(np.sort(sample.channels[np.array(pairs)]).tolist())
        return [(chip.channels[one], chip.channels[other]) for one, other in in_order]

    solution = solve([sample], options.level, options.seed, work.part(0.1, 0.9))
    linked, exclusive = odd_pairs(sample, solution)
    if solution.settled and linked:
        found.append(flags.linked_targets(named(linked)))
        sample = with_links(sample, linked, solution.rate.estimate)
        solution = solve([sample], options.level, options.seed, work.part(0.9, 1))
        _, exclusive = odd_pairs(sample, solution)
    rate, about_rate = checked_rate([sample], solution)
    found += about_rate
    if rate and exclusive:
        found.append(flags.exclusive_targets(named(exclusive)))
    return Analysis(valid, used, found, sample, solution, rate)


def checked_rate(samples: list[Sample], solution: Solution) -> tuple[Estimate | None, list[Flag]]:
    """The rate, unless the wells cannot tell it, and the flags that cast doubt on it."""
    rate, critical = solution.rate, min(sample.layout.critical_rate for sample in samples)
    if rate.high >= critical and rate.low == 0:
        return None, [flags.TOO_FEW_WELLS]
    if rate.estimate >= critical:
        return None, [flags.NEAR_CRITICAL, flags.SUPERCRITICAL]
    if not solution.settled:
        return None, [flags.UNMATCHED]
    # The model ends at the critical rate, and just short of it upper limits prove too low.
    close = rate.estimate > 0.85 * critical and 4 * rate.high - 3 * rate.estimate > critical
    if close or rate.high >= critical:
        rate = rate.model_copy(update={"high": 1.0})
    near = rate.high > 0.85 * critical and rate.estimate > 0.6 * critical
    return rate, [flags.NEAR_CRITICAL] * near + spatial_flags(samples, solution)
