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
_RUNS_PER_SLOPE = 16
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
        """Values at other rates, along straight lines that go on past the last."""
        left = np.clip(np.searchsorted(self.rates, rates) - 1, 0, len(self.rates) - 2)
        share = (rates - self.rates[left]) / (self.rates[left + 1] - self.rates[left])
        return np.asarray(values[left].T * (1 - share) + values[left + 1].T * share).T

    def curve(self, critical: float) -> Curve:
        rates = np.interp(_GRID, np.arange(5), np.append(self.rates, critical))
        variance = np.interp(rates, self.rates, self.variance[:, LEAK])
        third = np.interp(rates, self.rates, self.third[:, LEAK])
        return Curve(rates, self.at(self.gap[:, LEAK], rates), variance, third)


def runs_needed(sample: Sample, moments: Moments) -> int:
    enough = _DEGREES_OF_FREEDOM / _freedom_per_run(moments), _TELLING_WELLS / sample.telling_wells
    return min(math.ceil(max(MIN_RUNS, *enough)), _MAX_RUNS)


def _freedom_per_run(moments: Moments) -> float:
    blocks = len(moments.weights)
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
    nodes, species = chances.shape
    pairs = math.ceil(runs / _RUNS_PER_SLOPE)
    # Each species is nudged both ways on shared random numbers, by enough to change many wells.
    room = np.minimum(chances, 1 - chances)
    step = np.clip(150 / (sample.layout.wells * pairs), 0.2 * room, 0.15)
    nudges = np.repeat(np.vstack([-np.eye(species), np.eye(species)]), pairs, axis=0)
    nudges = np.vstack([np.zeros((runs, species)), nudges])
    parameters = np.empty((nodes, len(nudges), species + 1))
    parameters[..., :-1] = np.clip(chances[:, None] + nudges * step[:, None], 0, 1)
    parameters[..., -1] = rates[:, None]
    streams = np.concatenate([np.arange(runs), np.arange(2 * species * pairs) % pairs] * nodes)
    found = simulate_moments(
        sample, moments, parameters.reshape(-1, species + 1), streams, seed, work
    ).reshape(len(moments.weights), nodes, len(nudges), -1)

    nudged = found[:, :, runs:].sum(axis=0).reshape(nodes, 2, species, pairs, -1).mean(axis=3)
    width = np.minimum(chances + step, 1) - np.maximum(chances - step, 0)
    slopes = (nudged[:, 1] - nudged[:, 0]) / width[..., None]
    to_chances = np.linalg.pinv(slopes[..., :species])
    mean = found[:, :, :runs].mean(axis=2, keepdims=True)
    miss = moments.observed - mean.sum(axis=0)
    correction = (miss[..., :species] @ to_chances)[:, 0]

    unseeded = 1 - sample.seeding(chances)
    to_channels = sample.carriers * unseeded[:, None] / np.maximum(1 - chances, 1e-12)[..., None]
    rest = slopes.shape[2] - species
    to_columns = np.zeros((nodes, species + rest, rest + len(sample.channels)))
    to_columns[:, :species] = to_chances @ np.concatenate([-slopes[..., species:], to_channels], 2)
    to_columns[:, species:, :rest] = np.eye(rest)
    gap = (miss @ to_columns)[:, 0]
    gap[:, rest:] += 1 - unseeded

    noise = (found[:, :, :runs] - mean) @ to_columns
    # Clusters cross from a block into the next, so their covariance counts too.
    around = noise.copy()
    around[1:] += noise[:-1]
    around[:-1] += noise[1:]
    # The mean and the variance are themselves simulated, which widens the interval a little.
    scale = (1 + 1 / runs + 2.4 / (runs * _freedom_per_run(moments))) / (runs - 1)
    by_node = noise.transpose(1, 3, 0, 2).reshape(nodes, noise.shape[3], -1)
    within = by_node @ by_node.mT
    covariance = by_node @ around.transpose(1, 0, 2, 3).reshape(nodes, -1, noise.shape[3])
    # With few runs, chance alone could make those covariances cancel a variance.
    shortfall = np.maximum(within / 4 - covariance, 0) * np.eye(noise.shape[3])
    error = np.sqrt((room + 1 / sample.layout.wells) / sample.layout.wells)
    matching = np.clip(chances + correction, 0, 1)
    near = np.abs(matching - chances) <= 3 * error + 0.6 * np.sqrt(error * room)
    third = np.einsum("nmr,nmr,nmr->nm", by_node, by_node, by_node) / runs
    covariance = (covariance + shortfall) * scale
    return Profile(rates, matching, bool(near[1:].all()), gap, covariance, third)
