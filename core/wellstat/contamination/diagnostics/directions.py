"""Whether directions that differ are leaks, or a sign of streaks or of the wrong lattice."""

from dataclasses import replace

import numpy as np

from wellstat.chip import Lattice
from wellstat.contamination import flags, tuning
from wellstat.contamination.estimators.data import ChipData, chip_data
from wellstat.contamination.estimators.estimates import Solution
from wellstat.contamination.estimators.moments import DIRECTIONS, LEAK
from wellstat.contamination.estimators.rough import rough_scores
from wellstat.contamination.lattice.bitgrid import Floats
from wellstat.contamination.lattice.counting import NEAR
from wellstat.contamination.results import Directions
from wellstat.intervals import NORMAL, two_sided
from wellstat.schema import Estimate, Flag

_MIRRORED: dict[Lattice, Lattice] = {
    "hex-even-rows": "hex-odd-rows",
    "hex-odd-rows": "hex-even-rows",
    "hex-even-columns": "hex-odd-columns",
    "hex-odd-columns": "hex-even-columns",
}
_STREAK_STEPS = np.arange(3, 6)  # wells; leaks seldom reach so far, and streaks do


def wrong_offset(datasets: list[ChipData], solution: Solution, among: int) -> Flag | None:
    """Whether the other rows, or columns, are the shifted ones, where the directions are alike.

    The two lattices share two thirds of their walls, so the wrong one shows two thirds of the leak.
    """
    mirrored = _MIRRORED.get(datasets[0].grid.lattice)
    p_value = max(one.p_value for one in (solution, solution.hinted or solution))
    if mirrored is None or p_value > tuning.MIRROR_P_VALUE:
        return None
    rates, gap, variance, _ = solution.condition
    if (
        gap[0]
        > tuning.PLAIN_OFFSET_SCORE * np.interp(solution.rate.estimate, rates, variance) ** 0.5
    ):
        return None
    ours, theirs = (one.sum(keepdims=True) / np.sqrt(3) for one in _scores(datasets, mirrored))
    if datasets[0].bubbles or solution.hinted:  # they add to both, and tell nothing of the offset
        of_bubbles = np.maximum(ours + NORMAL.inv_cdf(p_value), 0)
        ours, theirs = ours - of_bubbles, theirs - of_bubbles
    is_wrong = _log_odds(theirs) - _log_odds(ours) > tuning.MIRROR_LOG_ODDS + np.log(among)
    return flags.wrong_offset(mirrored) if is_wrong else None


def other_cause(datasets: list[ChipData], rate: float) -> Flag | None:
    """Why the directions differ, unless it is that their walls leak differently."""
    if len({data.grid.lattice for data in datasets}) > 1:
        return flags.DIRECTIONAL
    if mirrored := _MIRRORED.get(datasets[0].grid.lattice):
        ours, theirs = _scores(datasets, mirrored)
        if _log_odds(theirs) - _log_odds(ours) > tuning.OTHER_LATTICE_LOG_ODDS:
            return flags.wrong_offset(mirrored)
    ours, square = _scores(datasets, "square")
    if _log_odds(square) - _log_odds(ours) > tuning.OTHER_LATTICE_LOG_ODDS:
        return flags.DIRECTIONAL
    return flags.STREAKY if _reaches_far(datasets, int(ours.argmax()), 3 * rate) else None


def _scores(datasets: list[ChipData], other: Lattice) -> tuple[Floats, Floats]:
    """Each direction's evidence of a leak, as a normal score, on their lattice and on the other."""
    ours, theirs = np.zeros((2, 2, 3))
    for data in datasets:
        planes = data.grid.unpack(np.vstack([data.colours, data.grid.valid]))
        ours += rough_scores(data, data.compares_nearby)
        theirs += rough_scores(chip_data(other, planes[:-1], planes[-1]), data.compares_nearby)
    # One scale for both, so that the walls that they share cancel.
    error = np.sqrt(ours[1].max() + 1e-12)
    return ours[0] / error, theirs[0] / error


def _log_odds(scores: Floats) -> float:
    return float(np.square(np.maximum(scores, 0)).sum() / 2)


def _reaches_far(datasets: list[ChipData], direction: int, rate: float) -> bool:
    """Whether wells a few steps apart agree more in this direction than leaks can explain."""
    steps = np.append(1, _STREAK_STEPS)
    excess, variance = np.zeros((2, len(steps)))
    for data in datasets:
        grid, shares = data.grid, data.shares[:, None]
        lines = [(0, 1), (1, 0), (1, -1)][: 2 + grid.hexagonal]
        offsets = grid.offsets([(down * n, on * n) for down, on in lines for n in steps])
        pairs = grid.pairs(offsets)
        differing = [(grid.shifted(colour, offsets) ^ colour) & pairs for colour in data.colours]
        possible = np.bitwise_count(pairs).sum(axis=1).reshape(len(lines), -1)
        unlike = np.bitwise_count(differing).sum(axis=2) / (2 * shares * (1 - shares))
        correlation = 1 - unlike.mean(axis=0).reshape(possible.shape) / np.maximum(possible, 1)
        others = np.delete(correlation, direction, axis=0).mean(axis=0)
        weight = possible.min(axis=0) * len(shares)
        excess += weight * (correlation[direction] - others)
        variance += 2 * weight
    near, far = excess[0] / max(variance[0], 1), excess[1:].sum() / max(variance[1:].sum(), 1)
    unexplained = far - near * (tuning.STREAK_SHARE + min(rate, 1) ** 2)
    return bool(unexplained * np.sqrt(variance[1:].sum()) > tuning.FAR_STREAK_SCORE)


def rates_by_direction(datasets: list[ChipData], solution: Solution) -> tuple[Floats, Floats]:
    """Each direction's rate, which may fall below 0, and its standard error."""
    total, rate = solution.total, solution.rate
    mix = np.zeros((total.gap.shape[1], 3))
    mix[LEAK], mix[DIRECTIONS] = 1, np.eye(3)
    gap, at_low, at_high = total.at(total.gap, np.array([rate.estimate, rate.low, rate.high]))
    slope = max(at_low[LEAK] - at_high[LEAK], 1e-12) / max(rate.high - rate.low, 1e-12)
    variance = (mix.T @ total.at(total.covariance, rate.estimate) @ mix).diagonal()
    return rate.estimate * datasets[0].directions + gap @ mix / slope, np.sqrt(
        abs(variance)
    ) / slope


def with_directions(datasets: list[ChipData], solution: Solution) -> list[ChipData]:
    """The datasets, to be simulated with the directions in the proportions that this fit shows."""
    walls = sum(data.possible[NEAR] for data in datasets)
    rates = np.maximum(rates_by_direction(datasets, solution)[0], 1e-9) * (walls > 0)
    return [replace(data, directions=rates / np.average(rates, weights=walls)) for data in datasets]


def directions_of(datasets: list[ChipData], solution: Solution, level: float) -> Directions:
    grid, walls = datasets[0].grid, np.sum([data.possible[NEAR] for data in datasets], axis=0)
    names = ["along_rows", "along_columns"]
    if grid.hexagonal:
        names = [names[grid.transposed], "down_right", "down_left"]
    found = {}
    for name, rate, error, count in zip(
        names, *rates_by_direction(datasets, solution), walls, strict=False
    ):
        reach = two_sided(level) * error
        estimate, low, high = np.clip([rate, rate - reach, max(rate, 0) + reach], 0, 1).tolist()
        found[name] = Estimate(estimate=estimate, low=low, high=high) if count else None
    return Directions(**found)
