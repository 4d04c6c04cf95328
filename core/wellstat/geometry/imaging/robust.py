"""Robust statistics, which bubbles, dust and positive wells do not move."""

import numpy as np
from numpy.typing import NDArray

from wellstat.geometry.imaging.pyramid import Floats, Mask

LOWER_QUARTILE, MEDIAN = 0.319, 0.674  # of the size of a standard normal value
FITTED_WELLS = 1500
TWO_LEVELS = 0.78  # the share of variance that a split explains: 0.64 if normal, 0.75 if uniform


def robust_fit(terms: Floats, values: Floats, among: Mask) -> Floats:
    """What the terms predict for every well, going by most of those `among`."""
    some = _thinned(np.flatnonzero(among))
    miss = values[some] - quantile(values[some], 0.5)
    return np.asarray(_irls(terms[:, some], values[some], miss) @ terms)


def upper_fit(terms: Floats, values: Floats, among: Mask, pairs: NDArray[np.intp]) -> Floats:
    """The same where the values step down over much of the chip: it follows those above the step.

    It starts from the differences between `pairs` of near wells. Few of those cross the step, so
    no slope or curve can pass for it.
    """
    one, other = _thinned(pairs.compress(among[pairs].all(axis=0), axis=1))
    if not len(one):
        return robust_fit(terms, values, among)
    rises = values[one] - values[other]
    miss = values - _irls(terms[:, one] - terms[:, other], rises, rises) @ terms
    noise = quartile_sd(miss[one] - miss[other]) + 0.02 * float(values.std())
    return robust_fit(terms, values, among & (miss >= quantile(miss[among], 0.75) - 6 * noise))


def _thinned(wells: NDArray[np.intp]) -> NDArray[np.intp]:
    return wells[..., :: 1 + wells.shape[-1] // FITTED_WELLS]


def _irls(terms: Floats, values: Floats, miss: Floats) -> Floats:
    """Iteratively reweighted least squares with Cauchy's weights, from a first guess's `miss`."""
    design = terms.astype(np.float64)
    least = 0.02 * float(values.std()) + 1e-9  # where the background is clipped, most misses are 0
    for _ in range(7):
        weighted = design / (1 + (miss / (0.7 * quartile_sd(miss) + least)) ** 2)
        gram = weighted @ design.T
        weights = np.linalg.solve(gram + 1e-9 * np.diag(gram.diagonal() + 1), weighted @ values)
        miss = values - weights @ design
    return weights.astype(np.float32)


def otsu_threshold(values: Floats) -> float:
    """Otsu's threshold if there are two levels, and otherwise where outliers begin."""
    ordered = np.sort(values).astype(np.float64)
    median = ordered[len(ordered) // 2]
    capped = np.minimum(ordered, ordered[-1 - len(ordered) // 50])
    below = np.arange(1, len(ordered))
    between = np.cumsum(capped - capped.mean())[:-1] ** 2 / (below * below[::-1])
    if between.max(initial=0) > TWO_LEVELS * capped.var():
        return float(ordered[between.argmax()])
    return float(median + max(6 * median_sd(ordered - median), 0.5 * median))


def quantile(values: Floats, share: float) -> float:
    """Of a few thousand of the values, which is close enough and several times as fast."""
    ordered = np.sort(values[:: 1 + len(values) // 4000])
    return float(ordered[int(share * (len(ordered) - 1))])


def median_sd(deviations: Floats) -> float:
    """The standard deviation, from the median absolute deviation."""
    return quantile(np.abs(deviations), 0.5) / MEDIAN


def quartile_sd(deviations: Floats) -> float:
    """The same from the smallest quarter, so that even half may be outliers."""
    return quantile(np.abs(deviations), 0.25) / LOWER_QUARTILE
