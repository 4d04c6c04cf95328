"""map.png: a chip or a plate, with its legend."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from wellstat.chip import MAX_CHANNELS, Chip, Lattice
from wellstat.contamination.results import FitResult, PlateResult
from wellstat.numbers import round_step
from wellstat.reports.run import Run
from wellstat.reports.sheet import GAP, flow, font, label, stack
from wellstat.reports.wells import (
    INVALID_WELL,
    LEFT_OUT,
    MIN_PITCH,
    NO_WELL,
    States,
    draw_wells,
    extent,
    fold,
    well_states,
)

WIDTH = 1400
REGION_COLOUR = "#ff3b00"
_MAIN = 1000
_SIDE = WIDTH - _MAIN - 5 * GAP
_DETAIL_WELLS = 30
_SMALL = 16
_NO_POSITIONS = "The file gives no positions, so the wells are sorted by their calls."
_AVERAGED = "Wells too small to see are averaged, and rare channels are then drawn stronger."


def chip_map(run: Run) -> Image.Image:
    if isinstance(run.result, PlateResult):
        parts = _plate(run.result, run.panels)
    else:
        parts = _chip(run.result, next(iter(run.panels.values())))
    return stack(parts, margin=GAP)


def _chip(result: FitResult, chip: Chip) -> list[Image.Image]:
    """All channels mixed; beside that a magnified patch, and each channel alone."""
    spans, count = result.wells.left_out_spans, len(chip.channels)
    states = well_states(chip, range(count), spans)
    legend = _legend(chip.channels, [states], bool(result.contamination.regions))
    if chip.lattice is None:
        return [draw_wells(states, None, WIDTH, 160), label(_NO_POSITIONS, WIDTH), legend]

    folded, length = fold(states)
    is_folded = folded.shape != states.shape
    across, down = extent(folded.shape, chip.lattice)
    is_wide = across > 1.6 * down
    main = draw_wells(folded, chip.lattice, WIDTH - 4 * GAP if is_wide else _MAIN, _MAIN)
    if not is_folded:
        _outline_regions(main, result)
    needs_detail = main.width / across < 6
    side = [_detail(folded, chip.lattice, main)] if needs_detail else []

    size = _SIDE if count + needs_detail <= 3 else (_SIDE + GAP) // 2
    if is_wide:
        size = (WIDTH + GAP) // (3 if count + needs_detail <= 3 else 4) - GAP
    for ink, name in enumerate(chip.channels if count > 1 else ()):
        alone = folded & np.uint16(1 << ink | INVALID_WELL | LEFT_OUT | NO_WELL)
        side.append(_captioned(draw_wells(alone, chip.lattice, size, size), name, size))

    narrowest = min(picture.width for picture in [main, *side[needs_detail:]])
    notes = [label(_AVERAGED, WIDTH, _SMALL)] if narrowest / across < MIN_PITCH else []
    if is_folded:
        unit = "columns" if states.shape[1] > states.shape[0] else "rows"
        main = _captioned(main, f"The chip is cut into strips of {length:,} {unit}.", WIDTH)
    else:
        main = _with_axes(main, states.shape)
    beside = [flow(side, WIDTH if is_wide else _SIDE + 2 * GAP)] if side else []
    return [flow([main, *beside], 0 if is_wide else 2 * WIDTH), legend, *notes]


def _detail(states: States, lattice: Lattice, overview: Image.Image) -> Image.Image:
    """The middle of the chip, magnified. It is also framed on the overview."""
    # Even numbers keep the lattice's offset.
    top, left = (max(0, size - _DETAIL_WELLS) // 4 * 2 for size in states.shape)
    patch = states[top : top + _DETAIL_WELLS, left : left + _DETAIL_WELLS]
    rows, columns = (top, top + patch.shape[0] - 1), (left, left + patch.shape[1] - 1)
    _frame(overview, states.shape, rows, columns, "black")
    return _captioned(draw_wells(patch, lattice, _SIDE, _SIDE), "The frame, magnified", _SIDE)


def _outline_regions(picture: Image.Image, fit: FitResult) -> None:
    for region in fit.contamination.regions:
        shape = fit.wells.rows, fit.wells.columns
        _frame(picture, shape, region.rows, region.columns, REGION_COLOUR)


def _frame(
    picture: Image.Image,
    shape: tuple[int, ...],
    rows: tuple[int, int],
    columns: tuple[int, int],
    colour: str,
) -> None:
    """Around the first to the last of these rows and columns, and within the picture."""
    x, y = picture.width / shape[1], picture.height / shape[0]
    left, right = max(columns[0] * x - 3, 0), min((columns[1] + 1) * x + 3, picture.width - 1)
    top, bottom = max(rows[0] * y - 3, 0), min((rows[1] + 1) * y + 3, picture.height - 1)
    ImageDraw.Draw(picture).rectangle((left, top, right, bottom), outline=colour, width=4)


def _with_axes(picture: Image.Image, shape: tuple[int, ...]) -> Image.Image:
    """Round row and column numbers along the left and the top."""
    left, top, small = 3 * GAP, 33, font(_SMALL)
    framed = ImageOps.expand(picture, (left, top, GAP, 0), "white")
    draw = ImageDraw.Draw(framed)
    rows, columns = shape
    step = round(round_step(max(1, 80 * columns / picture.width)))
    for row in range(0, rows, step):
        y = top + (row + 0.5) * picture.height / rows
        draw.text((left - 8, y), str(row), "#5b6675", small, "rm")
    for column in range(0, columns, step):
        x = left + (column + 0.5) * picture.width / columns
        draw.text((x, top - 8), str(column), "#5b6675", small, "ms")
    return framed


def _plate(result: PlateResult, panels: Mapping[str, Chip]) -> list[Image.Image]:
    """Every panel in a cell of one size, under its name and its verdict."""
    names = list(dict.fromkeys(name for chip in panels.values() for name in chip.channels))
    by_place = len(names) > MAX_CHANNELS
    if by_place:
        most = max(len(chip.channels) for chip in panels.values())
        names = [f"channel {place + 1}" for place in range(most)]

    states = {}
    for name, fit in result.panels.items():
        chip = panels[name]
        inks = range(len(chip.channels)) if by_place else list(map(names.index, chip.channels))
        wells = well_states(chip, inks, fit.wells.left_out_spans)
        states[name] = fold(wells)[0] if chip.lattice else wells

    extents = [extent(wells.shape, panels[name].lattice) for name, wells in states.items()]
    aspect = float(np.median([across / down for across, down in extents]))
    columns, width, height = _grid(len(states), aspect)

    cells, notes = [], set()
    for (name, wells), (across, _) in zip(states.items(), extents, strict=True):
        picture = draw_wells(wells, panels[name].lattice, width, height)
        verdict = result.panels[name].verdict
        if wells.shape == panels[name].calls.shape[1:]:
            _outline_regions(picture, result.panels[name])
        if width > 300:
            cell = _captioned(picture, f"{name}: {verdict}", width)
        else:
            cell = stack([label(name, width, _SMALL), label(verdict, width, _SMALL), picture], 0)
        cells.append(ImageOps.expand(cell, (0, 0, width - cell.width, 0), "white"))
        if panels[name].lattice is None:
            notes.add(_NO_POSITIONS)
        elif picture.width / across < MIN_PITCH:
            notes.add(_AVERAGED)
    sheet = flow(cells, columns * (width + GAP))
    has_regions = any(fit.contamination.regions for fit in result.panels.values())
    legend = _legend(names, list(states.values()), has_regions)
    return [sheet, legend, *(label(note, WIDTH, _SMALL) for note in sorted(notes))]


def _grid(panels: int, aspect: float) -> tuple[int, int, int]:
    """Columns, and a cell's width and height, for a sheet that is roughly square."""
    most = min(panels, max(12, math.isqrt(panels)))
    columns = min(most, math.ceil(math.sqrt(panels / aspect)))
    rows = math.ceil(panels / columns)
    width = max(100, min(_MAIN, (WIDTH + GAP) // columns - GAP))
    height = min(math.ceil(width / aspect), max(width, WIDTH // rows))
    return math.ceil(panels / rows), width, height


def _captioned(picture: Image.Image, caption: str, width: int) -> Image.Image:
    return stack([label(caption, width), picture], 0)


def _legend(channels: Sequence[str], drawn: Sequence[States], has_regions: bool) -> Image.Image:
    """Every mixture of up to three channels; of more, each channel and one mixture."""
    inks = range(len(channels))
    if len(channels) <= 3:
        mixtures = [mixture for size in inks for mixture in combinations(inks, size + 1)]
    else:
        mixtures = [*combinations(inks, 1), (0, 1)]
    entries = {
        sum(1 << ink for ink in mixture): " + ".join(channels[ink] for ink in mixture)
        for mixture in mixtures
    }
    if len(channels) > 3:
        entries[0b11] += ", and so on: colours mix"
    entries[0] = "negative"
    for state, text in ((INVALID_WELL, "invalid"), (LEFT_OUT, "left out")):
        if any((states & state).any() for states in drawn):
            entries[state] = text
    keys = [
        key(draw_wells(np.full((1, 1), state, np.uint16), "square", 30, 30), text)
        for state, text in entries.items()
    ]
    return flow([*keys, region_key()] if has_regions else keys, WIDTH)


def region_key() -> Image.Image:
    frame = ImageOps.expand(Image.new("RGB", (22, 22), "white"), 4, REGION_COLOUR)
    return key(frame, "leaks more than the rest")


def key(swatch: Image.Image, text: str) -> Image.Image:
    return flow([swatch, label(text, WIDTH // 2)], WIDTH, 6)
