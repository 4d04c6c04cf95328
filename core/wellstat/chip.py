"""A chip: the call of every well in every channel, and how the wells lie."""

import hashlib
import json
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from wellstat.schema import InputError, TooLargeError

Lattice = Literal["square", "hex-even-rows", "hex-odd-rows", "hex-even-columns", "hex-odd-columns"]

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


@dataclass(frozen=True, eq=False)
class Chip:
    """`calls` is (channels, rows, columns) of POSITIVE, NEGATIVE and INVALID.

    `lattice` is None for an export without positions, whose wells then stand in one row.
    """

    lattice: Lattice | None
    channels: tuple[str, ...]
    calls: NDArray[np.int8]

    def __post_init__(self) -> None:
        if self.calls.dtype != np.int8 or self.calls.ndim != 3:
            raise InputError("The calls must be an int8 array of channels × rows × columns.")
        # Kernels are compiled for this order alone.
        object.__setattr__(self, "calls", np.ascontiguousarray(self.calls))
        check_size(len(self.calls), self.calls.shape[1] * self.calls.shape[2])
        if not len(self.channels) == len(set(self.channels)) == len(self.calls):
            raise InputError("Give every channel one name of its own.")
        if not all(0 < len(name) <= MAX_NAME_LENGTH for name in self.channels):
            raise InputError(f"A channel's name needs 1 to {MAX_NAME_LENGTH} characters.")
        if not self.calls.size or self.calls.max() < NEGATIVE:
            raise InputError("The chip has no valid well. Mark at least one well 0 or 1.")
        if self.calls.min() < INVALID or self.calls.max() > POSITIVE:
            raise InputError("A call must be 1 (positive), 0 (negative) or -1 (invalid).")

    def valid_wells(self) -> NDArray[np.bool_]:
        """(rows, columns): the wells that are valid in every channel."""
        return np.asarray(self.calls.min(axis=0) != INVALID)

    def to_bytes(self) -> bytes:
        """A line of JSON, then the positive and the invalid wells at a bit each."""
        header = json.dumps([self.lattice, self.channels, self.calls.shape]).encode()
        planes = (np.packbits(self.calls == call).tobytes() for call in (POSITIVE, INVALID))
        return b"".join([header, b"\n", *planes])

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Chip":
        header, _, packed = stored.partition(b"\n")
        lattice, channels, shape = json.loads(header)
        positive, invalid = (
            np.unpackbits(plane, count=int(np.prod(shape))).view(np.int8)
            for plane in np.frombuffer(packed, np.uint8).reshape(2, -1)
        )
        positive -= invalid
        return cls(lattice, tuple(channels), positive.reshape(shape))

    def sha256(self) -> str:
        """The same for one chip whatever form it came in."""
        return hashlib.sha256(self.to_bytes()).hexdigest()
