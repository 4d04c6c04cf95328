"""Measure each well against the wall around it."""

from typing import NamedTuple

import numpy as np

from wellstat.geometry.imaging.pyramid import Floats, Frame, Level, Mask, coarsest
from wellstat.geometry.imaging.robust import quantile, quartile_sd
from wellstat.jit import kernel
from wellstat.work import Work

# A well is sampled on rings: their radii in pitches, and their points. The last is the wall.
RINGS = (0, 1), (0.13, 6), (0.26, 12), (0.37, 12), (0.5, 18)
MIDDLE, WALL = slice(7), slice(-18, None)
PIXELS_A_PITCH = 7  # at least, so that the samples see different pixels
CORE = 0.72  # the part of a well that is at least this share as bright as its middle
SHOWS = 2  # a well shows if its contrast is this many times the roughness
SMEAR = 0.06  # the share of a well's light that blur and coarse pixels may put out of place
MODEL_WELLS = 400
BATCH = 4096
JOINED = 0.65  # of a well's height: any more on its wall, and it is part of something larger
_RADII = np.array([radius for radius, count in RINGS for _ in range(count)])
_ANGLES = np.concatenate([2 * np.pi * (np.arange(count) + r) / count for r, count in RINGS])
_OUTWARD = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


class Stencil(NamedTuple):
    """Where a well is sampled, and what a bright one shows there."""

    offsets: Floats  # (2, samples), in the original's pixels
    step: int  # of the level to sample
    shape: Floats  # from 0 on the wall to 1 in the middle
    noise: float  # of that level's pixels


class Light(NamedTuple):
    """A value for each well, in the picture's own grey levels."""

    contrast: Floats  # its middle, less its wall
    wall: Floats
    roughness: Floats  # the root mean square of what a well's usual shape leaves unexplained
    least: float  # the contrast that a well needs, to be told from a dark site

    def lit(self) -> Mask:
        return np.asarray(self.contrast > np.maximum(SHOWS * self.roughness, self.least))

    @staticmethod
    def summed(planes: list["Light"]) -> "Light":
        return Light(*(np.sum(values, axis=0) for values in zip(*planes, strict=True)))


def stencil_of(
    levels: list[Level], cell: Floats, points: Floats, waves: Floats | None
) -> Stencil | None:
    """Learn the shape of the bright wells at `points`. None if they are not apart."""
    reach = np.ones(len(_RADII))
    if waves is not None:  # stretch the rings to the lattice's cell, which a well may nearly fill
        steps = np.linalg.solve(cell, np.linalg.inv(waves)) @ [[1, 0, 1, 1], [0, 1, 1, -1]]
        reach = 1 / np.abs(_OUTWARD.T @ steps / (steps**2).sum(axis=0)).max(axis=1)
    offsets = cell @ (_OUTWARD * _RADII * reach)
    level = coarsest(levels, np.linalg.eigvalsh(cell)[0] / PIXELS_A_PITCH)
    points = subsample(points)
    samples = _sample(level, points, offsets)
    samples -= _midmean(samples[:, WALL])[:, None]
    samples /= np.maximum(samples[:, MIDDLE].mean(axis=1, keepdims=True), 1e-9)
    shape = _midmean(samples.T)
    if np.median(np.sort(samples[:, WALL], axis=1)[:, -2]) > JOINED or shape[MIDDLE].max() <= 0:
        return None
    # The finest diagonal wavelet (Donoho and Johnstone), taken on the walls.
    walls = points + offsets[:, WALL].take(np.arange(points.shape[1]), axis=1, mode="wrap")
    pixels = level.to_original(np.rint(level.from_original(walls)))
    square = _sample(level, pixels, level.step * np.array([[0, 1, 0, 1], [0, 0, 1, 1]]))
    noise = quartile_sd(square @ np.array([0.5, -0.5, -0.5, 0.5]))
    return Stencil(offsets, level.step, shape / shape[: WALL.start].max(), noise)


def measure(levels: list[Level], stencil: Stencil, points: Floats, work: Work) -> Light:
    shape, inner = stencil.shape, stencil.shape[: WALL.start]
    core = np.flatnonzero(inner >= min(CORE, inner.max()))
    # A well may also lie a little off its site, or on a slope of light.
    slope = np.gradient([shape[np.equal(_RADII, radius)].mean() for radius, _ in RINGS])
    edges = np.repeat(slope, [count for _, count in RINGS]) * _OUTWARD
    usual = np.c_[np.ones(len(shape)), shape, edges.T][: WALL.start]
    usual = np.linalg.qr(usual)[0].astype(np.float32)

    level = coarsest(levels, stencil.step)

    def batch(start: int) -> Floats:
        samples = _sample(level, points[:, start : start + BATCH], stencil.offsets)
        wall = _midmean(samples[:, WALL])
        samples = samples[:, : WALL.start] - wall[:, None]  # the wall has the neighbours' light too
        explained = samples @ usual
        left = np.einsum("ij,ij->i", samples, samples) - np.einsum("ij,ij->i", explained, explained)
        roughness = np.sqrt(np.maximum(left, 0) / len(inner))
        return np.array([_midmean(samples.take(core, axis=1)), wall, roughness])

    contrast, wall, roughness = np.hstack(work.map(batch, range(0, points.shape[1], BATCH)))
    lit = contrast[contrast > SHOWS * roughness]
    # For pictures with no noise, such as those whose background is clipped.
    floor = 0.04 * quantile(lit, 0.5) if len(lit) else np.inf
    return Light(contrast, wall, roughness, max(SHOWS * quantile(roughness, 0.4), floor))


def subsample(points: Floats) -> Floats:
    """Enough points to average over, spread over the whole picture."""
    count = points.shape[1]
    return points[:, np.random.default_rng(0).choice(count, min(count, MODEL_WELLS), False)]


def _sample(level: Level, points: Floats, offsets: Floats) -> Floats:
    return _bilinear(
        level.pixels,
        np.ascontiguousarray(level.from_original(points), np.float32),
        np.ascontiguousarray(offsets / level.step, np.float32),
    )


def _midmean(samples: Floats) -> Floats:
    """The mean of each row's middle half, which a speck of dust does not move."""
    count = samples.shape[1]
    middle = np.zeros(count, np.float32)
    middle[count // 4 : count - count // 4] = 1
    return np.asarray(np.sort(samples, axis=1) @ (middle / middle.sum()))


@kernel
def _bilinear(pixels: Frame, points: Floats, offsets: Floats) -> Floats:
    """Beyond the picture, its edge goes on."""
    (height, width), flat, count = pixels.shape, pixels.ravel(), offsets.shape[1]
    samples = np.empty((points.shape[1], count), np.float32)
    across, down = np.empty(count, np.float32), np.empty(count, np.float32)
    corner = np.empty(count, np.uint32)  # unsigned, so that numba need not check for a negative one
    zero, last_x, last_y = np.float32(0), np.float32(width - 1), np.float32(height - 1)
    for well in range(points.shape[1]):
        for k in range(count):  # apart from the look-ups, this loop compiles to vector instructions
            x = min(max(points[0, well] + offsets[0, k], zero), last_x)
            y = min(max(points[1, well] + offsets[1, k], zero), last_y)
            left, top = min(np.int32(x), width - 2), min(np.int32(y), height - 2)
            across[k], down[k], corner[k] = x - left, y - top, top * width + left
        for k in range(count):
            above, below = corner[k], np.uint32(corner[k] + width)
            a, b = np.float32(flat[above]), np.float32(flat[np.uint32(above + 1)])
            c, d = np.float32(flat[below]), np.float32(flat[np.uint32(below + 1)])
            upper, lower = a + (b - a) * across[k], c + (d - c) * across[k]
            samples[well, k] = upper + (lower - upper) * down[k]
    return samples
