"""overlay.png: the wells that were found and their calls, drawn on the picture they came from."""

import io
import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from wellstat.chip import Chip
from wellstat.contamination.results import FitResult
from wellstat.reports.map import REGION_COLOUR, key, region_key
from wellstat.reports.run import Run
from wellstat.reports.sheet import GAP, flow, label, stack
from wellstat.reports.wells import INKS, INVALID_WELL, LEFT_OUT, NO_WELL, States, well_states

_PITCH = 16  # pixels, for a ring with the well in sight inside it
_NARROWEST, _WIDEST = 1000, 2600
_MOST_PIXELS = 20_000_000  # for all the panels of a plate
_RING = 0.42  # of the pitch
_NEGATIVE, _INVALID, _LEFT_OUT = (70, 120, 255), (255, 60, 60), (255, 170, 0)
# The map's third ink is too dark to show on a picture.
_INKS = [tuple(bytes.fromhex(ink)) for ink in (*INKS[:2], "ff4fb0", *INKS[3:])]


def overlay(run: Run) -> Image.Image:
    """Every chip that came from a picture, under its name and above a legend."""
    fits, chips = run.fits, run.chips
    shown = {name: chip for name, chip in chips.items() if chip.picture}
    widest = min(_WIDEST, math.isqrt(_MOST_PIXELS // len(shown)))
    cells = []
    for name, chip in shown.items():
        picture = _marked(chip, fits[name], widest)
        parts = [picture, _legend(chip, fits[name], picture.width)]
        cells.append(stack([label(name, picture.width), *parts] if len(chips) > 1 else parts, 8))
    width = math.ceil(math.sqrt(len(cells))) * (max(cell.width for cell in cells) + GAP)
    return flow(cells, width, margin=8)


def _marked(chip: Chip, fit: FitResult, widest: int) -> Image.Image:
    assert chip.picture
    assert chip.positions is not None
    backdrop = Image.open(io.BytesIO(chip.picture.jpeg)).convert("RGB")
    pitch, longest = _pitch(chip.positions) * chip.picture.scale, max(backdrop.size)
    zoom = min(max(_PITCH / pitch, _NARROWEST / longest), widest / longest)
    size = round(backdrop.width * zoom), round(backdrop.height * zoom)
    pixels = np.array(backdrop.resize(size, Image.Resampling.BILINEAR))
    centres = (chip.positions + 0.5) * (chip.picture.scale * zoom) - 0.5
    states = well_states(chip, range(len(chip.channels)), fit.wells.left_out_spans)
    states[states & LEFT_OUT > 0] = LEFT_OUT  # the picture shows what they hold
    _mark_wells(pixels, centres, states, len(chip.channels), pitch * zoom)
    picture = Image.fromarray(pixels)
    for region in fit.contamination.regions:
        (top, bottom), (left, right) = region.rows, region.columns
        inside = centres[:, top : bottom + 1, left : right + 1].reshape(2, -1)
        reach = 0.7 * pitch * zoom
        corners = [*np.nanmin(inside, axis=1) - reach, *np.nanmax(inside, axis=1) + reach]
        ImageDraw.Draw(picture).rectangle(corners, outline=REGION_COLOUR, width=5)
    return picture


def _pitch(positions: NDArray[np.float32]) -> float:
    """The usual distance between neighbours, from the first few thousand wells."""
    from scipy.spatial import KDTree

    points = positions.reshape(2, -1).T
    points = points[~np.isnan(points[:, 0])][:5000]
    return float(np.median(KDTree(points).query(points, [2])[0]))


def _mark_wells(
    pixels: NDArray[np.uint8],
    centres: NDArray[np.floating],
    states: States,
    inks: int,
    pitch: float,
) -> None:
    """A ring for a positive, in an arc for each channel; a dot for a negative; else a cross."""
    radius, line = _RING * pitch, max(pitch / 20, 0.7)
    reach = math.ceil(radius + line)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    distance, turn = np.hypot(down, across), np.arctan2(across, -down) / (2 * math.pi) % 1
    cross = (np.abs(np.abs(down) - np.abs(across)) <= line) & (distance <= radius)
    marks: list[tuple[NDArray[np.bool_], NDArray[np.bool_], tuple[int, ...]]] = [
        (states == 0, distance <= 2 * line, _NEGATIVE),
        (states == INVALID_WELL, cross, _INVALID),
        (states == LEFT_OUT, cross, _LEFT_OUT),
    ]
    for ink in range(inks):
        arc = (np.abs(distance - radius) <= line) & ((turn * inks).astype(int) == ink)
        marks.append(((states >> ink & 1 > 0) & (states < NO_WELL), arc, _INKS[ink]))
    height, width, _ = pixels.shape
    for wells, shape, colour in marks:
        x, y = np.rint(centres[:, wells]).astype(np.int32)
        for dy, dx in zip(down[shape], across[shape], strict=True):
            pixels[(y + dy).clip(0, height - 1), (x + dx).clip(0, width - 1)] = colour


def _legend(chip: Chip, fit: FitResult, width: int) -> Image.Image:
    names = {1 << ink: f"{name} positive" for ink, name in enumerate(chip.channels)}
    names |= {0: "negative", INVALID_WELL: "invalid", LEFT_OUT: "left out of the fit"}
    keys = []
    for state, text in names.items():
        swatch = np.zeros((30, 30, 3), np.uint8)
        _mark_wells(
            swatch, np.full((2, 1), 15.0), np.array([state], np.uint16), len(chip.channels), 28
        )
        keys.append(key(Image.fromarray(swatch), text))
    return flow([*keys, region_key()] if fit.contamination.regions else keys, width)
