"""The moments on chips from the reference simulator, so that a failure locates its cause."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import baseline
from benchmarks.calibration import SPARSE, USUAL
from tests.core.contamination.chips import chip_of
from wellstat.contamination.estimators.control_variates import noise_of_sowing
from wellstat.contamination.estimators.data import chip_data
from wellstat.contamination.estimators.matching import simulate_moments
from wellstat.contamination.estimators.moments import (
    DIRECTIONS,
    LEAK,
    SECOND_NEIGHBOURS,
    SPILLS,
    moments_of,
    moments_of_panels,
)
from wellstat.contamination.fit import fit_chip
from wellstat.contamination.options import FitOptions
from wellstat.work import ALONE


def data_of(chip, **model):
    data = chip_data(chip.lattice, chip.calls == 1, chip.valid_wells())
    return replace(data, plate_channels=np.arange(len(chip.channels)), **model)


def scores(rate=0, artefact="", **model):
    """Each moment's mean over its standard deviation, on 60 chips."""
    found = []
    for seed in range(60):
        data = data_of(chip_of(USUAL, rate, seed, artefact=artefact, invalid=0.05), **model)
        found.append(moments_of(data, 0.01, np.array(USUAL)[data.channels]).observed[3:])
    return np.mean(found, axis=0) / (np.std(found, axis=0) + 1e-12)


NOISE = 3.5 / np.sqrt(60)


@pytest.mark.parametrize("model", [{}, {"local": True}, {"spill": True}], ids=str)
def test_chance_is_taken_off_and_a_leak_is_not(model):
    sound = scores(**model)
    assert (
        abs(np.r_[sound[[LEAK, SECOND_NEIGHBOURS]], sound[DIRECTIONS], sound[SPILLS]]).max() < NOISE
    )
    leaking = scores(0.02, **model)
    assert leaking[LEAK] > 5
    assert abs(leaking[DIRECTIONS]).max() < NOISE


def test_nearby_pairs_take_off_a_gradient():
    assert scores(artefact="gradient")[LEAK] > 1
    found = scores(artefact="gradient", local=True)
    assert abs(np.r_[found[LEAK], found[SPILLS]]).max() < NOISE


def test_spill_shows_in_its_own_channel():
    first, second, third = scores(artefact="spill")[SPILLS][:3]
    assert first > 5 > second > 1 > NOISE > abs(third)


def test_the_moment_of_spill_counts_positive_neighbours_less_chance():
    chip = chip_of(invalid=0.1, lattice="square", shape=(40, 50))
    data, valid = data_of(chip), chip.valid_wells()
    walls, lit = baseline.walls_of("square", valid), chip.calls.reshape(3, -1) == 1
    counts = lit.sum(axis=1)
    chance = counts * (counts - 1) / valid.sum() / (valid.sum() - 1)
    excess = lit[:, walls].all(axis=1).sum(axis=1) - walls.shape[1] * chance
    found = moments_of(data, 0.3, np.full(3, 0.2))  # one block, weighted for a rate of 0.15
    assert found.observed[3:][SPILLS][:3] == pytest.approx(excess / (0.2 + 2 * 0.15))


def test_a_direction_that_leaks_shows_in_its_own_contrast():
    along_rows, down_right, down_left = scores(artefact="leaks down a diagonal")[DIRECTIONS]
    assert down_right > 3 > -2 > max(along_rows, down_left)


def test_panels_weighted_together_get_the_moments_that_each_gets_alone():
    loads = [(0.02, 0.4), (0.3, 0.3), (0.6, 0.1)]
    panels = [data_of(chip_of(load, shape=(11, 70 - n))) for n, load in enumerate(loads)]
    together = moments_of_panels(panels, 0.02, np.array([data.shares for data in panels]))
    for data, moments in zip(panels, together, strict=True):
        assert moments.observed == pytest.approx(moments_of(data, 0.02, data.shares).observed)


def test_the_seed_moves_a_large_chips_rate_by_a_tenth_of_its_error():
    chip = chip_of(SPARSE, shape=(300, 300))
    results = [fit_chip(chip, FitOptions(seed=seed)) for seed in range(20)]
    spread = np.std([result.contamination.rate.estimate for result in results])
    assert spread < 0.12 * results[0].covariance[-1][-1] ** 0.5


def test_the_counts_of_what_was_sown_have_the_means_that_the_control_assumes():
    data, runs = data_of(chip_of(invalid=0.2)), 400
    moments, parameters = moments_of(data, 0.05, data.shares), np.array([0.1, 0.5, 0.3, 0.05])
    sown = np.empty((runs, len(moments.weights), 9))
    simulate_moments(data, moments, np.tile(parameters, (runs, 1)), np.arange(runs), 0, ALONE, sown)
    error = sown.sum(axis=1).std(axis=0) / runs**0.5
    assert (abs(noise_of_sowing(data, parameters, sown, sown)) < 4 * error).all()
