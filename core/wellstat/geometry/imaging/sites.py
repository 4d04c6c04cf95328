"""Fit one bent lattice to the spots. Its sites are the wells, whether they show or not."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.polynomial.polynomial import polygrid2d
from numpy.typing import NDArray

from wellstat.chip import check_size
from wellstat.geometry.imaging.pyramid import Floats, Mask
from wellstat.geometry.imaging.spots import Spots

FEWEST_SPOTS, MANY_SPOTS = 36, 150
NEIGHBOURHOOD = 10  # pitches, over which a lattice is straight
ON_SITE = 0.22  # pitches
JITTER = 0.1  # pitches: how far a spot may lie from the polynomial
FITTED_SPOTS = 800
# How much each degree of the polynomial may bend the lattice, as a share of the picture.
BENDING = np.array([1, 0.01, 0.015, 0.03, 0.003, 0.003])
_POWERS = np.array([(p, q) for p in range(len(BENDING)) for q in range(len(BENDING) - p)]).T


class Sites(NamedTuple):
    waves: Floats
    points: Floats  # (2, rows, columns): x and y; some are outside the picture, or NaN
    lines: list[NDArray[np.intp]]  # for each direction in which blocks may end, each site's line
    on_site: Mask  # for each spot
    bright: Floats  # (2, sites): those with the strongest spots


def fit_sites(spots: Spots, waves: Floats) -> Sites | None:
    """None if the spots do not follow these waves."""
    straight = waves.astype(np.float32) @ spots.points  # in rows and columns
    clear, seed = _clear_spots(straight)
    if clear < FEWEST_SPOTS:
        return None
    least, most = straight[:, :clear].min(axis=1), straight[:, :clear].max(axis=1)
    centre, reach = (least + most)[:, None] / 2, float((most - least).max()) / 2 + 1
    straight -= centre
    bend, fitted = _grow(straight[:, :clear], seed, reach)
    if len(fitted) < FEWEST_SPOTS:
        return None
    bent = straight.copy()
    for start in range(0, bent.shape[1], 2**16):
        part = bent[:, start : start + 2**16]
        part += bend @ _terms(part / reach)
    index = np.rint(bent).astype(np.int32)

    # Dim wells may lie well beyond the clear ones.
    low, high = index[:, fitted].min(axis=1), index[:, fitted].max(axis=1)
    margin = 3 + (high - low) // 3
    low = np.maximum(low - margin, index.min(axis=1) - 1)
    high = np.minimum(high + margin, index.max(axis=1) + 1)
    check_size(1, int(np.prod(high - low + 1.0)) // 2)  # a turned chip fills half of its box
    rows, columns = (np.arange(a, b + 1) for a, b in zip(low, high, strict=True))
    unbend = np.zeros((len(BENDING), len(BENDING), 2))
    shift = straight[:, fitted] - bent[:, fitted]
    unbend[*_POWERS] = _regress(_terms(bent[:, fitted] / reach), shift, reach, JITTER / 10).T
    grid = polygrid2d(rows / reach, columns / reach, unbend).astype(np.float32)
    grid += np.array(np.meshgrid(rows, columns, indexing="ij"))

    inside = np.flatnonzero(((index >= low[:, None]) & (index <= high[:, None])).all(axis=0))
    site = (index[0, inside] - low[0]) * len(columns) + index[1, inside] - low[1]
    weight = np.minimum(spots.strength[inside] / spots.strength[clear * 3 // 4], 1) ** 2
    steps = np.linalg.inv(waves)
    lines = _lines(grid.shape[1:], steps)
    miss = _follow(grid, lines, site, straight.take(inside, axis=1), weight)
    on_site = np.zeros(len(spots.strength), bool)
    on_site[inside] = miss < ON_SITE
    # The polynomial can pass near a few spots by chance, but not through them.
    is_loose = clear < MANY_SPOTS and np.mean(miss[inside < clear] < ON_SITE / 3) < 0.5
    if is_loose or on_site[:clear].mean() < 0.6:
        return None
    points = steps.astype(np.float32) @ (grid.reshape(2, -1) + centre)
    strongest = site[(miss < ON_SITE) & (inside < clear)]
    bright = points.take(strongest[: max(len(strongest) // 4, FEWEST_SPOTS)], axis=1)
    return Sites(waves, points.reshape(grid.shape), lines, on_site, bright)


def _clear_spots(straight: Floats) -> tuple[int, int]:
    """How many of the strongest spots are wells and not noise, and one amid well-ordered others.

    Two wells near each other are in phase, and noise is not. So the count is cut until the
    pairs agree about as well as they ever do.
    """
    if straight.shape[1] < FEWEST_SPOTS:
        return 0, 0
    block = ((straight - straight.min(axis=1, keepdims=True)) / NEIGHBOURHOOD).astype(np.intp)
    block = block[0] * (block[1].max() + 1) + block[1]
    angle = np.float32(2 * np.pi) * straight
    phasors = np.vstack([np.cos(angle), np.sin(angle)])
    middle = np.hypot(*(straight - np.median(straight[:, :500], axis=1, keepdims=True)))
    central = 1 - 0.7 * np.bincount(block, middle) / np.bincount(block).clip(1) / middle.max()
    trials, count = [], len(block)
    while count >= FEWEST_SPOTS:
        spots = np.bincount(block[:count])
        sums = np.array([np.bincount(block[:count], part[:count]) for part in phasors]) ** 2
        in_phase = np.minimum(sums[0] + sums[2], sums[1] + sums[3]) - spots
        pairs = spots @ (spots - 1) + FEWEST_SPOTS  # a few pairs prove little
        trials.append((in_phase.sum() / pairs, count, (in_phase * central[: len(spots)]).argmax()))
        count = count * 2 // 3
    best = max(trials)[0]
    _, count, home = next(trial for trial in trials if trial[0] >= best - 0.12 * abs(best))
    members = np.flatnonzero(block[:count] == home)
    if not len(members):
        return 0, 0
    offsets = straight[:, members] - straight[:, members].mean(axis=1, keepdims=True)
    return count, int(members[np.hypot(*offsets).argmin()])


def _grow(straight: Floats, seed: int, reach: float) -> tuple[Floats, NDArray[np.intp]]:
    """The polynomial that moves spots onto whole rows and columns, and some spots that it fits.

    It is fitted outward from the seed, so that it never has to guess by half a pitch.
    """
    distance = np.hypot(*(straight - straight[:, seed, None]))
    order = np.argsort(distance)
    count = max(int(np.sum(distance < 0.7 * NEIGHBOURHOOD)), 6)
    bend: Floats = np.zeros((2, _POWERS.shape[1]))
    phase = np.angle(np.exp(2j * np.pi * straight[:, order[:count]]).sum(axis=1))
    bend[:, 0] = -phase / (2 * np.pi)
    while True:
        chosen = order[: count : 1 + min(count, len(order)) // FITTED_SPOTS]
        points = straight[:, chosen]
        terms = _terms(points / reach)
        for _ in range(2):
            bent = points + bend @ terms
            near = np.abs(bent - np.rint(bent)).max(axis=0) < 1.5 * ON_SITE
            bend = _regress(terms[:, near], (np.rint(bent) - points)[:, near], reach, JITTER)
        if count >= len(order):
            return bend, chosen[near]
        count = count * 8 // 5


def _terms(points: Floats) -> Floats:
    powers = np.ones((len(BENDING), *points.shape), points.dtype)
    for degree in range(1, len(BENDING)):
        powers[degree] = powers[degree - 1] * points
    return np.asarray(powers[_POWERS[0], 0] * powers[_POWERS[1], 1])


def _regress(terms: Floats, shifts: Floats, reach: float, noise: float) -> Floats:
    """Ridge regression: what the spots do not yet show stays straight."""
    terms = terms.astype(np.float64)
    penalty = np.diag((noise / (reach * BENDING[_POWERS.sum(axis=0)])) ** 2)
    return np.linalg.solve(terms @ terms.T + penalty, terms @ shifts.T).T.astype(np.float32)


def _lines(shape: tuple[int, ...], steps: Floats) -> list[NDArray[np.intp]]:
    row, column = np.indices(shape)
    down, along = steps.T
    if abs(down @ along) < 0.25 * min(down @ down, along @ along):
        return [row, column]
    column = column if down @ along > 0 else column[:, ::-1].copy()
    # Staggered rows also line up along the diagonal, and in zigzags across each of the three.
    return [row, column, row + column, row + 2 * column, 2 * row + column, row + column[:, ::-1]]


def _follow(
    grid: Floats,
    lines: list[NDArray[np.intp]],
    site: NDArray[np.intp],
    spots: Floats,
    weight: Floats,
) -> Floats:
    """Move the sites where no polynomial goes, and return how far each spot then lies from its own.

    Whole lines move first, which opens the gaps between blocks, and then neighbourhoods.
    """
    shape = grid.shape[1:]
    pull, mass = np.zeros((2, shape[0] * shape[1]), np.float32), np.zeros(shape, np.float32)
    miss = spots - grid.reshape(2, -1).take(site, axis=1)
    weight = weight * (np.abs(miss).max(axis=0) < 0.4)
    # Of two spots at one site the stronger comes first, and so is written last.
    pull[:, site[::-1]], mass.ravel()[site[::-1]] = miss[:, ::-1], weight[::-1]
    # A line or a neighbourhood with few spots hardly moves, or any spots would seem to fit.
    masses = [np.bincount(line.ravel(), mass.ravel()) + 1e-9 for line in lines]
    masses = [line_mass + 16 / line_mass for line_mass in masses]
    around = cv2.GaussianBlur(mass, (0, 0), 1.5) + 0.2
    for wanted, points in zip(pull.reshape(2, *shape), grid, strict=True):
        left = wanted.copy()
        for line, line_mass in zip(lines, masses, strict=True):
            step = np.bincount(line.ravel(), (mass * left).ravel()) / line_mass
            left -= step.astype(np.float32).take(line)
        points += wanted - left + cv2.GaussianBlur(mass * left, (0, 0), 1.5) / around
    # Where a gap is half a pitch off, two lines can be drawn to the same wells. One gives way.
    for axis, points in enumerate(grid):
        is_crowded = np.diff(points, axis=axis, prepend=-np.inf) < 0.55
        gives_way = mass <= np.roll(mass, 1, axis)
        points[is_crowded & gives_way | np.roll(is_crowded & ~gives_way, -1, axis)] = np.nan
    return np.asarray(np.hypot(*(spots - grid.reshape(2, -1).take(site, axis=1))))
