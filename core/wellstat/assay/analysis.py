"""From chips to everything that a lab reports. Every way in calls these two functions."""

from collections.abc import Mapping
from itertools import groupby
from typing import TypeVar

from wellstat.assay.advice import with_advice
from wellstat.assay.controls import Control, Controls, control_failed
from wellstat.assay.groups import comparison, groups_of
from wellstat.assay.options import AssayOptions, layout_of
from wellstat.assay.panel import panel_of
from wellstat.assay.results import ChipAssay, PlateAssay
from wellstat.assay.samples import samples_of
from wellstat.chip import Chip
from wellstat.contamination.fit import fit_chip
from wellstat.contamination.plate import fit_plate
from wellstat.work import UNWATCHED, Work

Result = TypeVar("Result", ChipAssay, PlateAssay)


def assay_chip(
    panels: Mapping[str, Chip], options: AssayOptions, work: Work = UNWATCHED
) -> ChipAssay:
    """`panels` holds one chip, under the name that a layout knows it by."""
    ((name, chip),) = panels.items()
    entry = layout_of(options, panels).get(name)
    fit = fit_chip(chip, options, work)
    result = panel_of(name, chip, fit, entry, options, work.part(1, 1)).result
    result = result.model_copy(update={"summary": with_advice(fit, [fit], options)})
    return _headed_by(Controls({name: result}, options).failures, result)


def assay_plate(
    panels: Mapping[str, Chip], options: AssayOptions, work: Work = UNWATCHED
) -> PlateAssay:
    layout = layout_of(options, panels)
    share = 0.5 if any(entry.group for entry in layout.values()) else 1  # groups are fitted again
    plate = fit_plate(panels, options, work.part(0, share))
    between = work.part(share, share)
    own = {
        name: panel_of(name, chip, plate.panels[name], layout.get(name), options, between)
        for name, chip in panels.items()
    }
    results = {name: panel.result for name, panel in own.items()}
    controls = Controls(results, options)
    for name, failures in groupby(controls.failures, lambda one: one.panel):
        results[name] = _headed_by(list(failures), results[name])

    own = {name: own[name] for name in [*layout, *own]}  # samples and groups in the layout's order
    named = any(entry.sample or entry.role != "unknown" for entry in layout.values())
    groups, p_value = groups_of(own, options, work.part(share, 1))
    summary = with_advice(plate, [plate.panels[name] for name in plate.pooled_panels], options)
    if p_value is not None:
        summary = f"{comparison(groups, p_value, options.level)} {summary}"
    result = PlateAssay(
        **vars(plate) | {"panels": results, "summary": summary},
        samples=samples_of(own, controls, options) if named else {},
        groups=groups,
        groups_p_value=p_value,
    )
    return _headed_by(controls.failures, result)


def _headed_by(failures: list[Control], result: Result) -> Result:
    """The verdict is about leaks alone, so a failed control must come before it."""
    if not (flags := control_failed(failures)):
        return result
    summary = f"{flags[0].message} {result.summary}"
    return result.model_copy(update={"flags": flags + result.flags, "summary": summary})
