import numpy as np
import pytest
from pydantic import ValidationError

from tests.core.richness.reference import occupancy
from wellstat.richness.simulation import log_probabilities, simulate_likelihood
from wellstat.richness.simulation_schema import SimulationRequest
from wellstat.work import Work

CASE = SimulationRequest(draws=90, distinct=88, sizes={"min": 90, "max": 20000, "step": 50})


@pytest.mark.parametrize(
    ("size", "draws"), [(1, 1), (3, 2), (6, 20), (1973, 90), (40, 3000), (5000, 4000), (10**9, 300)]
)
def test_exact_probabilities_are_those_of_drawing_one_by_one(size, draws):
    chances = occupancy(size, draws)
    for distinct in np.flatnonzero(chances > 1e-30).tolist():
        [got] = log_probabilities(draws, distinct, range(size, size + 1))
        assert got == pytest.approx(np.log(chances[distinct]), abs=1e-8)


def test_88_of_90_scatters_about_the_exact_curve_by_its_stated_errors():
    result = simulate_likelihood(CASE)
    assert (len(result.points), result.exact_peak, result.flags) == (399, 1990, [])
    assert 1400 < result.simulated_peak < 2800
    for column in ("probability", "normalised"):
        values = [getattr(point, column) for point in result.points[10:]]
        scores = np.array([value.residual / value.standard_error for value in values])
        assert abs(scores.mean()) < 0.15
        assert scores.std() == pytest.approx(1, abs=0.11)
    assert sum(point.normalised.simulated for point in result.points) == pytest.approx(1)
    assert sum(point.normalised.exact for point in result.points) == pytest.approx(1)


def test_the_seed_alone_decides_the_numbers():
    alone = simulate_likelihood(CASE, Work(threads=lambda: 1))
    assert alone == simulate_likelihood(CASE, Work(threads=lambda: 4))
    assert alone.points != simulate_likelihood(CASE.model_copy(update={"seed": 1})).points


def test_the_largest_job_can_be_stopped_at_its_first_thousandth():
    def stop(done):
        assert done < 0.001
        raise InterruptedError

    request = SimulationRequest(draws=200, distinct=99, sizes={"min": 150, "max": 150}, runs=10**8)
    with pytest.raises(InterruptedError):
        simulate_likelihood(request, Work(report=stop))


def test_a_grid_that_misses_is_flagged_and_not_normalised():
    result = simulate_likelihood(
        SimulationRequest(draws=90, distinct=88, sizes={"min": 1, "max": 90})
    )
    assert (result.simulated_peak, result.exact_peak, result.flags[0].code) == (
        None,
        90,
        "few_hits",
    )
    assert (result.points[0].probability.exact, result.points[-1].normalised) == (0, None)


@pytest.mark.parametrize(
    ("changes", "mend"),
    [
        ({"runs": 10**6}, "lower runs"),
        ({"sizes": {"min": 1, "max": 10**30}}, "raise step"),
        ({"sizes": {"min": 1, "max": 87}}, "Raise sizes.max"),
        ({"distinct": 91}, "cannot exceed"),
    ],
)
def test_refusals_name_the_mend(changes, mend):
    with pytest.raises(ValidationError, match=mend):
        SimulationRequest(**CASE.model_dump() | changes)
