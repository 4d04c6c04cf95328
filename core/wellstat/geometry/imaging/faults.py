"""Find the wells under fibres, dust, bubbles and glare.

Each test allows for a well's own brightness and its neighbours'. Otherwise wells beside positives
would be dropped more often than others, which would change the leak rate.
"""

import numpy as np

from wellstat.geometry.imaging.neighbourhoods import Neighbourhoods
from wellstat.geometry.imaging.photometry import SMEAR, Light
from wellstat.geometry.imaging.pyramid import Mask
from wellstat.geometry.imaging.robust import quantile, quartile_sd, robust_fit, upper_fit

ROUGH = 3.5  # times the usual roughness
WALL_SPREADS = 6
SHADOW = 0.12  # the share of the wall's light that a bubble takes, at least
SURROUNDED = 0.4  # the share of faulty wells around one that is taken to lie under the same fault


def faulty_wells(light: Light, nearby: Neighbourhoods, among: Mask) -> Mask:
    """`among` are the wells that may set the norm."""
    contrast = np.maximum(light.contrast, 0)
    brightness = np.array([np.ones_like(contrast), contrast, nearby.mean(contrast, 0.8)])
    dim, bright = quantile(contrast[among], 0.2), quantile(contrast[among], 0.99)
    smear = SMEAR * nearby.greatest(contrast)

    # The cap keeps one speck on a blank chip from setting the norm for bright wells.
    typical = quantile(light.roughness, 0.5)
    usual = robust_fit(brightness, light.roughness, among).clip(typical, 2 * typical + smear)
    rough = light.roughness > np.maximum(
        ROUGH * usual, np.maximum(1.5 * smear, 0.5 * SMEAR * bright)
    )

    matters = 0.5 * max(dim, 0.25 * bright) + smear  # enough to pass for part of a well
    scattered = [nearby.total(contrast, reach) for reach in (1, 2.5)]
    terms = np.vstack([brightness[1:], *scattered, nearby.lamp_terms()])
    wall = upper_fit(terms, light.wall, among, nearby.pairs(2))  # a bubble may cover half
    off = light.wall - wall
    matters += 0.3 * np.abs(wall - quantile(wall, 0.5))  # the fit is only linear
    odd_wall = np.abs(off) > np.maximum(WALL_SPREADS * quartile_sd(off[among]), matters)
    # A faint shadow shows only over several wells. A faint glow may be a leak, and is left.
    off = nearby.mean(off, 1.2, ~odd_wall)
    shaded = -off > np.maximum(WALL_SPREADS * quartile_sd(off[among]), SHADOW * np.abs(wall))
    return np.asarray(rough | odd_wall | shaded)


def with_surrounded(faulty: Mask, nearby: Neighbourhoods) -> Mask:
    """A bright well can pass the tests amid dim ones that fail, and must not count alone."""
    if not faulty.any():
        return faulty
    return faulty | (nearby.mean(faulty, 1.5) > SURROUNDED)
