"""The wells and channels that a fit uses, and what is assumed about them."""

import zlib
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from wellstat.chip import Lattice
from wellstat.contamination.lattice import counting
from wellstat.contamination.lattice.bitgrid import BitGrid, Bits, Floats, Integers, Mask, grid_of
from wellstat.contamination.lattice.simulator import ALIKE, Setup, setup_of

FEWEST_TELLING_WELLS = 5


@dataclass(frozen=True)
class ChipData:
    grid: BitGrid
    channels: Integers  # the chip's channels with both positive and negative wells
    colours: Bits
    all_positives: Integers  # of every channel of the chip
    positives: Integers  # of the `channels`
    shares: Floats
    # The wells that stand out in their channel: the positives, or where fewer, the negatives.
    telling_wells: int
    tallies: Floats  # of each pattern
    possible: Floats  # the same tallies had every well agreed
    species: Integers  # one for each channel, then any linked targets
    # The closed forms' conditions by critical rate, which depend on none of the fields below.
    rough: dict[float, Floats] = field(default_factory=dict)
    local: bool = False  # neighbours are compared with nearby pairs, not with the whole chip
    # The relative variance of each channel's loading over the chip; None where it is even.
    unevenness: Floats | None = None
    # Wells that are simulated though they do not count: those that were left out beside used ones.
    live: BitGrid | None = None
    merged: int = 0  # open walls in the specks that were left out, should those be merged wells
    directions: Floats = field(default_factory=ALIKE.copy)  # each one's rate over the mean rate
    bubbles: bool = False  # some wells lie in small bubbles, which cannot be told one by one
    spill: bool = False
    # On a plate, the place of each of the chip's channels among those of all panels.
    plate_channels: Integers | None = None

    @property
    def compares_nearby(self) -> bool:
        return self.local and bool(self.possible[counting.FAR] > 0)

    @property
    def shows_mixing(self) -> bool:
        """Whether wells with several channels may count as evidence of leaks. Nothing else may put
        them there, and on a plate the slightest linkage would add up."""
        is_plain = not (self.local or self.spill or self.bubbles) and self.plate_channels is None
        return is_plain and len(self.species) == len(self.channels) > 1

    @property
    def spill_slots(self) -> Integers:
        """Which of the SPILLS is each channel's."""
        if self.plate_channels is None:
            return np.arange(len(self.channels))
        return self.plate_channels[self.channels]

    @property
    def extras(self) -> list[int]:
        """Which chances are fitted beside the seeding and the rate: 0 for bubbles, then spill."""
        return [0] * self.bubbles + ((1 + self.spill_slots).tolist() if self.spill else [])

    @property
    def can_tell(self) -> bool:
        return self.telling_wells >= FEWEST_TELLING_WELLS and self.grid.wall_count > 0

    @property
    def patterns(self) -> Mask:
        """(patterns, channels): which patterns show which channels."""
        return _patterns(len(self.channels))

    @property
    def carriers(self) -> Mask:
        """(species, channels): which species light which channels."""
        return self.patterns[self.species]

    def seeding(self, chances: Floats) -> Floats:
        """Each channel's seeding probability, from the chances of the species that light it."""
        return np.asarray(-np.expm1(np.log1p(-np.minimum(chances, 1 - 1e-12)) @ self.carriers))

    def fewest_clusters(self, channel: int) -> int:
        """At least this many seeds coloured one of the chip's channels, however much it leaks."""
        clusters, grid = 1, self.grid
        for colour in self.colours[self.channels == channel]:
            # Euler's formula: the patches are the wells, less their walls, plus the faces.
            east, south, west = touching = grid.shifted(colour, grid.neighbours) & colour
            corner = colour if grid.hexagonal else grid.shifted(colour, grid.offsets([(1, 1)]))[0]
            added = np.array([colour, east & south & corner, south & west])
            clusters = int(np.bitwise_count(added).sum()) - int(np.bitwise_count(touching).sum())
        return max(clusters, 1)

    def plain(self, **changes: Any) -> "ChipData":
        """Without the additions that the panels of a plate share."""
        return replace(self, spill=False, bubbles=False, directions=ALIKE, **changes)

    def seed(self, chosen: int) -> int:
        """Mix in the chip, or every chip of one size would share one simulation error."""
        return chosen ^ zlib.crc32(self.colours.data) << 30

    @property
    def setup(self) -> Setup:
        variance = None
        if self.unevenness is not None:
            variance = self.carriers @ self.unevenness / self.carriers.sum(axis=1)
        return setup_of(self.live or self.grid, self.species, variance, self.directions)


@cache
def _patterns(channels: int) -> Mask:
    return (np.arange(1 << channels)[:, None] >> np.arange(channels) & 1).astype(bool)


def chip_data(lattice: Lattice, positive: Mask, used: Mask) -> ChipData:
    grid = grid_of(lattice, used)
    colours = grid.pack(positive) & grid.valid
    positives = np.bitwise_count(colours).sum(axis=1, dtype=np.int64)
    mixed = {one: count for one, count in enumerate(positives.tolist()) if 0 < count < grid.wells}
    # An order of their own, so that the order in which they came changes no number.
    channels = np.array(sorted(mixed, key=lambda one: zlib.crc32(colours[one].data)), np.int64)
    colours, own = colours[channels], positives[channels]
    plan = counting.plan_of(grid, class_of_pattern=np.arange(1 << len(channels)), far_stretch=1)
    return ChipData(
        grid,
        channels,
        colours,
        positives,
        own,
        own / max(grid.wells, 1),
        sum(min(count, grid.wells - count) for count in mixed.values()),
        counting.count(colours, plan).reshape(-1, counting.TALLIES),
        plan.possible[0],
        species=1 << np.arange(len(channels)),
    )
