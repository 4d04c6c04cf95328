"""One channel's intensities: sorting and counting them, and undoing their rounding."""

import math

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float32]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]


def in_order(values: Values) -> Values:
    """Sorted, without the invalid wells."""
    ordered = np.sort(values, axis=None)
    return ordered[: ordered.searchsorted(np.float32(np.inf))]


def rank(ordered: Values, value: float) -> int:
    """How many wells are no brighter. With a Python float, numpy would copy the whole array."""
    return int(ordered.searchsorted(np.float32(value), "right"))


def rounding_step(ordered: Values) -> float:
    """The unit that the intensities were rounded to, or 0 if few of them are equal."""
    gaps = ordered[1:] - ordered[:-1]
    distinct = np.count_nonzero(gaps != 0)
    if not 0 < distinct < max(len(gaps) / 4, min(len(gaps) * 0.8, 100)):
        return 0
    step = float(gaps[gaps > 0].min())
    # A handful of values may be the clusters themselves, as 0 and 1 or 100 and 200 are.
    return step if distinct > 4 else min(step, 1 if ordered[-1] > 1 else 1 / 255)


def dithered(values: Values, step: float) -> Values:
    """Undo rounding, which would make every value a cluster of its own."""
    if not step:
        return values
    noise = np.random.default_rng(0).random(values.shape, np.float32) - np.float32(0.5)
    return values + noise * np.float32(step)


def some_wells(wells: int, about: int = 3000) -> slice:
    """Evenly spread. The stride is odd, so that it favours no column's parity."""
    return slice(0, None, wells // about | 1)


def entropy(sample: Values) -> float:
    """Vasicek's estimate, from spacings. Narrow clusters have little, however many they are."""
    ordered = in_order(sample)
    lag = max(math.isqrt(len(ordered)) // 3, 3)
    gaps = ordered[lag:] - ordered[:-lag]
    return float(np.log(gaps + np.float32(1e-30)).mean()) if len(gaps) else math.inf
