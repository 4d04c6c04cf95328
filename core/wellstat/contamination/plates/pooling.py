"""One model for all panels of a plate, and what each panel's own moments say beside it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wellstat.chip import Chip
from wellstat.contamination import tuning
from wellstat.contamination.analysis import Analysis, dye_numbers
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.estimators.moment_condition import MomentCondition, normal_score
from wellstat.contamination.estimators.moments import DIRECTIONS, EXTRAS, LEAK
from wellstat.contamination.lattice.bitgrid import Floats
from wellstat.contamination.options import FitOptions
from wellstat.contamination.reported import Rival
from wellstat.contamination.selection import Fitted, fit_model
from wellstat.work import Work


class Pool(NamedTuple):
    names: list[str]  # in the order of the fitted datasets
    fitted: Fitted
    # Each panel's own evidence at these rates, with the plate's spill and bubbles allowed for.
    rates: Floats
    conditions: dict[str, MomentCondition]
    misfits: set[str]  # the panels that fail a check of the plate's model
    unlike: set[str]  # those whose spill or bubbles are plainly not the plate's
    rivals: Sequence[Rival] = ()

    def evidence(self, analyses: Mapping[str, Analysis]) -> dict[str, MomentCondition]:
        """A panel's fit alone has more runs, but knows nothing of the plate's spill or bubbles."""
        if self.fitted.solution.free:
            return self.conditions
        alone = ((name, analyses[name].solution) for name in self.names)
        return self.conditions | {name: own.condition for name, own in alone if own}


def sort_out(analyses: Mapping[str, Analysis]) -> tuple[dict[str, ChipData], list[str]]:
    """The panels to pool, and those that may hide a leak. The rest are empty or lack positions."""
    datasets, left_out = {}, []
    for name, analysis in analyses.items():
        data = analysis.data
        if data is None or not data.all_positives.any() or not data.grid.wall_count:
            continue
        flooded = not data.can_tell and data.all_positives.max() > data.grid.wells / 2
        if flooded or analysis.is_unreliable:
            left_out.append(name)
        else:  # however few its positives, or the pool would favour panels that leaked
            datasets[name] = data
    return datasets, left_out


def pool_panels(
    chips: Mapping[str, Chip], datasets: Mapping[str, ChipData], options: FitOptions, work: Work
) -> Pool:
    fitted, names = fit_model(_models(chips, datasets), options, work), list(datasets)
    solution = fitted.solution
    total, rate, free = solution.total, solution.rate.estimate, solution.free
    extras = total.extras.copy()
    extras[:, free] = total.at(total.gap[:, EXTRAS], rate)[free]
    rates = total.fine_rates(min(data.grid.critical_rate for data in fitted.datasets))
    conditions: dict[str, MomentCondition] = {}
    misfits: set[str] = set()
    unlike: set[str] = set()
    for members, panels, own in solution.stacks:
        gap, variance, third = own.gap_given(extras), own.variance, own.third
        lines = [own.at(values[..., LEAK], rates).T.copy() for values in (gap, variance, third)]
        lines[1] = np.maximum(lines[1], variance[..., LEAK].min(axis=0)[:, None])
        # The few runs may have seen no rare event, yet one event proves nothing.
        at_rate = (own.at(values, rate).ravel() for values in (gap, variance + 0.5, third))
        scores = np.abs(normal_score(*at_rate)).reshape(len(members), -1)
        checks = slice(DIRECTIONS.start, -len(panels[0].species) - len(panels[0].channels))
        for index, *line in zip(members, *lines, strict=True):
            conditions[names[index]] = MomentCondition(rates, *line)
        for found, columns, limit in (
            (misfits, scores[:, checks], tuning.OVERLAP_SCORE),
            (unlike, scores[:, EXTRAS][:, free], tuning.OWN_EXTRAS_SCORE),
        ):
            found.update(
                names[members[one]] for one in np.flatnonzero((columns > limit).any(axis=1))
            )
    return Pool(names, fitted, rates, {name: conditions[name] for name in names}, misfits, unlike)


def _models(chips: Mapping[str, Chip], datasets: Mapping[str, ChipData]) -> list[ChipData]:
    """Each panel keeps its own links and loading. Spill, bubbles and directions are the plate's."""
    dyes = dye_numbers({name: chips[name] for name in datasets})
    # Uneven loading that no panel shows by itself would add up over many.
    return [
        data.plain(local=data.local or len(datasets) > 1, plate_channels=dyes[name])
        for name, data in datasets.items()
    ]
