"""Approximate Bayesian computation: keep the prior's draws whose chips resemble the real one.

Drawing from the whole prior would waste nearly every simulation, so draws are made only where the
default fit shows that the likelihood is not negligible. That leaves the posterior as it is.
"""

import math

import numpy as np

from wellstat.chip import Chip
from wellstat.contamination.estimators.closed_forms import seeding_chances
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.estimators.estimates import Estimates, Solution
from wellstat.contamination.estimators.matching import Points, parameters_of, simulate_moments
from wellstat.contamination.estimators.moments import EXTRAS, LEAK, moments_of
from wellstat.contamination.lattice.bitgrid import Floats
from wellstat.contamination.options import (
    DEFAULT_ACCEPTED_SHARE,
    FEWEST_ACCEPTED,
    MOST_SIMULATIONS,
    AbcSettings,
    FitOptions,
)
from wellstat.contamination.results import Posterior
from wellstat.intervals import two_sided
from wellstat.schema import Estimate, InputError
from wellstat.work import Work

_REACH = 4.5  # standard errors, beyond which the likelihood is taken for 0
_DRAWS_IN_A_TAIL = 2.5  # beyond each limit: as 100 draws give at a level of 0.95
_BATCH = 2000
_SEEDING_WEIGHT = 0.15  # in the distance; regression removes what mismatch it lets through


def fit_abc(
    chip: Chip, data: ChipData, solution: Solution, options: FitOptions, work: Work
) -> Estimates:
    settings, species = options.abc or AbcSettings(), len(data.species)
    max_rate = min(settings.prior_max_rate or 1, data.grid.critical_rate)
    share = settings.accepted_share or DEFAULT_ACCEPTED_SHARE
    needed = max(FEWEST_ACCEPTED, round(2 * _DRAWS_IN_A_TAIL / (1 - options.level)))
    count = settings.simulations
    if (
        settings.tolerance is None
        and (count := max(count, math.ceil(needed / share))) > MOST_SIMULATIONS
    ):
        raise InputError(
            f"A level of {options.level:g} needs {needed:,} accepted draws, and so more than "
            f"{MOST_SIMULATIONS:,} simulations. Lower the level, or raise abc.accepted_share."
        )
    rng = np.random.default_rng(options.seed)
    reach = max(_REACH, two_sided(options.level) + 1)
    draws, widths = _propose(data, solution, max_rate, reach, count, rng)
    estimate = np.array([solution.rate.estimate])
    moments = moments_of(data, estimate[0], data.seeding(seeding_chances([data], estimate))[0, 0])
    matched = [
        *range(species),
        *(species + EXTRAS.start + one for one in data.extras),
        species + LEAK,
    ]
    misses = np.empty(draws.shape)
    for first in range(0, count, _BATCH):
        runs = np.arange(first, min(first + _BATCH, count))
        stage = work.part(first / count, (runs[-1] + 1) / count)
        extras = np.zeros((len(runs), EXTRAS.stop - EXTRAS.start))
        extras[:, data.extras] = draws[runs, species:-1]
        points = Points(draws[runs, -1], draws[runs, None, :species], extras)
        parameters = parameters_of([data], points)[:, 0]
        found = simulate_moments(data, moments, parameters, runs, options.seed, stage)
        misses[runs] = (found.sum(axis=0) - moments.observed)[:, matched]

    distance = _distances(draws, misses)
    if settings.tolerance is None:
        kept = np.sort(np.argsort(distance, kind="stable")[: round(share * count)])
    else:
        kept = np.flatnonzero(distance <= settings.tolerance)
    if len(kept) < needed:
        raise InputError(
            f"Only {len(kept)} draws came within the tolerance, and a level of {options.level:g} "
            f"needs {needed:,}. Raise abc.tolerance or abc.simulations."
        )
    accepted = _adjusted(draws[kept], misses[kept])
    posterior = np.column_stack([accepted[:, -1], data.seeding(accepted[:, :species])])
    # Draws at a rate where the seeding has a wider range each stand for more of the prior.
    weights = widths[kept].prod(axis=1)
    weights /= weights.sum()
    rate, *seeding = (_summary(column, weights, options.level) for column in posterior.T)
    shown = posterior[rng.choice(len(kept), settings.draws, p=weights)].T.tolist()
    by_channel = sorted(zip(data.channels.tolist(), shown[1:], strict=True))
    return Estimates(
        rate,
        seeding,
        np.cov(np.roll(posterior, -1, axis=1).T, aweights=weights),
        Posterior(
            priors={
                "rate": f"uniform from 0 to {max_rate:.4g}",
                "seeding_probability": "uniform from 0 to 1, for each kind of molecule",
            },
            simulations=len(draws),
            accepted=len(kept),
            tolerance=distance[kept].max(),
            rate=shown[0],
            seeding_probability={chip.channels[channel]: drawn for channel, drawn in by_channel},
        ),
    )


def _propose(
    data: ChipData,
    solution: Solution,
    max_rate: float,
    reach: float,
    count: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Draws of the parameters, and the width of the range that each chance was drawn from."""
    simulated, condition = solution.fitted(solution.stacks[0]).panel(0), solution.condition
    wells, channels = data.grid.wells, len(data.channels)
    scores = condition.scores()
    low, high = (
        condition.crossing(scores - reach),
        condition.crossing(scores + reach - min(scores[0], 0)),
    )
    if low >= max_rate:
        raise InputError(
            f"The chip leaks at more than {low:.3g}, which the prior rules out. "
            "Raise abc.prior_max_rate."
        )
    rates = rng.uniform(low, min(high, max_rate), count)
    extras = [EXTRAS.start + one for one in data.extras]
    values = simulated.gap[:, [*range(-channels - len(data.species), -channels), *extras]]
    centre = np.clip([np.interp(rates, simulated.rates, one) for one in values.T], 0, 1).T
    variance = simulated.variance.max(axis=0)
    error = np.sqrt(np.r_[(data.carriers * variance[-channels:]).max(axis=1), variance[extras]])
    width = reach * error + 4 / wells
    lowest, highest = np.maximum(centre - width, 0), np.minimum(centre + width, 1 - 0.01 / wells)
    return np.column_stack([rng.uniform(lowest, highest), rates]), highest - lowest


def _distances(draws: Floats, misses: Floats) -> Floats:
    """How far each simulated chip is from the real one, in standard errors of the parameters."""
    design = np.column_stack([np.ones(len(draws)), draws])
    slopes = np.linalg.lstsq(design, misses)[0]
    to_parameters = np.linalg.pinv(slopes[1:])
    errors = ((misses - design @ slopes) @ to_parameters).std(axis=0)
    squares = (misses @ to_parameters / errors) ** 2
    return np.asarray(np.sqrt(squares[:, -1] + _SEEDING_WEIGHT**2 * squares[:, :-1].mean(axis=1)))


def _adjusted(draws: Floats, misses: Floats) -> Floats:
    """Beaumont's regression adjustment of the chances, which the distance holds only loosely."""
    design = np.column_stack([np.ones(len(draws)), misses])
    # On this scale the error of a share does not depend on the share.
    angles = np.arcsin(np.sqrt(draws[:, :-1]))
    angles -= misses @ np.linalg.lstsq(design, angles)[0][1:]
    return np.column_stack([np.minimum(np.sin(angles) ** 2, 1 - 1e-12), draws[:, -1]])


def _summary(draws: Floats, weights: Floats, level: float) -> Estimate:
    """The posterior median and equal tails."""
    shares = [0.5, (1 - level) / 2, (1 + level) / 2]
    median, low, high = np.quantile(draws, shares, weights=weights, method="inverted_cdf")
    return Estimate(estimate=median, low=low, high=high)
