"""A panel's numbers as replicates: how precise each is, and how far it can be trusted."""

import math

import numpy as np

from wellstat.assay.merging import Replicate, Trust
from wellstat.assay.panel import Panel
from wellstat.assay.ratios import correlation_of, scaled
from wellstat.contamination.doubt import MOST_COPIES
from wellstat.contamination.lattice.bitgrid import Floats
from wellstat.intervals import standard_error
from wellstat.schema import OpenEstimate

# A dropout's estimate and upper limit are below these shares of the median. Chance leaves a
# panel empty that should have had a dozen molecules 6 times in a million.
_DROPOUT_ESTIMATE, _DROPOUT_HIGH = 0.05, 0.25


def copies_in(panel: Panel, channel: str) -> Replicate:
    fit, index = panel.result, panel.chip.channels.index(channel)
    own, trust = fit.channels[channel], _trust(panel, channel)
    copies, wells = own.copies_per_well, max(own.valid, 1)
    plate_rate, shared = fit.contamination.correction_rate, 0.0
    if fit.covariance and plate_rate and not fit.contamination.regions:
        error = standard_error(plate_rate, fit.provenance.options.level)
        shared = min(abs(fit.covariance[index][-1]) / error, fit.covariance[index][index] ** 0.5)
    if fit.covariance and fit.covariance[index][index] and copies.estimate:
        # As many sealed wells as would measure it this well.
        wells = min(wells, round(math.expm1(copies.estimate) / fit.covariance[index][index]) + 1)

    def variance(truths: Floats) -> Floats:
        # The cap keeps an outlier's weight, which would vanish if the others say it is saturated.
        loading = np.clip(truths, 1e-12, copies.high or MOST_COPIES)
        return np.asarray(truths * np.expm1(loading) / loading / wells)

    return Replicate(panel.name, copies, trust, variance, shared=shared)


def _trust(panel: Panel, *channels: str) -> Trust:
    if panel.result.verdict == "unreliable":
        return "unreliable"
    for channel in channels:
        own = panel.result.channels[channel]
        # With no rate, the lower limit allows for leaks, which all the replicates may share.
        may_leak = own.copies_per_well.low < own.uncorrected.copies_per_well.low
        if channel in panel.chip.doubtful or (may_leak and not panel.result.covariance):
            return "doubtful"
    return "sound"


def ratio_in(panel: Panel, channel: str) -> Replicate:
    fit, reference = panel.result, panel.reference or ""
    top, bottom = copies_in(panel, channel), copies_in(panel, reference)
    copies = bottom.found.estimate or 1
    bottom_error = np.sqrt(bottom.variance(np.array(copies)))
    correlation = correlation_of(panel.chip, fit, fit.patterns, channel, reference)

    def variance(truths: Floats) -> Floats:
        one, other = np.sqrt(top.variance(truths * copies)), truths * bottom_error
        return np.asarray((one**2 + other**2 - 2 * correlation * one * other) / copies**2)

    ratio = fit.channels[channel].ratio or OpenEstimate(estimate=None, low=0, high=None)
    return Replicate(panel.name, ratio, _trust(panel, channel, reference), variance)


def rescaled(one: Replicate, factor: float) -> Replicate:
    return one._replace(
        found=scaled(one.found, factor),
        variance=lambda truths: one.variance(truths / factor) * factor**2,
        shortfall=one.shortfall * factor,
        shared=one.shared * factor,
    )


def dropouts(replicates: list[Replicate]) -> list[str]:
    """The panels that are all but empty where two or more, and at least half, plainly are not.

    Their reaction failed or lacked this assay, so they do not measure the sample.
    """
    found = {one.panel: one.found for one in replicates if one.found.high is not None}
    if len(found) < 3:
        return []
    median = sorted(one.estimate or 0 for one in found.values())[len(found) // 2]
    return [
        panel
        for panel, one in found.items()
        if (one.estimate or 0) < _DROPOUT_ESTIMATE * median
        and (one.high or 0) < _DROPOUT_HIGH * median
    ]
