"""Let the panels of a plate inform each other, so that a sparse or full one is called alike."""

import numpy as np
from numpy.typing import NDArray

from wellstat.calling.clusters import CLEAR, EDGE, Cluster
from wellstat.calling.negatives import ALL_POSITIVE, LEAST_LEVEL, MINOR_SHARE
from wellstat.calling.threshold import Channel, Split

# A panel with this many wells in each cluster shows where the clusters of its assay lie.
ENOUGH_WELLS = 20


def informed(panels: dict[str, Channel]) -> dict[str, Channel]:
    """One channel by panel, with the splits that cannot stand alone set by the others."""
    if len(panels) < 2:
        return panels
    splits = {name: one.split for name, one in panels.items()}
    sound = _with_true_negatives({name: one for name, one in splits.items() if _can_guide(one)})
    guides = list(sound.values()) or _lesser_guides(list(splits.values()))
    if not guides:
        return panels
    table = np.array(
        [(one.negative.centre, one.rise, one.threshold - one.negative.centre) for one in guides]
    )
    usual_rise = float(np.median(table[:, 1]))
    weak = (name for name, one in splits.items() if name not in sound or one.rise <= usual_rise / 2)
    return panels | {n: panels[n]._replace(split=_guided(splits[n], table)) for n in weak}


def _with_true_negatives(splits: dict[str, Split]) -> dict[str, Split]:
    """Leave out a full panel with two levels, both of which are positives in another panel; and
    a blank with unfilled wells, whose seeming positives are negatives in another."""
    low = np.array([one.negative.centre for one in splits.values()])
    rise = np.array([one.rise for one in splits.values()])
    top = np.array([one.ordered[-1 - one.positives // 10] for one in splits.values()])
    kept = {
        name: one
        for name, one in splits.items()
        if not np.any(
            (np.abs(low + rise - one.negative.centre) < rise / 4)
            & (one.negative.centre + one.rise < top + rise / 4)
        )
    }
    baselines = np.array([one.negative.centre for one in kept.values()])
    return {
        name: one
        for name, one in kept.items()
        if _main(one) is one.negative
        or not np.any(np.abs(baselines - _main(one).centre) < one.rise / 4)
    }


def _can_guide(split: Split) -> bool:
    wells = min(split.negative.wells, split.positive.wells) if split.positive else 0
    return wells >= max(ENOUGH_WELLS, split.positives / 50) and _is_apart(split)


def _is_apart(split: Split) -> bool:
    return split.rise > (EDGE - 1) * split.negative.spread and not split.rivals


def _lesser_guides(splits: list[Split]) -> list[Split]:
    """Any panel with both calls, or else an empty panel beside a full one."""
    if both := [one for one in splits if one.positives >= 3 and _is_apart(one)]:
        return both
    dimmest, *_, brightest = sorted(splits, key=lambda one: _main(one).centre)
    low, high = _main(dimmest), _main(brightest)
    rise = high.centre - low.centre
    if rise < max(2 * CLEAR * low.spread, abs(low.centre)):  # baselines do shift
        return []
    return [Split(dimmest.ordered, low, high, low.centre + rise / 2)]


def _main(split: Split) -> Cluster:
    """The cluster that holds nearly all the wells, or else the negatives."""
    few = split.negative.wells < MINOR_SHARE * len(split.ordered)
    return split.positive if split.positive and few else split.negative


def _guided(own: Split, table: NDArray[np.float64]) -> Split:
    """`table` has each guide's baseline, rise, and threshold above its baseline."""
    main = _main(own)
    # A plate may hold several assays in one channel, so go by the guides most like this panel.
    to_negatives = np.abs(table[:, 0] - main.centre)
    to_positives = np.abs(table[:, 0] + table[:, 1] - main.centre)
    is_full = to_positives.min() < to_negatives.min()
    distance = to_positives if is_full else to_negatives
    alike = np.sort(table[distance <= distance.min() + table[:, 1] / 4], axis=0)
    baseline, rise, offset = alike[len(alike) // 2].tolist()
    if is_full and main is own.positive and own.rise > rise / 2:
        return own._replace(rivals=())
    if is_full:
        threshold = min(baseline + offset, main.centre - EDGE * main.spread)
        threshold = max(threshold, baseline + offset / 2)
        return Split(own.ordered, Cluster(baseline, main.spread, 0), main, threshold)
    # Real negatives can have a shoulder of a tenth of the wells, close to them.
    is_real = own.rise > LEAST_LEVEL * rise or _is_apart(own) or own.positives > main.wells / 7
    if main is own.negative and own.positives >= ENOUGH_WELLS and is_real:
        # A weaker assay, or a weaker reaction. The plate does show that its negatives are such.
        return own._replace(rivals=tuple(set(own.rivals) - {ALL_POSITIVE}))
    threshold = main.centre + max(offset, EDGE * main.spread)
    return Split(own.ordered, main, Cluster(main.centre + rise, main.spread, 0), threshold)
