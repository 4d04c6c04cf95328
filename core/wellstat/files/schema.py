"""How to read a file, and how it was read."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from wellstat.chip import Chip, Lattice
from wellstat.files import spellings
from wellstat.layout import Name
from wellstat.readout import Readout, Threshold
from wellstat.schema import InputError, Model, Source

Role = Literal[
    "row", "column", "x", "y", "index", "valid", "invalid", "panel", "channel", "call",
    "intensity", "count",
]  # fmt: skip
Columns = Annotated[
    dict[Role, Name] | None, BeforeValidator(lambda given: spellings.columns(given, get_args(Role)))
]
Thresholds = Annotated[
    dict[Name, Threshold] | Literal["auto"] | None,
    BeforeValidator(
        lambda given, info: spellings.thresholds(given, info.data.get("decimal")),
        json_schema_input_type=dict[Name, Threshold] | Threshold | None,
    ),
]

MAX_PLATE_CHANNELS = 32  # panels may differ in their targets


class ReadOptions(Model):
    """What a file leaves open. A list or a mapping may also be text: `FAM=1200,VIC=850.5`."""

    lattice: Lattice | None = Field(
        None, description="How rows and columns lie. Not needed with x and y, or for a picture."
    )
    channels: Annotated[list[Name] | None, BeforeValidator(spellings.names)] = Field(
        None,
        max_length=MAX_PLATE_CHANNELS,
        description="The channels to read, such as `FAM,VIC`; by default, all.",
    )
    # Above `thresholds`, whose validator needs it.
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark of intensities and thresholds, where it is unclear."
    )
    thresholds: Thresholds = Field(
        None,
        description="A well above its channel's threshold is positive, as in `FAM=1200,VIC=auto`. "
        "A lone channel needs no name. "
        "`auto` finds the threshold, and is the default for intensities that have no calls.",
    )
    columns: Columns = Field(
        None,
        description="The columns of a table with an unusual header, such as `row=Y,column=X`. "
        f"The roles are {', '.join(get_args(Role))}.",
    )
    panel: str | None = Field(None, max_length=200, description="Read only this panel of a plate.")
    part: str | None = Field(
        None,
        max_length=200,
        description="The sheet of a workbook, the file in a zip, or the array in a .npz or .mat.",
    )

    @property
    def channel_names(self) -> list[str]:
        return self.channels or []

    @property
    def named_thresholds(self) -> dict[str, Threshold]:
        return self.thresholds if isinstance(self.thresholds, dict) else {}


class NoWellsError(InputError):
    """The file holds no wells, so a run's zip is read without it."""

    def __init__(self, message: str, layout: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.layout = layout or {}  # what a summary says of the run's panels


@dataclass(frozen=True)
class Contents:
    """What a reader found, before the wells are placed and called."""

    format: str
    readouts: dict[str, Readout]
    layout: dict[str, dict[str, Any]] = field(default_factory=dict)  # as an export states it
    options: dict[str, Any] = field(default_factory=dict)  # of a JSON request, unchecked


@dataclass(frozen=True)
class Reading:
    """A file of one chip has one panel."""

    panels: dict[str, Chip]
    source: Source
    options: dict[str, Any] = field(default_factory=dict)
    """The options of a fit that the file states, unchecked, such as `layout`."""
    is_one_of_many: bool = False
    """Its panel was chosen from a plate, whose layout may name the others too."""
