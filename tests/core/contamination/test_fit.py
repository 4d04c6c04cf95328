import math
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core.dispatcher import Dispatcher
from scipy import stats

from benchmarks import baseline
from tests.core.contamination.chips import assert_covariance_agrees, chip_of, codes, holds
from tests.core.contamination.strategies import LATTICES, masks, quick
from wellstat.chip import Chip
from wellstat.contamination.diagnostics.spatial import correlation_by_distance, local_agreement
from wellstat.contamination.diagnostics.verdict import judge
from wellstat.contamination.estimators.rare import exact_limits
from wellstat.contamination.fit import fit_chip, warm_up
from wellstat.contamination.options import FitOptions
from wellstat.contamination.results import FitResult
from wellstat.schema import Estimate, InputError
from wellstat.work import Work

SURE = FitOptions(level=0.999)


@pytest.mark.parametrize("lattice", LATTICES)
def test_every_lattice_gives_back_what_went_in(lattice):
    chip = chip_of((0.2, 0.05), 0.06, shape=(131, 150), lattice=lattice, invalid=0.1)
    result = fit_chip(chip, SURE)
    assert holds(result.contamination.rate, 0.06)
    assert holds(result.channels["A"].seeding_probability, 0.2)
    assert holds(result.channels["B"].copies_per_well, -math.log(0.95))
    assert result.channels["B"].uncorrected.copies_per_well.low > -math.log(0.95)
    assert (result.verdict, result.flags) == ("fail", [])


def test_affected_wells_are_summed_over_each_wells_own_neighbours():
    chip = chip_of(invalid=0.2)
    found, valid = fit_chip(chip).contamination, chip.calls[0] >= 0
    degree = np.bincount(baseline.walls_of(chip.lattice, valid).ravel())
    expected = (1 - (1 - found.rate.estimate) ** degree).sum()
    assert found.affected_wells.estimate == pytest.approx(expected)


@pytest.mark.parametrize("method", ["efficient", "published", "abc"])
def test_numbers_depend_on_the_seed_and_not_on_threads(method):
    chip, options = chip_of(shape=(120, 120)), FitOptions(method=method)
    one, many = (fit_chip(chip, options, Work(threads=lambda n=n: n)) for n in (1, 4))
    assert one == many
    assert fit_chip(chip, FitOptions(method=method, seed=1)).contamination != one.contamination


@pytest.mark.parametrize("method", ["efficient", "published", "abc"])
def test_the_order_of_the_channels_changes_no_number(method):
    chip, options = chip_of(artefact="linked"), FitOptions(method=method)
    turned = fit_chip(Chip(chip.lattice, chip.channels[::-1], chip.calls[::-1]), options)
    result = fit_chip(chip, options)
    assert (turned.contamination, turned.channels) == (result.contamination, result.channels)
    assert turned.posterior == result.posterior
    assert list(turned.channels) == ["C", "B", "A"]


@pytest.mark.parametrize(
    ("rate", "max_rate", "verdict"),
    [(0, 0.005, "pass"), (0.02, 0.005, "fail"), (0.02, 0.02, "inconclusive"), (0.02, 0.05, "pass")],
)
def test_the_verdict_compares_the_interval_with_the_limit(rate, max_rate, verdict):
    assert fit_chip(chip_of(rate=rate), FitOptions(max_rate=max_rate)).verdict == verdict


def test_plain_figures_match_a_vendors():
    calls = (np.arange(20_419) < 3182).astype(np.int8).reshape(1, 1, -1)
    result = fit_chip(Chip(None, ("FAM",), calls), FitOptions(well_volume_nl=0.432, dilution=10))
    channel = result.channels["FAM"]
    copies = channel.uncorrected.copies_per_well
    assert copies.estimate == pytest.approx(0.16941, abs=5e-6)
    assert copies.estimate - copies.low == pytest.approx(0.00579, abs=5e-6)
    assert copies.high - copies.estimate == pytest.approx(0.00600, abs=5e-6)
    assert channel.uncorrected.copies_per_ul.estimate == pytest.approx(3921.5, abs=0.05)
    assert channel.copies_per_ul == channel.uncorrected.copies_per_ul
    assert (result.contamination.rate, codes(result)) == (None, {"no_positions"})


def test_without_leaks_the_correction_changes_nothing():
    results = [fit_chip(chip_of((0.2,), 0, seed, shape=(11, 70))) for seed in range(60)]
    unchanged = [
        result.channels["A"].copies_per_well.estimate
        / result.channels["A"].uncorrected.copies_per_well.estimate
        for result in results
        if result.contamination.rate.estimate == 0
    ]
    assert len(unchanged) > 15
    assert unchanged == pytest.approx([1] * len(unchanged), abs=1e-9)


@pytest.mark.parametrize(("call", "flag"), [(0, "no_positives"), (1, "saturated")])
def test_a_channel_of_one_call_is_flagged_and_bounded_on_one_side(call, flag):
    calls = chip_of().calls.copy()
    calls[1] = call
    result = fit_chip(Chip("hex-even-rows", ("A", "B", "C"), calls), SURE)
    copies = result.channels["B"].copies_per_well
    assert holds(result.contamination.rate, 0.02)
    assert codes(result) == {flag}
    assert (copies.estimate, copies.high is None) == ((None, True) if call else (0, False))
    alone = fit_chip(Chip("square", ("B",), calls[1:2]))
    assert (alone.contamination.rate, alone.verdict, codes(alone)) == (None, "inconclusive", {flag})


def test_three_positives_give_no_rate_but_still_a_detection():
    calls = np.zeros((1, 30, 30), np.int8)
    calls[0, [3, 10, 20], [4, 25, 9]] = 1
    result = fit_chip(Chip("square", ("A",), calls))
    assert (result.contamination.rate, codes(result)) == (None, {"too_few_wells"})
    assert result.channels["A"].copies_per_well == result.channels["A"].uncorrected.copies_per_well


def test_a_well_invalid_in_one_channel_leaves_the_spatial_fit():
    calls = chip_of().calls.copy()
    calls[0, ::7, ::5] = -1
    everywhere = np.where(calls[0] < 0, -1, calls).astype(np.int8)
    one, every = (fit_chip(Chip("hex-even-rows", tuple("ABC"), c)) for c in (calls, everywhere))
    assert one.contamination == every.contamination
    assert (one.channels["A"].valid, one.channels["B"].valid) == (9700, 10_000)


@pytest.mark.parametrize(("rate", "seeding"), [(0.36, 0.002), (0.4, 0.01), (0.45, 0.2), (0.6, 0.1)])
def test_a_supercritical_chip_gets_no_rate_and_no_corrected_estimate(rate, seeding):
    result = fit_chip(chip_of((seeding,) * 2, rate, shape=(150, 150)))
    assert (result.verdict, result.contamination.rate) == ("unreliable", None)
    assert result.contamination.p_value < 0.001
    assert result.channels["A"].seeding_probability.estimate is None
    assert holds(result.channels["A"].seeding_probability, seeding)


@quick
@given(
    masks(),
    st.lists(st.sampled_from([0, 0.001, 0.05, 0.5, 0.97, 1]), min_size=1, max_size=5),
    st.sampled_from([0, 0.02, 0.3, 0.7]),
    st.sampled_from(["efficient", "efficient", "published", "abc"]),
)
def test_any_chip_gets_a_coherent_answer(mask, seeding, rate, method):
    lattice, valid, rng = mask
    valid = valid[:65, :65]
    colours = baseline.random_colours(
        rng, valid.size, baseline.walls_of(lattice, valid), seeding, rate
    )
    chip = baseline.as_chip(lattice, valid, colours)
    result = fit_chip(chip, FitOptions(method=method, well_volume_nl=1))
    assert FitResult.model_validate_json(result.model_dump_json()) == result
    found = result.contamination.rate
    assert result.flags if found is None else 0 <= found.low <= found.estimate <= found.high <= 1
    for channel in result.channels.values():
        seeded = channel.seeding_probability
        assert 0 <= seeded.low <= (seeded.estimate or seeded.low) <= seeded.high <= 1
    assert np.isfinite(correlation_by_distance(chip, result)).all()
    assert not np.isinf(local_agreement(chip, result)[0]).any()


@pytest.mark.parametrize("method", ["efficient", "published", "abc"])
def test_progress_rises_to_one_and_can_stop_the_fit(method):
    chip, options, seen = chip_of(rate=0.2), FitOptions(method=method), []
    fit_chip(chip, options, Work(seen.append, lambda: 1))
    assert np.diff(seen).min() > -1e-9
    assert seen[-1] == 1

    def stop_halfway(share):
        if share > 0.5:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fit_chip(chip, options, Work(stop_halfway))


def test_warming_up_leaves_nothing_to_compile():
    warm_up()
    kernels = {
        value
        for name, module in list(sys.modules.items())
        if name.startswith("wellstat.contamination")
        for value in vars(module).values()
        if isinstance(value, Dispatcher)
    }
    before = {kernel: len(kernel.signatures) for kernel in kernels}
    for artefact in (
        "gradient",
        "bubbles",
        "rims",
        "linked",
        "streaks",
        "spill",
        "dust",
        "leaking disc",
        "crack",
    ):
        chip = chip_of(artefact=artefact, lattice="hex-odd-columns", invalid=0.02)
        chip = Chip(chip.lattice, chip.channels, np.asfortranarray(chip.calls))
        result = fit_chip(chip, FitOptions(method="abc"))
        correlation_by_distance(chip, result)
        local_agreement(chip, result)
    assert {kernel: len(kernel.signatures) for kernel in kernels} == before


@pytest.mark.parametrize("lattice", ["hex-even-rows", None])
@pytest.mark.parametrize("molecules", [1, 3, 12])
def test_a_few_molecules_get_the_exact_limits_with_any_seed(lattice, molecules):
    calls = chip_of((0, 0.3)).calls
    calls[0, 50, 2 : 2 + 5 * molecules : 5] = 1
    exact = stats.binomtest(molecules, 10_000).proportion_ci()
    for seed in range(3):
        found = fit_chip(Chip(lattice, ("A", "B"), calls), FitOptions(seed=seed)).channels["A"]
        seeded = found.seeding_probability
        assert (seeded.low, seeded.estimate, seeded.high) == pytest.approx(
            (exact.low, molecules / 10_000, exact.high), rel=1e-5
        )


def test_a_rare_molecule_that_leaked_counts_once():
    calls = chip_of((0, 0.3), 0.05).calls
    calls[0, 50, 50:52] = calls[0, 20, 20] = 1
    seeded = fit_chip(Chip("hex-even-rows", ("A", "B"), calls)).channels["A"].seeding_probability
    assert seeded.estimate == pytest.approx(2e-4, rel=0.01)


@given(st.integers(1, 99), st.integers(100, 10**7), st.sampled_from([0.5, 0.95, 0.9999]))
@quick
def test_exact_limits_match_scipys(count, wells, level):
    for positive in (count, wells - count):
        exact = stats.beta.ppf(
            [(1 - level) / 2, (1 + level) / 2],
            [positive, positive + 1],
            wells - positive + np.array([1, 0]),
        )
        assert exact_limits(positive, wells, level) == pytest.approx(exact, rel=1e-5, abs=1e-15)


@pytest.mark.parametrize(
    "artefact", ["", "spill", "small bubbles", "leaking disc", "leaks down a diagonal"]
)
def test_the_covariance_agrees_with_the_intervals(artefact):
    assert_covariance_agrees(fit_chip(chip_of(shape=(150, 150), artefact=artefact)))


@pytest.mark.parametrize("artefact", ["spill", "dust", "leaking disc", "leaks down a diagonal"])
def test_faulty_chips_depend_on_neither_threads_nor_the_order_of_channels(artefact):
    chip = chip_of(rate=0.005, shape=(150, 150), artefact=artefact)
    result = fit_chip(chip, work=Work(threads=lambda: 1))
    turned = Chip(chip.lattice, chip.channels[::-1], chip.calls[::-1])
    other = fit_chip(turned, work=Work(threads=lambda: 4))
    assert result.flags
    assert (other.contamination, other.channels) == (result.contamination, result.channels)


def test_a_limit_past_the_critical_rate_is_refused_but_a_stored_one_loads():
    with pytest.raises(ValueError, match=r"For 0\.5%, give 0\.005"):
        FitOptions(max_rate=0.5)
    with pytest.raises(InputError, match=r"34\.7%"):
        fit_chip(chip_of(), FitOptions(max_rate=0.4))
    stored = fit_chip(chip_of(lattice="square"), FitOptions(max_rate=0.4)).model_dump_json()
    loaded = FitResult.model_validate_json(stored.replace('"max_rate":0.4', '"max_rate":0.5'))
    assert loaded.provenance.options.max_rate == 0.5


def test_a_summary_does_not_round_a_limit_onto_the_one_it_is_compared_with():
    rate = Estimate(estimate=0.001, low=0, high=0.0049996)
    assert "At most 0.49996% " in judge(rate, [], set(), FitOptions())[1]


@pytest.mark.parametrize(
    ("seeding", "is_said"), [((0.2, 0.002), True), ((0.01, 0.01), True), ((0.2, 0.2), False)]
)
def test_rare_dyes_cannot_tell_a_leak_from_spill(seeding, is_said):
    assert ("may include light" in fit_chip(chip_of(seeding, 0.03)).summary) == is_said
