from dataclasses import replace

import numpy as np
import pytest

from benchmarks.calling import apart, call, glow, lamp, rain, readout, truth, wrong
from wellstat.calling.plate import call_plate, warm_up
from wellstat.chip import Picture
from wellstat.files.read import chips_of
from wellstat.readout import Readout
from wellstat.schema import InputError


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def wrong_on_plate(rng, shares, scene):
    truths = [rng.random((1, 1, 15_000)) < share for share in shares]
    panels = {str(n): readout(scene(n, calls), None) for n, calls in enumerate(truths)}
    return [wrong(*pair) for pair in zip(call_plate(panels).values(), truths, strict=True)]


@pytest.mark.parametrize(
    "shares", [(0, 0.0001, 0.2, 0.7, 0.9999, 1), (0, 1), (0, 0.0005, 1), (0, 0, 0)]
)
@pytest.mark.parametrize("levels", [[4], [2.5, 5]])
def test_sparse_and_full_panels_are_called_like_the_rest(rng, shares, levels):
    if len(levels) > 1:
        shares = (*shares, 0.3)

    def scene(n, calls):
        return glow(rng, calls, rng.choice(levels, calls.shape)) + 60 * n

    assert not any(wrong_on_plate(rng, shares, scene))


def test_two_assays_in_one_channel_do_not_mislead_each_other(rng):
    def scene(n, calls):
        return glow(rng, calls) * (1 if n < 3 else 2.2)

    assert not any(wrong_on_plate(rng, (0, 0.3, 1, 0, 0.3, 1), scene))


def test_a_stray_in_a_blank_is_judged_by_the_plates_positives(rng):
    blank, sample = apart(rng, np.zeros((1, 9000)), 0), apart(rng, rng.random((1, 9000)) < 0.3, 100)
    blank[0, 0] = 1700
    assert call(blank, None).calls.sum() == 1
    assert not call_plate({"a": readout(blank, None), "b": readout(sample, None)})["a"].calls.any()


def test_crosstalk_measured_on_the_plate_serves_a_sparse_panel(rng):
    truths = [rng.random((2, 1, 15_000)) < [[[share]], [[0]]] for share in (0.3, 0.0002, 1)]
    mixed = [np.tensordot([[1, 0], [0.4, 1]], glow(rng, calls), 1) for calls in truths]
    chips = call_plate({str(n): readout(values, None) for n, values in enumerate(mixed)})
    assert [wrong(*pair) for pair in zip(chips.values(), truths, strict=True)] == [0, 0, 0]


def test_who_calls(rng):
    calls = truth(rng, 0.2, 0.2, 0.2, 0.2, side=40)
    values, given = glow(rng, calls), calls.astype(np.int8)
    given[:, 0, 0] = -1
    panel = readout(values, calls={name: given[int(name[1])] for name in ("c0", "c1", "c2")})
    chip = call_plate({"": panel}, {"c1": 2000, "c2": "auto"})[""]
    by = [one.by for one in chip.calling.values()]
    assert by == ["instrument", "threshold", "automatic", "automatic"]
    assert np.array_equal(chip.calls[:3], given[:3])
    assert np.array_equal(chip.calls[3], calls[3])
    assert chip.calling["c1"].threshold == 2000
    assert 1200 < chip.calling["c0"].threshold < 3400
    assert {one.by for one in call_plate({"": panel}, "auto")[""].calling.values()} == {"automatic"}


def test_a_users_threshold_meets_the_raw_intensities(rng):
    calls = truth(rng, 0.2)
    values = (glow(rng, calls, 1.8) * lamp(calls)).astype(np.float32)
    chip = call(values, thresholds={"c0": 1100})
    assert np.array_equal(chip.calls == 1, values > 1100)
    assert np.array_equal(chip.intensities["c0"], values[0])
    assert chip.doubtful["c0"][(chip.calls != calls)[0]].all()


def test_panels_may_differ_in_their_channels_and_pass_on_what_they_know(rng):
    known = {
        "positions": np.indices((4, 5), np.float32),
        "unplaced": np.eye(4, 5, dtype=bool),
        "picture": Picture(b"jpeg", 0.5),
    }
    plain = Readout("square", ("ROX",), {"ROX": np.ones((4, 5), np.int8)}, **known)
    empty = np.full((1, 4, 5), np.nan)
    lit = readout(np.r_[glow(rng, np.eye(4, 5)[None]), empty], "square")
    chips = call_plate({"a": plain, "b": lit}, {"c0": 2000})
    assert all(getattr(chips["a"], name) is value for name, value in known.items())
    assert not chips["a"].calling
    assert chips["b"].calls.sum(axis=(1, 2)).tolist() == [4, -20]
    with pytest.raises(InputError, match="'ROX' holds calls of 0 and 1, not intensities"):
        chips_of({"a": plain, "b": lit}, {"ROX": 5})
    with pytest.raises(InputError, match=r"Panel b: .*no valid well"):
        call_plate({"a": plain, "b": readout(empty)})


@pytest.mark.parametrize("spreads", [3, 3.6, 4.5])
@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_overlapping_clusters_are_doubtful(rng, spreads, share):
    calls = truth(rng, share)
    chip = call(apart(rng, calls, spreads))
    doubtful, positive = chip.doubtful["c0"], chip.calls[0] == 1
    assert (positive & ~doubtful).sum() < calls.sum() < (positive | doubtful).sum()
    assert chip.calling["c0"].uncertain == doubtful.sum()


@pytest.mark.parametrize("by_instrument", [False, True])
@pytest.mark.parametrize(
    ("share", "threshold", "cuts"),
    [
        *[(0.2, cut, True) for cut in (500, 1020, 1100, 3700, 4300, 9000)],
        *[(0.2, cut, False) for cut in (1250, 2500, 3300)],
        (0, 1120, True),
        (0, 2000, False),
        (1, 3700, True),
        (1, 2000, False),
        (0.999, 2000, False),
    ],
)
def test_a_threshold_that_cuts_a_cluster_is_doubtful(rng, by_instrument, share, threshold, cuts):
    calls = rng.random((1, 120, 120)) < share
    values = glow(rng, calls)
    panel = readout(values)
    if by_instrument:
        panel = replace(panel, calls={"c0": (values[0] > threshold).astype(np.int8)})
    chip = call_plate({"": panel}, None if by_instrument else {"c0": threshold})[""]
    assert bool(chip.doubtful) == cuts
    if cuts:
        assert chip.doubtful["c0"][(chip.calls != calls)[0]].all()


def test_a_threshold_in_the_rain_or_between_levels_is_no_cause_for_doubt(rng):
    calls = truth(rng, 0.3)
    assert not call(apart(rng, rain(rng, calls, 0.05), 60), thresholds={"c0": 3000}).doubtful
    levels = glow(rng, calls, rng.choice([2, 5], calls.shape))
    assert not call(levels, thresholds={"c0": 3000}).doubtful


def test_warm_up_leaves_nothing_to_compile(rng):
    from wellstat.calling import tiles

    warm_up()
    call(glow(rng, calls := truth(rng, 0.2)) * lamp(calls), positions=np.indices((120, 120), "f4"))
    kernels = (tiles._by_tile, tiles._tile_sums, tiles._at_wells)
    assert [len(kernel.signatures) for kernel in kernels] == [1, 1, 1]


def test_a_handful_of_wells_cannot_dispute_the_instrument():
    calls = {"c0": np.array([[0, 1, 1, 0, 0, 1]], np.int8)}
    assert not call(np.array([[30, 900, 430, 950, 2700, 720]]), None, calls=calls).doubtful
