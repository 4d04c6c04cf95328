"""Find gaps between blocks that are too narrow to stop a growing patch.

One wall across such a gap passes for jitter, but a whole line of them does not.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wellstat.geometry.nearby import ROW, Indices, Integers
from wellstat.geometry.unit_cell import Points, UnitCell

MIN_GAP = 0.12  # pitches; lenses and the seams of stitched pictures mostly stay below it
MIN_PAIRS = 4  # fewer are as likely a dislocation
MIN_SCORE = 5  # standard errors, as a chip has hundreds of lines
TRACKS = 24  # about this many across a patch are enough to measure a gap


def gaps_before(
    points: Points, patch: Indices, line: Integers, track: Integers, cell: UnitCell
) -> Integers:
    """For each well, how many gaps its patch has at lower lines. Tracks run across the lines."""
    span = 1 + cell.hexagonal  # a straight track meets a well on every other line of hexagons
    sizes = np.bincount(patch)
    low, high = np.zeros((2, len(sizes)), np.int64)  # every patch holds its seed, at line 0
    np.minimum.at(low, patch, line)
    np.maximum.at(high, patch, line)
    ends = np.cumsum(high - low + 1 + span)
    line = line + (ends - high - 1 - span)[patch]  # now no pair spans two patches

    strides = 1 + np.sqrt(sizes).astype(np.int32) // TRACKS
    wells = np.flatnonzero((track // span).astype(np.int32) % strides[patch] == 0)
    sites = track[wells] * ROW + line[wells]
    order = np.argsort(sites)
    wells, is_pair = wells[order], np.diff(sites[order]) == span
    first, lengths = line[wells[:-1]][is_pair], np.abs(np.diff(points[wells]))[is_pair]
    wide = _wide_lines(first, lengths, ends[-1], span + 1, cell)
    after_gap = np.roll(wide, span) & np.roll(wide, 1)
    return np.asarray(after_gap.cumsum()[line])


def _wide_lines(
    first: Integers, lengths: NDArray[np.float64], lines: int, apart: int, cell: UnitCell
) -> NDArray[np.bool_]:
    """Lines whose pairs are longer than those of the lines `apart` before and after them."""

    def either_side(values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.roll(values, apart) + np.roll(values, -apart))

    pairs, totals, squares = (np.bincount(first, lengths**power, lines) for power in range(3))
    with np.errstate(divide="ignore", invalid="ignore"):  # NaN where there is no pair, and no gap
        excess = totals / pairs - either_side(totals) / either_side(pairs)
        variance = np.maximum(squares / pairs - (totals / pairs) ** 2, 2 * cell.jitter**2)
        error = np.sqrt(variance * (1 / pairs + 1 / either_side(pairs)))
    is_wide = excess > np.maximum(MIN_GAP * abs(cell.u), MIN_SCORE * error)
    return np.asarray(is_wide & (pairs >= MIN_PAIRS))
