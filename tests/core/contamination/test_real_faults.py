"""Spill, dust, small bubbles, and leaks that are local or run one way."""

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

from benchmarks import baseline, faults
from benchmarks.calibration import SPARSE, USUAL, Case, study
from tests.core.contamination.chips import chip_of, codes, holds
from tests.core.contamination.strategies import LATTICES, masks, quick
from wellstat.chip import Chip
from wellstat.contamination import analysis
from wellstat.contamination.diagnostics.spatial import used_wells
from wellstat.contamination.estimators.data import chip_data
from wellstat.contamination.fit import fit_chip
from wellstat.contamination.options import FitOptions
from wellstat.contamination.screening import census, clumps
from wellstat.contamination.screening.agreement import agreement_of

SURE, LARGE = FitOptions(level=0.999), (150, 150)


def leaking(where, lattice="hex-even-rows", seeding=USUAL, valid=None):
    """A chip whose walls leak at the rate that `where` gives for their rows and columns."""
    valid, rng = np.ones(LARGE, bool) if valid is None else valid, np.random.default_rng(1)
    walls = baseline.walls_of(lattice, valid)
    rates = where(*np.divmod(walls, valid.shape[1]))
    return baseline.as_chip(
        lattice, valid, baseline.random_colours(rng, valid.size, walls, seeding, rates)
    )


@pytest.mark.parametrize("rate", [0, 0.02])
@pytest.mark.parametrize("seeding", [USUAL, SPARSE])
@pytest.mark.slow
def test_spill_is_named_and_moves_no_estimate(seeding, rate):
    found = study(Case("", seeding, rate, LARGE, artefact="spill"), 60)
    assert found["flags"]["spill"] == 60
    assert found["verdicts"]["pass"] == found["unreliable"] == 0
    assert abs(found["bias"][-1]) < 0.0015
    assert abs(found["bias"][:-1] / seeding).max() < 0.025
    assert found["cover"].min() >= 0.8


def test_each_channel_has_its_own_spill_and_the_chip_passes_only_below_both():
    chip = chip_of(rate=0, shape=(200, 200), artefact="spill")
    result = fit_chip(chip, SURE)
    assert holds(result.channels["A"].spill, 0.04)
    assert holds(result.channels["B"].spill, 0.01)
    assert result.channels["C"].spill is None
    assert result.contamination.rate.high < 0.005
    assert (result.verdict, "together" in result.summary) == ("inconclusive", True)
    assert fit_chip(chip, FitOptions(max_rate=0.06)).verdict == "pass"


def test_on_one_channel_spill_counts_in_the_rate_and_the_summary_says_so():
    result = fit_chip(chip_of((0.2,), 0, shape=LARGE, artefact="spill"), SURE)
    assert (result.verdict, "spills" in result.summary) == ("fail", True)
    assert holds(result.channels["A"].seeding_probability, 0.2)


def test_spill_beside_a_channel_too_rare_to_tell_leaves_the_concentration_right():
    for seed in range(5):
        result = fit_chip(chip_of((0.2, 0.003), 0, seed, shape=LARGE, artefact="spill"), SURE)
        assert result.contamination.rate.high < 0.06
        assert holds(result.channels["A"].seeding_probability, 0.2)


@pytest.mark.slow
@pytest.mark.parametrize("seeding", [USUAL, (0.2, 0.3, 0.1, 0.25)])
def test_the_rate_counts_only_walls_that_pass_every_target(seeding):
    found = study(Case("", seeding, 0, LARGE, artefact="partial leaks"), 80)
    assert found["verdicts"] == {"inconclusive": 80}
    assert found["cover"].min() >= 0.85
    assert abs(found["bias"][-1]) < 0.002  # those that pass two are 0.0045 and 0.006 more
    assert abs(found["bias"][:-1] / seeding).max() < 0.015


@pytest.mark.parametrize("artefact", ["dust", "fibres"])
def test_dust_is_left_out_and_fails_no_sound_chip(artefact):
    found = study(Case("", (0.002, 0.001), 0, LARGE, artefact=artefact), 30)
    assert found["flags"]["dust"] == 30
    assert found["verdicts"]["fail"] <= 1
    assert found["cover"].min() > 0.85


def with_small_specks(seeding, seed):
    """Five specks of two to four wells on a sound square chip."""
    rng, (row, column) = np.random.default_rng(seed), np.indices((100, 100))
    calls = rng.random((len(seeding), 100, 100)) < np.array(seeding)[:, None, None]
    for down, across in rng.uniform(3, 97, (5, 2)):
        calls[:, np.hypot(row - down, column - across) <= 1] = True
    return Chip("square", tuple("AB"[: len(seeding)]), calls)


@pytest.mark.slow
@pytest.mark.parametrize("seeding", [(0.02,), (0.02, 0.02)])
def test_specks_too_small_to_be_sure_of_seldom_fail_a_sound_chip(seeding):
    verdicts = [fit_chip(with_small_specks(seeding, seed)).verdict for seed in range(200)]
    assert verdicts.count("fail") <= 10


@pytest.mark.slow
def test_ragged_specks_seldom_fail_a_sparse_chip_with_one_channel():
    assert study(Case("", (0.003,), 0, LARGE, artefact="dust"), 100)["verdicts"]["fail"] <= 5


def test_clumps_that_may_be_dust_move_the_lower_limit_and_the_p_value_alone(monkeypatch):
    chips = [with_small_specks((0.02,), seed) for seed in range(20)]
    with monkeypatch.context() as without_the_search:
        without_the_search.setattr(analysis, "find_specks", lambda *_: {})
        blind_fits = list(map(fit_chip, chips))
    chip, result, blind = next(
        (chip, result, blind)
        for chip, result, blind in zip(chips, map(fit_chip, chips), blind_fits, strict=True)
        if blind.verdict == "fail" and "may be dust" in result.summary and not result.wells.left_out
    )
    assert (result.verdict, codes(result)) == ("inconclusive", {"dust"})
    assert fit_chip(chip, FitOptions(max_rate=0.1)).contamination == result.contamination
    assert "dust" not in codes(fit_chip(chip, FitOptions(method="published")))

    rate, whole = result.contamination.rate, blind.contamination.rate
    assert rate.low <= 0.005 < whole.low
    assert (rate.estimate, rate.high) == (whole.estimate, whole.high)
    assert result.contamination.p_value > blind.contamination.p_value
    assert result.channels == blind.channels


@pytest.mark.slow
def test_dust_on_a_leaking_chip_does_not_raise_its_rate():
    found = study(Case("", SPARSE, 0.02, LARGE, artefact="dust"), 40)
    assert found["flags"]["dust"] >= 38
    assert abs(found["bias"][-1]) < 0.0007
    assert found["cover"].min() >= 0.85


@pytest.mark.parametrize("degree", [4, 6])
def test_the_count_of_trees_is_the_lattices_own_for_small_clusters(degree):
    fixed_trees = {4: [1, 2, 6, 22], 6: [1, 3, 15]}[degree]
    assert census._trees(float(degree))[: len(fixed_trees)] == pytest.approx(fixed_trees)


@pytest.mark.slow
@pytest.mark.parametrize("seeding", [0.003, 0.02])
@pytest.mark.parametrize("rate", [0.05, 0.1])
def test_a_sparse_chip_that_leaks_still_fails(seeding, rate):
    assert study(Case("", (seeding,), rate, LARGE), 40)["verdicts"]["fail"] >= 38


@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_the_leaks_of_a_sparse_chip_are_not_taken_for_dust(rate):
    assert study(Case("", (0.003,), rate, LARGE), 40)["flags"]["dust"] <= 2


@pytest.mark.slow
def test_small_bubbles_are_left_out_where_they_show_and_allowed_for_where_not():
    chip = chip_of((0.7, 0.6), 0, shape=LARGE, lattice="square")
    chip.calls[:, 40:43, 60:63] = 0
    result = fit_chip(chip)
    assert codes(result) == {"bubbles"}
    assert not used_wells(chip, result)[40:43, 60:63].any()
    found = study(Case("", (0.5,), 0, LARGE, artefact="small bubbles"), 30)
    assert found["flags"]["bubbles"] >= 22
    assert found["verdicts"]["fail"] <= 3


@pytest.mark.slow
def test_bubbles_that_only_hint_widen_the_intervals_and_suggest_no_other_lattice():
    found = study(Case("", (0.5,), 0, LARGE, artefact="small bubbles"), 80)
    assert found["cover"].min() >= 0.85
    assert found["flags"]["directional"] <= 1


@pytest.mark.slow
def test_a_diagonal_band_is_outlined_and_does_not_raise_the_rate():
    [band] = fit_chip(
        chip_of(USUAL, 0.005, shape=LARGE, artefact="leaking band")
    ).contamination.regions
    assert band.wells == pytest.approx(0.19 * 150**2, rel=0.3)
    found = study(Case("", USUAL, 0.005, LARGE, artefact="leaking band"), 30)
    assert abs(found["bias"][-1]) < 0.0007
    assert found["cover"].min() >= 0.85


@pytest.mark.parametrize("lattice", LATTICES)
def test_a_leaking_rectangle_is_outlined_and_has_its_own_rate(lattice):
    def where(row, column):
        return np.where((row[0] >= 21) & (row[0] <= 70) & (column[0] >= 95), 0.12, 0.005)

    result = fit_chip(leaking(where, lattice), SURE)
    [region] = result.contamination.regions
    assert [*region.rows, *region.columns] == pytest.approx([21, 70, 95, 149], abs=4)
    assert holds(region.rate, 0.12)
    assert holds(result.contamination.correction_rate, 0.005)
    assert holds(result.contamination.rate, 0.005 + 0.115 * 50 * 55 / 150**2)
    assert holds(result.channels["A"].seeding_probability, 0.3)
    assert (result.verdict, codes(result)) == ("fail", {"local_leak"})


def test_a_region_is_found_among_blocks_with_empty_space_between():
    valid = (np.indices((200, 200)) % 12 < 8).all(axis=0)
    assert not fit_chip(leaking(lambda row, _: 0.02, "square", valid=valid)).flags
    chip = leaking(lambda row, _: np.where(row[0] < 60, 0.15, 0), "square", valid=valid)
    [region] = fit_chip(chip).contamination.regions
    assert region.rows == pytest.approx((0, 55), abs=4)


@pytest.mark.parametrize(
    ("artefact", "rows", "columns"),
    [("lifted seal", (51, 69), (73, 91)), ("crack", (75, 105), (39, 126))],
)
@pytest.mark.parametrize("seeding", [USUAL, (0.05,)])
def test_wells_that_are_all_joined_are_located(seeding, artefact, rows, columns):
    result = fit_chip(chip_of(seeding, 0, shape=LARGE, artefact=artefact), SURE)
    [region] = result.contamination.regions
    assert [*region.rows, *region.columns] == pytest.approx([*rows, *columns], abs=3)
    assert region.rate.high == 1
    assert result.verdict in ("fail", "inconclusive")
    assert holds(result.channels["A"].seeding_probability, seeding[0])


def test_a_block_of_sixteen_wells_is_located_on_a_small_chip():
    chip = chip_of((0.1,), 0.03, shape=(32, 32), lattice="square")
    chip.calls[0, 18:22, 4:8] = 1
    [region] = fit_chip(chip).contamination.regions
    assert [*region.rows, *region.columns] == pytest.approx([18, 21, 4, 7], abs=2)


def test_a_flooded_patch_does_not_make_the_rest_of_a_sparse_chip_look_dead():
    chip = leaking(
        lambda row, column: 0.5 * ((row[0] < 40) & (column[0] < 30)), seeding=(0.02, 0.01)
    )
    result = fit_chip(chip, SURE)
    assert (result.verdict, codes(result)) == ("fail", {"local_leak"})
    assert holds(result.channels["A"].seeding_probability, 0.02)


@pytest.mark.parametrize(
    ("lattice", "step", "name"),
    [
        ("square", (1, 0), "along_columns"),
        ("hex-odd-rows", (0, 1), "along_rows"),
        ("hex-even-rows", (1, 0.5), "down_right"),
        ("hex-odd-rows", (1, -0.5), "down_left"),
        ("hex-even-columns", (1, 0), "along_columns"),
        ("hex-odd-columns", (0.5, 1), "down_right"),
        ("hex-even-columns", (0.5, -1), "down_left"),
    ],
)
def test_each_direction_gets_its_own_rate(lattice, step, name):
    def where(row, column):
        shifted = int("odd" in lattice)
        down = np.diff(row + (column % 2 == shifted) / 2 * ("columns" in lattice), axis=0)[0]
        on = np.diff(column + (row % 2 == shifted) / 2 * ("rows" in lattice), axis=0)[0]
        return np.where(down * step[1] == on * step[0], 0.08, 0.01)

    result = fit_chip(leaking(where, lattice), SURE)
    found = {key: rate for key, rate in result.contamination.by_direction if rate}
    assert len(found) == (2 if lattice == "square" else 3)
    assert all(holds(rate, 0.08 if key == name else 0.01) for key, rate in found.items())
    assert (result.verdict, codes(result)) == ("fail", {"directional_leak"})
    assert holds(result.channels["A"].seeding_probability, 0.3)


def test_runs_of_loading_too_short_for_whole_rows_are_streaks_and_no_leak():
    rng = np.random.default_rng(0)
    copies = rng.choice([0.25, 0.55], (150, 15)).repeat(10, axis=1)
    result = fit_chip(Chip("square", tuple("AB"), rng.poisson(copies, (2, *LARGE)) > 0))
    assert (result.verdict, result.contamination.by_direction) == ("unreliable", None)


@quick
@given(masks())
def test_clumps_are_the_components_of_agreeing_wells(chip):
    lattice, valid, rng = chip
    walls = baseline.walls_of(lattice, valid)
    colours = baseline.random_colours(rng, valid.size, walls, [0.1, 0.2], 0.1) & valid.ravel()
    data = chip_data(lattice, colours.reshape(2, *valid.shape), valid)
    if len(data.channels) < 2:
        return
    pattern = [1, 2] @ colours[data.channels]
    joined = walls[:, (pattern[walls[0]] == pattern[walls[1]]) & (pattern[walls[0]] > 0)]
    graph = sparse.csr_array((np.ones(joined.shape[1]), tuple(joined)), (valid.size,) * 2)
    label = sparse.csgraph.connected_components(graph, directed=False)[1]
    ends = np.hstack([walls, walls[::-1]])
    ends = ends[:, label[ends[0]] != label[ends[1]]]
    borders = np.unique(label[ends[0]].astype(int) * valid.size + ends[1]) // valid.size
    counts = (np.bincount(one, minlength=valid.size) for one in (label, label[joined[0]], borders))
    patterns = np.zeros(valid.size, int)
    patterns[label] = pattern
    expected = np.column_stack([patterns, *counts])
    found, _ = clumps.find_clumps(agreement_of(data, 0), 2, data.grid.start, data.grid.end)
    assert sorted(found.tolist()) == sorted(expected[expected[:, 1] > 1].tolist())


@pytest.mark.slow
@pytest.mark.parametrize("lattice", ["square", "hex-odd-rows", "hex-even-columns"])
@pytest.mark.parametrize("shape", [(1, 3000), (3000, 1), (2, 1500), (1500, 2)])
def test_a_thin_chip_shows_no_faults_that_it_does_not_have(lattice, shape):
    found = study(Case("", (0.2, 0.3), 0.1, shape, lattice, 0.08), 30)
    assert found["flagged"] <= 0.1
    assert abs(found["bias"][-1]) < 0.006


@pytest.mark.slow
@pytest.mark.parametrize("seeding", [USUAL, (0.02, 0.01)])
def test_a_seal_that_leaks_all_round_the_edge_is_no_bright_rim(seeding):
    found = study(Case("", seeding, 0, LARGE, artefact="leaking rim"), 12)
    assert (found["flags"]["local_leak"], found["verdicts"]["pass"]) == (12, 0)
    assert found["cover"][-1] > 0.7


@pytest.mark.slow
@pytest.mark.parametrize("lattice", ["square", "hex-even-rows"])
def test_fibres_that_outnumber_a_rare_target_are_left_out(lattice):
    found = study(Case("", (0.0005, 0.2), 0, LARGE, lattice, artefact="hairs"), 20)
    assert (found["flags"]["dust"], found["flags"]["dead_zones"]) == (20, 0)
    assert found["verdicts"]["fail"] == 0
    assert abs(found["bias"][0]) < 0.0001


@pytest.mark.slow
def test_the_clusters_of_a_sparse_chips_leaking_corner_do_not_let_it_pass_as_dusty():
    valid = np.ones((110, 130), bool)
    walls = baseline.walls_of("hex-even-rows", valid)
    rates = 0.15 * (np.add(*np.divmod(walls[0], 130)) < 43)
    results = []
    for rng in map(np.random.default_rng, range(30)):
        colours = baseline.random_colours(rng, valid.size, walls, (0.02, 0.01), rates)
        results.append(fit_chip(baseline.as_chip("hex-even-rows", valid, colours)))
    assert all(result.verdict != "pass" for result in results)
    assert sum(holds(result.contamination.rate, rates.mean()) for result in results) >= 26
    assert sum("local_leak" in codes(result) for result in results) >= 27


def test_a_large_chip_may_have_many_specks():
    rng = np.random.default_rng(0)
    calls = rng.random((1, 300, 300)) < 0.01
    for row, column in 2 * rng.integers(1, 148, (25, 2)):
        calls[0, row, column : column + 2] = calls[0, row + 1, column + 1] = True
    result = fit_chip(Chip("hex-even-rows", ("A",), calls))
    assert (result.contamination.rate.low, "dust" in codes(result)) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seeding", "rate"),
    [((0.2, 0.2), 0.02), (SPARSE, 0.04), (SPARSE, 0.1), ((0.8, 0.7, 0.6), 0.05)],
)
def test_even_leaks_are_seldom_taken_for_dust_in_any_channel(seeding, rate):
    assert study(Case("", seeding, rate, LARGE), 60)["flags"]["dust"] <= 3


def test_only_dust_that_no_leak_could_give_lets_a_sparse_chip_pass():
    def with_specks(channels):
        chip = chip_of((0.01, 0.005), 0, shape=(200, 200))
        for row, column in [(20, 30), (50, 170), (100, 90), (160, 20), (180, 150)]:
            chip.calls[channels, row : row + 2, column : column + 3] = 1
        return fit_chip(chip)

    in_all, in_one = with_specks(slice(None)), with_specks(0)
    assert codes(in_all) == codes(in_one) == {"dust"}
    assert (in_all.verdict, in_one.verdict) == ("pass", "inconclusive")
    assert "taken for dust are leaks" in in_one.summary


@pytest.mark.slow
def test_walls_that_never_pass_one_target_count_in_no_rate(monkeypatch):
    monkeypatch.setitem(faults.WEAK_WALLS, "partial leaks", (0.04, [0.9, 0.9, 0]))
    found = study(Case("", USUAL, 0, LARGE, artefact="partial leaks"), 20)
    assert found["cover"][-1] >= 0.85
    assert found["verdicts"]["pass"] == 0


def test_partial_leaks_are_corrected_for_in_full_whatever_empty_channels_there_are():
    chip = chip_of(USUAL, 0.005, shape=(250, 250), artefact="partial leaks")
    leaks = fit_chip(chip).contamination
    assert holds(leaks.correction_rate, 0.005 + 0.06 / 9)
    assert leaks.rate.estimate < leaks.correction_rate.low
    stray = np.zeros((2, 250, 250), np.int8)
    stray[0, 50, 50] = stray[1, 120, 70] = 1
    wider = fit_chip(Chip(chip.lattice, tuple("ABCDE"), np.vstack([chip.calls, stray])))
    assert wider.contamination.rate.estimate == pytest.approx(leaks.rate.estimate, rel=0.15)


def test_the_bright_rims_of_a_chip_that_leaks_everywhere_are_no_regions():
    found = study(Case("", USUAL, 0.1, LARGE, artefact="rims"), 8)
    assert (found["flags"]["rim_positives"], found["flags"]["local_leak"]) == (8, 0)


@pytest.mark.slow
def test_a_rough_fit_with_spill_never_meets_a_negative_variance():
    assert study(Case("", USUAL, 0, LARGE, artefact="spill to one side"), 200)["told"] == 1
