"""Try guesses at the lattice until one gives wells, and refuse a picture where none does."""

import numpy as np
from scipy.spatial import KDTree

from wellstat.geometry.imaging import outline
from wellstat.geometry.imaging.array import Wells, inside_picture, refuse_lookalikes
from wellstat.geometry.imaging.filling import filling_of
from wellstat.geometry.imaging.neighbourhoods import Neighbourhoods
from wellstat.geometry.imaging.photometry import Light, Stencil, measure, stencil_of, subsample
from wellstat.geometry.imaging.pyramid import Floats, Level, Mask
from wellstat.geometry.imaging.robust import quantile
from wellstat.geometry.imaging.sites import FEWEST_SPOTS, Sites, fit_sites
from wellstat.geometry.imaging.spectrum import LARGE_TILE, Peaks, lattice_guesses, spectral_peaks
from wellstat.geometry.imaging.spots import Spots, cell_of, find_spots, holes_among
from wellstat.schema import InputError
from wellstat.work import UNWATCHED, Work

# The shares of the wells that may lie off one lattice: for it to be taken at once, and at all.
FEW_STRAYS, MOST_STRAYS = 0.008, 0.06
DIM = 0.15  # of the brightest wells; dimmer ones are found better by their sites than as spots
# A typical well's roughness beyond noise, over its contrast. Real bright wells reach 0.08, dim
# ones in a poor JPEG 0.16, and letters on a grid start at 0.2.
MISFIT_OF_POSITIVES, MISFIT_OF_NEGATIVES = 0.1, 0.22
# With unseen negatives: how many positives outline a sparse chip to within about 5% of its wells,
# and how many specks of dust may lie outside it.
FEWEST_POSITIVES, SPECKS = 70, 6
TOUCHING = 1.25  # pitches
NO_ARRAY = (
    f"No array of wells was found in the picture. It needs at least {FEWEST_SPOTS} bright wells on "
    "a darker ground (not bright field, and not inverted), 5 pixels or more apart, and seen from "
    "straight above. If the negative wells do not show, all the wells must lie on one lattice."
)


def find_wells(levels: list[Level], peaks: Peaks, work: Work) -> Wells:
    guesses = (
        waves
        for closer in (False, True)
        for waves in lattice_guesses(spectral_peaks(levels, LARGE_TILE) if closer else peaks)
    )
    for tried, waves in enumerate(guesses):
        # The first guess is nearly always right, so it gets most of the progress.
        if wells := _try_guess(levels, waves, work.part(1 - 0.1**tried, 1 - 0.1 ** (tried + 1))):
            refuse_lookalikes(levels, wells)
            return wells
    raise InputError(NO_ARRAY)


def _try_guess(levels: list[Level], waves: Floats, work: Work) -> Wells | None:
    """The sites of one lattice if it holds the spots, and otherwise the spots themselves."""
    cell = cell_of(waves)
    spots = find_spots(levels, cell, work.part(0, 0.3))
    sites = fit_sites(spots, waves)
    work.report(0.5)
    wells = _at_sites(levels, cell, sites, work.part(0.5, 0.9)) if sites else None
    strays = _stray_share(levels, wells, spots, sites.on_site) if wells and sites else 1
    if wells is None or strays > MOST_STRAYS:
        return _at_spots(levels, cell, work.part(0.9, 1))
    if not wells.filling.negatives_show:
        _refuse_unknown_outline(levels, wells, spots)
        return wells
    dim, bright = (quantile(wells.light.contrast, share) for share in (0.2, 0.99))
    if strays < FEW_STRAYS or dim < DIM * bright:
        return wells
    packed = _at_spots(levels, cell, work.part(0.9, 1))
    fewest = (1 - 3 * strays) * np.count_nonzero(~wells.filling.unfilled)
    return packed if packed and packed.points.shape[1] > fewest else wells


def _at_sites(levels: list[Level], cell: Floats, sites: Sites, work: Work) -> Wells | None:
    in_picture = inside_picture(levels, cell, sites.points)
    points = sites.points.reshape(2, -1).compress(in_picture.ravel(), axis=1)
    stencil = stencil_of(levels, cell, sites.bright, sites.waves)
    if stencil is None or points.shape[1] < FEWEST_SPOTS:
        return None
    light, lit = measure(levels, stencil, points, work), np.zeros_like(in_picture)
    lit[in_picture] = outline.well_like(light, light, slack=4)
    return _wells(points, cell, stencil, light, outline.on_chip(sites, in_picture, lit)[in_picture])


def _refuse_unknown_outline(levels: list[Level], wells: Wells, spots: Spots) -> None:
    """Unseen negatives are counted from the positives, which must lie all over the chip."""
    lit, pitch = wells.light.lit(), np.linalg.eigvalsh(wells.cell)[1]
    tree = KDTree(wells.points.T, balanced_tree=False, compact_nodes=False)
    on_chip = tree.query(spots.points[:, : 2 * lit.sum()].T)[0] < pitch
    outside = _stray_share(levels, wells, spots, on_chip) * lit.sum()
    if outside > SPECKS + 0.01 * lit.sum() or (lit.sum() < FEWEST_POSITIVES and lit.mean() < 0.2):
        raise InputError(
            "The negative wells do not show, and the positive ones are too few or too uneven to "
            "tell where the chip ends, so its wells cannot be counted. Crop the picture to one "
            "chip, or expose it until the negatives show."
        )


def _stray_share(levels: list[Level], wells: Wells, spots: Spots, on_site: Mask) -> float:
    """The spots off the lattice that look like its wells, for each lit well on it."""
    lit = wells.light.lit()
    count = 2 * np.count_nonzero(lit)
    off = spots.points[:, :count].compress(~on_site[:count], axis=1)
    off = off.compress(inside_picture(levels, wells.cell, off), axis=1)
    if not off.size:
        return 0
    light = measure(levels, wells.stencil, subsample(off), UNWATCHED)
    dimmest = max(0.7 * quantile(wells.light.contrast[lit], 0.1), 2 * wells.light.least)
    alike = outline.well_like(light, wells.light, slack=1.7) & (light.contrast > dimmest)
    return float(alike.mean() * off.shape[1] / lit.sum())


def _at_spots(levels: list[Level], cell: Floats, work: Work) -> Wells | None:
    """For grains and uneven blocks. Every well must show, since nothing says where others lie."""
    if cell[0, 1] or cell[0, 0] != cell[1, 1]:
        return None  # only a fitted lattice can vouch for a stretched guess
    points = find_spots(levels, cell, work.part(0, 0.5), sharp=True).points
    points = points.compress(inside_picture(levels, cell, points), axis=1)
    if points.shape[1] < FEWEST_SPOTS:
        return None
    stencil = stencil_of(levels, cell, points[:, : points.shape[1] // 10], None)
    if stencil is None:
        return None
    points = np.hstack([points, holes_among(points, cell)], dtype=np.float32)
    points = points.take(np.argsort(points[1]), axis=1)  # neighbours then share the cache
    light = measure(levels, stencil, points, work.part(0.5, 1))
    kept = light.lit()
    if kept.sum() < FEWEST_SPOTS or quantile(light.contrast[kept], 0.1) < 1.3 * light.least:
        return None  # the dimmest wells are near the noise, so some are lost in it
    # Bright droplets outshine the wall of a dim one that they touch, but its middle is as bright.
    nearby, middle = Neighbourhoods(points, cell), light.contrast + light.wall
    dim = kept & (light.contrast <= quantile(light.contrast[kept], 0.5))
    half_lit = nearby.mean(middle - 0.5 * light.contrast, 2, dim)
    outshone = nearby.greatest(light.contrast * kept) > 2 * quantile(light.contrast[dim], 0.5)
    kept |= outshone & (middle > half_lit) & (nearby.mean(kept, 1.5) > 0.5)
    pitches = points[:, kept].T / cell[0, 0]
    distances = np.asarray(KDTree(pitches, balanced_tree=False).query(pitches, range(2, 8))[0])
    contacts = np.count_nonzero(distances < TOUCHING, axis=1)
    kept[kept] = contacts >= 2  # the others are specks
    wells = _wells(points, cell, stencil, light, kept)
    if wells is None or not wells.filling.negatives_show:
        return None
    if quantile(wells.nearby.mean(wells.filling.unfilled, 4), 0.5) > 0.02:
        return None  # spots that seem unfilled all over the chip are negatives, poorly measured
    # With one level of wells, the holes among them could be the negatives.
    full, enough = quantile(contacts, 0.85), 0.78 if wells.filling.has_positives else 0.87
    is_packed = full >= 4 and contacts.mean() > enough * full
    # A wrong pitch would have lost some of the wells, and a texture's spots lie unevenly.
    usual = quantile(distances[:, 1], 0.5)
    is_even = abs(usual - 1) < 0.18 and quantile(distances[:, 0], 0.1) > 0.8 * usual
    return wells if is_packed and is_even else None


def _wells(
    points: Floats, cell: Floats, stencil: Stencil, light: Light, kept: Mask
) -> Wells | None:
    """None unless they are of one shape: letters and textures can lie on a lattice too."""
    light = Light(light.contrast[kept], light.wall[kept], light.roughness[kept], light.least)
    lit, stand_out = light.lit(), light.contrast > 2 * light.least
    if lit.sum() < max(FEWEST_SPOTS, 0.7 * stand_out.sum()):
        return None
    points = points.compress(kept, axis=1)
    nearby = Neighbourhoods(points, cell)
    filling = filling_of(light, nearby)
    misfit = max(quantile(light.roughness, 0.5), quantile(light.roughness[lit], 0.5))
    most = MISFIT_OF_NEGATIVES if filling.negatives_show else MISFIT_OF_POSITIVES
    if misfit > 1.5 * stencil.noise + most * quantile(light.contrast[lit], 0.5):
        return None
    return Wells(points, cell, stencil, light, nearby, filling)
