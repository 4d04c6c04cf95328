"""What a caller may ask of a Monte Carlo estimate, and the answer."""

from typing import Self

from pydantic import ConfigDict, Field, model_validator

from wellstat.richness.schema import Draws, Size, check_distinct
from wellstat.schema import Flag, InputError, Model, Seed, TooLargeError

MAX_GRID_SIZES = 10_000
MAX_SIMULATED_DRAWS = 2 * 10**10


class Grid(Model):
    min: Size
    max: Size
    step: Size = 1

    @property
    def sizes(self) -> range:
        return range(self.min, self.max + 1, self.step)

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.min > self.max:
            raise InputError("The grid's min is above its max: swap them.")
        if self.sizes[MAX_GRID_SIZES:]:
            raise TooLargeError(f"A grid has at most {MAX_GRID_SIZES:,} sizes: raise step.")
        return self


class SimulationRequest(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"draws": 90, "distinct": 88, "sizes": {"min": 90, "max": 20000, "step": 50}}
            ]
        }
    )

    draws: int = Field(ge=1, le=10**7)
    distinct: Draws
    sizes: Grid = Field(description="The pool sizes to try.")
    runs: int = Field(default=1000, ge=1, le=10**8, description="Samples drawn at each size.")
    seed: Seed = 0

    @property
    def total_draws(self) -> int:
        return len(self.sizes.sizes) * self.runs * self.draws

    @model_validator(mode="after")
    def _answerable(self) -> Self:
        check_distinct(self.draws, self.distinct)
        if self.sizes.sizes[-1] < self.distinct:
            raise InputError(f"Raise sizes.max: no smaller pool shows {self.distinct:,} kinds.")
        if self.total_draws > MAX_SIMULATED_DRAWS:
            raise TooLargeError(
                f"sizes × runs × draws may be at most {MAX_SIMULATED_DRAWS:,}: "
                "lower runs or raise sizes.step."
            )
        return self


class Comparison(Model):
    simulated: float
    exact: float
    residual: float = Field(description="Simulated minus exact.")
    standard_error: float = Field(description="The Monte Carlo error of the simulated value.")


class SimulatedPoint(Model):
    size: int
    hits: int = Field(description="Runs that showed exactly `distinct` kinds.")
    probability: Comparison = Field(description="Of `distinct` kinds, at this size.")
    normalised: Comparison | None = Field(
        description="The same, scaled to sum to 1 over the grid. Null if no run hit."
    )


class SimulationResult(Model):
    request: SimulationRequest
    simulated_peak: int | None = Field(description="The size with the most hits.")
    exact_peak: int = Field(description="The most likely size on the grid.")
    points: list[SimulatedPoint]
    flags: list[Flag]
