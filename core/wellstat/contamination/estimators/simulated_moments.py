"""What simulations say of a chip's moments at a few rates, and the sums and steps made from it."""

from typing import NamedTuple

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.estimators.moment_condition import MomentCondition
from wellstat.contamination.estimators.moments import BLANK_SPOTS, BUBBLES, EXTRAS, LEAK, SHARED
from wellstat.contamination.lattice.bitgrid import Floats

_GRID = np.arange(4 * 24 + 1) / 24  # points from each simulated rate to the next


class SimulatedMoments(NamedTuple):
    """Arrays run over the `rates`, then over panels unless those are summed, then over columns.

    The columns are LEAK and the checks, less what the seeding explains of them. After those come
    each species' chance and each channel's seeding probability, whose `gap` is the matching value.
    """

    rates: Floats
    gap: Floats
    covariance: Floats
    third: Floats
    extras: Floats  # (rates, extras): the chances of bubbles and spill that were simulated
    slopes: Floats  # by how much each of those closes the gap of each column

    @property
    def variance(self) -> Floats:
        # From few runs, the covariance of blocks can make that of a difference come out below 0.
        return np.asarray(np.abs(self.covariance.diagonal(axis1=-2, axis2=-1)))

    def panel(self, index: int) -> "SimulatedMoments":
        gap, covariance, third = self.gap[:, index], self.covariance[:, index], self.third[:, index]
        return SimulatedMoments(
            self.rates, gap, covariance, third, self.extras, self.slopes[:, index]
        )

    def mixed(self, mix: Floats) -> "SimulatedMoments":
        """With columns that are these sums of the old ones."""
        return self._replace(
            gap=(self.gap[..., None, :] @ mix)[..., 0, :],
            covariance=mix.mT @ self.covariance @ mix,
            third=(self.third[..., None, :] @ mix**3)[..., 0, :],
        )

    def with_leak(self, weights: Floats) -> "SimulatedMoments":
        """With this sum of the first columns in the place of LEAK."""
        if weights[LEAK] == 1 and not weights[1:].any():
            return self
        mix = np.eye(self.gap.shape[-1])
        mix[: len(weights), LEAK] = weights
        return self.mixed(mix)

    def freed(self, free: list[int]) -> "SimulatedMoments":
        """With these extras fitted to their own columns, whose gaps become the fitted values."""
        if not free:
            return self
        columns, slopes = EXTRAS.start + np.array(free), self.slopes[..., free, :]
        # A nudge may change nothing on a saturated chip; the added slope keeps that invertible.
        inverse = np.linalg.inv(slopes[..., columns] + 1e-3 * np.eye(len(free)))
        mix = np.zeros_like(self.covariance) + np.eye(self.gap.shape[-1])
        mix[..., columns, :] -= inverse @ slopes
        mix[..., columns[:, None], columns] = inverse
        found = self.mixed(mix)
        found.gap[..., columns] += self._for_each_panel(self.extras[:, free])
        if (
            free[0] == BUBBLES
        ):  # the bubbles' size is not known, so neither is how much they explain
            explained = np.maximum(found.gap[..., BLANK_SPOTS, None], 0) * slopes[..., 0, :]
            explained[..., columns] = 0
            found.gap[:] += (1 - tuning.BUBBLE_ALLOWANCE) * explained
            unsure = tuning.BUBBLE_ALLOWANCE_ERROR * explained
            found.covariance[:] += unsure[..., None] * unsure[..., None, :]
        return found

    def gap_given(self, extras: Floats) -> Floats:
        """The gap had these extras been simulated."""
        step = self._for_each_panel(extras - self.extras)
        return np.asarray(self.gap - (step[..., None, :] @ self.slopes)[..., 0, :])

    def _for_each_panel(self, by_rate: Floats) -> Floats:
        return by_rate[:, None] if self.gap.ndim > 2 else by_rate

    def within(self, total: "SimulatedMoments") -> "SimulatedMoments":
        """Each panel's own columns, beside the shared ones of its whole plate."""
        gap, covariance = self.gap.copy(), self.covariance.copy()
        third, slopes = self.third.copy(), self.slopes.copy()
        gap[..., :SHARED], third[..., :SHARED] = total.gap[:, None], total.third[:, None]
        covariance[..., :SHARED, :SHARED] = total.covariance[:, None]
        slopes[..., :SHARED] = total.slopes[:, None]
        return SimulatedMoments(self.rates, gap, covariance, third, self.extras, slopes)

    def at(self, values: Floats, rates: Floats | float) -> Floats:
        """Values at other rates, along straight lines that go on past the simulated ones."""
        # Just below a group of rates that is far from 0, their own slope holds, not that from 0.
        first = self.rates[1] * (1 if near_zero(self.rates) else 0.5)
        left = np.add(rates > first, rates > self.rates[2], dtype=int)
        share = (rates - self.rates[left]) / (self.rates[left + 1] - self.rates[left])
        return np.asarray(values[left].T * (1 - share) + values[left + 1].T * share).T

    def condition(self, critical: float) -> MomentCondition:
        rates = self.fine_rates(critical)
        variance = np.interp(rates, self.rates, self.variance[:, LEAK])
        third = np.interp(rates, self.rates, self.third[:, LEAK])
        return MomentCondition(rates, self.at(self.gap[:, LEAK], rates), variance, third)

    def fine_rates(self, critical: float) -> Floats:
        return np.asarray(np.interp(_GRID, np.arange(5), np.append(self.rates, critical)))


def near_zero(rates: Floats) -> bool:
    return bool(rates[1] < rates[-1] / 4)


def summed(stacks: list[SimulatedMoments]) -> SimulatedMoments:
    """The shared columns, added up over all panels."""
    return stacks[0]._replace(
        gap=np.add.reduce([one.gap[..., :SHARED].sum(axis=1) for one in stacks]),
        covariance=np.add.reduce(
            [one.covariance[..., :SHARED, :SHARED].sum(axis=1) for one in stacks]
        ),
        third=np.add.reduce([one.third[..., :SHARED].sum(axis=1) for one in stacks]),
        slopes=np.add.reduce([one.slopes[..., :SHARED].sum(axis=1) for one in stacks]),
    )
