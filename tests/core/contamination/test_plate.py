import numpy as np
import pytest

from benchmarks.calibration import PANEL, USUAL
from benchmarks.faults import Case, true_rate
from tests.core.contamination.chips import assert_covariance_agrees, chip_of, codes, holds
from wellstat.chip import Chip
from wellstat.contamination.fit import fit_chip
from wellstat.contamination.plate import fit_plate
from wellstat.work import Work


def plate_of(rate, seed, panels=12):
    loads = np.geomspace(0.02, 0.5, panels)
    return {
        f"P{index}": chip_of((load, 0.05), rate, [seed, index], **PANEL)
        for index, load in enumerate(loads)
    }


@pytest.mark.parametrize("rate", [0, 0.03])
def test_the_pooled_rate_is_unbiased_and_sound_panels_agree(rate):
    results = [fit_plate(plate_of(rate, seed)) for seed in range(60)]
    rates = [result.contamination.rate for result in results]
    assert np.mean([found.estimate for found in rates]) == pytest.approx(rate, abs=0.0015)
    assert sum(holds(found, rate) for found in rates) >= 53
    assert sum(result.agreement_p_value < 0.05 for result in results) <= 7


def test_a_plate_of_one_panel_gives_what_the_panel_gets_alone():
    panels = plate_of(0.02, 0, 1)
    assert fit_plate(panels).panels == {"P0": fit_chip(panels["P0"])}


def test_panels_are_corrected_with_the_plates_rate_and_keep_their_own():
    panels = {str(n): chip_of((0.2, 0.1), 0.05, n, **PANEL) for n in range(24)}
    plate = fit_plate(panels)
    assert holds(plate.contamination.rate, 0.05)
    assert len({one.contamination.rate.estimate for one in plate.panels.values()}) == 24
    for name in list(panels)[:4]:
        result, alone = plate.panels[name], fit_chip(panels[name])
        assert result.contamination.correction_rate.estimate == plate.contamination.rate.estimate
        own, rate = result.contamination.rate, alone.contamination.rate
        assert own.estimate == pytest.approx(rate.estimate, abs=(rate.high - rate.low) / 3)
        assert_covariance_agrees(result)


@pytest.mark.slow
def test_chance_neither_fails_nor_miscorrects_the_panels_of_sound_plates():
    plates = [
        fit_plate({str(n): chip_of((0.1, 0.2), 0, [seed, n], **PANEL) for n in range(48)})
        for seed in range(20)
    ]
    assert sum(any(one.verdict == "fail" for one in p.panels.values()) for p in plates) <= 2
    channels = [one.channels["A"] for plate in plates for one in plate.panels.values()]
    ratios = [
        one.copies_per_well.estimate / one.uncorrected.copies_per_well.estimate for one in channels
    ]
    assert np.quantile(ratios, 0.005) > 0.97


def test_spill_that_no_panel_shows_is_found_over_the_plate_in_any_order_of_channels():
    panels = {str(n): chip_of((0.1, 0.2), 0, n, **PANEL, artefact="spill") for n in range(48)}
    result = fit_plate(panels)
    assert (result.verdict, codes(result)) == ("inconclusive", {"spill"})
    assert holds(result.panels["7"].channels["A"].spill, 0.04)
    seeding = [one.channels["A"].seeding_probability.estimate for one in result.panels.values()]
    assert np.mean(seeding) == pytest.approx(0.1, abs=0.005)
    turned = {n: Chip("square", ("B", "A"), chip.calls[::-1]) for n, chip in panels.items()}
    assert fit_plate(turned).panels["7"].channels == result.panels["7"].channels


@pytest.mark.slow
def test_a_bubble_on_every_panel_does_not_fail_the_plate():
    def plate(seed):
        kind = {**PANEL, "artefact": "small bubbles"}
        return fit_plate({str(n): chip_of((0.5, 0.3), 0, [seed, n], **kind) for n in range(48)})

    results = [plate(seed) for seed in range(5)]
    assert all(result.verdict in ("pass", "inconclusive") for result in results)
    assert sum(holds(result.contamination.rate, 0) for result in results) >= 4
    assert sum("bubbles" in codes(result) for result in results) >= 4


def test_panels_of_two_rates_are_each_corrected_by_their_own():
    panels = {f"{rate}{n}": chip_of(rate=rate, seed=n) for rate in (0.01, 0.05) for n in range(3)}
    result = fit_plate(panels)
    assert (result.verdict, codes(result)) == ("unreliable", {"panels_disagree"})
    assert all(result.panels[name].channels == fit_chip(panels[name]).channels for name in panels)


def test_progress_rises_to_one():
    seen = []
    fit_plate({**plate_of(0, 2), "leaky": chip_of(rate=0.1)}, work=Work(seen.append, lambda: 1))
    assert np.diff(seen).min() > -1e-9
    assert seen[-1] == 1


def test_an_empty_control_and_a_bad_panel_do_not_sink_the_rest():
    sound = plate_of(0.02, 1)
    empty = Chip("square", ("A", "B"), np.zeros((2, 11, 70), np.int8))
    result = fit_plate(
        {**sound, "control": empty, "bad": chip_of(artefact="streaks", shape=(200, 200))}
    )
    assert result.pooled_panels == list(sound)
    assert result.contamination == fit_plate(sound).contamination
    assert (result.verdict, codes(result)) == ("fail", {"panels_left_out"})
    assert "bad" in result.flags[0].message


def test_one_leaking_panel_is_named():
    result = fit_plate({**plate_of(0, 2), "leaky": chip_of((0.2, 0.2), 0.12, **PANEL)})
    assert result.agreement_p_value < 0.001
    assert result.panels["leaky"].verdict == "fail"
    assert any(one.code == "panels_disagree" and "leaky" in one.message for one in result.flags)
    assert (result.verdict, "leaky" in result.summary) == ("inconclusive", True)
    assert holds(result.contamination.rate, 0)
    assert holds(result.panels["leaky"].channels["A"].seeding_probability, 0.2)
    assert result.panels["leaky"].contamination.correction_rate is None


def test_a_wrong_offset_that_no_panel_shows_is_caught_over_the_plate():
    kind = {"shape": (20, 20), "artefact": "wrong offset"}
    result = fit_plate({str(seed): chip_of((0.2,), 0.02, seed, **kind) for seed in range(60)})
    assert len(result.pooled_panels) > 50
    assert (result.verdict, "directional" in codes(result)) == ("unreliable", True)


def test_sound_panels_do_not_vouch_for_flooded_ones():
    full = Chip("square", ("A", "B"), np.ones((2, 11, 70), np.int8))
    result = fit_plate({**plate_of(0, 0, 3), **dict.fromkeys("VWXYZ", full)})
    assert (result.verdict, codes(result)) == ("unreliable", {"panels_left_out"})


def test_panels_with_few_positives_are_pooled_without_favouring_leaks():
    def plate(seed):
        return {str(n): chip_of((0.004,), 0.03, [seed, n], **PANEL) for n in range(200)}

    estimates = [fit_plate(plate(seed)).contamination.rate.estimate for seed in range(8)]
    assert np.mean(estimates) == pytest.approx(0.03, abs=0.004)


def test_gradients_that_no_panel_shows_do_not_add_up():
    def plate(seed):
        copies = 0.7 * np.linspace(0.7, 1.3, 70)
        calls = np.random.default_rng(seed).poisson(copies, (48, 1, 11, 70)) > 0
        return {str(n): Chip("square", ("A",), one.astype(np.int8)) for n, one in enumerate(calls)}

    assert sum(fit_plate(plate(seed)).contamination.p_value < 0.05 for seed in range(12)) <= 2


def test_a_plate_with_a_supercritical_panel_does_not_pass():
    panels = {"sound": chip_of(rate=0), "joined": chip_of((0.01, 0.01), 0.45)}
    assert fit_chip(panels["sound"]).verdict == "pass"
    plate = fit_plate(panels)
    assert plate.verdict == "inconclusive"
    assert "Panel joined" in plate.summary


def test_a_plates_rate_takes_in_its_panels_leaking_regions():
    kind = {"shape": (150, 150), "artefact": "leaking disc"}
    plate = fit_plate({str(seed): chip_of(rate=0, seed=seed, **kind) for seed in range(3)})
    assert holds(plate.contamination.rate, true_rate(Case("", USUAL, 0, **kind)))
    assert plate.verdict == "fail"


@pytest.mark.slow
@pytest.mark.parametrize("seeding", [(0.02,), (0.1, 0.05)])
def test_specks_that_no_panel_shows_are_found_over_the_plate(seeding):
    def plate(seed):
        kind = {**PANEL, "artefact": "dust"}
        return fit_plate({str(n): chip_of(seeding, 0, [seed, n], **kind) for n in range(48)})

    results = [plate(seed) for seed in range(12)]
    assert all(result.verdict in ("pass", "inconclusive") for result in results)
    assert sum(holds(result.contamination.rate, 0) for result in results) >= 10
    panels = [one for result in results for one in result.panels.values()]
    assert sum(one.verdict == "fail" for one in panels) < 0.01 * len(panels)
    assert sum("dust" in codes(one) for one in panels) > 0.15 * len(panels)


@pytest.mark.slow
@pytest.mark.parametrize("seeding", [(0.1, 0.2), (0.05,)])
def test_the_clusters_of_one_leaking_panel_are_not_taken_for_dust(seeding):
    def leaky(seed):
        panels = {str(n): chip_of(seeding, 0.1 * (n == 0), [seed, n], **PANEL) for n in range(48)}
        return fit_plate(panels).panels["0"]

    assert sum(leaky(seed).verdict == "fail" for seed in range(12)) >= 10


def test_a_plate_with_spill_may_have_a_speck_too():
    for seed in range(6):
        kind = {"shape": (28, 28), "artefact": "spill"}
        panels = {str(n): chip_of((0.2, 0.2, 0.02), 0.02, [seed, n], **kind) for n in range(24)}
        panels["5"].calls[2, 10:12, 10:12] = 1
        assert fit_plate(panels).verdict == "fail"


def test_dust_is_pooled_by_the_channels_name():
    panels = {str(n): chip_of((0.02, 0.03), 0, n, shape=(28, 28)) for n in range(16)}
    for chip in panels.values():
        chip.calls[0, 10, 10:12] = chip.calls[0, 11, 11] = 1
    turned = {
        n: Chip(c.lattice, ("B", "A"), c.calls[::-1]) for n, c in panels.items() if int(n) % 2
    }
    result = fit_plate(panels)
    assert any("dust" in codes(one) for one in result.panels.values())
    assert fit_plate(panels | turned).contamination == result.contamination


@pytest.mark.slow
def test_no_panel_is_judged_harder_among_others_than_alone():
    sound = {f"S{n}": chip_of((0.1, 0.1), 0, n) for n in range(3)}
    hinted = 0
    for seed in range(25):
        chip = chip_of((0.05, 0.05), 0.004, [1, seed], artefact="spill", shape=(70, 70))
        alone, among = fit_chip(chip), fit_plate({"X": chip, **sound}).panels["X"]
        if "hint" in alone.summary:
            hinted += 1
            assert among.contamination.rate.low <= alone.contamination.rate.low
    assert hinted


def test_a_sparse_plate_says_that_its_rate_may_include_spill():
    plate = fit_plate({str(n): chip_of((0.015, 0.01), 0.03, n, shape=(40, 50)) for n in range(12)})
    assert (plate.verdict, "may include light" in plate.summary) == ("fail", True)


def test_an_unreliable_panel_that_looks_leaky_keeps_its_plate_from_passing():
    odd = chip_of(rate=0.05, artefact="wrong offset")
    plate = fit_plate({"odd": odd, **{str(n): chip_of(rate=0, seed=n) for n in range(4)}})
    assert plate.panels["odd"].verdict == "unreliable"
    assert (plate.verdict, "Panel odd" in plate.summary) == ("inconclusive", True)
