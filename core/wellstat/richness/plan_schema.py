"""What a caller may ask about further draws, and the answer."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from wellstat.richness.schema import MoreDraws, Prior, Sample, Size
from wellstat.schema import Estimate, Flag, InputError, Model

Share = Annotated[float, Field(ge=0.01, le=0.999999)]


class PlanRequest(Sample):
    """A sample, a known pool size or both, and at least one question."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"draws": 384, "distinct": 250, "more_draws": 384, "completeness": 0.95}]
        }
    )

    kinds: Size | None = Field(default=None, description="The pool's size, if it is known.")
    more_draws: MoreDraws | None = Field(
        default=None, description="Ask what this many more draws would show."
    )
    completeness: Share | None = Field(
        default=None, description="Ask for the draws that would show this share of the kinds."
    )
    certainty_of_all: Share | None = Field(
        default=None, description="Ask for the draws that show every kind with this probability."
    )
    precision: float | None = Field(
        default=None,
        ge=1e-5,
        le=10,
        description="Ask for the draws that bring half the interval to this share of the median.",
    )

    @model_validator(mode="after")
    def _answerable(self) -> Self:
        if {self.more_draws, self.completeness, self.certainty_of_all, self.precision} == {None}:
            raise InputError("Give more_draws, completeness, certainty_of_all or precision.")
        if not self.kinds:
            self.check_form()
            self.check_prior()
        elif self.prior != Prior():
            raise InputError("Leave out the prior: with kinds given, the size is known.")
        elif self.draws and not self.distinct:
            raise InputError("Give distinct with draws already made, or plan them as more_draws.")
        elif self.distinct or self.counts or self.frequency_counts:
            self.check_form()
            if self.kinds < self.totals[1]:
                raise InputError(f"Raise kinds: {self.totals[1]:,} were seen already.")
        return self


class DrawsNeeded(Model):
    """At the pool's median size, and at the ends of its interval."""

    estimate: int | None
    low: int | None
    high: int | None


class PlanResult(Model):
    """Draws are in addition to those made. A null estimate or bound is one the data cannot give."""

    model: Literal["equal_abundance", "unequal_abundance"]
    level: float
    new_kinds: Estimate | None = Field(default=None, description="In more_draws.")
    completeness: Estimate | None = Field(
        default=None, description="The share of all kinds seen after more_draws."
    )
    draws_for_completeness: DrawsNeeded | None = None
    draws_to_see_all: int | None = None
    draws_for_precision: DrawsNeeded | None = None
    flags: list[Flag]
