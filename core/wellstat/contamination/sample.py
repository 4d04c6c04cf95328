"""The wells and channels that a fit uses, and what is assumed about them."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wellstat.chip import Lattice
from wellstat.contamination import counting
from wellstat.contamination.curve import Curve
from wellstat.contamination.layout import Bits, Floats, Integers, Layout, Mask
from wellstat.contamination.simulator import Board, board_of

FEWEST_TELLING_WELLS = 5


@dataclass(frozen=True)
class Sample:
    layout: Layout
    channels: Integers  # the chip's channels with both positive and negative wells
    colours: Bits
    all_positives: Integers  # of every channel of the chip
    tallies: Floats  # of each pattern
    slots: Floats  # the same tallies had every well agreed
    species: Integers  # one for each channel, then any linked targets
    # The closed forms' curves by critical rate, which depend on none of the fields below.
    rough: dict[float, tuple[Curve, Curve]] = field(default_factory=dict)
    local: bool = False  # neighbours are compared with nearby pairs, not with the whole chip
    # The relative variance of each channel's loading over the chip; None where it is even.
    unevenness: Floats | None = None

    @property
    def positives(self) -> Integers:
        return self.all_positives[self.channels]

    @property
    def shares(self) -> Floats:
        return self.positives / self.layout.wells

    @cached_property
    def telling_wells(self) -> int:
        """The wells that stand out in their channel: the positives, or where fewer, negatives."""
        return int(np.minimum(self.positives, self.layout.wells - self.positives).sum())

    @property
    def can_tell(self) -> bool:
        return self.telling_wells >= FEWEST_TELLING_WELLS and self.layout.wall_count > 0

    @cached_property
    def patterns(self) -> Mask:
        """(patterns, channels): which patterns show which channels."""
        channels = len(self.channels)
        return (np.arange(1 << channels)[:, None] >> np.arange(channels) & 1).astype(bool)

    @cached_property
    def carriers(self) -> Mask:
        """(species, channels): which species light which channels."""
        return self.patterns[self.species]

    def seeding(self, chances: Floats) -> Floats:
        """Each channel's seeding probability, from the chances of the species that light it."""
        return np.asarray(-np.expm1(np.log1p(-np.minimum(chances, 1 - 1e-12)) @ self.carriers))

    def fewest_clusters(self, channel: int) -> int:
        """At least this many seeds coloured one of the chip's channels, however much it leaks."""
        clusters = 1
        for colour in self.colours[self.channels == channel]:
            touching = self.layout.shifted(colour, self.layout.neighbours) & colour
            clusters = int(np.bitwise_count(colour).sum()) - int(np.bitwise_count(touching).sum())
        return max(clusters, 1)

    def seed(self, chosen: int) -> int:
        """Mix in the chip, or every chip of one size would share one simulation error."""
        return chosen ^ zlib.crc32(self.colours.data) << 30

    @cached_property
    def board(self) -> Board:
        if self.unevenness is None:
            return board_of(self.layout, self.species)
        variance = self.carriers @ self.unevenness / self.carriers.sum(axis=1)
        return board_of(self.layout, self.species, variance)


def sample_of(lattice: Lattice, positive: Mask, used: Mask) -> Sample:
    layout = Layout(lattice, used)
    colours = layout.pack(positive) & layout.valid
    positives = np.bitwise_count(colours).sum(axis=1, dtype=np.int64)
    channels = np.flatnonzero((positives > 0) & (positives < layout.wells))
    # An order of their own, so that the order in which they came changes no number.
    channels = channels[np.argsort([zlib.crc32(colours[one].data) for one in channels])]
    colours = colours[channels]
    plan = counting.plan_of(layout, class_of_pattern=np.arange(1 << len(channels)), far_stretch=1)
    return Sample(
        layout,
        channels,
        colours,
        positives,
        counting.count(colours, plan).reshape(-1, counting.TALLIES),
        counting.slots(plan)[0],
        species=1 << np.arange(len(channels)),
    )
