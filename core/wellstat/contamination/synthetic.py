"""Synthetic chips, for trying the service and testing pipelines."""

import numpy as np
from numpy.typing import NDArray

from wellstat.chip import INVALID, Chip
from wellstat.contamination.layout import Bits, Layout, Mask
from wellstat.contamination.recipe import ChipRecipe, SyntheticChip
from wellstat.contamination.simulator import board_of, simulate
from wellstat.grid import ChipGrid, as_rows


def synthetic_chip(recipe: ChipRecipe) -> Chip:
    layout, valid, (colours, _, _) = _draw(recipe)
    return Chip(recipe.lattice, tuple(recipe.seeding), _calls(layout, valid, colours))


def simulate_chip(recipe: ChipRecipe) -> SyntheticChip:
    """The chip as JSON takes it, with what really happened if the recipe asks."""
    layout, valid, (colours, seeds, walls) = _draw(recipe)

    def by_channel(planes: Bits) -> dict[str, list[str]]:
        return dict(zip(recipe.seeding, map(as_rows, _calls(layout, valid, planes)), strict=True))

    chip = ChipGrid.model_validate({"lattice": recipe.lattice, "channels": by_channel(colours)})
    if not recipe.truth:
        return SyntheticChip(chip=chip)
    ends = []
    for ahead, offset in zip(walls, layout.neighbours, strict=True):
        behind = layout.shifted(ahead, np.array([-offset]))[0]
        ends.append(np.hstack([layout.positions(ahead), layout.positions(behind)]))
    open_walls = sorted(map(tuple, np.vstack(ends).tolist()))
    return SyntheticChip(chip=chip, seeds=by_channel(seeds), open_walls=open_walls)


def _draw(recipe: ChipRecipe) -> tuple[Layout, Mask, tuple[Bits, Bits, Bits]]:
    order = np.random.default_rng(recipe.seed).random((recipe.rows, recipe.columns), np.float32)
    valid = order >= min(recipe.invalid_share, order.max())
    layout = Layout(recipe.lattice, valid)
    board = board_of(layout, 1 << np.arange(len(recipe.seeding)))
    parameters = np.array([*recipe.seeding.values(), recipe.rate], float)
    return layout, valid, simulate(board, parameters, recipe.seed)


def _calls(layout: Layout, valid: Mask, planes: Bits) -> NDArray[np.int8]:
    calls = layout.unpack(planes).view(np.int8)
    calls[:, ~valid] = INVALID
    return calls
