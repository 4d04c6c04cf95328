import pytest
from hypothesis import example, given, settings

from tests.core.richness.reference import ExactPosterior, peak, samples
from wellstat.richness.posterior import Posterior, most_likely_size
from wellstat.richness.schema import PRIOR_POWERS, Prior

LEVELS = (0.00005, 0.025, 0.5, 0.975, 0.99995)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(samples())
@example((2, 1, Prior()))
@example((2, 2, Prior()))
@example((96, 1, Prior()))
@example((90, 89, Prior()))
@example((10**12, 4 * 10**10, Prior()))
@example((10**12, 6 * 10**11, Prior()))
@example((10**12, 10**12, Prior()))
@example((357_087_883, 357_087_881, Prior()))
@example((10**12, 10**12 - 1, Prior(max=10**13)))
@example((2_202_553_636_566, 2_202_553_521_113, Prior(kind="uniform", max=6_607_660_563_339)))
@example((90, 88, Prior(kind="uniform", min=10**17, max=10**17 + 6)))
def test_agrees_with_high_precision_arithmetic(sample):
    draws, distinct, prior = sample
    posterior, exact = Posterior(*sample), ExactPosterior(*sample)
    smallest = max(distinct, prior.min or 1)

    assert abs(posterior.mode - exact.mode) <= 1e-14 * exact.mode
    for level in LEVELS:
        size = posterior.quantile(level)
        slack = (size - smallest) // 10**15  # a float holds no more
        assert exact.cumulative(size - 1 - slack) < level + 1e-12
        assert exact.cumulative(size + slack) > level - 1e-12
        assert posterior.cumulative(size) == pytest.approx(exact.cumulative(size), abs=1e-8)
    if prior.max or draws - distinct - PRIOR_POWERS[prior.kind] > 2:
        assert posterior.mean == pytest.approx(exact.mean(), rel=1e-9)
    else:
        assert posterior.mean is None


@settings(max_examples=100, derandomize=True, deadline=None)
@given(samples())
def test_most_likely_size_is_the_likelihoods_peak(sample):
    draws, distinct, _ = sample
    if draws == distinct:
        assert most_likely_size(draws, distinct) is None
    else:
        exact = peak(draws, distinct, 0, distinct, 10**30)
        assert abs(most_likely_size(draws, distinct) - exact) <= 1e-14 * exact


@settings(max_examples=1000, derandomize=True, deadline=None)
@given(samples())
def test_quantiles_keep_their_order_and_bounds_from_a_small_table(sample):
    _, distinct, prior = sample
    posterior = Posterior(*sample)
    sizes = [posterior.quantile(level) for level in (1e-9, *LEVELS, 1 - 1e-9)]
    assert sizes == sorted(sizes)
    assert max(distinct, prior.min or 1) <= sizes[0] <= sizes[-1] <= (prior.max or sizes[-1])
    assert posterior._table.shape[1] < 100  # the cost is in proportion to this


def test_a_level_that_is_reached_exactly_counts_as_reached():
    flat = Posterior(1, 1, Prior(kind="uniform", max=1000))
    assert (*flat.interval(0.95), flat.quantile(0.5)) == (25, 975, 500)


@pytest.mark.parametrize(
    ("draws", "distinct", "printed"),
    [  # from Picard's and samtools' reports in MultiQC's test data
        (435_859_000, 422_600_029, 7_017_909_476),
        (16_340_539, 11_602_030, 22_413_948),
        (99_451_550, 85_022_540, 308_712_639),
    ],
)
def test_matches_published_library_sizes(draws, distinct, printed):
    assert most_likely_size(draws, distinct) == pytest.approx(printed, rel=1e-7)
