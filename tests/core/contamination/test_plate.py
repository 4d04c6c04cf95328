import numpy as np
import pytest

from benchmarks.calibration import PANEL
from tests.core.contamination.chips import chip_of, codes, holds
from wellstat.chip import Chip
from wellstat.contamination.fit import fit_chip
from wellstat.contamination.plate import fit_plate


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


def test_each_panel_has_the_result_that_it_gets_alone():
    panels = plate_of(0.02, 0, 3)
    assert fit_plate(panels).panels == {name: fit_chip(chip) for name, chip in panels.items()}


def test_an_empty_control_and_a_bad_panel_do_not_sink_the_rest():
    sound = plate_of(0.02, 1)
    empty = Chip("square", ("A", "B"), np.zeros((2, 11, 70), np.int8))
    result = fit_plate({**sound, "control": empty, "bad": chip_of(artefact="solid patch")})
    assert result.pooled_panels == list(sound)
    assert result.contamination == fit_plate(sound).contamination
    assert (result.verdict, codes(result)) == ("fail", {"panels_left_out"})
    assert "bad" in result.flags[0].message


def test_one_leaking_panel_is_named():
    result = fit_plate({**plate_of(0, 2), "leaky": chip_of((0.2, 0.2), 0.12, **PANEL)})
    assert result.agreement_p_value < 0.001
    assert result.panels["leaky"].verdict == "fail"
    assert any(one.code == "panels_disagree" and "leaky" in one.message for one in result.flags)
    assert result.verdict != "pass"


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
