"""A chip as JSON: a grid of calls for each channel."""

from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, SkipValidation, model_validator

from wellstat.chip import INVALID, MAX_CHANNELS, NEGATIVE, POSITIVE, Chip, Lattice, check_size
from wellstat.schema import InputError, Model

# Checked by `_calls`: pydantic would report each of a million bad wells, and copy every row.
Rows = Annotated[list[str | list[Annotated[int, Field(ge=0, le=1)] | None]], SkipValidation]

_UNKNOWN = 2
_CALL_OF_SYMBOL = np.full(256, _UNKNOWN, np.int8)
_CALL_OF_SYMBOL[list(b"01xX")] = NEGATIVE, POSITIVE, INVALID, INVALID
_SYMBOL_OF_CELL = {0: "0", 1: "1", None: "x"}


class ChipGrid(Model):
    lattice: Lattice = Field(
        description="In `hex-even-rows` the even rows sit half a pitch to the right; in "
        "`hex-even-columns` the even columns sit half a pitch lower. The first of each is 0."
    )
    channels: dict[str, Rows] = Field(
        min_length=1,
        max_length=MAX_CHANNELS,
        description="Rows by channel name. A row is a string of 0, 1 and x, or an array of "
        "0, 1 and null; x and null mark an invalid well.",
        examples=[{"FAM": ["0100", "01x0"], "VIC": ["0001", "01x0"]}],
    )

    @cached_property
    def chip(self) -> Chip:
        shapes = {name: _shape(name, rows) for name, rows in self.channels.items()}
        if len(set(shapes.values())) > 1:
            sizes = ", ".join(f"{name} is {r}×{c}" for name, (r, c) in shapes.items())
            raise InputError(f"Every channel needs the same rows and columns, but {sizes}.")
        height, width = next(iter(shapes.values()))
        check_size(len(shapes), height * width)
        calls = np.stack([_calls(name, rows) for name, rows in self.channels.items()])
        return Chip(self.lattice, tuple(self.channels), calls)

    @model_validator(mode="after")
    def _is_a_chip(self) -> Self:
        _ = self.chip
        return self


def as_rows(calls: NDArray[np.int8]) -> list[Any]:
    """One channel's calls as strings."""
    symbols = np.frombuffer(b"01x", np.uint8)[calls]
    return [row.tobytes().decode() for row in symbols]


def _shape(name: str, rows: object) -> tuple[int, int]:
    if not isinstance(rows, list) or not rows:
        raise InputError(f"Channel {name} must be an array of one or more rows.")
    for index, row in enumerate(rows):
        if not isinstance(row, str | list):
            raise InputError(f"Row {index} of channel {name} must be a string or an array.")
        if len(row) != len(rows[0]):
            raise InputError(
                f"Row {index} of channel {name} has {len(row)} wells, but row 0 has "
                f"{len(rows[0])}. Fill short rows with x or null."
            )
    return len(rows), len(rows[0])


def _symbols(row: str | list[Any]) -> str:
    if isinstance(row, str):
        return row
    try:
        return "".join(map(_SYMBOL_OF_CELL.__getitem__, row))
    except (KeyError, TypeError):
        return "".join("0" if cell in (0, 1, None) else "?" for cell in row)


def _calls(name: str, rows: Rows) -> NDArray[np.int8]:
    text = "".join(map(_symbols, rows)).encode("ascii", "replace")
    calls = np.frombuffer(text.translate(_CALL_OF_SYMBOL.tobytes()), np.int8).reshape(len(rows), -1)
    if calls.size and calls.max() == _UNKNOWN:
        row, column = divmod(int(calls.argmax()), calls.shape[1])
        raise InputError(
            f"Channel {name} has {rows[row][column]!r:.20} at row {row}, column {column}. "
            "Use 0, 1 and x in a string, or 0, 1 and null in an array."
        )
    return calls
