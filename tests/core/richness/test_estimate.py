import numpy as np
import pytest
from hypothesis import given, settings
from pydantic import ValidationError

from tests.core.richness.reference import SPIDERS, occupancy, samples
from wellstat.richness.estimate import estimate_richness
from wellstat.richness.schema import MAX_COUNTS, RichnessRequest


def ask(**fields):
    return estimate_richness(RichnessRequest(**fields))


def codes(result):
    return [flag.code for flag in result.flags]


def test_88_of_90_under_a_uniform_prior():
    result = ask(draws=90, distinct=88, prior={"kind": "uniform", "min": 90, "max": 20000})
    assert (result.mle, result.mode, result.median) == (1973, 1973, 4407)
    assert (result.interval.low, result.interval.high) == (1031, 17701)
    assert (result.use, result.flags) == ("posterior", [])


def test_curve_and_tail_follow_from_bayes_rule():
    result = ask(draws=30, distinct=14, prior={"max": 60}, curve_points=100, at_least=20)
    weights = {size: occupancy(size, 30)[14] * size**-1.5 for size in range(14, 61)}
    exact = {size: weight / sum(weights.values()) for size, weight in weights.items()}
    assert result.probability_at_least == pytest.approx(sum(p for s, p in exact.items() if s >= 20))
    assert len(result.curve) > 10
    for point in result.curve:
        assert point.probability == pytest.approx(exact[point.size])
        assert point.cumulative == pytest.approx(sum(exact[s] for s in range(14, point.size + 1)))


def test_no_repeats_give_a_lower_bound():
    result = ask(draws=90, distinct=90)
    assert (result.mle, result.mean, result.interval.high) == (None, None, None)
    assert (result.use, result.interval.low, codes(result)) == ("lower_bound", 1642, ["no_repeats"])


@pytest.mark.parametrize(
    ("distinct", "prior", "expected"),
    [
        (60, {}, []),
        (60, {"min": 10, "max": 10**6}, []),
        (60, {"max": 110}, ["prior_bound"]),
        (60, {"min": 1000}, ["prior_bound"]),
        (10, {"min": 10}, []),
        (87, {}, []),
        (88, {"kind": "uniform", "max": 10**6}, ["prior_sensitive"]),
        (89, {}, ["prior_sensitive"]),
        (90, {"max": 5000}, ["no_repeats", "prior_bound"]),
    ],
)
def test_flags_an_answer_that_the_prior_decides(distinct, prior, expected):
    assert codes(ask(draws=90, distinct=distinct, prior=prior)) == expected


@pytest.mark.parametrize("size", [150, 2000, 19_000])
def test_default_intervals_cover_the_true_size(size):
    chances = occupancy(size, 90)
    intervals = {x: ask(draws=90, distinct=x).interval for x in range(1, 91)}
    coverage = sum(chances[x] for x, i in intervals.items() if i.low <= size <= (i.high or size))
    assert 0.93 < coverage < 0.99


@settings(max_examples=300, derandomize=True, deadline=None)
@given(samples())
def test_every_figure_lies_within_the_bounds(sample):
    draws, distinct, prior = sample
    result = ask(draws=draws, distinct=distinct, prior=prior, curve_points=5, at_least=distinct)
    sizes = [result.mle, result.mode, result.median, result.interval.low, result.interval.high]
    for size in filter(None, sizes + [point.size for point in result.curve]):
        assert max(distinct, prior.min or 1) <= size <= (prior.max or size)
    assert result.probability_at_least == 1


def test_unequal_counts_name_the_figure_to_use():
    result = ask(frequency_counts=SPIDERS)
    assert (result.median, result.use, codes(result)) == (26, "chao1", ["unequal_abundance"])
    assert "Use chao1: about 44 kinds (31 to 97)" in result.flags[0].message


def test_the_three_forms_agree_and_zeros_count_for_nothing():
    counts = np.bincount(np.random.default_rng(1).integers(500, size=384)).tolist()
    result = ask(counts=counts)
    assert result == ask(frequency_counts=dict(enumerate(np.bincount(counts).tolist())))
    assert result.interval == ask(draws=384, distinct=np.count_nonzero(counts)).interval
    assert (result.use, result.flags) == ("posterior", [])


def test_large_numbers_are_read_as_written():
    request = RichnessRequest(draws="1e12", distinct=6e11, prior={"max": 1e30})
    assert (*request.totals, request.prior.max) == (10**12, 6 * 10**11, 10**30)


@pytest.mark.parametrize(
    ("fields", "mend"),
    [
        ({"draws": 90}, "draws with distinct"),
        ({"draws": 9, "distinct": 5, "counts": [9]}, "Give one of"),
        ({"draws": 90, "distinct": 91}, "cannot exceed"),
        ({"draws": 90.5, "distinct": 3}, "fractional"),
        ({"draws": True, "distinct": 1}, "whole number"),
        ({"draws": "1e999999999", "distinct": 1}, "valid integer"),
        ({"draws": float("inf"), "distinct": 1}, "finite"),
        ({"counts": []}, "add up"),
        ({"counts": [1] * (MAX_COUNTS + 1)}, "send frequency_counts"),
        ({"frequency_counts": {10**13: 2}}, "add up"),
        ({"frequency_counts": {"1": 5, "01": 2}}, "twice"),
        ({"draws": 90, "distinct": 88, "prior": {"max": 50}}, "Raise the prior's max"),
        ({"draws": 90, "distinct": 88, "prior": {"min": 900, "max": 500}}, "swap"),
        ({"draws": 90, "distinct": 89, "prior": {"kind": "uniform"}}, "give the prior a max"),
        ({"draws": 90, "distinct": 90, "prior": {"kind": "log_uniform"}}, "give the prior a max"),
    ],
)
def test_refusals_name_the_mend(fields, mend):
    with pytest.raises(ValidationError, match=mend):
        RichnessRequest(**fields)
