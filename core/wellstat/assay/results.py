"""What a whole analysis answers. What it adds to a fit has defaults, so older results load."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from wellstat.assay.options import AssayOptions
from wellstat.contamination.results import (
    Channel,
    Concentration,
    FitResult,
    Judged,
    PlateResult,
    Provenance,
)
from wellstat.layout import PanelLayout
from wellstat.schema import Estimate, Flag, Model, OpenEstimate


class Target(Model):
    """What a channel measures, and how much of it there is against the `reference`."""

    target: str | None = Field(None, description="Its name in the layout.")
    ratio: OpenEstimate | None = Field(None, description="Its copies over the reference's.")
    fraction: OpenEstimate | None = Field(None, description="Its copies over those of both.")
    copy_number: OpenEstimate | None = Field(None, description="`reference_copies` × the ratio.")


class AssayChannel(Target, Channel):
    """One channel's counts, its concentration corrected for leaks, and its ratios."""


@dataclass(frozen=True, slots=True)  # a plate has thousands, and a model costs five times as much
class Pattern:
    """How many wells show one combination of calls: by channel, 1 for positive and 0 if not."""

    calls: dict[str, int]
    wells: int


class Linkage(Concentration):
    """The molecules that carry every `linked` target, corrected for leaks."""

    channels: list[str]
    share: OpenEstimate = Field(description="Of the molecules that carry any of them.")


class AssayProvenance(Provenance):
    options: AssayOptions = Field(description="With this panel's own layout, volume and dilution.")


class ChipAssay(FitResult):
    """One chip's fit, and the numbers that follow from it."""

    channels: dict[str, AssayChannel]  # type: ignore[assignment]
    provenance: AssayProvenance
    panel: str | None = Field(None, description="The name that a layout knows it by.")
    layout: PanelLayout | None = Field(None, description="What was put in it.")
    patterns: list[Pattern] = Field(
        default_factory=list,
        description="The wells that are valid in every channel, by their calls. "
        "Combinations that no well shows are left out.",
    )
    linkage: Linkage | None = Field(None, description="Needs `linked`.")


class Limit(Model):
    copies_per_well: float
    copies_per_ul: float | None


class SampleChannel(Target, Concentration):
    """One target of a sample. Copies per well are as in its least diluted panel."""

    channel: str
    panels: list[str] = Field(description="The replicates that measure it.")
    positive: int = Field(description="Wells, over all the replicates.")
    valid: int
    cv: float | None = Field(
        None, description="The replicates' standard deviation over their mean; needs two."
    )
    false_positive_rate: float | None = Field(
        None, description="The share of the blanks' wells that are positive; needs a blank."
    )
    limit_of_blank: Limit | None = Field(
        None, description="A sample without the target stays at or below it, at the `level`."
    )
    limit_of_detection: Limit | None = Field(
        None, description="A sample with this much is detected, at the `level`."
    )
    detected: bool | None = Field(
        None,
        description="Whether it is above the limit of blank. Null where only a blank could tell.",
    )


class Sample(Model):
    """One specimen or control, with its replicates merged."""

    panels: list[str]
    role: Literal["unknown", "blank", "positive"] = "unknown"
    flags: list[Flag] = Field(default_factory=list)
    channels: dict[str, SampleChannel] = Field(
        description="By channel, or as `TARGET (CHANNEL)` where a channel has several targets."
    )
    linkage: Linkage | None = None


class Group(Judged):
    """Chips of one kind. The rate is their mean, and allows for the spread between them."""

    panels: list[str]
    spread: float | None = Field(
        None, description="The standard deviation of the chips' true rates; needs two chips."
    )
    compared_with: str | None = Field(None, description="The first group that has a rate.")
    difference: Estimate | None = Field(None, description="This group's rate less that one's.")


class PlateAssay(PlateResult):
    """A plate's fit, and the numbers that follow from it."""

    panels: dict[str, ChipAssay]  # type: ignore[assignment]
    samples: dict[str, Sample] = Field(
        default_factory=dict, description="Empty unless the layout names a sample or a control."
    )
    groups: dict[str, Group] = Field(default_factory=dict)
    groups_p_value: float | None = Field(None, description="Against one rate for all groups.")
