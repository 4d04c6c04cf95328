"""Sort the patches that the searches found into specks of dust and leaking regions."""

from typing import NamedTuple

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.lattice.bitgrid import Floats, Integers, Mask
from wellstat.contamination.lattice.tiles import Labels, grown, labelled

_MOST_IN_A_CROWD = 30  # specks; a leak with more clusters is found by the scan


class Sorted(NamedTuple):
    specks: Mask
    regions: Mask
    merged: int  # the open walls that it would take, were the specks merged wells after all


def sort_patches(odd: Mask, used: Mask, positive: Mask, shares: Floats) -> Sorted:
    """`shares` are those of the channels on the rest of the chip."""
    labels = labelled(odd)
    inside, count = odd & used, labels.max() + 1
    sizes = np.bincount(labels[inside], minlength=count)
    lit = [np.bincount(labels[inside & plane], minlength=count) for plane in positive]
    may_leak = _may_be_joined(sizes, np.column_stack(lit) / np.maximum(sizes, 1)[:, None], shares)
    # Among several specks, two may well touch.
    is_dusty = np.count_nonzero(sizes[1:] <= tuning.LARGEST_SPECK) > max(2, count / 2)
    is_large = may_leak & (sizes > tuning.LARGEST_SPECK * (2 if is_dusty else 1))
    patches = is_large[labels] | _crowded(labels, may_leak & ~is_large, used)
    specks = inside & ~patches
    doubtful = np.unique(labels[specks & may_leak[labels]])
    # A patch's own wells are those within its outline, whatever they show.
    outline = ~grown(grown(~grown(grown(patches))))
    return Sorted(specks, outline, int((sizes[doubtful] - 1).sum()))


def _may_be_joined(sizes: Integers, lit: Floats, shares: Floats) -> Mask:
    """Whether leaks could give each patch's channels. `lit` is (patches, channels), as shares."""
    is_full = lit > tuning.FLOODED_SHARE
    # A leak spreads only what its wells held, but dust shines in every channel.
    held = np.where(is_full, 1 - (1 - np.maximum(shares, 1e-6)) ** sizes[:, None], 1)
    is_unseeded = held.prod(axis=1) < tuning.UNSEEDED_CHANCE * (held * is_full).max(axis=1)
    # And it spreads all that they held, where a fibre may shine in one channel across the others.
    rarest = np.where(is_full, shares, 1).min(axis=1, keepdims=True)
    is_crossed = ((shares > rarest) & (lit > 0) & (lit < 0.5)).any(axis=1)
    is_crossed &= rarest[:, 0] < tuning.RARE_ENOUGH_FOR_FIBRES
    return np.asarray((sizes > 0) & ~is_unseeded & ~is_crossed)


def _crowded(labels: Labels, is_speck: Mask, used: Mask) -> Mask:
    """The box around specks that lie too close together for dust, which falls anywhere."""
    from scipy import ndimage, spatial, special

    found, boxes = np.zeros_like(used), ndimage.find_objects(labels)
    corners = np.array([[(one.start, one.stop) for one in box] for box in boxes])[is_speck[1:]]
    if (count := len(corners)) < 3:
        return found
    centres, others = corners.mean(axis=2), np.arange(2, min(count, _MOST_IN_A_CROWD))
    nearest = spatial.KDTree(centres).query(centres, others[-1] + 1)[1]
    first = np.minimum.accumulate(corners[nearest, :, 0], axis=1)[:, others]
    last = np.maximum.accumulate(corners[nearest, :, 1], axis=1)[:, others]
    # The first speck may lie anywhere in the box, and the box may have any shape.
    share = np.minimum((last - first).prod(axis=2) / np.count_nonzero(used), 1)
    risk = special.bdtrc(others - 1, count - 1, share) * count * others**2
    best = np.unravel_index(risk.argmin(), risk.shape)
    if risk[best] < tuning.CROWDED_SPECKS_RISK:
        found[tuple(map(slice, np.maximum(first[best] - 2, 0), last[best] + 2))] = True
    return found
