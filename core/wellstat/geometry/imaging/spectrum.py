"""Guess the lattice from the peaks of Welch's averaged power spectrum."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft
from scipy.special import digamma, gammainccinv

from wellstat.geometry.imaging.pyramid import Floats, Frame, Level

# Small tiles are quick and bear distortion. Large ones find a lattice from a few bright wells.
SMALL_TILE, LARGE_TILE, TILES = 192, 512, 9
BAND = 0.115, 0.26  # cycles a pixel that a level answers for: an octave, and some overlap
FEWEST_ROWS = 4
FALSE_PEAK = 2e-5  # the chance that noise makes a peak of one frequency
SAME_FAMILY = 1.2  # peaks within this ratio of frequency give the same pitch
HARMONICS = 1.35, 2.1  # the first lie at √2, √3 and 2 times the lattice's frequency
WIDEST_STRETCH = 4.5
WIDEST_COSINE = 0.66  # the two shortest waves of any lattice meet at 60° to 120°
FAMILIES = 6


class Peaks(NamedTuple):
    waves: Floats  # (peaks, 2): cycles for each pixel of the original, along x and y
    amplitude: Floats
    prominence: Floats  # the log of the power over its surroundings


def spectral_peaks(levels: list[Level], tile: int = SMALL_TILE) -> Peaks:
    found = []
    for level in levels:
        longest = max(level.pixels.shape)
        is_last = level is levels[-1] or longest <= SMALL_TILE
        size = min(tile, max(SMALL_TILE, longest // 64 * 64 + 64))
        found.append(_peaks_of(level, size, FEWEST_ROWS / longest if is_last else BAND[0]))
        if is_last:
            break
    return Peaks(*map(np.concatenate, zip(*found, strict=True)))


def lattice_guesses(peaks: Peaks) -> Iterator[Floats]:
    """Likeliest first. Each is two waves, as rows, whose crests cross at the wells."""
    frequency = np.hypot(*peaks.waves.T)

    def with_fundamental(peak: np.intp, amplitude: Floats) -> list[np.intp]:
        """Where wells nearly touch, a harmonic is stronger than the lattice's own wave."""
        ratio = frequency[peak] / frequency
        lower = amplitude * ((ratio > HARMONICS[0]) & (ratio < HARMONICS[1]))
        return [lower.argmax(), peak] if lower.max() > 0.35 * amplitude[peak] else [peak]

    # Blocks of wells form a lattice too, and may be the stronger: lean toward the finer one.
    score = peaks.amplitude * np.sqrt(frequency)
    for family in range(FAMILIES):
        if not score.any():
            return
        for first in with_fundamental(score.argmax(), peaks.amplitude * (score > 0)):
            wave = peaks.waves[first]
            ratio = np.maximum(frequency / frequency[first], frequency[first] / frequency)
            cosine = np.abs(peaks.waves @ wave) / (frequency * frequency[first])
            across = peaks.amplitude * ((cosine < WIDEST_COSINE) & (ratio < WIDEST_STRETCH))
            seconds = with_fundamental(across.argmax(), across) if across.any() else []
            as_long = across * (ratio < SAME_FAMILY)
            if as_long.max() > 0.6 * peaks.amplitude[first]:  # most lattices are not stretched
                seconds.insert(0, as_long.argmax())
            for second in dict.fromkeys(seconds):
                yield _reduced(wave, peaks.waves[second])
            if family == 0:  # the other wave may be lost in noise, or among many grains
                normal = wave[::-1] * [-1, 1]
                yield np.array([wave, 0.5 * wave + np.sqrt(0.75) * normal])
                yield np.array([wave, normal])
            score[ratio < SAME_FAMILY] = 0


def _reduced(first: Floats, second: Floats) -> Floats:
    """The shortest two waves of the same lattice, by Lagrange's reduction."""
    while True:
        second = second - np.rint(first @ second / (first @ first)) * first
        if second @ second >= first @ first:
            return np.array([first, second])
        first, second = second, first


def _peaks_of(level: Level, size: int, lowest: float) -> Peaks:
    power, tiles = _mean_power(level.pixels, size)
    log_power = np.log(power + 1e-9 * power.max() + 1e-30)
    prominence = log_power - cv2.blur(log_power, (15, 15))
    is_peak = log_power == cv2.dilate(log_power, np.ones((5, 5), np.uint8))
    # The mean power of noise follows a gamma law.
    excess = prominence - np.log(gammainccinv(tiles, FALSE_PEAK)) + digamma(tiles)
    is_peak &= excess > 0
    row, column = np.nonzero(is_peak[1:-1, 1:-1])
    row, column = row + 1, column + 1
    top = log_power[row, column]
    x = column + vertex(log_power[row, column - 1], top, log_power[row, column + 1])
    y = row + vertex(log_power[row - 1, column], top, log_power[row + 1, column])
    waves = np.c_[x, y] / size - 0.5
    frequency = np.hypot(*waves.T)
    kept = (frequency > lowest) & (frequency < BAND[1])
    # Distortion spreads a peak over its neighbours, and binning has damped it.
    amplitude = np.sqrt(cv2.blur(power, (3, 3))[row, column]) / np.sinc(waves).prod(axis=1)
    amplitude *= np.minimum(excess[row, column] + 0.2, 1)  # one that barely stands out may be noise
    return Peaks(waves[kept] / level.step, amplitude[kept], prominence[row, column][kept])


def _taper(length: int) -> Floats:
    """Flatter than Hann's window, so that more of a sparse chip's wells count."""
    return np.minimum(2 * np.hanning(length), 1).astype(np.float32)


def vertex(before: Floats, top: Floats, after: Floats) -> Floats:
    """How far from the middle one a parabola through three values peaks."""
    return np.asarray(0.5 * (after - before) / np.maximum(2 * top - before - after, 1e-20))


def _mean_power(pixels: Frame, size: int) -> tuple[Floats, int]:
    """Over tiles that lean toward the busiest, since the chip may fill little of the frame."""
    height, width = (min(side, size) for side in pixels.shape)
    starts = (
        np.linspace(0, side - min(side, size), int(np.ceil(side / size - 0.1)) or 1).astype(int)
        for side in pixels.shape
    )
    tiles = [pixels[top : top + height, left : left + width] for top, left in product(*starts)]
    if len(tiles) > TILES:
        tiles.sort(key=lambda tile: -cv2.norm(tile[:-3:4, :-3], tile[3::4, 3:], cv2.NORM_L1))
        ranks = np.arange(TILES) + np.geomspace(1, len(tiles) - TILES + 1, TILES).astype(int) - 1
        tiles = [tiles[rank] for rank in ranks]
    stack = np.array(tiles, np.float32)
    # A square root keeps dust and captions from drowning the wells.
    stack -= np.median(stack[:, ::8, ::8], axis=(1, 2), keepdims=True)
    stack = np.copysign(np.sqrt(np.abs(stack)), stack)
    stack -= stack.mean(axis=(1, 2), keepdims=True)
    window = np.outer(_taper(height), _taper(width))
    stack *= window / window.sum()
    half = (np.abs(fft.rfft2(stack, (size, size))) ** 2).mean(axis=0)
    mirrored = np.roll(half[::-1, -2:0:-1], 1, axis=0)
    return fft.fftshift(np.hstack([half, mirrored])), len(tiles)
