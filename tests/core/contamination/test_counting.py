import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from benchmarks import baseline
from tests.core.contamination.strategies import masks, quick
from wellstat.contamination.lattice import counting
from wellstat.contamination.lattice.bitgrid import BitGrid


def alike_around(patterns, step):
    """The wells of a square chip that agree with the eight at this step."""
    padded, (rows, columns) = np.pad(patterns, step, constant_values=-1), patterns.shape
    shifts = [(down, on) for down in (0, step, 2 * step) for on in (0, step, 2 * step)]
    return np.all([padded[d : d + rows, o : o + columns] == patterns for d, o in shifts], axis=0)


def test_ringed_wells_agree_with_those_three_steps_away():
    colour = np.random.default_rng(0).random((1, 40, 70)) < 0.2
    grid = BitGrid("square", np.ones((40, 70), bool))
    plan = counting.plan_of(grid, class_of_pattern=np.zeros(2, int), far_stretch=1)
    ringed = counting.count(grid.pack(colour), plan)[0, counting.RINGED]
    assert ringed == alike_around(colour[0].astype(int), 3).sum() > 100


@quick
@given(masks(), st.integers(1, 8), st.integers(1, 5))
def test_tallies_match_a_count_over_the_list_of_walls(chip, channels, blocks):
    lattice, valid, rng = chip
    walls = baseline.walls_of(lattice, valid)
    colours = baseline.random_colours(rng, valid.size, walls, [0.1] * channels, 0.2) & valid.ravel()
    pattern = colours.T @ (1 << np.arange(channels))
    class_of = np.arange(1 << channels) % 2
    subsets = np.array([1, (1 << channels) - 1 & 5])
    grid = BitGrid(lattice, valid)
    overlaps = np.array([(0, channels - 1, offset) for offset in (0, *grid.neighbours)])
    plan = counting.plan_of(grid, blocks, class_of, subsets, overlaps)
    found = counting.count(grid.pack(colours.reshape(-1, *valid.shape)), plan).sum(axis=0)

    agreeing = walls[:, pattern[walls[0]] == pattern[walls[1]]]
    graph = sparse.csr_array((np.ones(agreeing.shape[1]), tuple(agreeing)), (valid.size,) * 2)
    graph = graph + graph.T
    degree, in_triangles = graph.sum(axis=0), (graph @ graph * graph).sum(axis=0) / 2
    enclosed = degree == 6
    if lattice == "square":
        enclosed = alike_around(np.where(valid, pattern.reshape(valid.shape), -1), 1).ravel()
    groups = [class_of[pattern] == 0, class_of[pattern] == 1, *(pattern & s == s for s in subsets)]
    for group, tallies in zip(groups, found[:-4].reshape(4, -1), strict=True):
        group = group & valid.ravel()
        assert tallies[counting.WELLS] == group.sum()
        assert tallies[counting.NEAR].sum() == degree[group].sum() / 2
        assert tallies[counting.LONELY] == (degree[group] == 0).sum()
        assert tallies[counting.ENCLOSED] == enclosed[group].sum()
        if lattice != "square":
            assert tallies[counting.TRIANGLES] == in_triangles[group].sum() / 3
        if blocks == 1:
            sizes, wells = np.bincount(pattern[group]), max(valid.sum(), 2)
            chance = sizes @ (sizes - 1) / wells / (wells - 1)
            assert tallies[counting.CHANCE_PAIR] == pytest.approx(chance)
            both = group.sum() * (group.sum() - 1) / wells / (wells - 1)
            assert tallies[counting.CHANCE_BOTH] == pytest.approx(both)
    assert found[-4] == (colours[0] & colours[-1]).sum()


@pytest.mark.parametrize(
    ("lattice", "second", "far"), [("square", 4, 28), ("hex-odd-columns", 6, 30)]
)
def test_second_and_far_pairs_are_whole_rings(lattice, second, far):
    def possible(valid):
        return counting.plan_of(BitGrid(lattice, valid), far_stretch=1).possible[0]

    whole = np.ones((20, 20), bool)
    holed = whole.copy()
    holed[9, 9] = False
    lost = possible(whole) - possible(holed)
    assert (lost[counting.SECOND], lost[counting.FAR]) == (second, far)
