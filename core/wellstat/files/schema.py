"""How to read a file, and how it was read."""

from dataclasses import dataclass

from pydantic import Field

from wellstat.chip import Chip, Lattice
from wellstat.schema import Model


class ReadOptions(Model):
    lattice: Lattice | None = Field(None, description="Needed unless the format fixes it.")


class Source(Model):
    """How a file was read."""

    name: str
    format: str
    notes: list[str] = Field(description="What was taken for what, and what was left unused.")


@dataclass(frozen=True)
class Reading:
    panels: dict[str, Chip]
    source: Source
