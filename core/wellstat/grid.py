"""A chip as JSON: calls or intensities, on a lattice or at positions; or counts of patterns."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, SkipValidation, model_validator

from wellstat.chip import INVALID, MAX_CHANNELS, NEGATIVE, POSITIVE, Chip, Lattice, check_size
from wellstat.layout import Name
from wellstat.readout import Readout
from wellstat.schema import InputError, Model, field_error

# Checked by hand: pydantic would report each of a million bad wells, and copy every row.
Call = Annotated[int, Field(ge=0, le=1)] | None
Calls = Annotated[list[str | list[Call]] | list[Call] | str, SkipValidation]
Intensities = Annotated[list[list[float | None]] | list[float | None], SkipValidation]
Coordinates = Annotated[list[float], SkipValidation]
Plane = TypeVar("Plane", NDArray[np.int8], NDArray[np.float32])

_UNKNOWN = 2
_CALL_OF_SYMBOL = np.full(256, _UNKNOWN, np.int8)
_CALL_OF_SYMBOL[list(b"01xX")] = NEGATIVE, POSITIVE, INVALID, INVALID
_SYMBOL_OF_CELL = {0: "0", 1: "1", None: "x"}
_CELL_OF_SYMBOL = {symbol: cell for cell, symbol in _SYMBOL_OF_CELL.items()}
_LARGEST_NUMBER = 1e30  # leaves room to add up 32-bit floats


class PatternCount(Model):
    """How many wells show one combination of channels."""

    calls: dict[Name, Annotated[int, Field(ge=0, le=1)]] = Field(
        min_length=1, max_length=MAX_CHANNELS
    )
    wells: int = Field(ge=0)


class ChipGrid(Model):
    """Give `lattice`, or `x` and `y`, with `channels` or `intensities`. Or give `counts` alone."""

    lattice: Lattice | None = Field(
        None,
        description="In `hex-even-rows` the even rows sit half a pitch to the right; in "
        "`hex-even-columns` the even columns sit half a pitch lower. The first of each is 0.",
    )
    channels: dict[Name, Calls] | None = Field(
        None,
        min_length=1,
        max_length=MAX_CHANNELS,
        description="Rows by channel name. A row is a string of 0, 1 and x, or an array of "
        "0, 1 and null; x and null mark an invalid well. With `x` and `y`, a channel is one row.",
        examples=[{"FAM": ["0100", "01x0"], "VIC": ["0001", "01x0"]}],
    )
    intensities: dict[Name, Intensities] | None = Field(
        None,
        min_length=1,
        max_length=MAX_CHANNELS,
        description="The same with numbers, and null for an invalid well.",
    )
    x: Coordinates | None = Field(None, description="Of each well, in any unit.")
    y: Coordinates | None = None
    counts: list[PatternCount] | None = Field(None, min_length=1, max_length=2**MAX_CHANNELS)

    @cached_property
    def readout(self) -> Readout:
        if self.counts:
            if self.lattice or self.channels or self.intensities or self.x or self.y:
                raise InputError("`counts` stands alone. Leave out the chip's other fields.")
            return _from_counts(self.counts)
        has_positions = self.x is not None or self.y is not None
        if self.lattice is None and not has_positions:
            raise field_error("lattice", "This field is required; add it, or `x` and `y`.")
        if self.lattice and has_positions:
            raise InputError("Leave out `lattice`: it is found from `x` and `y`.")
        if not (self.channels or self.intensities):
            raise field_error("channels", "This field is required; add it, or `intensities`.")

        def rows(given: dict[str, Any] | None) -> dict[str, Any]:
            return {name: [row] if has_positions else row for name, row in (given or {}).items()}

        calls, intensities = rows(self.channels), rows(self.intensities)
        axes = rows({"x": self.x, "y": self.y} if has_positions else None)
        names = tuple(calls | intensities)
        _check_shapes([*calls.items(), *intensities.items(), *axes.items()], len(names))
        positions = np.stack(list(_planes(axes, _numbers).values())) if axes else None
        if positions is not None and np.isnan(positions).any():
            raise InputError("Every well needs a number in `x` and in `y`.")
        called, measured = _planes(calls, _calls), _planes(intensities, _numbers)
        if all(plane.max(initial=INVALID) == INVALID for plane in called.values()) and all(
            np.isnan(plane).all() for plane in measured.values()
        ):
            raise InputError("The chip has no valid well. Give at least one well a value.")
        return Readout(self.lattice, names, called, measured, positions)

    @property
    def chip(self) -> Chip:
        """Of calls on a lattice. `wellstat.files.read.chips_of` takes any `readout`."""
        return self.readout.chip(self.readout.calls)

    @model_validator(mode="after")
    def _is_a_chip(self) -> Self:
        _ = self.readout
        return self


def as_rows(calls: NDArray[np.int8]) -> list[Any]:
    """One channel's calls as strings."""
    symbols = np.frombuffer(b"01x", np.uint8)[calls]
    return [row.tobytes().decode() for row in symbols]


def _from_counts(counts: list[PatternCount]) -> Readout:
    names, wells = tuple(counts[0].calls), [count.wells for count in counts]
    if any(count.calls.keys() != set(names) for count in counts):
        raise InputError("Every entry of `counts` needs a call for each of the same channels.")
    patterns = [tuple(count.calls[name] for name in names) for count in counts]
    if len(set(patterns)) < len(patterns):
        raise InputError("A combination of calls stands twice in `counts`. Add its wells up.")
    if not sum(wells):
        raise InputError("The chip has no valid well. Give a count above 0.")
    check_size(len(names), sum(wells))
    planes = np.array(patterns, np.int8).T.repeat(wells, axis=1)[:, None]
    return Readout(None, names, dict(zip(names, planes, strict=True)))


def _check_shapes(grids: list[tuple[str, Any]], channels: int) -> None:
    shapes = [_shape(name, rows) for name, rows in grids]
    if len(set(shapes)) > 1:
        sizes = (f"{name} is {r}×{c}" for (name, _), (r, c) in zip(grids, shapes, strict=True))
        raise InputError(f"Every channel needs the same rows and columns, but {', '.join(sizes)}.")
    check_size(channels, shapes[0][0] * shapes[0][1])


def _shape(name: str, rows: object) -> tuple[int, int]:
    if not isinstance(rows, list) or not rows:
        raise InputError(f"Channel {name} must be an array of one or more rows.")
    for index, row in enumerate(rows):
        if not isinstance(row, str | list):
            raise InputError(f"Row {index} of {name} must be a string or an array.")
        if len(row) != len(rows[0]):
            raise InputError(
                f"Row {index} of channel {name} has {len(row)} wells, but row 0 has "
                f"{len(rows[0])}. Fill short rows with x or null."
            )
    return len(rows), len(rows[0])


def _planes(grids: dict[str, Any], read: Callable[[str, Any], Plane]) -> dict[str, Plane]:
    return {name: read(name, rows) for name, rows in grids.items()}


def _symbols(row: str | list[Any]) -> str:
    if isinstance(row, str):
        return row
    try:
        return "".join(map(_SYMBOL_OF_CELL.__getitem__, row))
    except (KeyError, TypeError):
        return "".join("0" if cell in (0, 1, None) else "?" for cell in row)


def _calls(name: str, rows: list[Any]) -> NDArray[np.int8]:
    text = "".join(map(_symbols, rows)).encode("ascii", "replace")
    calls = np.frombuffer(text.translate(_CALL_OF_SYMBOL.tobytes()), np.int8).reshape(len(rows), -1)
    if calls.size and calls.max() == _UNKNOWN:
        row, column = divmod(int(calls.argmax()), calls.shape[1])
        raise InputError(
            f"Channel {name} has {rows[row][column]!r:.20} at row {row}, column {column}. "
            "Use 0, 1 and x in a string, or 0, 1 and null in an array. Other numbers go in "
            "`intensities`."
        )
    return calls


def _numbers(name: str, rows: list[Any]) -> NDArray[np.float32]:
    numbers = np.empty((len(rows), len(rows[0])), np.float32)
    for index, row in enumerate(rows):
        if isinstance(row, str):  # as json_input.py shortens a row of 0, 1 and null
            row = [_CELL_OF_SYMBOL.get(symbol, symbol) for symbol in row]
        is_numeric = set(map(type, row)) <= {float, int, type(None)}
        if not is_numeric or max(map(abs, filter(None, row)), default=0) > _LARGEST_NUMBER:
            raise InputError(f"Row {index} of {name} must hold ordinary numbers and null alone.")
        numbers[index] = row
    return numbers
