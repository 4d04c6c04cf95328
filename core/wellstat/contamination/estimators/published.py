"""Beck and Mélykúti's estimator (Stochastics 91(5), 2019), with sandwich intervals.

It matches two moments a channel: the positive wells, and the neighbours that are both positive.
"""

import math

import numpy as np

from wellstat.chip import Chip
from wellstat.contamination.estimators.closed_forms import seeding_chances
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.estimators.estimates import Estimates, Solution
from wellstat.contamination.estimators.rough import rough_condition
from wellstat.contamination.lattice import counting
from wellstat.contamination.lattice.bitgrid import Floats
from wellstat.contamination.options import FitOptions, PublishedSettings
from wellstat.intervals import two_sided, wilson
from wellstat.schema import Estimate
from wellstat.work import Work

_RUNS_FOR_VARIANCE = 200
_MAX_STEPS = 30


class _Model:
    """The paper's moments of simulated chips, on random numbers fixed across parameter values."""

    def __init__(self, data: ChipData, seed: int) -> None:
        self.data, self.seed, self.setup = data, data.seed(seed), data.setup
        grid, channels = data.grid, np.arange(len(data.channels))
        offsets = [0, *grid.neighbours[grid.neighbours > 0]]
        overlaps = np.array([(channel, channel, to) for to in offsets for channel in channels])
        self.plan = counting.plan_of(grid, overlaps=overlaps)
        self.observed = self._moments(counting.count(data.colours, self.plan))[0]
        # Relative differences of shares; a moment that the chip lacks is compared absolutely.
        totals = np.repeat([grid.wells, grid.wall_count], len(channels))
        self.scale = np.where(self.observed > 0, self.observed, totals)
        self.upper = np.append(np.ones(len(channels)), grid.critical_rate)

    def _moments(self, counts: Floats) -> Floats:
        by_offset = counts.reshape(len(counts), -1, len(self.data.channels))
        return np.hstack([by_offset[:, 0], by_offset[:, 1:].sum(axis=1)])

    def misses(self, points: Floats, runs: int, work: Work) -> Floats:
        """(points, runs, moments)."""
        parameters, streams = points.repeat(runs, axis=0), np.tile(np.arange(runs), len(points))
        counts = counting.count_simulated(
            self.setup, self.plan, parameters, streams, self.seed, work
        )
        return np.reshape(
            (self._moments(counts) - self.observed) / self.scale, (len(points), runs, -1)
        )

    def slopes(self, point: Floats, runs: int, work: Work) -> Floats:
        """(moments, parameters), by steps long enough to change many wells."""
        room = np.minimum(point, self.upper - point)
        step = np.diag(np.clip(500 / (self.data.grid.wells * runs), 0.15 * room, 0.1))
        below, above = np.maximum(point - step, 0), np.minimum(point + step, self.upper)
        ends = self.misses(np.vstack([below, above]), runs, work).mean(axis=1)
        return np.asarray((ends[len(point) :] - ends[: len(point)]).T / np.diag(above - below))


def fit_published(
    chip: Chip, data: ChipData, solution: Solution, options: FitOptions, work: Work
) -> Estimates:
    settings, model = options.published or PublishedSettings(), _Model(data, options.seed)
    critical = data.grid.critical_rate
    first = min(rough_condition([data], critical).estimate(), 0.8 * critical)
    rates = np.append(first, np.linspace(0, 0.6 * critical, settings.starts + 1)[1:-1])
    starts = np.column_stack([seeding_chances([data], rates)[:, 0], rates])
    shares = np.linspace(0, 0.7, len(starts) + 1)
    fits = [
        _minimise(model, start, settings.simulations, work.part(*shares[index : index + 2]))
        for index, start in enumerate(starts)
    ]
    _, best = min(fits, key=lambda fit: fit[0])

    covariance = _sandwich(model, best, settings.simulations, work.part(0.7, 0.85))
    errors = np.sqrt(covariance.diagonal())
    reach = two_sided(options.level)
    # With few pairs the error grows with the rate, so the upper limit uses its own.
    raised = np.append(best[:-1], min(best[-1] + reach * errors[-1], critical))
    upper_error = _sandwich(model, raised, settings.simulations, work.part(0.85, 1))[-1, -1] ** 0.5
    low, high = max(best[-1] - reach * errors[-1], 0), min(best[-1] + reach * upper_error, 1)
    tiny = 0.1 / data.grid.wells
    seeding = []
    for value, error in zip(np.clip(best[:-1], tiny, 1 - tiny), errors, strict=False):
        lower, upper = wilson(value, value * (1 - value) / max(error, tiny) ** 2, options.level)
        seeding.append(Estimate(estimate=value, low=lower, high=upper))
    return Estimates(Estimate(estimate=best[-1], low=low, high=high), seeding, covariance)


def _minimise(model: _Model, point: Floats, runs: int, work: Work) -> tuple[float, Floats]:
    """Bounded Gauss–Newton steps. On fixed random numbers the misfit is a fine staircase, on which
    a library's own slopes are 0 or noise, and its stopping rules fire at once or never."""
    from scipy.optimize import lsq_linear  # slow to import, and only this method needs it

    miss = model.misses(point[None], runs, work.part(0, 0)).mean(axis=1)[0]
    for attempt in range(_MAX_STEPS):
        stage = work.part(1 - 0.7**attempt, 1 - 0.7**attempt)
        bounds = (-point, model.upper - point)
        step = lsq_linear(model.slopes(point, runs, stage), -miss, bounds, method="bvls").x
        trials = np.clip(point + np.outer([1, 0.5, 0.2], step), 0, model.upper)
        misses = model.misses(trials, runs, stage).mean(axis=1)
        best = np.square(misses).sum(axis=1).argmin()
        if misses[best] @ misses[best] >= 0.999 * (miss @ miss):
            break
        point, miss = trials[best], misses[best]
    return float(miss @ miss), point


def _sandwich(model: _Model, point: Floats, simulations: int, work: Work) -> Floats:
    """The covariance of the parameters."""
    runs = max(math.ceil(200_000 / model.data.grid.wells), 8)
    to_parameters = np.linalg.pinv(model.slopes(point, min(runs, 200), work.part(0, 0.3)))
    noise = model.misses(point[None], _RUNS_FOR_VARIANCE, work.part(0.3, 1))[0] @ to_parameters.T
    return np.asarray(np.cov(noise.T) * (1 + 1 / simulations))
