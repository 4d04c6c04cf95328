"""From the rate and its interval to those of everything that was matched at it."""

import math

import numpy as np

from wellstat.chip import Chip
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.estimators.estimates import Estimates, Solution, Stack
from wellstat.contamination.estimators.moments import EXTRAS, LEAK
from wellstat.contamination.estimators.rare import with_rare_channels
from wellstat.contamination.estimators.simulated_moments import SimulatedMoments
from wellstat.contamination.lattice.bitgrid import Floats
from wellstat.contamination.options import FitOptions
from wellstat.intervals import two_sided, wilson
from wellstat.schema import Estimate
from wellstat.work import Work

Reach = list[float]  # of an interval: below the value, and above it
Matrix = list[list[float]]


def fit_efficient(
    chip: Chip, data: ChipData, solution: Solution, options: FitOptions, work: Work
) -> Estimates:
    return estimates_of(0, solution, np.zeros(1), options.level)[0]


def estimates_of(stack: int, solution: Solution, scatter: Floats, level: float) -> list[Estimates]:
    """`scatter` is the standard deviation of each panel's own rate about the fitted one."""
    found = _estimates(solution.stacks[stack], solution, scatter, level)
    if hinted := solution.hinted:
        return list(map(widened, found, _estimates(hinted.stacks[stack], hinted, scatter, level)))
    return found


def widened(own: Estimates, other: Estimates) -> Estimates:
    """With the seeding's intervals wide enough to hold the other's."""
    seeding = [
        Estimate(estimate=one.estimate, low=min(one.low, two.low), high=max(one.high, two.high))
        for one, two in zip(own.seeding, other.seeding, strict=True)
    ]
    return own._replace(seeding=seeding)


def _estimates(stack: Stack, solution: Solution, scatter: Floats, level: float) -> list[Estimates]:
    simulated, rate = solution.fitted(stack), solution.rate
    columns = [*range(-len(stack.panels[0].channels), 0), LEAK]
    matched, changes, errors = _at_rate(simulated, columns, rate)
    covariances, found = _covariances(changes, errors, rate, scatter, level), []
    reaches = [rate.estimate - rate.low, rate.high - rate.estimate]
    # As lists, since the arithmetic on single numbers is many times quicker.
    values, slopes, noise = (one.tolist() for one in (matched, changes.transpose(1, 2, 0), errors))
    for index, data in enumerate(stack.panels):
        own = rate
        if scatter[index]:
            widened = [math.hypot(one, two_sided(level) * scatter[index]) for one in reaches]
            low, high = max(rate.estimate - widened[0], 0), min(rate.estimate + widened[1], 1)
            own = Estimate(estimate=rate.estimate, low=low, high=high)
        seeding = _seeding(data, values[index], slopes[index], noise[index], own, level)
        estimates = Estimates(own, seeding, covariances[index])
        found.append(with_rare_channels(data, estimates, level))
    return found


def extras_of(solution: Solution, level: float) -> dict[int, Estimate]:
    """The chances of bubbles and of spill that were fitted, by their place among the extras."""
    if not solution.free:
        return {}
    simulated, rate = solution.total.with_leak(solution.weights), solution.rate
    columns = [*(EXTRAS.start + one for one in solution.free), LEAK]
    values, changes, noise = _at_rate(simulated, columns, rate)
    found = {}
    for index, extra in enumerate(solution.free):
        value, own = float(values[index]), two_sided(level) * math.sqrt(abs(noise[index, index]))
        below, above = _joined([own, own], changes[:, index].tolist(), noise.tolist(), index, rate)
        limits = np.clip([value, value - below, max(value, 0) + above], 0, 1)
        found[extra] = Estimate(estimate=limits[0], low=limits[1], high=limits[2])
    return found


def _at_rate(
    simulated: SimulatedMoments, columns: list[int], rate: Estimate
) -> tuple[Floats, Floats, Floats]:
    """The columns' values, their slopes above the rate and below it, and their covariance."""
    rates = np.array([rate.estimate, rate.high, min(rate.low, rate.estimate - 1e-6)])
    values = simulated.at(simulated.gap[..., columns], rates)
    steps = np.array([max(rate.high - rate.estimate, 1e-9), rates[2] - rate.estimate])
    noise = simulated.at(simulated.covariance[..., columns, :][..., columns], rate.estimate)
    return values[0], ((values[1:] - values[0]).T / steps).T, noise


def _covariances(
    changes: Floats, noise: Floats, rate: Estimate, scatter: Floats, level: float
) -> Floats:
    """By the delta method: noise in LEAK moves the rate, and the rate moves each seeding."""
    width = max(rate.high - rate.low, 1e-9)
    slopes = np.tensordot([rate.high - rate.estimate, rate.estimate - rate.low], changes, 1) / width
    # Where LEAK hardly changes, something else has bounded the rate.
    least = two_sided(level) * np.sqrt(np.abs(noise[:, -1, -1])) / width / 2
    steepness = np.maximum(-slopes[:, -1], least + 1e-12)
    slopes[:, -1] = 1
    jacobian = np.zeros_like(noise) + np.eye(noise.shape[1])
    jacobian[:, :, -1] = slopes / steepness[:, None]
    moved = slopes * scatter[:, None]
    return np.asarray(jacobian @ noise @ jacobian.mT + moved[:, :, None] * moved[:, None])


def _seeding(
    data: ChipData,
    values: list[float],
    slopes: list[Reach],
    noise: Matrix,
    rate: Estimate,
    level: float,
) -> list[Estimate]:
    """Each channel's seeding probability: its error at a known rate, joined to the rate's own."""
    tiny, estimates = 0.1 / data.grid.wells, []
    for channel, (value, plain) in enumerate(zip(values, data.shares.tolist(), strict=False)):
        if data.unevenness is None and not data.bubbles:
            # Leaks and spill only add positives, so noise must not pass for a correction upwards.
            value = min(value, plain) if rate.estimate or data.spill else plain
        value = min(max(value, tiny), 1 - tiny)
        trials = value * (1 - value) / max(noise[channel][channel], tiny**2)
        lowest, highest = wilson(value, trials, level)
        own = [value - lowest, highest - value]
        below, above = _joined(own, slopes[channel], noise, channel, rate)
        low, high = max(value - below, tiny), min(value + above, 1 - tiny)
        estimates.append(Estimate(estimate=value, low=low, high=high))
    return estimates


def _joined(own: Reach, slopes: Reach, noise: Matrix, column: int, rate: Estimate) -> Reach:
    """The reach of a value that falls as the rate rises, from its own and the rate's."""
    below = abs(slopes[0]) * (rate.high - rate.estimate)
    above = abs(slopes[1]) * (rate.estimate - rate.low)
    furthest = own[1] + above
    # A lower rate limit near 0 understates how far the rate's error reaches.
    if rate.low < rate.estimate / 2:
        above = max(below, above)
    spread = math.sqrt(abs(noise[column][column] * noise[-1][-1])) + 1e-300
    correlation = min(max(-noise[column][-1] / spread, -1), 1)
    lower, upper = (
        math.sqrt(max(one**2 + other**2 + 2 * correlation * one * other, 0))
        for one, other in zip(own, (below, above), strict=True)
    )
    return [lower, min(upper, furthest)]
