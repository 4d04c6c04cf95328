"""Find the bright spots of a well's size, as maxima of the Laplacian of a Gaussian."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from wellstat.geometry.imaging.pyramid import Floats, Frame, Level, coarsest
from wellstat.geometry.imaging.robust import quantile
from wellstat.geometry.imaging.spectrum import vertex
from wellstat.work import Work

PITCH, SHARP_PITCH = 5.5, 9  # pixels, to which the picture is resampled
BLUR, SHARP_BLUR = 0.23, 0.08  # pitches; with the first, a well has one maximum
TILE = 1024
ROUND = 0.14  # the least determinant of the Hessian over its squared trace; a fibre has 0
ISOTROPIC = 1.15  # waves within this ratio are as long as each other


class Spots(NamedTuple):
    points: Floats  # (2, spots): x and y, the strongest first
    strength: Floats


def cell_of(waves: Floats) -> Floats:
    """The symmetric matrix that stretches a lattice of unit pitch to the picture's pixels."""
    steps = np.linalg.inv(waves)
    lengths = np.hypot(*steps)
    if lengths.max() < ISOTROPIC * lengths.min():
        # The two waves may be of different grains of a crystal, so their angle says little.
        hexagonal_sine = np.sqrt(0.75)
        rows_apart = 1 / np.hypot(*waves.T).mean()
        return np.asarray(np.eye(2) * min(lengths.mean(), rows_apart / hexagonal_sine))
    turn, stretch, _ = np.linalg.svd(steps @ np.linalg.inv(steps / lengths))
    return np.asarray(turn * stretch @ turn.T)


def find_spots(levels: list[Level], cell: Floats, work: Work, sharp: bool = False) -> Spots:
    """`sharp` is slower, and also finds a dim well that touches bright ones."""
    pitch = SHARP_PITCH if sharp else PITCH
    narrowest, widest = np.linalg.eigvalsh(cell)
    level = coarsest(levels, narrowest / pitch)
    warp = np.linalg.inv(cell) * pitch * level.step
    margin = int(2 * widest / level.step)

    def in_tile(corner: tuple[int, ...]) -> Floats:
        start = np.array(corner)[:, None]
        left, top = (max(side - margin, 0) for side in corner)
        tile = level.pixels[top : corner[1] + TILE + margin, left : corner[0] + TILE + margin]
        points, strength = _maxima(tile, warp, sharp)
        points += [[left], [top]]
        end = np.minimum(start + TILE, np.array(level.pixels.shape)[::-1, None] - 1)
        own = ((points >= start) & (points < end)).all(axis=0)
        return np.vstack([level.to_original(points), strength], dtype=np.float32)[:, own]

    corners = list(product(*(range(0, side, TILE) for side in level.pixels.shape[::-1])))
    found = np.hstack(work.map(in_tile, corners))
    found = found.take(np.argsort(-found[2]), axis=1)
    return Spots(found[:2], found[2])


def holes_among(points: Floats, cell: Floats) -> Floats:
    """The places among packed wells that have room for one more, which may be too dim to find."""
    fine = (np.linalg.solve(cell, points) * PITCH).astype(np.intp)
    origin = fine.min(axis=1, keepdims=True)
    empty = np.ones(np.ptp(fine, axis=1)[::-1] + 1, np.uint8)
    empty[*(fine - origin)[::-1]] = 0
    room = cv2.distanceTransform(empty, cv2.DIST_L2, 5)
    centred = cv2.GaussianBlur(room, (5, 5), 1)
    is_hole = (centred == cv2.dilate(centred, np.ones((5, 5)))) & (np.abs(room / PITCH - 1) < 0.25)
    return np.asarray(cell @ (np.array(np.nonzero(is_hole))[::-1] + origin + 0.5) / PITCH)


def _maxima(tile: Frame, warp: Floats, sharp: bool) -> tuple[Floats, Floats]:
    height, width = tile.shape
    corners = warp @ [[0, width, 0, width], [0, 0, height, height]]
    origin = corners.min(axis=1, keepdims=True) - 2
    columns, rows = (np.ptp(corners, axis=1) + 5).astype(int).tolist()
    even = cv2.warpAffine(
        tile.astype(np.float32),
        np.hstack([warp, -origin]),
        (columns, rows),
        borderMode=cv2.BORDER_REPLICATE,
    )
    response = strength = _curvature(even, BLUR * (SHARP_PITCH if sharp else PITCH))
    floor = 1e-5 * float(np.abs(even[::8, ::8]).max())  # rounding error, where the picture is flat
    if sharp:  # little more than the sign of the curvature, which dim and bright wells share
        fine = _curvature(even, SHARP_BLUR * SHARP_PITCH)
        limit = 0.4 * quantile(np.abs(fine.ravel()[::7]), 0.5) + 30 * floor
        response = cv2.GaussianBlur(fine.clip(-limit, limit), (0, 0), 0.19 * SHARP_PITCH)
    apart = np.ones((7, 7) if sharp else (5, 5), np.uint8)
    is_top = (response == cv2.dilate(response, apart)) & (response > floor)
    is_top[[0, -1]] = is_top[:, [0, -1]] = False
    at, flat = np.flatnonzero(is_top), response.ravel()
    top, left, right, above, below = (flat[at + step] for step in (0, -1, 1, -columns, columns))
    xx, yy = left + right - 2 * top, above + below - 2 * top
    xy = flat[at + columns + 1] + flat[at - columns - 1]
    xy = (xy - flat[at + columns - 1] - flat[at - columns + 1]) / 4
    is_round = xx * yy - xy**2 > ROUND * (xx + yy) ** 2
    y, x = np.divmod(at, columns)
    points = np.array([x + vertex(left, top, right), y + vertex(above, top, below)])
    return np.linalg.inv(warp) @ (points[:, is_round] + origin), strength.ravel()[at[is_round]]


def _curvature(pixels: Floats, blur: float) -> Floats:
    return cv2.Laplacian(cv2.GaussianBlur(pixels, (0, 0), blur), -1, scale=-1)
