"""One panel's numbers, from its fit and what was put in it."""

from typing import Any, NamedTuple

from wellstat.assay.linkage import Linked, linkage_of
from wellstat.assay.options import UNNAMED, AssayOptions, channel_of, for_panel, linked_channels
from wellstat.assay.patterns import patterns_of
from wellstat.assay.ratios import against_reference, correlation_of, ratio_of, scaled, with_mid_p
from wellstat.assay.results import AssayChannel, AssayProvenance, ChipAssay, Linkage
from wellstat.chip import Chip
from wellstat.contamination.results import Concentration, FitResult
from wellstat.layout import PanelLayout
from wellstat.schema import OpenEstimate
from wellstat.work import Work


class Panel(NamedTuple):
    """A result, with what merging it into a sample needs."""

    name: str
    chip: Chip
    entry: PanelLayout
    result: ChipAssay
    per_ul: float | None  # copies per µL of the sample, for one copy per well
    reference: str | None  # the channel
    linked: Linked | None


def panel_of(
    name: str,
    chip: Chip,
    fit: FitResult,
    entry: PanelLayout | None,
    options: AssayOptions,
    work: Work,
) -> Panel:
    options, named = for_panel(options, name, entry), entry or UNNAMED
    volume, patterns = options.well_volume_nl, patterns_of(chip)
    per_ul = 1000 * options.dilution / volume if volume else None
    reference = channel_of(options.reference, chip.channels, named) if options.reference else None

    channels = {}
    for channel, own in fit.channels.items():
        fields = vars(own) | {"target": named.targets.get(channel)}
        if named.dilution or named.well_volume_nl:  # the fit went by the plate's
            fields |= concentration(own.copies_per_well, per_ul)
            plain = concentration(own.uncorrected.copies_per_well, per_ul)
            fields["uncorrected"] = Concentration(**plain)
        if reference and channel != reference:
            correlation = correlation_of(chip, fit, patterns, channel, reference)
            top, bottom = (with_mid_p(chip, fit, one) for one in (channel, reference))
            ratio = ratio_of(top, bottom, correlation)
            fields |= against_reference(ratio, options.reference_copies)
        channels[channel] = AssayChannel(**fields)

    linked = linkage = None
    if names := linked_channels(options, chip.channels, named):
        linked = linkage_of(name, chip, fit, names, options, work)
        copies = concentration(linked.copies.found, per_ul)
        linkage = Linkage(**copies, channels=names, share=linked.share.found)
    provenance = AssayProvenance(**vars(fit.provenance) | {"options": options})
    result = ChipAssay(
        **vars(fit) | {"channels": channels, "provenance": provenance},
        panel=name,
        layout=entry,
        patterns=patterns,
        linkage=linkage,
    )
    return Panel(name, chip, named, result, per_ul, reference, linked)


def concentration(copies: OpenEstimate, per_ul: float | None) -> dict[str, Any]:
    """The two fields of a `Concentration`."""
    return {"copies_per_well": copies, "copies_per_ul": scaled(copies, per_ul) if per_ul else None}
