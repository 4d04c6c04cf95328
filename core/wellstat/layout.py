"""A plate's layout: what was put in each panel."""

from typing import Annotated, Literal

from pydantic import Field

from wellstat.chip import MAX_CHANNELS, MAX_NAME_LENGTH
from wellstat.schema import Dilution, Model, WellVolume

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
LOADING = ("well_volume_nl", "dilution")  # the plate has these, and a panel may have its own


class PanelLayout(Model):
    sample: Name | None = Field(None, description="Panels of one sample are its replicates.")
    role: Literal["unknown", "blank", "positive"] = "unknown"
    dilution: Dilution | None = Field(None, description="In place of the plate's.")
    well_volume_nl: WellVolume | None = Field(None, description="In place of the plate's.")
    targets: dict[Name, Name] = Field(
        default_factory=dict, max_length=MAX_CHANNELS, description="The target of each channel."
    )
    group: Name | None = Field(None, description="Such as a seal or a lot, to compare leak rates.")


Layout = dict[str, PanelLayout]
