"""Draws wells in their true geometry. A well's state has a bit for each positive channel."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw

from wellstat.chip import INVALID, MAX_CHANNELS, POSITIVE, Chip, Lattice

States = NDArray[np.uint16]

INVALID_WELL, LEFT_OUT, NO_WELL = (1 << MAX_CHANNELS + bit for bit in range(3))
ROW_STEP = math.sqrt(3) / 2

# Overlapping inks multiply, as on paper. The first three, their mixtures and the greys below
# were tuned to stay apart with protanopia and deuteranopia.
INKS = ("00c8df", "e6c801", "a00058", "a68cf2", "ff8a50", "3d6ef0", "ff9ccf", "b8926a")
GREYS = {0: 240, INVALID_WELL: 145, LEFT_OUT: 240, NO_WELL: 255}

MIN_PITCH, _MAX_PITCH = 2.5, 48  # in pixels; wells below the least are averaged
_SHAPED_PITCH = 6  # below it no eye tells a hexagon from a brick, which is far quicker to draw
_WALL = 0.1  # of the pitch
_FAINTEST = 0.1  # an averaged channel is drawn as if at least this share were positive


@cache
def palette() -> NDArray[np.uint8]:
    """The colour of each state."""
    inks = np.array([list(bytes.fromhex(ink)) for ink in INKS]) / 255
    shown = np.arange(NO_WELL + 1)[:, None] >> np.arange(MAX_CHANNELS) & 1
    colours: NDArray[np.float64] = 255 * np.prod(inks ** shown[..., None], axis=1)
    for state, grey in GREYS.items():
        colours[state] = grey
    return colours.round().astype(np.uint8)


def well_states(chip: Chip, inks: Sequence[int], left_out: Sequence[Sequence[int]]) -> States:
    """`inks` has the ink of each channel, and `left_out` spans of a row."""
    states = np.zeros(chip.calls.shape[1:], np.uint16)
    for ink, calls in zip(inks, chip.calls, strict=True):
        states |= (calls == POSITIVE) * np.uint16(1 << ink)
    for row, first, last in left_out:
        states[row, first : last + 1] |= LEFT_OUT
    if chip.lattice and chip.unplaced is not None:
        states[chip.unplaced] |= LEFT_OUT
    for calls in chip.calls:
        if calls.max() > INVALID:  # a channel that was never read would hide all the others
            states[calls == INVALID] = INVALID_WELL
    if chip.positions is not None:
        states[np.isnan(chip.positions[0])] = NO_WELL
    return states


def extent(shape: tuple[int, ...], lattice: Lattice | None) -> tuple[float, float]:
    """Width and height in pitches."""
    rows, columns = shape
    if lattice is None:
        return 4, 1
    if lattice == "square":
        return columns, rows
    if lattice.endswith("rows"):
        return columns + 0.5, (rows + 1 / 3) * ROW_STEP
    return (columns + 1 / 3) * ROW_STEP, rows + 0.5


def fold(states: States) -> tuple[States, int]:
    """Cut a very long chip into strips that lie side by side; also gives a strip's length."""
    if len(states) > states.shape[1]:
        folded, length = fold(states.T)
        return folded.T, length
    rows, columns = states.shape
    if columns <= max(120, 12 * rows):
        return states, columns
    gap = 2 * (1 + rows // 10) - rows % 2  # strips start on even rows, to keep their offsets
    length = max(100, 10 * math.ceil(math.sqrt(2 * columns * (rows + gap)) / 10))
    padded = np.pad(states, ((0, gap), (0, -columns % length)), constant_values=NO_WELL)
    strips = padded.reshape(rows + gap, -1, length).swapaxes(0, 1)
    return strips.reshape(-1, length)[:-gap], length


def draw_wells(states: States, lattice: Lattice | None, width: int, height: int) -> Image.Image:
    """The wells, as large as fits. Without a lattice they are sorted into a bar by their state."""
    across, down = extent(states.shape, lattice)
    pitch = min(width / across, height / down, _MAX_PITCH if lattice else math.inf)
    size = max(1, round(across * pitch)), max(1, round(down * pitch))
    if lattice is None:
        ends = np.bincount(states.ravel()).cumsum()
        wells = (np.arange(size[0]) + 0.5) * states.size / size[0]
        states = ends.searchsorted(wells, "right").astype(np.uint16)[None]

    def lay(table: NDArray[np.uint8]) -> Image.Image:
        wells = Image.fromarray(table.take(states, axis=0))
        if lattice is None or pitch < MIN_PITCH:
            return wells.resize(size, Image.Resampling.BOX)
        return _shaped(wells, lattice, pitch, size)

    picture = _averaged(states, size) if pitch < MIN_PITCH else lay(palette())
    for state, crossed in ((INVALID_WELL, True), (LEFT_OUT, False)):
        if (states & state).any():
            elsewhere = lay((np.arange(NO_WELL + 1) & state == 0) * np.uint8(255))
            inside = elsewhere.point(lambda level: 255 * (level < 96))
            picture.paste("#555", mask=ImageChops.darker(inside, _hatching(size, crossed)))
    return picture


def _hatching(size: tuple[int, int], crossed: bool) -> Image.Image:
    """A texture tells invalid and left-out wells from any mixture of inks, in grey print too."""
    stripes = np.eye(7, dtype=np.uint8) * 255
    return _tiled(stripes | stripes[::-1] if crossed else stripes[::-1], size)


def _tiled(tile: NDArray[np.uint8], size: tuple[int, int]) -> Image.Image:
    repeats = size[1] // tile.shape[0] + 1, size[0] // tile.shape[1] + 1
    return Image.fromarray(np.tile(tile, repeats)[: size[1], : size[0]])


def _averaged(states: States, size: tuple[int, int]) -> Image.Image:
    """Mix each ink by its share of a block of wells. Rare positives would vanish, so boost them."""
    blocks = min(states.shape[1], -(-size[0] // 2)), min(len(states), -(-size[1] // 2))
    ground = palette()[0].astype(np.float32)
    colours = np.tile(ground, (*blocks[::-1], 1))
    present = int(np.bitwise_or.reduce(states, axis=None))
    for state in (1 << bit for bit in range(present.bit_length()) if present >> bit & 1):
        wells = Image.fromarray((states & state).astype(bool).astype(np.float32))
        share = np.asarray(wells.resize(blocks, Image.Resampling.BOX))
        if state < INVALID_WELL:
            share = np.minimum(share * max(1, _FAINTEST / share.mean()), 1)
        colours *= 1 - share[..., None] * (1 - palette()[state] / ground)
    picture = Image.fromarray(colours.clip(0, 255).round().astype(np.uint8))
    return picture.resize(size, Image.Resampling.NEAREST)


def _shaped(
    wells: Image.Image, lattice: Lattice, pitch: float, size: tuple[int, int]
) -> Image.Image:
    """Turn a pixel for each well into a square or a hexagon for each well."""
    if lattice.endswith("columns"):
        by_rows: Lattice = "hex-even-rows" if "even" in lattice else "hex-odd-rows"
        flip = Image.Transpose.TRANSPOSE
        return _shaped(wells.transpose(flip), by_rows, pitch, size[::-1]).transpose(flip)

    if pitch < _SHAPED_PITCH:
        return _bricks(wells, lattice).resize(size, Image.Resampling.NEAREST)

    hexagonal = lattice != "square"
    cell = 2 * math.ceil(pitch * 0.75)
    step = 3 * math.ceil(cell / 3) if hexagonal else cell
    shape = _well_shape(cell, step, hexagonal)
    width = wells.width * cell + hexagonal * cell // 2
    height = wells.height * step + hexagonal * step // 3
    canvas = Image.new(wells.mode, (width, height), "white")
    # The even rows make a plain grid, and so do the odd ones.
    for parity in range(min(2, wells.height)):
        rows = Image.fromarray(np.asarray(wells)[parity::2])
        layer = rows.resize((rows.width * cell, rows.height * 2 * step), Image.Resampling.NEAREST)
        shift = cell // 2 if lattice == ("hex-even-rows", "hex-odd-rows")[parity] else 0
        canvas.paste(layer, (shift, parity * step), _tiled(shape, layer.size))
    return canvas.resize(size, Image.Resampling.HAMMING)


def _bricks(wells: Image.Image, lattice: Lattice) -> Image.Image:
    """Two pixels for each well of a hexagonal chip, so that rows can be shifted by half."""
    if lattice == "square":
        return wells
    doubled = np.asarray(wells).repeat(2, axis=1)
    bricks = np.full((wells.height, 2 * wells.width + 1, *doubled.shape[2:]), 255, np.uint8)
    shifted = int("odd" in lattice)
    bricks[shifted::2, 1:] = doubled[shifted::2]
    bricks[1 - shifted :: 2, :-1] = doubled[1 - shifted :: 2]
    return Image.fromarray(bricks)


@cache
def _well_shape(cell: int, step: int, hexagonal: bool) -> NDArray[np.uint8]:
    """The mask of one well, at the top of a tile that is two rows high."""
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    if hexagonal:
        corners = [(0, -2), (1, -1), (1, 1), (0, 2), (-1, 1), (-1, -1)]
    fine = 8
    centre = np.array([cell / 2, step * 2 / 3 if hexagonal else step / 2]) * fine
    outline = centre + corners / np.max(corners, axis=0) * centre * (1 - _WALL)
    mask = Image.new("L", (cell * fine, 2 * step * fine))
    ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), fill=255)
    return np.asarray(mask.reduce(fine))
