"""The molecules that carry several targets, less those that leaks only put in one well.

"Any of a set of channels" is itself a channel: a well is blank in it if its cluster got no
molecule that lights one of them. So each set's share of blank wells gives its concentration, and
inclusion and exclusion over the sets leave the molecules that light them all.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from wellstat.assay.clusters import RATE_STEP, SEALED, Clusters, clusters_at
from wellstat.assay.merging import Replicate, Trust, score_interval
from wellstat.assay.options import AssayOptions
from wellstat.assay.patterns import count_patterns
from wellstat.chip import INVALID, POSITIVE, Chip
from wellstat.contamination.diagnostics.spatial import used_wells
from wellstat.contamination.estimators.data import chip_data
from wellstat.contamination.estimators.efficient import solve
from wellstat.contamination.lattice.bitgrid import BitGrid, Floats, Mask
from wellstat.contamination.results import FitResult
from wellstat.intervals import standard_error
from wellstat.schema import OpenEstimate
from wellstat.work import Work

# On an unevenly loaded chip targets meet more often than by chance, so it is taken in tiles.
_TILE_WELLS, _MOST_TILES = 500, 8  # the most is each way
_MIXING_P_VALUE = 0.03  # below it, the fit may have taken shared wells for evidence of leaks
# With these the fit did not, or it allowed for more than a second fit of the rate would.
_KEEP_THE_RATE = {"linked_targets", "uneven_loading", "spill", "poor_separation"}


class Linked(NamedTuple):
    copies: Replicate
    share: Replicate


def linkage_of(
    name: str, chip: Chip, fit: FitResult, channels: list[str], options: AssayOptions, work: Work
) -> Linked:
    """Copies per well of the molecules that light all the channels, and their share."""
    calls = chip.calls[[chip.channels.index(channel) for channel in channels]]
    used = used_wells(chip, fit) if chip.lattice else calls.min(axis=0) != INVALID
    doubts = [(n, chip.doubtful[one]) for n, one in enumerate(channels) if one in chip.doubtful]
    trust: Trust = "doubtful" if doubts else "sound"
    if fit.verdict == "unreliable":
        trust = "unreliable"
    positive, own = calls == POSITIVE, [fit.channels[channel] for channel in channels]
    is_saturated = any(one.copies_per_well.estimate is None for one in own)
    if is_saturated or not (used & ~positive.any(axis=0)).any():
        highs = [one.copies_per_well.high for one in own]
        bounds = (min((high for high in highs if high), default=None), 1)
        unknown = (OpenEstimate(estimate=None, low=0, high=high) for high in bounds)
        return Linked(*(Replicate(name, one, trust, np.ones_like) for one in unknown))

    clusters, leakier, rate_error = _leaks(chip, fit, used, options, work)
    uneven = any(flag.code == "uneven_loading" for flag in fit.flags)
    tiles = _tiles(used) if uneven else [(slice(None), slice(None))]
    sets = np.arange(1 << len(channels))
    to_linked_and_any = np.array([-((-1.0) ** np.bitwise_count(sets)), sets == sets[-1]])

    def molecules(positive: Mask, clusters: Clusters) -> Floats:
        """For each set of channels, the copies per well that light any of them."""
        counts = np.array([count_patterns(positive[:, *tile], used[tile]) for tile in tiles])
        wells = counts.sum(axis=1, keepdims=True)
        blank = np.maximum(counts @ (sets[:, None] & sets == 0), 0.5) / wells
        return np.asarray((clusters.copies(blank) * wells).sum(axis=0) / wells.sum())

    lit, wells = molecules(positive, clusters), np.count_nonzero(used)
    # Spill adds to one channel at a time, so it makes no link but swells the whole.
    spilled = sum(
        lit[1 << index] - (one.copies_per_well.estimate or 0)
        for index, one in enumerate(own)
        if one.spill
    )
    linked, whole = to_linked_and_any @ lit - [0, spilled]
    slopes = clusters.blank(lit, 1)
    within = clusters.blank(lit[sets[:, None] | sets], 1) - clusters.blank(lit[:, None] + lit, 1)
    covariance = to_linked_and_any @ (within / np.outer(slopes, slopes)) @ to_linked_and_any.T
    moved = to_linked_and_any @ (molecules(positive, leakier) - lit) * rate_error / RATE_STEP
    covariance = covariance / wells + np.outer(moved, moved)

    # The variance is that of counting the linked molecules, and a rest from chance meetings.
    per_molecule = clusters.shares @ clusters.sizes**2 / slopes[0] ** 2 / wells
    rest = max(covariance[0, 0] - per_molecule * linked, 0)
    whole = max(whole, linked, 1e-12)
    share, binomial = linked / whole, per_molecule / whole
    to_share = np.array([1, -share]) / whole
    share_rest = max(to_share @ covariance @ to_share - binomial * share * (1 - share), 0)

    def copies_variance(truths: Floats) -> Floats:
        return np.asarray(rest + per_molecule * truths)

    def share_variance(truths: Floats) -> Floats:
        return np.asarray(share_rest + binomial * truths * (1 - truths))

    found = [
        score_interval(linked, copies_variance, options.level),
        score_interval(share, share_variance, options.level, ceiling=1),
    ]
    if not lit[-1]:
        found[1] = OpenEstimate(estimate=None, low=0, high=1)
    for index, doubtful in doubts:  # each channel's doubtful wells may all go either way
        shifts = []
        for call in (False, True):
            other = positive.copy()
            other[index][doubtful] = call
            its_linked, its_whole = to_linked_and_any @ molecules(other, clusters) - [0, spilled]
            shifts.append([its_linked - linked, its_linked / max(its_whole, 1e-12) - share])
        found = list(map(_widened, found, np.transpose(shifts), (np.inf, 1)))
    if not fit.contamination.correction_rate or fit.contamination.regions:
        moved *= 0  # the rate's error is this panel's own, and not the plate's
    return Linked(
        Replicate(name, found[0], trust, copies_variance, max(-linked, 0), abs(moved[0])),
        Replicate(name, found[1], trust, share_variance, max(-share, 0), abs(to_share @ moved)),
    )


def _widened(found: OpenEstimate, shifts: Floats, ceiling: float) -> OpenEstimate:
    low, high = found.low + min(*shifts, 0), (found.high or 0) + max(*shifts, 0)
    return OpenEstimate(estimate=found.estimate, low=max(low, 0), high=min(high, ceiling))


def _tiles(used: Mask) -> list[tuple[slice, slice]]:
    count = int(np.clip(np.sqrt(used.sum() / _TILE_WELLS), 2, _MOST_TILES))
    edges = (np.linspace(0, size, count + 1).astype(int) for size in used.shape)
    tiles = product(*(list(map(slice, cuts[:-1], cuts[1:])) for cuts in edges))
    return [(rows, columns) for rows, columns in tiles if used[rows, columns].any()]


def _leaks(
    chip: Chip, fit: FitResult, used: Mask, options: AssayOptions, work: Work
) -> tuple[Clusters, Clusters, float]:
    """The clusters at the chip's rate and a step above it, and the standard error of that rate."""
    if chip.lattice is None:
        return SEALED, SEALED, 0
    grid, applied = BitGrid(chip.lattice, used), fit.contamination.correction_rate
    rate = applied or fit.contamination.rate
    if rate is None:
        return SEALED, clusters_at(grid, RATE_STEP), grid.critical_rate / 2
    # Shared wells are the evidence for linkage, so the rate must come from neighbours alone.
    may_mix = (fit.contamination.p_value or 1) < _MIXING_P_VALUE and rate.high < 1
    if may_mix and not applied and _KEEP_THE_RATE.isdisjoint(flag.code for flag in fit.flags):
        data = chip_data(chip.lattice, chip.calls == POSITIVE, used)
        rate = solve([replace(data, local=True)], options.level, options.seed, work).rate
    rate = rate.model_copy(update={"high": min(rate.high, grid.critical_rate)})
    here, above = (clusters_at(grid, rate.estimate + step) for step in (0, RATE_STEP))
    return here, above, standard_error(rate, options.level)
