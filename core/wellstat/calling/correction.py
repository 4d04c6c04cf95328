"""Take out of the intensities all that is not a well's own dye, and split what is left."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from wellstat.calling.crosstalk import crosstalk
from wellstat.calling.intensities import Values, in_order, rounding_step
from wellstat.calling.light import flatten, refine
from wellstat.calling.negatives import ALL_NEGATIVE, DIM, MINOR_SHARE
from wellstat.calling.peers import informed
from wellstat.calling.seams import without_seams
from wellstat.calling.spill import Neighbours, neighbours_of, without_spill
from wellstat.calling.threshold import Channel, split, split_ordered
from wellstat.calling.tiles import Tiles, tiles_of
from wellstat.chip import INVALID
from wellstat.readout import Readout

Surroundings = tuple[Tiles | None, Neighbours | None]


def corrected(panels: Mapping[str, Readout]) -> dict[str, dict[str, Channel]]:
    """By channel, and then by panel. A channel with no valid well is left out."""
    channels: dict[str, dict[str, Channel]] = {}
    around: dict[str, Surroundings] = {}
    for panel, readout in panels.items():
        for name, values in readout.intensities.items():
            usable = np.isfinite(values)
            if name in readout.calls:
                usable &= readout.calls[name] != INVALID
            values = np.ascontiguousarray(
                values if usable.all() else np.where(usable, values, np.nan), np.float32
            )
            if len(ordered := in_order(values)):
                if panel not in around:
                    around[panel] = tiles_of(readout, values.shape), neighbours_of(readout)
                own = _on_its_own(values, ordered, rounding_step(ordered), *around[panel])
                channels.setdefault(name, {})[panel] = own
    for one, other in permutations(channels.values(), 2):
        for panel in one.keys() & other.keys():
            one[panel] = _doubting_unfilled(one[panel], other[panel])
    channels = {name: informed(own) for name, own in channels.items()}

    # Where two dyes show in each other's channels, one may be plain only once the other is out.
    pairs = list(permutations(channels, 2))
    for _ in range(2):
        before = len(pairs)
        for source, target in list(pairs):
            if unmixed := _unmixed(channels[source], channels[target], around):
                channels[target] = informed(channels[target] | unmixed)
                pairs.remove((source, target))
        if len(pairs) == before:
            break
    return channels


def _unmixed(
    sources: dict[str, Channel], targets: dict[str, Channel], around: dict[str, Surroundings]
) -> dict[str, Channel]:
    """The targets without the light of the source's dye; empty if none shows."""
    shared = {panel: (sources[panel], targets[panel]) for panel in targets if panel in sources}
    (share, is_sure), unmixed = crosstalk(list(shared.values())), {}
    for panel, (source, target) in shared.items() if share else ():
        signal = source.values - source.split.negative.centre
        signal[np.isnan(signal)] = 0
        values = target.values - share * signal
        unsure = target.unsure
        if not is_sure:
            lifted = (source.values > source.split.threshold) & ~np.isnan(values)
            unsure = lifted if unsure is None else unsure | lifted
        own = _on_its_own(values, in_order(values), target.step, *around[panel])
        unmixed[panel] = own._replace(unsure=unsure)
    return unmixed


def _on_its_own(
    values: Values, ordered: Values, step: float, tiles: Tiles | None, neighbours: Neighbours | None
) -> Channel:
    """Each correction hands back the same array if it finds nothing to correct."""
    even, is_sure = flatten(values, tiles, step) if tiles else values, True
    found = split_ordered(ordered, step) if even is values else split(even, step)
    if tiles:
        better, is_sure = without_seams(even, found, tiles)
        if better is not even:
            even, found = better, split(better, step)
    values = even
    for _ in range(2):  # the second time, by the wells' own light alone
        better = without_spill(even, values, found, neighbours, step) if neighbours else even
        if better is even:
            break
        values, found = better, split(better, step)
    for _ in range(8):  # each round reaches further up a smooth slope, but never over an edge
        if tiles is None or (better := refine(values, found, tiles)) is values:
            break
        values, found = better, split(better, step)
    return Channel(values, found, step, None if is_sure else ~np.isnan(values))


def _doubting_unfilled(channel: Channel, other: Channel) -> Channel:
    """A few negatives that are dark in another channel too may be the unfilled wells of a blank."""
    own, theirs = channel.split, other.split.ordered
    if not 0 < len(own.ordered) - own.positives < MINOR_SHARE * len(own.ordered):
        return channel
    dark = DIM * theirs.item(len(theirs) // 10)
    if dark > 0 and np.mean(other.values[channel.values <= own.threshold] < dark) > 0.5:
        return channel._replace(split=own._replace(rivals=(*own.rivals, ALL_NEGATIVE)))
    return channel
