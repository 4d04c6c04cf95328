"""Tell which sites are on the chip. A dark one may be off it, or be an unseen negative."""

from itertools import combinations

import cv2
import numpy as np
from scipy import fft

from wellstat.geometry.imaging.photometry import Light
from wellstat.geometry.imaging.pyramid import Floats, Mask
from wellstat.geometry.imaging.robust import quantile
from wellstat.geometry.imaging.sites import Sites

EXPECTED = 15  # lit wells; a line or a disc that should hold this many and holds none is no chance
ROUND_CHIP = 0.17  # a rectangle this much larger than the hull may be around a disc (4/π - 1)


def well_like(light: Light, wells: Light, slack: float) -> Mask:
    """Those about as bright as the lit `wells`, and at most `slack` times as rough."""
    lit = wells.lit()
    if not lit.any():
        return np.zeros(len(light.contrast), bool)
    contrast, roughness = wells.contrast[lit], wells.roughness[lit]
    smooth = light.roughness <= slack * quantile(roughness / contrast, 0.6) * light.contrast
    shows = light._replace(least=wells.least).lit()
    return shows & smooth & (light.contrast < 2 * quantile(contrast, 0.99))


def on_chip(sites: Sites, in_picture: Mask, lit: Mask) -> Mask:
    """The sites within the hull of the lit wells, less the lines and holes that have none."""
    lit = _without_strays(sites, lit, in_picture)
    if not lit.any() or _skips_sites(lit):
        return np.zeros_like(lit)
    chip = _hull(sites, lit, in_picture)
    share = min(lit.sum() / chip.sum(), 0.9)
    gaps = np.zeros_like(chip)
    for line in sites.lines:
        expected = share * np.bincount(line.ravel(), chip.ravel())
        found = np.bincount(line[lit], minlength=len(expected))
        in_gap = np.zeros(len(found))
        for run in (np.ones(width) for width in (1, 2, 3)):  # of lines
            due, seen = np.convolve(expected, run), np.convolve(found, run)
            in_gap += np.convolve((due > EXPECTED) & (seen < 0.07 * due), run, "valid")
        gaps |= (in_gap > 0)[line]
    # Leaks and uneven loading make empty stretches likelier than chance alone would.
    radius = np.sqrt(2 * EXPECTED / -np.log1p(-share) / np.pi)
    centres = chip & (_distance_to(lit) > radius)
    return np.asarray(chip & ~gaps & (_distance_to(centres) > radius))


def _without_strays(sites: Sites, lit: Mask, in_picture: Mask) -> Mask:
    """Less the specks and letters off the chip, which would stretch its hull."""
    if not lit.any():
        return lit
    side = int(np.sqrt(4 * EXPECTED * in_picture.sum() / lit.sum())) | 1
    around = cv2.blur(lit.astype(np.float32), (side, side), borderType=cv2.BORDER_CONSTANT)
    lit = lit & (around > 0.12 * quantile(around[lit], 0.5))  # a corner has a quarter as many
    hull = _hull(sites, lit, in_picture)
    for line in sites.lines[:4]:
        expected = np.bincount(line.ravel(), hull.ravel()) * lit.sum() / hull.sum()
        # From each side, cut off the lines that together hold far too few (Page's CUSUM).
        lack = 0.3 * expected - np.bincount(line[lit], minlength=len(expected))
        before, after = lack.cumsum(), lack[::-1].cumsum()
        first = before.argmax() + 1 if before.max() > 2 else 0
        last = len(lack) - (after.argmax() + 1 if after.max() > 2 else 0)
        lit = lit & (line >= first) & (line < last)
    return np.asarray(lit)


def _skips_sites(lit: Mask) -> bool:
    """Whether the wells keep to a coarser lattice, so that this one is only its harmonic."""
    row, column = (max(int(np.median(each)) - 48, 0) for each in np.nonzero(lit))
    part = lit[row : row + 96, column : column + 96].astype(np.float32)
    waves = np.abs(fft.rfft2(part - part.mean(), (192, 192)))
    waves[np.abs(fft.fftfreq(192)) < 0.1, :19] = 0  # slower ones are the chip's outline and blocks
    return bool(part.sum() >= EXPECTED and waves.max() > 0.8 * part.sum())


def _hull(sites: Sites, lit: Mask, in_picture: Mask) -> Mask:
    """The chip's outline, which lies some way beyond the hull of its lit wells if they are few."""
    rows, count = np.flatnonzero(lit.any(axis=1)), np.count_nonzero(lit)
    ends = lit[rows].argmax(axis=1), lit.shape[1] - 1 - lit[rows, ::-1].argmax(axis=1)
    corners = cv2.convexHull(np.c_[np.tile(rows, 2), np.concatenate(ends)].astype(np.int32))[:, 0]
    hull = _within(corners.astype(np.float64), lit.shape) & in_picture | lit
    share = count / hull.sum()
    if share > 0.5:
        return hull
    bands = []
    for line in sites.lines:
        first, last = line[lit].min(), line[lit].max()
        beyond = 1 / np.expm1(min(count / (last - first + 1), 20))  # empty lines, on average
        bands.append((line > first - beyond - 0.5) & (line < last + beyond + 0.5))
    rectangle = min((a & b & in_picture for a, b in combinations(bands, 2)), key=np.count_nonzero)
    # The hull of n random points in a rectangle leaves out room for 8/3 ln n more (Rényi, Sulanke).
    if share * (rectangle.sum() - hull.sum()) < min(5 * np.log(count), ROUND_CHIP * count):
        return np.asarray(rectangle)
    # In any shape, it leaves out room for as many as it has corners (Efron; Ripley and Rasson).
    growth, centre = np.sqrt((count + 1) / (count + 1 - len(corners))), corners.mean(axis=0)
    return np.asarray(_within(centre + growth * (corners - centre), lit.shape) & rectangle | lit)


def _within(corners: Floats, shape: tuple[int, ...]) -> Mask:
    """The sites in a convex polygon, with those on its edge."""
    rows, columns = np.arange(shape[0])[:, None], np.arange(shape[1])
    edges = np.roll(corners, -1, axis=0) - corners
    with np.errstate(divide="ignore", invalid="ignore"):
        along = (rows - corners[:, 0]) / edges[:, 0]
        crossing, crosses = corners[:, 1] + along * edges[:, 1], np.abs(along - 0.5) < 0.501
    first = np.where(crosses, crossing, np.inf).min(axis=1, keepdims=True)
    last = np.where(crosses, crossing, -np.inf).max(axis=1, keepdims=True)
    return np.asarray((columns > first - 0.1) & (columns < last + 0.1))


def _distance_to(sites: Mask) -> Floats:
    return np.asarray(cv2.distanceTransform((~sites).view(np.uint8), cv2.DIST_L2, 5), np.float32)
