"""Tell two clusters that leave no valley between them from one that is skewed or long-tailed.

The histogram is held against a table of shapes of each kind, all with mean 0 and variance 1. That
is a likelihood ratio test with nothing to optimise, so it takes microseconds.
"""

from functools import cache
from itertools import product

import numpy as np

from wellstat.calling.intensities import Floats, Values

EVIDENCE = 5.5  # the log likelihood ratio that two clusters need
# No real cluster has just the shape of one in the table, so more wells count as only this many.
MOST_WELLS = 4000
STRAYS = 1e-5  # the share of the wells in any bin that no shape need explain
_EDGES = np.arange(-10, 10.1, 0.25, dtype=np.float32)


def two_normals(ordered: Values) -> list[tuple[float, float, float]]:
    """The centre, spread and share of each; or none, if one cluster explains the wells as well."""
    mean, scale = float(ordered.mean()), float(ordered.std(dtype=np.float64))
    counts = np.diff(ordered.searchsorted(mean + scale * _EDGES)).astype(np.float32)
    counts *= min(MOST_WELLS / len(ordered), 1)
    ones, twos, normals = _shapes()
    likelihoods = twos @ counts
    if likelihoods.max() < (ones @ counts).max() + EVIDENCE:
        return []
    best = normals[likelihoods.argmax()].tolist()
    return [(mean + scale * centre, scale * spread, share) for centre, spread, share in best]


@cache
def _shapes() -> tuple[Values, Values, Floats]:
    """Each bin's log chance in the shapes of one cluster and of two, and the latter's normals."""
    z = np.linspace(-5, 14, 191)

    def bell(centre: float = 0, spread: float = 1) -> Floats:
        return np.exp(-(((z - centre) / spread) ** 2) / 2) / spread

    ones = []
    # Tukey's g and h give skew and long tails. Real droplets also trail off on one side alone.
    for g, h in product(np.arange(-0.55, 0.8, 0.1), (0, 0.04, 0.08, 0.14, 0.2)):
        ones.append(_binned(np.expm1(g * z) / g * np.exp(h * z.clip(-5, 5) ** 2 / 2), bell())[0])
    for length, share in product((0.7, 1, 1.5, 2.2, 3), np.geomspace(0.003, 0.3, 9)):
        trail = 2.5 * share / length * np.exp(-z.clip(0) / length) * (z > 0)
        trailing = _binned(z, bell() + trail)[0]
        ones += [trailing, trailing[::-1]]
    for depth, rain in product((7, 10, 14), np.geomspace(0.02, 0.3, 6)):  # under positives
        ones.append(_binned(z, bell() + rain * 2.5 / depth * (z > 0) * (z < depth))[0][::-1])

    twos, normals = [], []
    shares = 1 / (1 + np.exp(np.linspace(-6.3, 6.3, 37)))
    for apart, wider, share in product(np.geomspace(2.5, 9, 16), (1, 1.3), shares):
        chances, mean, scale = _binned(z, (1 - share) * bell() + share * bell(apart, wider))
        twos.append(chances)
        centres, spreads = (np.array([0, apart]) - mean) / scale, np.array([1, wider]) / scale
        normals.append(np.c_[centres, spreads, [1 - share, share]])
    return np.array(ones, np.float32), np.array(twos, np.float32), np.array(normals)


def _binned(points: Floats, weights: Floats) -> tuple[Floats, np.float64, np.float64]:
    """The bins' log chances, and the mean and standard deviation that place the bins."""
    weights = weights / weights.sum()
    mean = weights @ points
    scale = np.sqrt(weights @ (points - mean) ** 2)
    below = np.interp(mean + scale * _EDGES, points, weights.cumsum() - weights / 2)
    return np.log(below[1:] - below[:-1] + STRAYS), mean, scale
