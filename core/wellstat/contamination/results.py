"""What a fit answers."""

from typing import Literal

from pydantic import Field, field_validator

from wellstat.chip import Calling, Lattice
from wellstat.contamination.options import FitOptions
from wellstat.schema import Estimate, Flag, Model, OpenEstimate, Source

Verdict = Literal["pass", "fail", "inconclusive", "unreliable"]


class Region(Model):
    """A place that leaks more than the rest of the chip."""

    rows: tuple[int, int] = Field(description="The first and the last, counted from 0.")
    columns: tuple[int, int] = Field(description="The first and the last, counted from 0.")
    wells: int = Field(description="Its valid wells, which need not fill those rows and columns.")
    rate: Estimate = Field(
        description="The chance that one of its walls leaks. A `high` of 1 means that its wells "
        "may all be joined."
    )


class Directions(Model):
    """The rate of the walls that join wells in each direction that the lattice has."""

    along_rows: Estimate | None = Field(None, description="Between wells of one row.")
    along_columns: Estimate | None = Field(None, description="Between wells of one column.")
    down_right: Estimate | None = Field(None, description="The diagonal that falls to the right.")
    down_left: Estimate | None = Field(None, description="The diagonal that falls to the left.")


class Contamination(Model):
    rate: Estimate | None = Field(
        None,
        description="The chance that a wall passes every channel, averaged over the chip; null "
        "where the chip cannot tell.",
    )
    p_value: float | None = Field(None, description="Against a rate of 0.")
    affected_wells: Estimate | None = Field(None, description="Wells with a leaking wall.")
    regions: list[Region] = Field([], description="Places that leak more than the rest.")
    by_direction: Directions | None = Field(None, description="Null unless the directions differ.")
    correction_rate: Estimate | None = Field(
        None,
        description="The rate that the concentrations are corrected for, where that is not "
        "`rate`: the plate's, that of the wells outside the `regions`, or that of the walls that "
        "pass at least two channels.",
    )


class Concentration(Model):
    copies_per_well: OpenEstimate
    copies_per_ul: OpenEstimate | None = Field(description="Needs `well_volume_nl`.")


class Channel(Concentration):
    """One channel's counts, and its concentration corrected for leaks."""

    positive: int
    valid: int
    calling: Calling | None = Field(None, description="Null where there were no intensities.")
    seeding_probability: OpenEstimate = Field(
        description="The chance that a well held the target before any leak."
    )
    spill: Estimate | None = Field(
        None,
        description="The chance that this channel alone crosses a wall, from a positive well to "
        "its neighbour; null where there is no sign of it.",
    )
    uncorrected: Concentration = Field(
        description="The plain Poisson figures over every valid well, as instruments report them."
    )


class Wells(Model):
    lattice: Lattice | None = Field(description="Null for an export without positions.")
    rows: int
    columns: int
    valid: int = Field(description="Wells that are valid in every channel.")
    left_out: int = Field(description="Valid wells left out of the rate and the concentrations.")
    left_out_spans: list[tuple[int, int, int]] = Field(
        description="Where they are: row, first column and last column, counted from 0."
    )


class Posterior(Model):
    """What the method `abc` adds."""

    priors: dict[str, str]
    simulations: int
    accepted: int
    tolerance: float = Field(description="The farthest accepted draw, in standard errors.")
    rate: list[float] = Field(description="Posterior draws.")
    seeding_probability: dict[str, list[float]] = Field(description="The same draws, by channel.")


class Provenance(Model):
    version: str
    method: str
    seed: int
    options: FitOptions
    chip_sha256: str

    @field_validator("options", mode="before")
    @classmethod
    def _as_recorded(cls, given: object) -> object:
        """A stored result may have been judged by a limit that a new fit would refuse."""
        if isinstance(given, dict) and (limit := given.get("max_rate", 0)) >= 0.5:
            options = FitOptions.model_validate(given | {"max_rate": 0.005})
            return options.model_copy(update={"max_rate": limit})
        return given


class Judged(Model):
    verdict: Verdict
    summary: str = Field(description="The verdict in a plain sentence.")
    contamination: Contamination
    flags: list[Flag]


class FitResult(Judged):
    channels: dict[str, Channel]
    covariance: list[list[float]] | None = Field(
        None,
        description="Of each channel's corrected copies per well, and then `rate`. Null without "
        "a rate, and 0 for a channel that is empty or full.",
    )
    wells: Wells
    posterior: Posterior | None = None
    provenance: Provenance
    source: Source | None = Field(None, description="How the file was read, if there was one.")


class PlateResult(Judged):
    """The pooled rate and its verdict, and each panel's own fit."""

    pooled_panels: list[str] = Field(description="The panels behind the pooled rate.")
    agreement_p_value: float | None = Field(description="Against one rate for all of them.")
    panels: dict[str, FitResult]
    source: Source | None = Field(None, description="How the file was read, if there was one.")
