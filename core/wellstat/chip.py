"""A chip: the call of every well in every channel, and how the wells lie."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from wellstat.schema import InputError, Model, TooLargeError

Lattice = Literal["square", "hex-even-rows", "hex-odd-rows", "hex-even-columns", "hex-odd-columns"]
_LATTICES = get_args(Lattice)

POSITIVE, NEGATIVE, INVALID = 1, 0, -1
MAX_WELLS = 10_000_000
MAX_CHANNELS = 8
MAX_PANELS = 1536
MAX_NAME_LENGTH = 200


def check_size(channels: int, wells: int) -> None:
    """Refuse a chip past the limits. Call it before allocating one."""
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"A chip needs 1 to {MAX_CHANNELS} channels; this one has {channels}.")
    if wells > MAX_WELLS:
        raise TooLargeError(
            f"The chip spans {wells:,} wells, and the limit is {MAX_WELLS:,}. "
            "Check its rows and columns, or split it."
        )


class Calling(Model):
    """How one channel's intensities became calls."""

    by: Literal["instrument", "threshold", "automatic"]
    threshold: float | None = Field(
        description="A well above it is positive. Null where the calls follow no one threshold."
    )
    uncertain: int = Field(description="Wells whose call could have gone either way.")


class Picture(NamedTuple):
    """A small JPEG of the picture that the wells were found in, to draw the overlay on."""

    jpeg: bytes
    scale: float  # its pixels for each of the original's


@dataclass(frozen=True, eq=False)
class Chip:
    """The calls of one chip, or of one panel of a plate.

    Args:
        lattice: How the wells lie, or None if their positions are not known.
        channels: A name for each channel.
        calls: Channels × rows × columns, or rows × columns for one channel: 1 or True for a
            positive well, 0 or False for a negative one, and -1, NaN or masked for an invalid one.

    Example:
        >>> chip = Chip("square", ["FAM"], [[0, 1, 0], [1, -1, 0]])
        >>> int(chip.valid_wells().sum())
        5
    """

    lattice: Lattice | None
    channels: tuple[str, ...]
    calls: NDArray[np.int8]

    # The rest is what a reader knew beyond the calls. Planes are rows × columns.
    positions: NDArray[np.float32] | None = None
    """The planes x and y, in the file's own unit; NaN where there is no well."""
    unplaced: NDArray[np.bool_] | None = None
    """Wells that fit no lattice. They count in the plain concentrations alone."""
    intensities: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    """By channel, as the threshold met them; NaN where there is none."""
    calling: Mapping[str, Calling] = field(default_factory=dict)
    doubtful: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)
    """For each channel that is poorly separated, the wells whose calls may be wrong."""
    picture: Picture | None = None

    def __post_init__(self) -> None:
        if self.lattice is not None and self.lattice not in _LATTICES:
            raise InputError(
                f"There is no lattice {self.lattice!r:.40}. Use one of "
                f"{', '.join(_LATTICES)}, or None if the positions are not known."
            )
        names = (self.channels,) if isinstance(self.channels, str) else tuple(self.channels)
        object.__setattr__(self, "channels", names)
        object.__setattr__(self, "calls", _as_calls(self.calls))
        if not len(names) == len(set(names)) == len(self.calls):
            raise InputError(
                f"The calls have {len(self.calls)} channels, on their first axis. "
                "Give every channel one name of its own."
            )
        if not all(isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH for name in names):
            raise InputError(f"A channel's name needs 1 to {MAX_NAME_LENGTH} characters.")
        if not self.calls.size or self.calls.max() < NEGATIVE:
            raise InputError("The chip has no valid well. Mark at least one well 0 or 1.")

    def __repr__(self) -> str:
        _, rows, columns = self.calls.shape
        wells = f"{rows}×{columns} {self.lattice}" if self.lattice else f"{rows * columns}"
        return f"<Chip of {wells} wells: {', '.join(self.channels)}>"

    def valid_wells(self) -> NDArray[np.bool_]:
        """(rows, columns): the wells that are valid in every channel, and have their place."""
        valid = np.asarray(self.calls.min(axis=0) != INVALID)
        return valid if self.unplaced is None or self.lattice is None else valid & ~self.unplaced

    def centres(self) -> NDArray[np.float64]:
        """The planes x and y in pitches, as the lattice has them; NaN without one."""
        x, y = centres = np.indices(self.calls.shape[1:], float)[::-1]
        if self.lattice is None:
            centres[:] = np.nan
        elif self.lattice != "square":
            along, across = (x, y) if self.lattice.endswith("rows") else (y, x)
            along += 0.5 * (across % 2 == ("odd" in self.lattice))
            across *= np.sqrt(0.75)
        return centres

    def well_count(self) -> int:
        """Valid or not. A lattice that was found from positions also has sites with no well."""
        if self.positions is None:
            return int(self.calls[0].size)
        return int(np.count_nonzero(~np.isnan(self.positions[0])))

    def packed_calls(self) -> bytes:
        """A line of JSON, then the positive and the invalid wells at a bit each."""
        header = json.dumps([self.lattice, self.channels, self.calls.shape]).encode()
        planes = (np.packbits(self.calls == call).tobytes() for call in (POSITIVE, INVALID))
        return b"".join([header, b"\n", *planes])

    def sha256(self) -> str:
        """The same for one chip's calls whatever form they came in."""
        return hashlib.sha256(self.packed_calls()).hexdigest()


def _as_calls(given: ArrayLike) -> NDArray[np.int8]:
    try:
        values = np.asanyarray(given)
    except ValueError:
        raise InputError("Every row of the calls needs the same number of wells.") from None
    if values.dtype.kind not in "biuf" or values.ndim not in (2, 3):
        raise InputError("The calls must be numbers or booleans, channels × rows × columns.")
    values = values[None] if values.ndim == 2 else values
    check_size(len(values), values.shape[1] * values.shape[2])
    if values.dtype.kind == "f" or np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(np.float64), np.nan)
        values[np.isnan(values)] = INVALID
    whole = values.dtype.kind != "f" or np.isin(values, (INVALID, NEGATIVE, POSITIVE)).all()
    if values.size and not (whole and int(values.min()) >= INVALID and values.max() <= POSITIVE):
        raise InputError(
            "A call must be 1 (positive), 0 (negative) or -1 (invalid). "
            "Give intensities to wellstat.read, which calls them."
        )
    return np.ascontiguousarray(values, np.int8)  # kernels are compiled for this order alone
