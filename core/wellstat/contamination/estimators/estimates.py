"""What every estimator takes and gives."""

from collections.abc import Callable
from typing import NamedTuple

from wellstat.chip import Chip
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.estimators.moment_condition import MomentCondition
from wellstat.contamination.estimators.simulated_moments import SimulatedMoments
from wellstat.contamination.lattice.bitgrid import Floats
from wellstat.contamination.options import FitOptions
from wellstat.contamination.results import Posterior
from wellstat.schema import Estimate
from wellstat.work import Work


class Stack(NamedTuple):
    """Panels with one model, which were simulated together. A chip is a stack of one."""

    members: list[int]  # their places among the datasets
    panels: list[ChipData]
    own: SimulatedMoments


class Solution(NamedTuple):
    """The default search for the rate, which the checks and every estimator start from.

    `rate.high` is the critical rate where the chip allows that or more.
    """

    rate: Estimate
    p_value: float
    settled: bool  # false when no subcritical values were found that give the chip's moments
    condition: MomentCondition
    stacks: list[Stack]
    simulated: SimulatedMoments  # summed over all panels
    total: SimulatedMoments  # the same, with the `free` extras fitted
    free: list[int]
    weights: Floats  # of the auxiliary moments
    # With bubbles or spill that the chip only hints at. It widens intervals, and moves no estimate.
    hinted: "Solution | None" = None

    def fitted(self, stack: Stack) -> SimulatedMoments:
        """Each panel's own columns beside the shared ones, as they were fitted."""
        is_alone = len(self.stacks) == len(stack.panels) == 1
        own = stack.own if is_alone else stack.own.within(self.simulated)
        return own.freed(self.free).with_leak(self.weights)


class Estimates(NamedTuple):
    rate: Estimate
    seeding: list[Estimate]  # of the data's channels
    covariance: Floats  # of those, and then the rate
    posterior: Posterior | None = None


Estimator = Callable[[Chip, ChipData, Solution, FitOptions, Work], Estimates]
