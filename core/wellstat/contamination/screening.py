"""Decide which wells a fit may use, and name what is wrong with the chip."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wellstat.chip import Lattice
from wellstat.contamination import flags, loading, patches, rims
from wellstat.contamination.approximate import cluster_size, plausible_rate
from wellstat.contamination.layout import Mask
from wellstat.contamination.sample import Sample, sample_of
from wellstat.schema import Flag
from wellstat.work import Work

# The local baseline costs a sound chip only a little precision, so it needs less evidence than
# a flag does.
_SCORE_FOR_LOCAL_BASELINE = 2.6
_SCORE_FOR_FLAG = 3.5


class Screening(NamedTuple):
    used: Mask
    sample: Sample
    flags: list[Flag]


def screen(lattice: Lattice, positive: Mask, valid: Mask, work: Work) -> Screening:
    sample, used = sample_of(lattice, positive, valid), valid
    found: list[Flag] = []
    if not sample.can_tell:
        return Screening(used, sample, found)
    targets = _targets(positive, sample)
    rate, size = _leak_allowance(sample)
    for find, flag in ((patches.dead_zones, flags.dead_zones), (rims.bright_rims, flags.rims)):
        left_out = find(targets, used, size)
        work.report(0.3)
        if left_out.any() and not (used & ~left_out).any():
            return Screening(used, sample, [*found, flags.NOTHING_LEFT])
        if left_out.any():
            used = used & ~left_out
            found.append(flag(int(np.count_nonzero(left_out))))
            sample = sample_of(lattice, positive, used)
            if not sample.can_tell:
                return Screening(used, sample, found)
            targets = _targets(positive, sample)
            rate, size = _leak_allowance(sample)

    own = slice(-len(sample.channels), None)
    has_dead_zones = any(flag.code == "dead_zones" for flag in found)
    score, variance = loading.unevenness(targets, used, size)
    sample = replace(sample, local=score > _SCORE_FOR_LOCAL_BASELINE or has_dead_zones)
    if score > _SCORE_FOR_FLAG:  # a variance that barely shows was mostly chosen by noise
        sample = replace(sample, unevenness=variance[own])
    if score > _SCORE_FOR_FLAG or has_dead_zones:
        found.append(flags.UNEVEN_LOADING)
    work.report(0.6)
    solid = patches.solid_patches(targets[own], used, rate)
    if solid.any():
        found.append(flags.solid_patch(*divmod(int(solid.argmax()), solid.shape[1])))
    if line := loading.streak(targets, used, size):
        found.append(flags.streaks(*line))
    return Screening(used, sample, found)


def _targets(positive: Mask, sample: Sample) -> Mask:
    """The channels to look at, after their union if there are several."""
    channels = sample.channels.tolist()
    targets: Mask = positive[channels[:1] + channels if len(channels) > 1 else channels]
    for plane in targets[2:]:
        targets[0] |= plane
    return targets


def _leak_allowance(sample: Sample) -> tuple[float, float]:
    """The rate and the cluster size that the searches must not mistake for an artefact."""
    rate = plausible_rate(sample)
    return rate, float(cluster_size(sample.layout, np.array(rate)))
