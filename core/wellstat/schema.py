"""The building blocks of every request and result."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Level = Annotated[float, Field(ge=0.5, le=0.9999, description="The level of every interval.")]
Seed = Annotated[int, Field(ge=0, lt=2**63, description="The same seed gives the same numbers.")]


class InputError(ValueError):
    """The caller's input cannot be used; the message says what to change."""


class TooLargeError(InputError):
    """The input is past a stated limit."""


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,  # a command pays only for the models that it uses
    )


class Estimate(Model):
    """A value and its interval."""

    estimate: float
    low: float
    high: float


class OpenEstimate(Model):
    """An estimate that the data may bound on one side only."""

    estimate: float | None
    low: float
    high: float | None


class Flag(Model):
    """Something abnormal about the data."""

    code: str = Field(description="Stable, for programs.")
    message: str = Field(description="What it means for the result, for people.")
