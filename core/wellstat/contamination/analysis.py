"""The default analysis of one chip: screen it, fit it, and check the fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from wellstat.chip import MAX_CHANNELS, POSITIVE, Chip
from wellstat.contamination import flags, tuning
from wellstat.contamination.diagnostics.partial_leaks import Passing
from wellstat.contamination.estimators.data import FEWEST_TELLING_WELLS, ChipData, chip_data
from wellstat.contamination.estimators.estimates import Solution
from wellstat.contamination.lattice.bitgrid import Integers, Mask
from wellstat.contamination.lattice.tiles import Labels, grown
from wellstat.contamination.local_leaks import regions_of
from wellstat.contamination.options import FitOptions
from wellstat.contamination.reported import Rival
from wellstat.contamination.results import Directions, Region
from wellstat.contamination.screening.agreement import Agreement
from wellstat.contamination.screening.screen import screen
from wellstat.contamination.screening.specks import find_specks
from wellstat.contamination.selection import Fitted, fit_model
from wellstat.schema import Estimate, Flag
from wellstat.work import UNWATCHED, Work


@dataclass(frozen=True)
class Analysis:
    valid: Mask  # in every channel
    used: Mask
    flags: list[Flag]
    data: ChipData | None = None
    leaking: Labels | None = None  # the wells of each region
    seen: Agreement | None = None
    specks: Mask | None = None  # used wells that may be dust
    # The rest comes from the fit, and is about the used wells unless it says otherwise.
    regions: list[tuple[Region, int]] = field(default_factory=list)  # and their walls
    solution: Solution | None = None  # None where the chip had no fit of its own
    rate: Estimate | None = None  # as fitted; reported.py makes the result's from it
    own_rate: Estimate | None = None  # of a panel, judged as one of many
    p_value: float | None = None
    spill: dict[str, Estimate] = field(default_factory=dict)
    passing: Passing = field(default_factory=Passing)
    by_direction: Directions | None = None
    rivals: list[Rival] = field(default_factory=list)

    @property
    def is_unreliable(self) -> bool:
        return any(flag.code in flags.UNRELIABLE for flag in self.flags)


def screened(chip: Chip, work: Work, dust: Mask | None = None) -> Analysis:
    valid = chip.valid_wells()
    if chip.lattice is None:
        return Analysis(
            valid, valid, [flags.NO_POSITIONS if chip.positions is None else flags.NO_LATTICE]
        )
    used, data, found, leaking, seen = screen(
        chip.lattice, chip.calls == POSITIVE, valid, work, dust
    )
    one_sided = data.grid.wells and not data.telling_wells  # has flags of its own
    if not data.can_tell and not one_sided:
        found.append(flags.TOO_FEW_WELLS)
    return Analysis(valid, used, found, data, leaking, seen)


def dye_numbers(chips: Mapping[str, Chip]) -> dict[str, Integers]:
    """For each panel, the place of each of its channels among those of all panels."""
    every, numbers = sorted({one for chip in chips.values() for one in chip.channels}), {}
    for name, chip in chips.items():
        # With more names than channels, they are those of targets, and tell nothing of the dyes.
        known = every if len(every) <= MAX_CHANNELS else sorted(chip.channels)
        numbers[name] = np.array([known.index(channel) for channel in chip.channels])
    return numbers


def dusted(chips: Mapping[str, Chip], analyses: Mapping[str, Analysis]) -> dict[str, Analysis]:
    """Screened panels, with the specks that they show together left out, or marked as possible."""
    found = dict(analyses)
    dyes = dye_numbers(chips)
    panels = {
        name: (one.data, one.seen, dyes[name])
        for name, one in found.items()
        if one.data and one.seen
    }
    if not panels:
        return found
    names = list(panels)
    is_dusty = len(names) == 1 and any(flag.code == "dust" for flag in found[names[0]].flags)
    for place, (sure, possible) in find_specks(list(panels.values()), is_dusty).items():
        name = names[place]
        if sure.any():
            found[name] = screened(chips[name], UNWATCHED, sure)
        if (specks := possible & found[name].used).any():
            found[name] = replace(found[name], specks=specks)
    return found


def analysed(
    chip: Chip, analysis: Analysis, options: FitOptions, work: Work, among: int = 1
) -> Analysis:
    """A screened chip, fitted by itself. It may be one `among` the panels of a plate."""
    if analysis.data and analysis.data.can_tell:
        fitted = fit_model([analysis.data], options, work.part(0, 0.8), among)
        analysis = with_model(chip, analysis, fitted.datasets[0], fitted)
        solution = fitted.solution
        analysis = replace(analysis, solution=solution, rate=fitted.rate, p_value=solution.p_value)
        if options.method != "published":
            rivals = rivals_of({"": chip}, {"": analysis}, fitted, options, work.part(0.8, 0.9))
            analysis = replace(analysis, rivals=rivals)
    if analysis.data and analysis.leaking is not None:
        regions = regions_of(chip, analysis.leaking, analysis.data, options, work.part(0.9, 1))
        flag = flags.local_leak([region for region, _ in regions])
        analysis = replace(analysis, regions=regions, flags=[*analysis.flags, flag])
    return analysis


def rivals_of(
    chips: Mapping[str, Chip],
    analyses: Mapping[str, Analysis],
    fitted: Fitted,
    options: FitOptions,
    work: Work,
) -> list[Rival]:
    """The fit with a hint of spill or bubbles, and one without the clumps that may be dust."""
    hinted = fitted.solution.hinted
    rivals = [Rival(hinted.rate.low, hinted.p_value)] if hinted else []
    specks = {name: one.specks for name, one in analyses.items() if one.specks is not None}
    if not (specks and fitted.rate and fitted.rate.low):
        return rivals
    models = {name: data.plain() for name, data in zip(analyses, fitted.datasets, strict=True)}
    for name, wells in specks.items():
        used, model = analyses[name].used & ~grown(wells), models[name]
        data = chip_data(model.grid.lattice, chips[name].calls == POSITIVE, used)
        models[name] = replace(data, local=model.local, plate_channels=model.plate_channels)
    rest = [data for data in models.values() if data.telling_wells and data.grid.wall_count]
    low, p_value = 0.0, 1.0
    if sum(data.telling_wells for data in rest) >= FEWEST_TELLING_WELLS:
        again = fit_model(rest, options, work)
        low, p_value = again.rate.low if again.rate else 0.0, again.solution.p_value
    if fitted.rate.low - low < tuning.NEGLIGIBLE_DUST * (fitted.rate.estimate - fitted.rate.low):
        return rivals
    name, wells = next(iter(specks.items()))
    first = divmod(int(wells.argmax()), wells.shape[1])
    count = sum(int(one.sum()) for one in specks.values())
    return [*rivals, Rival(low, p_value, flags.possible_dust(count, name, *first))]


def with_model(chip: Chip, analysis: Analysis, data: ChipData, fitted: Fitted) -> Analysis:
    """With what a fit found beside the rate, in the names of the chip's channels."""

    def named(pairs: list[tuple[int, int]]) -> list[tuple[str, str]]:
        in_order = sorted(np.sort(data.channels[np.array(pairs)]).tolist())
        return [(chip.channels[one], chip.channels[other]) for one, other in in_order]

    spill, found = spill_by_name(chip, data, fitted), []
    if fitted.linked:
        found.append(flags.linked_targets(named(fitted.linked)))
    found += fitted.flags
    if fitted.exclusive:
        found.append(flags.exclusive_targets(named(fitted.exclusive)))
    if spill:
        found.append(flags.spill(spill))
    # A panel may have had a fit of its own before the plate's, whose flags then take their place.
    codes = {flag.code for flag in found} & flags.ALLOWED_FOR if analysis.solution else set()
    found = [flag for flag in analysis.flags if flag.code not in codes] + found
    by_direction = fitted.by_direction or analysis.by_direction
    return replace(
        analysis,
        flags=found,
        data=data,
        spill=spill,
        passing=fitted.passing,
        by_direction=by_direction,
    )


def spill_by_name(chip: Chip, data: ChipData, fitted: Fitted) -> dict[str, Estimate]:
    if not fitted.spill:
        return {}
    slots = sorted(zip(data.channels.tolist(), data.spill_slots.tolist(), strict=True))
    return {chip.channels[one]: fitted.spill[slot] for one, slot in slots if slot in fitted.spill}
