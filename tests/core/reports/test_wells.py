from itertools import combinations
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wellstat.chip import Chip, Lattice
from wellstat.reports.wells import (
    INVALID_WELL,
    LEFT_OUT,
    NO_WELL,
    draw_wells,
    fold,
    palette,
    well_states,
)

# Linear RGB as seen without L or M cones: Machado, Oliveira and Fernandes (2009), severity 1.
VISION = {
    "usual": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
}


def centre(lattice, row, column):
    """In pitches from the top left corner, worked out from the lattice's name."""
    if lattice == "square":
        return np.array([column + 0.5, row + 0.5])
    if lattice.endswith("columns"):
        return centre(lattice.replace("columns", "rows"), column, row)[::-1]
    is_shifted = row % 2 == ("odd" in lattice)
    return np.array([column + 0.5 + is_shifted / 2, row * 3**0.5 / 2 + 3**-0.5])


@pytest.mark.parametrize("lattice", get_args(Lattice))
@pytest.mark.parametrize("width", [90, 333])
def test_each_well_lies_where_its_lattice_puts_it(lattice, width):
    states = np.random.default_rng(0).integers(0, 8, (7, 10)).astype(np.uint16)
    picture = np.asarray(draw_wells(states, lattice, width, 1000)).astype(int)
    centres = {well: centre(lattice, *well) for well in np.ndindex(states.shape)}
    margin = 3**-0.5 if lattice.endswith("columns") else 0.5
    pitch = width / (max(x for x, _ in centres.values()) + margin)
    for well, place in centres.items():
        x, y = (place * pitch).astype(int)
        assert picture[y, x] == pytest.approx(palette()[states[well]], abs=3)


@pytest.mark.parametrize("vision", VISION)
def test_three_channels_and_their_mixtures_stay_apart(vision):
    srgb = palette()[[*range(8), INVALID_WELL]] / 255
    linear = np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    seen = (linear @ np.transpose(VISION[vision])).clip(0, 1)
    to_xyz = np.array(
        [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
    )
    x, y, z = np.cbrt(seen @ to_xyz.T / to_xyz.sum(axis=1)).T
    hue = 500 * (x - y) + 200j * (y - z)
    chroma = (
        np.log1p(0.045 * abs(hue)) / 0.045
    )  # plain CIELAB overrates steps between vivid colours
    perceived = np.column_stack([116 * y, chroma * np.exp(1j * np.angle(hue))])
    assert min(np.linalg.norm(a - b) for a, b in combinations(perceived, 2)) > 20


def test_states_mark_invalid_and_left_out_wells():
    calls = np.int8([[[1, 1, 0, 1, 1]], [[0, 1, 0, -1, 0]], [[-1] * 5]])
    states = well_states(Chip("square", tuple("ABC"), calls), [0, 1, 2], [(0, 3, 4)])
    assert states.tolist() == [[0b01, 0b11, 0, INVALID_WELL, LEFT_OUT | 0b01]]


@pytest.mark.parametrize("side", [10, 1000])
def test_invalid_and_left_out_regions_have_textures_of_their_own(side):
    def dark_share(state):
        picture = draw_wells(np.full((side, side), state, np.uint16), "square", 280, 280)
        return (np.asarray(picture.convert("L")) < 128).mean()

    assert dark_share(0) == 0
    assert 0.1 < dark_share(LEFT_OUT) < dark_share(INVALID_WELL) / 1.5


def test_one_positive_in_a_million_wells_shows():
    states = np.zeros((1000, 1000), np.uint16)
    states[250, 750] = 1
    picture = np.asarray(draw_wells(states, "square", 200, 200))
    assert (picture[50, 150] == palette()[1]).all()
    assert (picture != palette()[0]).any(axis=2).sum() == 4


def test_wells_without_positions_become_a_bar_that_ignores_their_order():
    states = np.uint16([[1, 0, 0, 0] * 100])
    picture = np.asarray(draw_wells(states, None, 400, 100))
    assert (picture[:, :300] == palette()[0]).all()
    assert (picture[:, 300:] == palette()[1]).all()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 12), st.integers(200, 5000))
def test_folding_keeps_every_well_and_its_offset(rows, columns):
    states = np.add.outer(np.arange(rows) % 2, np.arange(columns) % 2 * 2).astype(np.uint16)
    folded, _ = fold(states)
    row, column = np.nonzero(folded != NO_WELL)
    assert len(row) == states.size
    assert (folded[row, column] == row % 2 + column % 2 * 2).all()
    assert fold(folded)[0].shape == folded.shape
    assert (fold(states.T)[0] == folded.T).all()
