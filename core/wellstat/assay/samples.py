"""Each sample's numbers, from the panels that are its replicates."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from wellstat.assay.controls import Assay, Controls, alike, control_failed, label
from wellstat.assay.detection import detection_of
from wellstat.assay.merging import Merged, Pipetting, Replicate, merge, pipetting_of
from wellstat.assay.options import AssayOptions
from wellstat.assay.panel import Panel, concentration
from wellstat.assay.ratios import against_reference, ratio_of
from wellstat.assay.replicates import copies_in, dropouts, ratio_in, rescaled
from wellstat.assay.results import Linkage, Sample, SampleChannel
from wellstat.schema import Flag

_SAMPLES_FOR_PIPETTING = 4  # with replicates; fewer say little about one another


class _Measured(NamedTuple):
    """A sample before it is merged. Copies per well are as in its least diluted panel."""

    panels: dict[str, Panel]
    scale: dict[str, float]  # to those, from each panel's own
    per_ul: float | None
    copies: dict[Assay, list[Replicate]]
    dropouts: dict[Assay, list[str]]

    def measuring(self, *assays: Assay) -> list[Panel]:
        """The panels that measure all of these."""
        names = [{one.panel for one in self.copies[assay]} for assay in assays]
        return [one for one in self.panels.values() if all(one.name in its for its in names)]


def samples_of(
    panels: Mapping[str, Panel], controls: Controls, options: AssayOptions
) -> dict[str, Sample]:
    """A panel with no sample stands for itself, and a control is never merged with a specimen."""
    members: dict[tuple[str | None, str], list[Panel]] = defaultdict(list)
    for name, panel in panels.items():
        members[panel.entry.sample, panel.entry.role if panel.entry.sample else name].append(panel)
    specimens = {sample for sample, role in members if role == "unknown"}
    samples: dict[str, _Measured] = {}
    for (sample, role), own in members.items():
        name, is_specimen = sample or own[0].name, sample and role == "unknown"
        while not is_specimen and (name in samples or name in specimens):
            name += f" ({role if sample else 'panel'})"
        samples[name] = _measured(own)
    repeated = [one for one in samples.values() if len(one.panels) > 1]
    pipetting = Pipetting()
    if len(repeated) >= _SAMPLES_FOR_PIPETTING:
        pipetting = pipetting_of(
            [each for one in repeated for each in one.copies.values()], options.level
        )
    return {name: _sample(one, pipetting, controls, options) for name, one in samples.items()}


def _measured(panels: list[Panel]) -> _Measured:
    factors = {one.name: one.per_ul for one in panels if one.per_ul}
    per_ul = min(factors.values()) if len(factors) == len(panels) else None
    if per_ul is None:
        factors = {one.name: one.result.provenance.options.dilution for one in panels}
    scale = {name: factor / min(factors.values()) for name, factor in factors.items()}
    copies: dict[Assay, list[Replicate]] = defaultdict(list)
    for panel in panels:
        for channel in panel.chip.channels:
            replicate = rescaled(copies_in(panel, channel), scale[panel.name])
            copies[_assay(panel, channel)].append(replicate)
    empty = {assay: dropouts(own) for assay, own in copies.items()}
    kept = {
        assay: [one for one in own if one.panel not in empty[assay]]
        for assay, own in copies.items()
    }
    return _Measured({one.name: one for one in panels}, scale, per_ul, kept, empty)


def _sample(
    sample: _Measured, pipetting: Pipetting, controls: Controls, options: AssayOptions
) -> Sample:
    level, panels = options.level, list(sample.panels.values())
    cancelled = pipetting._replace(cv=0)  # within a panel, it is the same for every target
    copies = {assay: merge(own, level, pipetting) for assay, own in sample.copies.items()}
    merges = {label(assay): merged for assay, merged in copies.items()}
    references = list(dict.fromkeys(_assay(one, one.reference) for one in panels if one.reference))

    channels = {}
    for assay, merged in copies.items():
        (channel, target), own, ratio = assay, sample.measuring(assay), None
        beside = [_assay(one, one.reference) for one in own if one.reference] or references
        if beside and assay not in references:
            if paired := sample.measuring(assay, beside[0]):
                ratios = merge([ratio_in(one, channel) for one in paired], level, cancelled)
                ratio, merges[f"the ratio of {label(assay)}"] = ratios.found, ratios
            elif len(set(beside)) == 1:  # the reference has panels of its own
                ratio = ratio_of(merged.found, copies[beside[0]].found, 0)
        is_shared = sum(channel == other for other, _ in copies) > 1
        channels[label(assay) if is_shared else channel] = SampleChannel(
            channel=channel,
            target=target,
            panels=[one.name for one in own],
            cv=merged.cv,
            **concentration(merged.found, sample.per_ul),
            **detection_of(assay, own, sample.scale, sample.per_ul, controls),
            **(against_reference(ratio, options.reference_copies) if ratio else {}),
        )

    linkage = None
    if first := next((one for one in panels if one.linked), None):
        names = first.result.linkage.channels if first.result.linkage else []
        own = sample.measuring(*(_assay(first, channel) for channel in names))
        if links := [one.linked for one in own if one.linked]:
            scaled = [rescaled(one.copies, sample.scale[one.copies.panel]) for one in links]
            linked = concentration(merge(scaled, level, pipetting).found, sample.per_ul)
            share = merge([one.share for one in links], level, cancelled, ceiling=1)
            linkage = Linkage(**linked, channels=names, share=share.found)
            merges["the linked share"] = share

    failed = [one for one in controls.failures if any(alike(one.assay, its) for its in copies)]
    if (role := panels[0].entry.role) != "unknown":
        failed = [one for one in failed if one.panel in sample.panels]
    flags = control_failed(failed) + _disagreement(sample, merges) + _doubts(panels)
    return Sample(
        panels=list(sample.panels), role=role, flags=flags, channels=channels, linkage=linkage
    )


def _assay(panel: Panel, channel: str) -> Assay:
    return channel, panel.entry.targets.get(channel)


def _disagreement(sample: _Measured, merges: Mapping[str, Merged]) -> list[Flag]:
    def listed(panels: Mapping[str, list[str]]) -> str:
        return "; ".join(f"{', '.join(own)} in {what}" for what, own in panels.items() if own)

    messages = []
    if empty := listed({label(assay): own for assay, own in sample.dropouts.items()}):
        messages.append(
            f"Some replicates are all but empty where the others are not: {empty}. They are left "
            "out there, as reactions that failed or lacked the assay."
        )
    if odd := listed({what: list(one.outliers) for what, one in merges.items()}):
        messages.append(
            f"The replicates differ by more than chance and pipetting explain: {odd}. "
            "The interval is wider for it. Check the dilutions and the pipetting."
        )
    return [Flag(code="replicates_disagree", message=" ".join(messages))] if messages else []


def _doubts(panels: list[Panel]) -> list[Flag]:
    flags = []
    if names := [one.name for one in panels if one.result.verdict == "unreliable"]:
        effect = "the estimates leave them out"
        if len(names) == len(panels):
            effect = "there are rough limits and no estimates"
        message = f"Unreliable panels: {', '.join(names)}. Their own flags say why, and {effect}."
        flags.append(Flag(code="unreliable_panels", message=message))
    if names := [one.name for one in panels if one.chip.doubtful]:
        message = (
            f"Many calls in {', '.join(names)} could have gone either way. Replicates do not "
            "average that out, so the intervals span those of the panels."
        )
        flags.append(Flag(code="poor_separation", message=message))
    return flags
