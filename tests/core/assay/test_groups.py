import numpy as np
import pytest
from scipy import stats

from benchmarks.calibration import PANEL
from tests.core.assay.plates import droplets, ends, plate
from tests.core.contamination.chips import chip_of, codes, holds
from wellstat import simulate
from wellstat.contamination.tuning import REGION_P_VALUE


def compared(**rates):
    return plate(
        *(
            (chip_of(rate=rate, seed=[len(group), index]), {"group": group})
            for group, own in rates.items()
            for index, rate in enumerate(own)
        )
    )


def test_a_leakier_seal_is_found():
    result = compared(film=[0] * 4, oil=[0.03] * 4)
    film, oil = result.groups.values()
    assert (film.verdict, oil.verdict, oil.compared_with) == ("pass", "fail", "film")
    assert holds(oil.difference, 0.03)
    assert result.groups_p_value < 0.001
    assert result.summary.startswith("The groups leak at different rates")


def test_spread_between_chips_is_no_difference_between_groups():
    rates = {
        "a": [0.01, 0.04, 0.02, 0.05],
        "bb": [0.06, 0.02, 0.05, 0.03],
        "ccc": [0.02, 0.05, 0.04],
    }
    result = compared(**rates)
    welch = stats.ttest_ind(rates["bb"], rates["a"], equal_var=False).confidence_interval()
    assert ends(result.groups["bb"].difference) == pytest.approx(welch, abs=0.005)
    assert result.groups["a"].spread == pytest.approx(np.std(rates["a"], ddof=1), rel=0.2)
    anova = stats.f_oneway(*rates.values(), equal_var=False)
    assert result.groups_p_value == pytest.approx(anova.pvalue, abs=0.15)


def test_one_bad_chip_counts_against_its_group():
    result = compared(film=[0, 0, 0, 0, 0.05])
    group, bad = result.groups["film"], result.panels["P4"].contamination
    assert group.contamination.affected_wells.low >= bad.affected_wells.low > 0
    assert group.contamination.p_value < 1e-6
    assert group.contamination.rate.estimate == pytest.approx(0.01, abs=0.003)
    assert group.verdict == "inconclusive"


@pytest.mark.parametrize("chips", [1, 3])
def test_leaking_corners_count_in_their_group(chips):
    def panel(seed, corner):
        chip = simulate(rows=120, columns=120, rate=0, seed=seed)
        chip.calls[:, :40, :40] = simulate(rows=40, columns=40, rate=corner, seed=seed).calls
        return chip, {"group": "peeling" if corner else "sound"}

    result = plate(*(panel(seed + 9 * bool(at), at) for at in (0, 0.15) for seed in range(chips)))
    peeling = result.groups["peeling"]
    assert peeling.verdict == "fail"
    assert peeling.contamination.rate.estimate == pytest.approx(0.15 / 9, rel=0.2)
    assert peeling.contamination.affected_wells.low > 500 * chips
    assert peeling.contamination.p_value <= chips * REGION_P_VALUE
    assert result.groups_p_value < 0.01


def test_an_empty_chip_shows_no_spread():
    result = plate((chip_of(), {"group": "g"}), (chip_of((0, 0)), {"group": "g"}))
    assert "one_chip" in codes(result.groups["g"])


def test_small_sound_panels_do_not_add_up_to_a_leak():
    panels = [(chip_of((0.1,), 0, seed, **PANEL), {"group": "g"}) for seed in range(40)]
    assert plate(*panels).groups["g"].contamination.rate.low == 0


def test_a_group_says_what_it_cannot_tell():
    result = plate((chip_of(), {"group": "one"}), (droplets(50), {"group": "droplets"}))
    assert codes(result.groups["one"]) == {"one_chip"}
    assert result.groups["droplets"].contamination.rate is result.groups_p_value is None
