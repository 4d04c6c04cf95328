"""How many wells show each combination of channels."""

import numpy as np
from numpy.typing import NDArray

from wellstat.assay.results import Pattern
from wellstat.chip import INVALID, POSITIVE, Chip


def patterns_of(chip: Chip) -> list[Pattern]:
    counts = count_patterns(chip.calls == POSITIVE, chip.calls.min(axis=0) != INVALID)
    return [
        Pattern({name: code >> bit & 1 for bit, name in enumerate(chip.channels)}, wells)
        for code, wells in enumerate(counts)
        if wells
    ]


def count_patterns(positive: NDArray[np.bool_], used: NDArray[np.bool_]) -> list[int]:
    """By the pattern's code, whose lowest bit is the first channel."""
    # With a plane as one long integer, this takes a third of the time of np.bincount.
    groups = [int.from_bytes(np.packbits(used).tobytes())]
    for plane in positive:
        lit = int.from_bytes(np.packbits(plane).tobytes())
        groups = [wells & call for call in (~lit, lit) for wells in groups]
    return [wells.bit_count() for wells in groups]
