"""Synthetic chips with the faults of real ones, from the reference simulator in baseline.py.

Those that calibration.py lists as UNSEEN took no part in choosing the fit's constants, and so show
how it does on shapes that are new to it. Keep it so, or replace them.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks import baseline

# The share of walls that are weak, and the chance that such a wall passes each target.
WEAK_WALLS = {"partial leaks": (0.06, [1 / 3] * 8), "selective leaks": (0.05, [0.7, 0.4, 0.2])}


@dataclass(frozen=True)
class Case:
    name: str
    seeding: tuple
    rate: float  # of the walls that no fault touches
    shape: tuple = (100, 100)
    lattice: str = "hex-even-rows"
    invalid: float = 0
    artefact: str = ""


def wall_rates(case, walls):
    """The chance that each wall leaks."""
    (row, to_row), (column, to_column) = np.divmod(walls, case.shape[1])
    down, across = (row + to_row) / 2 / case.shape[0], (column + to_column) / 2 / case.shape[1]
    from_middle = np.hypot(down - 0.4, across - 0.55)
    rate, where = {
        "leaking disc": (0.12, from_middle < 0.18),
        "leaking edge": (0.08, across < 0.12),
        "leaking band": (0.1, abs(down - across) < 0.1),
        "leaking ring": (0.15, abs(from_middle - 0.3) < 0.05),
        "leaking wedge": (0.08, down + 2 * across < 0.8),
        "leaking rim": (
            0.3,
            np.minimum(np.minimum(down, 1 - down), np.minimum(across, 1 - across)) < 0.017,
        ),
        "leaking spots": (
            0.1 + 0.15 * down,
            np.hypot(down % 0.5 - 0.25, across % 0.5 - 0.25) < 0.07,
        ),
        "lifted seal": (1, from_middle < 0.06),
        "crack": (1, (abs(from_middle - 0.3) * case.shape[0] < 0.8) & (down > 0.5)),
        "leaks down columns": (0.05, column == to_column),
        "leaks down a diagonal": (0.04, (to_row > row) & (to_column + row % 2 > column)),
    }.get(case.artefact, (0, False))
    return np.where(where, rate, np.full(len(row), case.rate))


def true_rate(case):
    """The share of walls that pass every target."""
    walls = baseline.walls_of(case.lattice, np.ones(case.shape, bool))
    weak, passes = WEAK_WALLS.get(case.artefact, (0, []))
    partial = weak * np.prod(passes[: len(case.seeding)])
    return round(wall_rates(case, walls).mean() + partial, 12)


def make_chip(case, rng):
    """A synthetic chip, and its walls."""
    row, column = np.indices(case.shape)
    spots = [
        np.hypot(row - rng.uniform(0.1, 0.9) * len(row), column - rng.uniform(0.1, 0.9) * len(row))
        - rng.uniform(8, 14)
        for _ in range(8 if case.artefact in ("bubbles", "rims", "solid patch") else 0)
    ]
    outside = np.min(spots, axis=0, initial=np.inf)  # the distance from the nearest spot
    valid = (rng.random(case.shape) >= case.invalid) & ((outside > 0) | (case.artefact != "rims"))
    walls = baseline.walls_of(case.lattice, valid)

    seeds = _seeds(case, rng) & valid.ravel()
    is_open = rng.random(walls.shape[1]) < wall_rates(case, walls)
    colours = baseline.leak(seeds, walls[:, is_open])
    if case.artefact in WEAK_WALLS:
        share, passes = WEAK_WALLS[case.artefact]
        weak = rng.random(len(is_open)) < share
        passing = is_open | weak & (
            rng.random((len(seeds), len(weak))) < np.c_[passes[: len(seeds)]]
        )
        colours = np.vstack(
            list(map(baseline.leak, seeds[:, None], (walls[:, p] for p in passing)))
        )

    if case.artefact == "bubbles":
        colours[:, outside.ravel() < 0] = False
    if case.artefact == "rims":
        colours[0] |= (outside.ravel() < 1.2) & (rng.random(valid.size) < 0.6)
    if case.artefact == "solid patch":
        colours[:, spots[0].ravel() < -2] = True
    _mark(case, colours, walls, rng)
    named = "hex-odd-rows" if case.artefact == "wrong offset" else case.lattice
    return baseline.as_chip(named, valid, colours), walls


def _seeds(case, rng):
    row, column = np.indices(case.shape).reshape(2, -1)
    copies = -np.log1p(-np.array(case.seeding))[:, None] * np.ones(len(row))
    if case.artefact == "gradient":
        copies *= 0.5 + column / column.max()
    if case.artefact == "gradient down":
        copies *= 1.5 - row / row.max()
    if case.artefact == "streaks":
        copies *= np.where(rng.random(case.shape[0]) < 0.05, 1.8, 1)[row]
    if case.artefact == "short streaks":
        copies *= rng.choice([0.5, 1.5], len(row) // 20 + 1)[np.arange(len(row)) // 20]
    linked = 0.3 * copies[0] * (case.artefact == "linked")
    copies[:2] -= linked
    seeds = rng.poisson(copies) > 0
    seeds[:2] |= rng.poisson(linked) > 0
    return seeds


def _mark(case, colours, walls, rng):
    """What changes calls after the leaks."""
    wells, both_ways = colours.shape[1], np.hstack([walls, walls[::-1]])
    if case.artefact == "spill":
        for colour, chance in zip(colours, (0.04, 0.01), strict=False):
            _spill(colour, both_ways, chance, rng)
    if case.artefact == "spill to one side":
        for colour in colours:
            _spill(colour, walls[:, walls[1] == walls[0] + 1], 0.08, rng)
    if case.artefact == "dust":
        for _ in range(8 if wells > 5000 else rng.random() < 0.25):
            colours[:, _blob(rng.integers(wells), rng.integers(3, 9), both_ways, rng)] = True
    if case.artefact == "fibres":
        for start, step in zip(rng.integers(wells, size=3), (1, case.shape[1], 1), strict=True):
            colours[:, (start + step * np.arange(12)) % wells] = True
    if case.artefact == "small bubbles":
        for _ in range(max(wells // 500, 1)):
            colours[:, _blob(rng.integers(wells), rng.integers(5, 16), both_ways, rng)] = False
    if case.artefact == "smears":
        for _ in range(6 if wells > 5000 else rng.random() < 0.25):
            colours[:, _oval(case, rng.uniform(1.5, 3), 0.7, rng)] = True
    if case.artefact == "hairs":  # in the first channel alone
        for _ in range(3):
            heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.08, 60).cumsum()
            path = 0.5 * np.array([np.sin(heading), np.cos(heading)]).cumsum(axis=1)
            path += rng.uniform(0.2, 0.8, (2, 1)) * np.c_[list(case.shape)]
            colours[0, np.ravel_multi_index(path.round().astype(int), case.shape, "clip")] = True
    if case.artefact == "oval bubbles":
        for _ in range(max(wells // 600, 1)):
            colours[:, _oval(case, rng.uniform(1.2, 3), rng.uniform(1, 1.5), rng)] = False


def _oval(case, long, short, rng):
    """The wells within an ellipse of these half axes, anywhere and at any angle."""
    row, column = np.indices(case.shape)
    place = (
        column + 1j * row if case.lattice == "square" else column - row % 2 / 2 + 0.866j * row
    ).ravel()
    offset = place - rng.choice(place) - complex(*rng.uniform(-0.5, 0.5, 2))
    offset *= np.exp(1j * rng.uniform(0, np.pi))
    return (offset.real / long) ** 2 + (offset.imag / short) ** 2 < 1


def _spill(colour, walls, chance, rng):
    colour[walls[1, colour[walls[0]] & (rng.random(walls.shape[1]) < chance)]] = True


def _blob(start, size, walls, rng):
    """Wells that grow from `start`, each through a wall drawn from those that lead outward."""
    reach = 4 * np.abs(walls[1] - walls[0]).max()
    walls, blob = walls[:, np.abs(walls[0] - start) < reach], [start]
    for _ in range(size - 1):
        outward = walls[1, np.isin(walls[0], blob) & ~np.isin(walls[1], blob)]
        blob.append(rng.choice(outward) if len(outward) else start)
    return blob
