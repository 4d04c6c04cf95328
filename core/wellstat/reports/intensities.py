"""Plots of intensities: each channel with its threshold, and two against each other."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations, islice

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from wellstat.chip import INVALID, POSITIVE, Chip
from wellstat.reports.charts import Axis
from wellstat.reports.sheet import as_png
from wellstat.reports.wells import palette

_WIDTH, _HEIGHT = 480, 240
_FEW_WELLS = 5000  # these get larger dots
_MOST_PAIRS = 6
_NAMED_PANELS = 6  # more names do not fit under a plot
_OUTLIERS = 1e-5  # this share at each end may stand at the plot's edge
_NEGATIVE_GREY = 120

Values = NDArray[np.float32]


@dataclass(frozen=True)
class Plot:
    """`x` is None where the wells stand in their order. Places are percentages of the width."""

    title: str
    png: bytes
    y: Axis
    x: Axis | None = None
    x_title: str = ""
    thresholds: list[tuple[float, float, float]] = field(default_factory=list)  # from, to, value
    panels: list[tuple[float, str]] = field(default_factory=list)


def intensity_plots(chips: Mapping[str, Chip]) -> list[Plot]:
    names = list(dict.fromkeys(name for chip in chips.values() for name in chip.intensities))
    pairs = (_against(chips, one, other) for one, other in combinations(names, 2))
    return [*(_in_order(chips, name) for name in names), *islice(filter(None, pairs), _MOST_PAIRS)]


def _in_order(chips: Mapping[str, Chip], channel: str) -> Plot:
    """Panels stand side by side, each as wide as the others."""
    panels = {name: chip for name, chip in chips.items() if channel in chip.intensities}
    wells = [next(_wells(chip, channel)) for chip in panels.values()]
    share = 1 / len(panels)
    places = [
        (n + 0.03 + 0.94 * _along(chip, len(values))) * share
        for n, (chip, (values, _)) in enumerate(zip(panels.values(), wells, strict=True))
    ]
    values, states = map(np.concatenate, zip(*wells, strict=True))
    thresholds = [
        (100 * n * share, 100 * (n + 1) * share, threshold)
        for n, chip in enumerate(panels.values())
        if channel in chip.calling and (threshold := chip.calling[channel].threshold) is not None
    ]
    y = _axis(values, *(threshold for _, _, threshold in thresholds))
    step = -(-len(panels) // _NAMED_PANELS)
    named = [(100 * (n + 0.5) * share, name) for n, name in enumerate(panels)][::step]
    return Plot(
        channel,
        _dots(np.concatenate(places), y.shares(values), states),
        y,
        x_title="wells",
        thresholds=thresholds,
        panels=named if len(chips) > 1 else [],
    )


def _along(chip: Chip, wells: int) -> NDArray[np.floating]:
    """Rows in order, which shows uneven light. Droplets often come sorted, so they are shuffled."""
    return np.linspace(0, 1, wells) if chip.lattice else np.random.default_rng(0).random(wells)


def _against(chips: Mapping[str, Chip], one: str, other: str) -> Plot | None:
    both = [chip for chip in chips.values() if {one, other} <= chip.intensities.keys()]
    if not both:
        return None
    ups, acrosses = zip(*(_wells(chip, one, other) for chip in both), strict=True)
    (up, state_up), (across, state_across) = (
        map(np.concatenate, zip(*wells, strict=True)) for wells in (ups, acrosses)
    )
    x, y = _axis(across), _axis(up)
    png = _dots(x.shares(across), y.shares(up), state_up | state_across)
    return Plot(f"{one} against {other}", png, y, x, other)


def _wells(chip: Chip, *channels: str) -> Iterator[tuple[Values, NDArray[np.uint8]]]:
    """For each channel, the intensities and the map's states of wells that are valid in all."""
    inks = [chip.channels.index(name) for name in channels]
    known = [~np.isnan(chip.intensities[name]) for name in channels]
    valid = np.all([*known, *(chip.calls[inks] != INVALID)], axis=0)
    for name, ink in zip(channels, inks, strict=True):
        states = (chip.calls[ink][valid] == POSITIVE) * np.uint8(1 << ink)
        yield chip.intensities[name][valid], states


def _axis(values: Values, *marks: float) -> Axis:
    ends = np.quantile(values, [_OUTLIERS, 1 - _OUTLIERS]).tolist() if values.size else []
    return Axis.over([*ends, *marks])


def _dots(x: NDArray[np.floating], y: NDArray[np.floating], states: NDArray[np.uint8]) -> bytes:
    """A pixel is as strong as its wells are many, and a single well still shows."""
    side = 4 if len(x) < _FEW_WELLS else 2
    down, across = ((1 - y) * (_HEIGHT - side)).astype(int), (x * (_WIDTH - side)).astype(int)
    dot = np.add.outer(np.arange(side) * _WIDTH, np.arange(side)).reshape(-1, 1)
    pixel = (down * _WIDTH + across + dot).ravel()
    wells = np.bincount(pixel, minlength=_WIDTH * _HEIGHT)
    shown = np.zeros(_WIDTH * _HEIGHT, np.uint8)
    np.maximum.at(shown, pixel, np.tile(states, len(dot)))
    ink = np.where(shown[:, None] > 0, palette()[shown], _NEGATIVE_GREY)
    strength = np.interp(np.log(np.maximum(wells, 0.5)), np.log([0.5, 1, 30]), [0, 0.75, 1])
    colours = 255 - strength[:, None] * (255 - ink)
    return as_png(Image.fromarray(colours.astype(np.uint8).reshape(_HEIGHT, _WIDTH, 3)))
