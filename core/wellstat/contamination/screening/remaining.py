"""A chip while it is being screened."""

import numpy as np

from wellstat.chip import Lattice
from wellstat.contamination import flags
from wellstat.contamination.estimators.closed_forms import (
    cluster_size,
)
from wellstat.contamination.estimators.data import chip_data
from wellstat.contamination.estimators.rough import plausible_rate
from wellstat.contamination.lattice.bitgrid import Mask
from wellstat.contamination.screening.agreement import agreement_of, highest_own_rate
from wellstat.schema import Flag


class Remaining:
    """The wells that are still in use, and what each search needs to know about them."""

    def __init__(self, lattice: Lattice, positive: Mask, valid: Mask) -> None:
        self.lattice, self.positive, self.valid = lattice, positive, valid
        self.flags: list[Flag] = []
        self.use(valid)

    def use(self, used: Mask) -> None:
        self.used, self.data = used, chip_data(self.lattice, self.positive, used)
        if self.data.can_tell:
            channels = self.data.channels.tolist()
            # The channels to look at, after their union if there are several.
            self.targets = self.positive[channels[:1] + channels if channels[1:] else channels]
            for plane in self.targets[2:]:
                self.targets[0] |= plane
            # The leaks that the searches must not mistake for an artefact.
            self.rate = plausible_rate(self.data)
            self.cluster_size = cluster_size(self.data.grid, self.rate)
            self.seen = agreement_of(self.data, self.rate)
            # One channel may clump more, by spill or under a fibre.
            clumping = max(highest_own_rate(self.data, self.seen), self.rate)
            self.clump_size = cluster_size(self.data.grid, clumping)

    def leave_out(self, wells: Mask) -> int:
        """How many that was. Where none would be left, none are."""
        count = int(np.count_nonzero(wells & self.used))
        if count == self.data.grid.wells:
            self.flags.append(flags.NOTHING_LEFT)
            return 0
        if count:
            self.use(self.used & ~wells)
        return count

    @property
    def can_go_on(self) -> bool:
        return self.data.can_tell and flags.NOTHING_LEFT not in self.flags
