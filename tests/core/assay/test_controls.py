import pytest
from scipy import stats

from tests.core.assay.plates import alone, droplets, plate
from tests.core.contamination.chips import chip_of, codes

BLANK, POSITIVE, SAMPLE = {"role": "blank"}, {"role": "positive"}, {"sample": "s"}


def fam(*panels, **options):
    return plate(*panels, **options).samples["s"].channels["FAM"]


@pytest.mark.parametrize("false", [0, 1, 4, 300])
def test_blanks_set_the_limits(false):
    blanks = (droplets(false), BLANK), (droplets(0, 3), BLANK)
    found = fam((droplets(), SAMPLE | {"dilution": 10}), *blanks, well_volume_nl=1)
    most = int(stats.nbinom.ppf(0.95, false + 0.5, 2 / 3))
    assert found.false_positive_rate == false / 40_000
    assert found.limit_of_blank.copies_per_ul == pytest.approx(most / 2, rel=0.005)
    if false < 10:
        molecules = found.limit_of_detection.copies_per_well * 20_000
        assert stats.poisson.sf(most, molecules + false / 2) == pytest.approx(0.95, abs=0.001)
    near = (fam((droplets(n), SAMPLE), *blanks, max_false_positives=0.02) for n in (most, most + 1))
    assert [one.detected for one in near] == [False, True]


def test_a_contaminated_blank_makes_no_loaded_sample_negative():
    found = [fam((droplets(n), SAMPLE), (droplets(5000), BLANK)) for n in (0, 4000, 9000)]
    assert [one.detected for one in found] == [False, None, True]


def test_a_blank_s_unread_channel_is_not_called_clean():
    unread = droplets()
    unread.calls[0] = -1
    assert fam((unread, SAMPLE | BLANK), (droplets(), {})).detected is None


def test_without_a_blank_a_few_positives_are_left_open():
    assert [fam((droplets(n), SAMPLE)).detected for n in (0, 2, 50)] == [False, None, True]


def test_doubtful_wells_prove_no_detection():
    assert fam((droplets(50, doubtful=50), SAMPLE), (droplets(), BLANK)).detected is None


def test_a_contaminated_blank_heads_a_plate_that_passes():
    sound, dirty = chip_of(rate=0), chip_of((0.002, 0, 0), 0)
    result = plate((sound, SAMPLE), (dirty, BLANK))
    assert (result.verdict, result.flags[0].code) == ("pass", "control_failed")
    assert result.summary.startswith("A control failed: the blank P1 has")
    assert "control_failed" in codes(result.samples["s"]) & codes(result.panels["P1"])
    assert "control_failed" in codes(alone(dirty, layout={"A1": BLANK}))
    assert not plate((sound, SAMPLE), (dirty, BLANK), max_false_positives=0.01).flags


@pytest.mark.parametrize(
    ("controls", "fails"),
    [
        ([(droplets(8), BLANK)], False),
        ([(droplets(9), BLANK)], True),
        ([(droplets(0, 5000), BLANK | {"targets": {"FAM": "mutant"}})], False),
        ([(droplets(50, 50), POSITIVE)], False),
        ([(droplets(1, 50), POSITIVE)], True),
        ([(droplets(50), POSITIVE | {"targets": {"FAM": "x"}})], False),
        ([(droplets(50), POSITIVE), (droplets(0, 50), POSITIVE)], False),
        ([(droplets(50, 50), POSITIVE), (droplets(), POSITIVE)], True),
    ],
)
def test_which_controls_fail(controls, fails):
    assert ("control_failed" in codes(plate(*controls))) == fails


def test_an_empty_positive_control_vouches_for_no_negative():
    assert fam((droplets(), SAMPLE), (droplets(0, 50), POSITIVE)).detected is None


def test_a_blank_speaks_for_its_own_target_alone():
    own = SAMPLE | {"targets": {"FAM": "x", "HEX": "r"}}
    result = plate((droplets(9), own), (droplets(900), BLANK | {"targets": {"FAM": "y"}}))
    assert not result.samples["s"].flags
    assert result.samples["s"].channels["FAM"].limit_of_blank is None
