"""A small JPEG of the picture, stretched so that a person sees the dim wells of every channel."""

from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from wellstat.chip import Picture
from wellstat.geometry.imaging.pyramid import Floats, Frame, Level, coarsest
from wellstat.geometry.imaging.robust import quantile

LONGEST_SIDE = 1000
MAX_BYTES = 120_000
QUALITIES = 50, 30, 15, 5
NARROWEST = 12  # contrasts that barely show, or an empty channel would be stretched into snow


class Layer(NamedTuple):
    levels: list[Level]
    shift: Floats  # x and y: how far its wells lie from where they are drawn
    least: float  # the contrast of a well that barely shows


def backdrop(layers: list[Layer]) -> Picture:
    """The brightest of the layers, at each pixel."""
    height, width = layers[0].levels[0].pixels.shape
    longest = max(height, width)
    step = coarsest(layers[0].levels, longest / (0.7 * LONGEST_SIDE)).step
    scale = min(1 / step, LONGEST_SIDE / longest)
    size = max(int(width * scale), 1), max(int(height * scale), 1)

    def stretched(layer: Layer) -> Frame:
        level = coarsest(layer.levels, step)
        corner = level.from_original(layer.shift + 0.5 / scale - 0.5)
        pixels: Floats = cv2.warpAffine(
            level.pixels.astype(np.float32),
            np.c_[np.eye(2) / (scale * step), corner],
            size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        low, high = (quantile(pixels.ravel()[::7], share) for share in (0.005, 0.998))
        pixels -= low  # in place, since fresh memory costs more than this arithmetic
        np.sqrt(pixels.clip(0, out=pixels), out=pixels)
        span = max(high - low, NARROWEST * layer.least, 1e-9)
        return cv2.convertScaleAbs(pixels, alpha=255 / np.sqrt(span))

    grey = reduce(np.maximum, map(stretched, layers))
    for quality in QUALITIES:
        jpeg = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
        if len(jpeg) <= MAX_BYTES:
            break
    return Picture(jpeg, scale)
