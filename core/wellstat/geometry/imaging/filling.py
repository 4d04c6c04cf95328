"""Tell unfilled wells from negative ones, which are as dark in some pictures."""

from typing import NamedTuple

import numpy as np

from wellstat.geometry.imaging.neighbourhoods import Neighbourhoods
from wellstat.geometry.imaging.photometry import Light
from wellstat.geometry.imaging.pyramid import Floats, Mask
from wellstat.geometry.imaging.robust import median_sd, otsu_threshold, quantile, robust_fit

FEW = 3  # wells; fewer that differ from the rest may be specks
# Dark wells are negative if they are over this share, beside two levels of lit wells or one.
MOST_UNFILLED, MOST_IN_A_BLANK = 0.3, 0.08
# Under this share they are kept as wells, and the calling then doubts every call.
FEW_DARK = 0.002
FAINT = 0.65  # of a negative's contrast, below which a well is half filled or shaded
# Of wells that vary by 2% or more, under 6% lie within 2% of the brightest, unless clipped.
CEILING, CLIPPED = 0.02, 0.1


class Filling(NamedTuple):
    """What one channel shows."""

    unfilled: Mask
    unclear: Mask  # unfilled if the chip is blank, and negative if it is nearly saturated
    negatives_show: bool
    has_positives: bool  # brighter than the dimmest level that shows

    def has_one_level(self) -> bool:
        return self.negatives_show and not self.has_positives


def filling_of(light: Light, nearby: Neighbourhoods) -> Filling:
    contrast, lit, dark = light.contrast, light.lit(), light.contrast < light.least
    level, none = contrast / nearby.mean(contrast, 8, lit), np.zeros_like(dark)
    negative = lit & (level <= otsu_threshold(level[lit]))
    positives = int(np.count_nonzero(lit & ~negative))
    dark_share = quantile(nearby.mean(dark, 4), 0.5)  # which a few unfilled stretches do not move
    if dark_share > (MOST_UNFILLED if positives >= FEW else MOST_IN_A_BLANK):
        return Filling(none, none, False, positives >= FEW)
    logs = np.log(np.maximum(contrast, light.least))
    usual = np.exp(np.minimum(robust_fit(nearby.lamp_terms(), logs, negative), logs.max()))
    cut = min(FAINT, 1 - 3.5 * median_sd((contrast / usual)[negative] - 1))
    faint = contrast + _taken_by_neighbours(light, nearby, negative) < cut * usual
    if positives >= FEW and (faint & ~dark).sum() <= positives:
        return Filling(faint, none, True, True)

    # They may be the few negatives of a saturated chip, unless shaded or cut off at its edge.
    around = nearby.total(np.ones_like(contrast), 1.5)
    at_edge = around < 0.85 * quantile(around, 0.5)
    cut_off = at_edge & ((faint & at_edge).sum() > faint.sum() * (0.5 + at_edge.mean() / 2))
    scattered = faint & ~cut_off & (nearby.mean(faint, 1.5) <= 0.5)
    dim, unclear = scattered & ~dark, scattered & dark
    has_positives = positives >= FEW or bool(dim.sum() >= max(FEW, unclear.sum()))
    unclear &= not has_positives
    return Filling(faint & ~dim & ~unclear, unclear, True, has_positives)


def settled(filling: Filling, light: Light, others: list[Light]) -> Filling:
    """An unfilled well is dark in the `others` too, and a negative one is as often lit as any."""
    if not others or not filling.unclear.any():
        return filling
    crosstalk = 0.2 * quantile(light.contrast, 0.5)
    lit = np.any([other.lit() & (other.contrast > crosstalk) for other in others], axis=0)
    none = np.zeros_like(lit)
    if lit[filling.unclear].mean() > 0.5 * lit.mean():
        return filling._replace(unclear=none) if lit[filling.unclear].sum() >= FEW else filling
    if (1 - lit.mean()) ** filling.unclear.sum() > 0.01:  # so many may all be dark by chance
        return filling
    return filling._replace(unfilled=filling.unfilled | filling.unclear, unclear=none)


def question(filling: Filling, light: Light) -> str | None:
    """What the user must settle, if the wells' one level could be negative or positive."""
    if not filling.has_one_level():
        return None
    level, middle = quantile(light.contrast, 0.5), light.contrast + light.wall
    if filling.unclear.sum() >= max(FEW, FEW_DARK * len(middle)):
        return (
            f"About {filling.unclear.mean():.1%} of the wells are dark, and the rest are alike. "
            "This is either a nearly saturated chip whose negatives do not show, or a blank one "
            f"with unfilled wells. Say which with `thresholds`: {level / 2:.4g} for the first, or "
            f"{4 * level:.4g} for the second. Or send it in one zip with another chip of the run."
        )
    if np.mean(middle > quantile(middle, 0.995) - CEILING * level) > CLIPPED:
        return (
            "The picture is overexposed: so many wells are as bright as it can record that "
            "negative ones cannot be told from positive ones. Use a shorter exposure, or send the "
            f"camera's own file. If every well is positive, give `thresholds` of {level / 2:.4g}."
        )
    return None


def _taken_by_neighbours(light: Light, nearby: Neighbourhoods, negative: Mask) -> Floats:
    """The contrast that a well loses where bright neighbours light its wall.

    Dropping such wells as too faint would leave positives side by side, like a leak.
    """
    excess, brightest = light.wall - nearby.mean(light.wall, 4), nearby.greatest(light.contrast)
    usual = robust_fit(np.array([np.ones_like(excess), brightest]), excess, negative)
    # The fit is to the typical well, with one bright neighbour. Several light far more of the wall.
    return np.asarray(excess.clip(0, 12 * (usual - quantile(usual, 0.1)).clip(0)))
