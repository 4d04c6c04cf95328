"""A Monte Carlo estimate of P(distinct | size, draws), beside the exact value."""

from math import lgamma, log, pi, sqrt

import numpy as np
from numpy.typing import NDArray

from wellstat.jit import kernel
from wellstat.richness.abundance import poisson_rate
from wellstat.richness.estimate import estimate_richness
from wellstat.richness.kernels import Floats
from wellstat.richness.posterior import log_likelihood_ratio
from wellstat.richness.schema import RichnessRequest
from wellstat.richness.simulation_schema import (
    Comparison,
    Grid,
    SimulatedPoint,
    SimulationRequest,
    SimulationResult,
)
from wellstat.schema import Flag
from wellstat.work import UNWATCHED, Work

DRAWS_IN_A_PIECE = 5_000_000  # between chances to report progress and to stop
FEW_HITS = 100


def simulate_likelihood(request: SimulationRequest, work: Work = UNWATCHED) -> SimulationResult:
    sizes, runs = request.sizes.sizes, request.runs
    hits = _count_hits(request, work)
    log_exact = log_probabilities(request.draws, request.distinct, sizes)
    exact = np.exp(log_exact)
    variance = exact * (1 - exact) / runs
    probabilities = _compare(hits / runs, exact, variance)

    total = int(hits.sum())
    normalised: list[Comparison] | list[None] = [None] * len(sizes)
    if total:
        share = exact / exact.sum()
        # The sum that normalises is itself simulated, which the delta method allows for.
        spread = variance * (1 - share) ** 2 + (variance.sum() - variance) * share**2
        normalised = _compare(hits / total, share, spread / exact.sum() ** 2)

    message = (
        f"Only {total} runs showed {request.distinct:,} kinds, so the simulated curve is mostly "
        "noise. Raise runs, or move the grid toward the most likely size."
    )
    return SimulationResult(
        request=request,
        simulated_peak=sizes[hits.argmax()] if total else None,
        exact_peak=sizes[log_exact.argmax()],
        points=[
            SimulatedPoint(size=size, hits=count, probability=plain, normalised=scaled)
            for size, count, plain, scaled in zip(
                sizes, hits.tolist(), probabilities, normalised, strict=True
            )
        ],
        flags=[Flag(code="few_hits", message=message)] if total < FEW_HITS else [],
    )


def _compare(simulated: Floats, exact: Floats, variance: Floats) -> list[Comparison]:
    return [
        Comparison(simulated=got, exact=true, residual=got - true, standard_error=error)
        for got, true, error in zip(simulated, exact, np.sqrt(variance), strict=True)
    ]


def _count_hits(request: SimulationRequest, work: Work) -> NDArray[np.int64]:
    """Each piece has a stream of its own, so the threads do not change the numbers."""
    sizes, piece_runs = request.sizes.sizes, max(1, DRAWS_IN_A_PIECE // request.draws)

    def run(piece: tuple[int, int]) -> int:
        size, first_run = piece
        runs = min(piece_runs, request.runs - first_run)
        rng = np.random.default_rng([request.seed, first_run, size])
        return _hits(rng, float(size), request.draws, request.distinct, runs)

    pieces = [(size, first) for size in sizes for first in range(0, request.runs, piece_runs)]
    hits: NDArray[np.int64] = np.reshape(work.map(run, pieces), (len(sizes), -1)).sum(axis=1)
    return hits


@kernel
def _hits(rng: np.random.Generator, size: float, draws: int, distinct: int, runs: int) -> int:
    """Number the kinds in the order of their first draw: a draw is new if it is past those seen."""
    hits = 0
    for _ in range(runs):
        seen = 0
        for _ in range(draws):
            seen += rng.random() * size >= seen
        hits += seen == distinct
    return hits


def log_probabilities(draws: int, distinct: int, sizes: range) -> Floats:
    """log P(distinct | size, draws) for each size."""
    anchor = _log_chance_of_all(draws, distinct)
    ratios = [log_likelihood_ratio(draws, distinct, size, distinct) for size in sizes]
    return np.array([min(0, ratio + anchor) for ratio in ratios])


def _log_chance_of_all(draws: int, kinds: int) -> float:
    """That the draws show every kind of a pool: t! / x^t times the z^t term of (e^z − 1)^x.

    The term is Cauchy's integral around the circle through the saddle point. The trapezoid rule
    gives it exactly, but for terms `points` places away, which are negligible on that circle.
    """
    log_orders = lgamma(draws + 1) - draws * log(kinds)
    if draws == kinds:
        return log_orders
    if kinds == 1:
        return 0.0
    radius, points = poisson_rate(draws, kinds), 64 + 16 * int(sqrt(draws))
    angles = 2j * pi * np.arange(points) / points
    z = radius * np.exp(angles)
    # Keep e^z from overflowing on either side of the circle.
    right = z.real > 0
    logs = np.log(np.expm1(np.where(right, -z, z))) + np.where(right, z + 1j * pi, 0)
    terms = kinds * logs - draws * (log(radius) + angles)
    return float(log_orders + terms[0].real + log(np.exp(terms - terms[0].real).real.mean()))


def warm_up() -> None:
    """Compile or load every richness kernel, and what the first request would import."""
    estimate_richness(RichnessRequest(counts=[1, 1, 3], curve_points=2)).model_dump_json()
    simulate_likelihood(SimulationRequest(draws=3, distinct=2, sizes=Grid(min=2, max=2), runs=1))
