"""Simulate a chip at a few rates, each time with the seeding that matches its colours."""

import math
from typing import NamedTuple

import numpy as np

from wellstat.contamination.counting import count_simulated
from wellstat.contamination.curve import Curve
from wellstat.contamination.layout import Floats, Integers
from wellstat.contamination.moments import LEAK, Moments
from wellstat.contamination.sample import Sample
from wellstat.work import Work

MIN_RUNS = 32  # their noise adds 1.5% to the estimate's error
_MAX_RUNS = 400
_DEGREES_OF_FREEDOM = 150  # of the simulated variance
_TELLING_WELLS = 8000  # over all runs, for the rare pairs of a sparse chip to show
_RUNS_PER_SLOPE, _RUNS_PER_SIDE = 16, 4
_CLOSE = 0.28  # of the way to no leak or to critical: within it variances hardly differ
_GRID = np.arange(4 * 24 + 1) / 24  # points from each simulated rate to the next


class Profile(NamedTuple):
    """What the simulations say at each of the `rates`.

    The columns of the cumulants are LEAK and the checks, less what the seeding explains of them,
    and then each channel's seeding probability, whose `gap` is the matching value itself.
    """

    rates: Floats
    chances: Floats  # (rates, species) that match the chip
    matched: bool  # the simulated chances were near enough to those for a linear step
    gap: Floats
    covariance: Floats
    third: Floats

    @property
    def variance(self) -> Floats:
        return self.covariance.diagonal(axis1=1, axis2=2)

    def blended(self, helper: int, own: float, share: float) -> "Profile":
        """With `own` × LEAK + `share` × the helper's column in the place of LEAK."""
        mix = np.eye(self.gap.shape[1])
        mix[[LEAK, helper], LEAK] = own, share
        covariance = mix.T @ self.covariance @ mix
        return self._replace(gap=self.gap @ mix, covariance=covariance, third=self.third @ mix**3)

    def at(self, values: Floats, rates: Floats | float) -> Floats:
        """Values at other rates, along straight lines that go on past the simulated ones."""
        # Just below a group of rates that is far from 0, their own slope holds, not that from 0.
        first = self.rates[1] * (1 if near_zero(self.rates) else 0.5)
        left = np.add(rates > first, rates > self.rates[2], dtype=int)
        share = (rates - self.rates[left]) / (self.rates[left + 1] - self.rates[left])
        return np.asarray(values[left].T * (1 - share) + values[left + 1].T * share).T

    def curve(self, critical: float) -> Curve:
        rates = np.interp(_GRID, np.arange(5), np.append(self.rates, critical))
        variance = np.interp(rates, self.rates, self.variance[:, LEAK])
        third = np.interp(rates, self.rates, self.third[:, LEAK])
        return Curve(rates, self.at(self.gap[:, LEAK], rates), variance, third)


def near_zero(rates: Floats) -> bool:
    return bool(rates[1] < rates[-1] / 4)


def summed(profiles: list[Profile], columns: int) -> Profile:
    """The first columns, which mean the same on every panel, added up over the panels."""
    return profiles[0]._replace(
        gap=np.add.reduce([one.gap[:, :columns] for one in profiles]),
        covariance=np.add.reduce([one.covariance[:, :columns, :columns] for one in profiles]),
        third=np.add.reduce([one.third[:, :columns] for one in profiles]),
    )


def runs_needed(sample: Sample, moments: Moments) -> int:
    for_variance = _DEGREES_OF_FREEDOM / _freedom_per_run(len(moments.weights))
    for_rare_pairs = _TELLING_WELLS / sample.telling_wells
    return min(math.ceil(max(MIN_RUNS, for_variance, for_rare_pairs)), _MAX_RUNS)


def _freedom_per_run(blocks: int) -> float:
    return blocks**2 / (3 * blocks - 2)


def simulate_moments(
    sample: Sample, moments: Moments, parameters: Floats, streams: Integers, seed: int, work: Work
) -> Floats:
    """(blocks, runs, moments)."""
    seed = sample.seed(seed)
    counts = count_simulated(sample.board, moments.plan, parameters, streams, seed, work)
    return counts.transpose(1, 0, 2) @ moments.weights


def profile_of(
    sample: Sample,
    moments: Moments,
    rates: Floats,
    chances: Floats,
    runs: int,
    seed: int,
    work: Work,
) -> Profile:
    """Simulate in full at every rate or, if they lie close, at the middle one alone."""
    scale = min(rates[-1], 1.6 * (sample.layout.critical_rate - rates[2]))
    full = [2] if rates[-1] - rates[1] < _CLOSE * scale else [0, 1, 2, 3]
    species, wells = len(sample.species), sample.layout.wells
    spare = runs / (2 if sample.telling_wells > 50_000 else 1)  # a large chip shows slopes sooner
    pairs, few = math.ceil(spare / _RUNS_PER_SLOPE), math.ceil(spare / _RUNS_PER_SIDE)
    # Each species is nudged both ways on shared random numbers, by enough to change many wells.
    room = np.minimum(chances, 1 - chances)
    step = np.clip(150 / (wells * pairs), 0.2 * room[full], 0.15)
    nudges = np.zeros((runs + 2 * species * pairs, species + 1))
    nudges[runs:, :-1] = np.vstack([-np.eye(species), np.eye(species)]).repeat(pairs, axis=0)
    points = np.column_stack([chances, rates])
    nudged = np.clip(
        points[full, None] + nudges * np.column_stack([step, rates[full]])[:, None], 0, 1
    )
    sides = np.delete(points, full, axis=0).repeat(few, axis=0)
    streams = [np.arange(runs), np.arange(2 * species * pairs) % pairs] * len(full)
    found = simulate_moments(
        sample,
        moments,
        np.vstack([*nudged, sides]),
        np.concatenate([*streams, np.arange(len(sides)) % few]),
        seed,
        work,
    )
    in_full, at_sides = np.split(found, [len(full) * len(nudges)], axis=1)
    in_full = in_full.reshape(len(found), len(full), len(nudges), -1)

    totals = in_full.sum(axis=0)
    ends = totals[:, runs:].reshape(len(full), 2, species, pairs, -1).mean(axis=3)
    width = np.minimum(chances[full] + step, 1) - np.maximum(chances[full] - step, 0)
    to_chances, to_columns = _projections(
        sample, chances[full], (ends[:, 1] - ends[:, 0]) / width[..., None]
    )
    miss = moments.observed - totals[:, :runs].mean(axis=1)
    if len(sides):  # a few runs on the middle's random numbers show how the means differ from its
        means = at_sides.sum(axis=0).reshape(3, few, -1).mean(axis=1)
        miss = miss - np.insert(means - totals[0, :few].mean(axis=0), full, 0, axis=0)
    gap = (miss[:, None] @ to_columns)[:, 0]
    gap[:, -len(sample.channels) :] += sample.seeding(chances)
    covariance, third = (
        cumulant.repeat(len(rates) // len(full), axis=0)
        for cumulant in _cumulants(in_full[:, :, :runs] @ to_columns)
    )
    matching = np.clip(chances + (miss[:, None, :species] @ to_chances)[:, 0], 0, 1)
    variance = covariance.diagonal(axis1=1, axis2=2)[:, -len(sample.channels) :]
    error = np.sqrt(np.maximum(variance @ sample.carriers.T, (room + 1 / wells) / wells))
    near = np.abs(matching - chances) <= 3 * error + 0.6 * np.sqrt(error * room)
    return Profile(rates, matching, bool(near[1:].all()), gap, covariance, third)


def _projections(sample: Sample, chances: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """For each rate, the linear maps from a miss in the moments to the chances that close it, and
    to a profile's columns. `slopes` is (rates, species, moments)."""
    nodes, species, moments = slopes.shape
    to_chances, rest = np.linalg.pinv(slopes[..., :species]), moments - species
    to_channels = sample.carriers * (1 - sample.seeding(chances))[:, None]
    to_channels /= np.maximum(1 - chances, 1e-12)[..., None]
    to_columns = np.zeros((nodes, moments, rest + len(sample.channels)))
    to_columns[:, :species] = to_chances @ np.concatenate([-slopes[..., species:], to_channels], 2)
    to_columns[:, species:, :rest] = np.eye(rest)
    return np.asarray(to_chances, float), to_columns


def _cumulants(found: Floats) -> tuple[Floats, Floats]:
    """A whole chip's covariance and third cumulants, from (blocks, rates, runs, columns)."""
    blocks, nodes, runs, columns = found.shape
    noise = np.ascontiguousarray((found - found.mean(axis=2, keepdims=True)).transpose(1, 3, 0, 2))
    noise = noise.reshape(nodes, columns, -1)
    within = noise @ noise.mT
    # Clusters cross from a block into the next, so their covariance counts too.
    across = noise[..., runs:] @ noise[..., :-runs].mT
    covariance = within + across + across.mT
    # With few runs, chance alone could make it cancel a variance.
    covariance += np.maximum(within / 4 - covariance, 0) * np.eye(columns)
    # The mean and the variance are themselves simulated, which widens the interval a little.
    widening = 1 + 1 / runs + 2.4 / (runs * _freedom_per_run(blocks))
    return covariance * widening / (runs - 1), (noise * noise * noise).sum(axis=2) / runs
