"""The building blocks of every request and result."""

from collections.abc import Callable, Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

Location = Sequence[int | str]
Level = Annotated[
    float, Field(ge=0.5, le=0.9999, description="The level of every interval: 0.95 is 95%.")
]
Seed = Annotated[int, Field(ge=0, lt=2**63, description="The same seed gives the same numbers.")]
WellVolume = Annotated[float, Field(ge=1e-9, le=1e9)]
Dilution = Annotated[float, Field(ge=1e-9, le=1e15)]


class InputError(ValueError):
    """The caller's input cannot be used; the message says what to change."""


class TooLargeError(InputError):
    """The input is past a stated limit."""


def printable(text: str) -> str:
    """Text from a file or a service, with nothing in it that a terminal would obey."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def explain(
    error: ValidationError, name: Callable[[Location], str] = lambda at: ".".join(map(str, at))
) -> str:
    """A line for each fault, led by the name of its field."""
    faults = ((name(e["loc"]), e["msg"].removeprefix("Value error, ")) for e in error.errors())
    return "\n".join(printable(f"{field}: {why}" if field else why) for field, why in faults)


def field_error(field: str, message: str) -> ValidationError:
    """For a check of a whole model that blames one of its fields."""
    context = {"error": InputError(message)}
    return ValidationError.from_exception_data(
        "input", [{"type": "value_error", "loc": (field,), "input": None, "ctx": context}]
    )


class Value(BaseModel):
    """A small part of a result. A plate makes tens of thousands, so they check nothing more."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,  # a command pays only for the models that it uses
    )


class Model(Value):
    @model_validator(mode="before")
    @classmethod
    def _fields_are_known(cls, given: object) -> object:
        """pydantic would refuse an unknown field without saying which it knows."""
        known = cls.__pydantic_fields__
        if isinstance(given, dict) and not given.keys() <= known.keys():
            first = str(next(name for name in given if name not in known))
            raise field_error(first, f"There is no such field. The fields are {', '.join(known)}.")
        return given


class Estimate(Value):
    """A value and its interval."""

    estimate: float
    low: float
    high: float


class OpenEstimate(Value):
    """An estimate that the data may bound on one side only."""

    estimate: float | None
    low: float
    high: float | None


class Flag(Value):
    """Something abnormal about the data."""

    code: str = Field(description="Stable, for programs.")
    message: str = Field(description="What it means for the result, for people.")


class Source(Model):
    """How a file was read."""

    name: str = Field(description="The file's name.")
    format: str = Field(description="Such as `table`, `grid`, `biomark` or `mat`.")
    notes: list[str] = Field(description="What was taken for what, and what was left unused.")
