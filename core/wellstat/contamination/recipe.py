"""What a caller may ask of a synthetic chip, and what comes back."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from wellstat.chip import MAX_CHANNELS, MAX_NAME_LENGTH, MAX_WELLS, Lattice, check_size
from wellstat.grid import ChipGrid
from wellstat.schema import Model, Seed, TooLargeError

MAX_WELLS_WITH_TRUTH = 1_000_000

Chance = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class ChipRecipe(Model):
    lattice: Lattice = Field("hex-even-rows", description="How the wells lie.")
    rows: int = Field(100, ge=1, le=MAX_WELLS, description="Rows of wells.")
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
        check_size(len(self.seeding), self.rows * self.columns)
        if self.truth and self.rows * self.columns > MAX_WELLS_WITH_TRUTH:
            raise TooLargeError(f"`truth` is for chips of up to {MAX_WELLS_WITH_TRUTH:,} wells.")
        return self


class SyntheticChip(Model):
    chip: ChipGrid
    seeds: dict[str, list[str]] | None = Field(
        None, description="The calls as they would be had nothing leaked."
    )
    open_walls: list[tuple[int, int, int, int]] | None = Field(
        None, description="The row and column of the well on each side, counted from 0."
    )
