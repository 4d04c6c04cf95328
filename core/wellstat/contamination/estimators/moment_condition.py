"""From one moment's gap to the chip at each rate, to an estimate, an interval and a p-value."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.lattice.bitgrid import Floats
from wellstat.intervals import NORMAL, tail, two_sided
from wellstat.jit import kernel


@kernel
def normal_score(gap: Floats, variance: Floats, third: Floats) -> Floats:
    """How unusual each gap is, on the normal scale, given its variance and third cumulant.

    On small or sparse chips a moment is a weighted count of a few pairs, far from normal. It is
    treated as the shifted, scaled Poisson count with the same cumulants, whose mid-p value comes
    from Wilson and Hilferty's approximation or, in the upper tail, the saddlepoint's.
    """
    scores = np.empty(len(gap))
    for index in range(len(gap)):
        deviation, side = math.sqrt(max(variance[index], 1e-12)), math.copysign(1, third[index])
        skew = min(max(side * third[index] / deviation**3, 1e-3), 30)
        standard, mean = side * gap[index] / deviation, skew**-2
        found = mean + standard / skew
        shape = max(found, 0) + 0.5
        score = 3 * math.sqrt(shape) * (1 - 1 / (9 * shape) - (mean / shape) ** (1 / 3))
        if standard > 0.5:
            ratio = math.log(found / mean)
            root = math.sqrt(2 * (found * ratio - found + mean))
            score = root + math.log(2 * math.tanh(ratio / 2) * math.sqrt(found) / root) / root
        # Where no event is the usual outcome, the approximation would call it high.
        scores[index] = side * min(score + min(found, 0) * skew, standard + min(skew / 2, 0.3))
    return scores


@lru_cache(maxsize=16)
def _acceptance(level: float) -> Floats:
    """A rate's distances from 0, and Feldman and Cousins' lowest and highest score at each."""
    below = two_sided(level) + np.linspace(2.2, 0, 40) ** 2
    above = np.array([NORMAL.inv_cdf(level + NORMAL.cdf(-limit)) for limit in below])
    return np.array([below - np.sqrt(np.maximum(below**2 - above**2, 0)), -below, above])


class MomentCondition(NamedTuple):
    """The chip's moment less the model's mean, with the model's cumulants, on a grid from 0."""

    rates: Floats
    gap: Floats
    variance: Floats
    third: Floats

    def scores(self) -> Floats:
        return normal_score(self.gap, self.variance, self.third)

    def crossing(self, falling: Floats) -> float:
        """The rate at which these values first fall through 0, or the end of the grid."""
        return crossing(np.ascontiguousarray(self.rates), np.ascontiguousarray(falling))

    def estimate(self) -> float:
        return self.crossing(self.gap)

    def p_value(self) -> float:
        return tail(float(normal_score(self.gap[:1], self.variance[:1], self.third[:1])[0]))

    def interval(self, level: float) -> tuple[float, float]:
        """The rates that the chip does not contradict: an upper bound alone near 0."""
        rates, gap, variance, third = map(np.ascontiguousarray, self)
        return _interval(rates, gap, variance, third, _acceptance(level))


@kernel
def _interval(
    rates: Floats, gap: Floats, variance: Floats, third: Floats, accepted: Floats
) -> tuple[float, float]:
    scores = normal_score(gap, variance, third)
    # Fewer agreeing pairs than chance alone gives is luck, and earns no tighter bound.
    scores += max(tuning.LUCKIEST_SCORE - scores[0], 0)
    distance = (gap[0] - gap) / np.sqrt(np.maximum(variance, 1e-12))
    low = crossing(rates, scores - np.interp(distance, accepted[0], accepted[2]))
    high = crossing(rates, scores - np.interp(distance, accepted[0], accepted[1]))
    estimate = crossing(rates, gap)
    return min(low, estimate), max(high, estimate)


@kernel
def crossing(rates: Floats, falling: Floats) -> float:
    for after in range(len(rates)):
        if falling[after] <= 0:
            if after == 0:
                return 0.0
            share = falling[after - 1] / (falling[after - 1] - falling[after])
            return float(rates[after - 1] * (1 - share) + rates[after] * share)
    return float(rates[-1])
