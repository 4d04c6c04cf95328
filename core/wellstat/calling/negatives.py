"""Which cluster holds the negatives.

It is the dimmest, unless that is debris or unfilled wells. The hard case is a small dim cluster
under a large one, which a nearly full chip and a blank with some dim wells both show.
"""

import math
from typing import Literal, NamedTuple

from wellstat.calling.clusters import CLEAR, EDGE, Cluster
from wellstat.calling.intensities import Values, rank

# A cluster that rises less than this share of the way to the positives is more negatives.
LEAST_LEVEL = 0.2
# So many very bright wells may be specks, and do not set the level of the positives.
DUST = 10
# A dim cluster with a smaller share of the wells may be debris or unfilled wells.
MINOR_SHARE = 0.05
# Under the first share it is too small to settle that. Under the second it more likely is debris,
# since blanks are far more common than full chips.
TELLING_SHARE, LIKELY_SHARE = 0.003, 0.002
# Shares of the next cluster's brightness. The dim strays of real blanks keep over STRAY. Unfilled
# wells have under DIM, as do the negatives of a good assay. Under DARK there is no dye at all, or
# a baseline was subtracted.
STRAY, DIM, DARK = 0.55, 1 / 3, 1 / 20
COMPACT = 1 / 15  # of its distance from the next, as the spread of a cluster
SPECKS = 2e-4  # of the wells may be far too bright on any chip
ALL_POSITIVE, ALL_NEGATIVE = -math.inf, math.inf  # as thresholds
Kind = Literal["negatives", "likely negatives", "likely debris", "debris"]  # of a dim cluster


class Negatives(NamedTuple):
    main: Cluster
    highest: Cluster  # another, if the negatives have several peaks
    positive: Cluster | None  # the next cluster up
    rivals: tuple[float, ...]  # the thresholds of any other reading that the wells would bear


def find_negatives(ordered: Values, clusters: list[Cluster]) -> Negatives:
    """Walk up from the dimmest cluster, past any debris and any further negatives."""
    main, *brighter = clusters
    highest = main
    rivals: tuple[float, ...] = ()
    for cluster in brighter:
        kind = _kind_of(ordered, main, cluster)
        if kind in ("debris", "likely debris"):
            main = highest = cluster
            rivals = (ALL_POSITIVE,) if kind == "likely debris" else ()
        elif _is_more_negatives(ordered, main, cluster):
            main, highest = max(main, cluster, key=lambda one: one.wells), cluster
        elif kind == "likely negatives":
            return Negatives(main, highest, cluster, (*rivals, ALL_NEGATIVE))
        else:
            return Negatives(main, highest, cluster, rivals)
    return Negatives(main, highest, None, (ALL_POSITIVE,) if _has_rain(ordered, main) else rivals)


class _Wells(NamedTuple):
    """The counts that tell a small dim cluster from debris."""

    dim: int
    above: int  # clear of the following cluster: these suggest that it holds the negatives
    far_above: int  # half as far again from it as the dim cluster is
    is_telling: bool  # the dim wells are enough to go by


def _kind_of(ordered: Values, dim: Cluster, following: Cluster) -> Kind:
    if dim.wells >= MINOR_SHARE * len(ordered):
        return "negatives"
    rise = following.centre - dim.centre
    if following.wells < dim.wells:  # rain; or, if compact, negatives over unfilled wells
        is_compact = following.spread <= COMPACT * rise and following.wells >= DUST
        return "likely negatives" if is_compact else "negatives"

    # A peak's own count can lack the few wells of the bin at its valley.
    own = max(dim.wells, rank(ordered, dim.centre + rise / 4))
    above, far_above = (
        len(ordered) - rank(ordered, following.centre + max(rises * rise, out * following.spread))
        for rises, out in ((0.5, EDGE), (1.5, CLEAR))
    )
    wells = _Wells(own, above, far_above, own >= max(TELLING_SHARE * len(ordered), 3))
    is_scattered = dim.spread > max((1.3 + 2 / math.sqrt(own)) * following.spread, COMPACT * rise)
    return (_scattered if is_scattered else _compact)(ordered, dim, following, wells)


def _scattered(ordered: Values, dim: Cluster, following: Cluster, wells: _Wells) -> Kind:
    """Debris, since negatives are no wider than positives. Two signs of a full chip cast doubt."""
    is_narrow = dim.spread < 3 * COMPACT * (following.centre - dim.centre)
    if wells.is_telling and is_narrow and dim.centre < STRAY * following.centre:
        may_be_full = wells.far_above <= 2  # uneven light may have smeared the negatives
    else:
        may_be_full = wells.above <= DUST and _has_rain(ordered, following)
    return "likely debris" if may_be_full else "debris"


def _compact(ordered: Values, dim: Cluster, following: Cluster, wells: _Wells) -> Kind:
    """The negatives, unless they are very few, or positives show above the following cluster."""
    is_lower_level = (  # of positives, with a higher one above it
        dim.centre > DIM * following.centre
        and following.centre - dim.centre > (EDGE + 1) * following.spread
        and wells.above > following.wells / 2
    )
    if not wells.is_telling:
        if wells.above > max(wells.dim, 2) and (wells.dim < 3 or not is_lower_level):
            return "debris"
        is_likely = wells.dim >= max(LIKELY_SHARE * len(ordered), 3)
        return "likely negatives" if is_likely else "likely debris"
    if is_lower_level:
        return "negatives"
    if wells.far_above > max(wells.dim / 4, 2):
        return "debris"
    if wells.far_above > DUST or wells.above > max(wells.dim, DUST):
        return "likely debris" if wells.above < following.wells else "likely negatives"
    may_be_strays = wells.dim < DUST and dim.centre > STRAY * following.centre
    may_be_blank = dim.centre <= DARK * following.centre or wells.far_above > SPECKS * len(ordered)
    return "likely negatives" if may_be_strays or may_be_blank else "negatives"


def _has_rain(ordered: Values, cluster: Cluster) -> bool:
    """Whether it trails far further down than up, as positives do."""
    under = rank(ordered, cluster.centre - 3.5 * cluster.spread)
    over = len(ordered) - rank(ordered, cluster.centre + 3.5 * cluster.spread)
    return under > len(ordered) / 100 + 3 * over + 2


def _is_more_negatives(ordered: Values, negative: Cluster, cluster: Cluster) -> bool:
    """Whether other wells far outshine the cluster, and are too many to be dust."""
    rise, spread = cluster.centre - negative.centre, max(negative.spread, cluster.spread)
    is_distinct = rise > EDGE * spread and cluster.wells < 5 * negative.wells
    fewest = max(cluster.wells / (2 if is_distinct else 50), min(DUST, len(ordered) / 30))
    far = ordered.item(-1 - int(fewest)) - negative.centre
    return rise < LEAST_LEVEL * far / (1 if rise < CLEAR * spread else 2)
