"""What a caller may ask of a synthetic chip, and what comes back."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from wellstat.chip import MAX_CHANNELS, MAX_NAME_LENGTH, MAX_WELLS, Lattice, check_size
from wellstat.grid import ChipGrid
from wellstat.schema import Model, Seed, TooLargeError

# These keep every synthetic chip small enough to be posted back as it is.
MAX_ROWS = 100_000
MAX_WELLS_WITH_TRUTH = 1_000_000
MAX_OPEN_WALLS = 250_000

Chance = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class ChipRecipe(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"rows": 100, "columns": 100, "seeding": {"FAM": 0.2}, "rate": 0.02}]
        }
    )

    lattice: Lattice = Field("hex-even-rows", description="How the wells lie.")
    rows: int = Field(100, ge=1, le=MAX_ROWS, description="Rows of wells.")
    columns: int = Field(100, ge=1, le=MAX_WELLS, description="Wells in a row.")
    seeding: dict[Name, Chance] = Field(
        {"FAM": 0.2, "VIC": 0.1},
        min_length=1,
        max_length=MAX_CHANNELS,
        description="By channel name, the chance that a well holds the target before any leak.",
    )
    rate: Chance = Field(0.02, description="The chance that a wall leaks.")
    invalid_share: float = Field(0, ge=0, le=0.9, description="Wells marked invalid, at random.")
    seed: Seed = 0
    truth: bool = Field(False, description="Also return the seeds and the open walls.")

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        wells = self.rows * self.columns
        check_size(len(self.seeding), wells)
        if self.truth and (wells > MAX_WELLS_WITH_TRUTH or 3 * wells * self.rate > MAX_OPEN_WALLS):
            raise TooLargeError(
                f"`truth` is for chips of up to {MAX_WELLS_WITH_TRUTH:,} wells and about "
                f"{MAX_OPEN_WALLS:,} open walls. Ask for a smaller chip."
            )
        return self


class SyntheticChip(Model):
    chip: ChipGrid
    seeds: dict[str, list[str]] | None = Field(
        None, description="The calls as they would be had nothing leaked."
    )
    open_walls: list[tuple[int, int, int, int]] | None = Field(
        None, description="The row and column of the well on each side, counted from 0."
    )
