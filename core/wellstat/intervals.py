"""Normal quantiles and the intervals that rest on them."""

from functools import lru_cache
from statistics import NormalDist

from wellstat.schema import Estimate

NORMAL = NormalDist()
_SMALLEST_P_VALUE = 1e-12  # no approximation here is exact so far into the tail


@lru_cache(maxsize=16)
def two_sided(level: float) -> float:
    """The normal quantile of an interval with equal tails."""
    return NORMAL.inv_cdf((1 + level) / 2)


def tail(score: float) -> float:
    """The one-sided p-value of a normal score."""
    return max(NORMAL.cdf(-score), _SMALLEST_P_VALUE)


def wilson(share: float, trials: float, level: float) -> tuple[float, float]:
    """The score interval of a binomial share."""
    spread = two_sided(level) ** 2 / trials
    centre, reach = share + spread / 2, (spread * share * (1 - share) + spread**2 / 4) ** 0.5
    return max((centre - reach) / (1 + spread), 0), min((centre + reach) / (1 + spread), 1)


def standard_error(rate: Estimate, level: float) -> float:
    """A lower limit may be cut off at 0, or lowered to allow for a plate's many panels."""
    below, above = rate.estimate - rate.low, rate.high - rate.estimate
    reach = (below + above) / 2 if rate.low and below < above else above
    return max(reach / two_sided(level), 1e-9)
