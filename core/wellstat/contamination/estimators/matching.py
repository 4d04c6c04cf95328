"""Simulate panels at a few rates, each time with the seeding that matches their colours."""

import math
from typing import NamedTuple

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.estimators.control_variates import (
    noise_of_sowing,
    noise_without_leaks,
    sown_counts_help,
)
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.estimators.moments import Moments
from wellstat.contamination.estimators.simulated_moments import SimulatedMoments
from wellstat.contamination.lattice.bitgrid import Floats, Integers
from wellstat.contamination.lattice.counting import NOT_SOWN, count_simulated
from wellstat.work import ALONE, Work


class Points(NamedTuple):
    """Where to simulate."""

    rates: Floats
    chances: Floats  # (rates, panels, species)
    extras: Floats  # (rates, extras)


def runs_needed(data: ChipData, moments: Moments) -> int:
    for_variance = tuning.VARIANCE_FREEDOM / _freedom_per_run(len(moments.weights))
    for_rare_pairs = tuning.TELLING_WELLS_IN_RUNS / data.telling_wells
    return min(math.ceil(max(tuning.MIN_RUNS, for_variance, for_rare_pairs)), tuning.MAX_RUNS)


def _freedom_per_run(blocks: int) -> float:
    return blocks**2 / (3 * blocks - 2)


def simulate_moments(
    data: ChipData,
    moments: Moments,
    parameters: Floats,
    streams: Integers,
    seed: int,
    work: Work,
    sown: Floats = NOT_SOWN,
) -> Floats:
    """(blocks, runs, moments)."""
    seed = data.seed(seed)
    counts = count_simulated(data.setup, moments.plan, parameters, streams, seed, work, sown)
    return counts.transpose(1, 0, 2) @ moments.weights


def simulate_at(
    panels: list[ChipData], moments: list[Moments], points: Points, runs: int, seed: int, work: Work
) -> tuple[SimulatedMoments, bool]:
    """Also whether the chances were near enough to the matching ones for a linear step."""
    (rates, chances, extras), first = points, panels[0]
    species, channels = len(first.species), len(first.channels)
    scale = min(rates[-1], 1.6 * (first.grid.critical_rate - rates[2]))
    full = [2] if rates[-1] - rates[1] < tuning.SAME_VARIANCE_WITHIN * scale else [0, 1, 2, 3]
    found = _simulate(panels, moments, points, full, runs, seed, work)
    to_columns = _projection(first, chances[full], found.slopes[:, :, :species])
    miss = np.array([one.observed for one in moments]) - found.means
    if full[0] == 0 and rates[1] < tuning.ANCHORED_UP_TO:
        miss += noise_without_leaks(panels, found.means[0], chances[0])
    gap = (miss[:, :, None] @ to_columns)[:, :, 0]
    step = gap[..., -channels - species : -channels].copy()
    gap[..., -channels - species :] += np.concatenate([chances, first.seeding(chances)], axis=2)
    slopes = np.zeros((len(full), len(panels), extras.shape[1], gap.shape[2]))
    if first.extras:
        # One slope for all rates, since few runs go into each.
        by_extra = found.slopes[:, :, species:].mean(axis=0) @ to_columns
        slopes[:, np.arange(len(panels))[:, None], [data.extras for data in panels]] = by_extra
    covariance, third, slopes = (
        values.repeat(len(rates) // len(full), axis=0)
        for values in (*_cumulants(found.blocks @ to_columns), slopes)
    )
    room, wells = np.minimum(chances, 1 - chances), np.array([[one.grid.wells] for one in panels])
    variance = covariance.diagonal(axis1=2, axis2=3)[..., -channels:] @ first.carriers.T
    error = np.sqrt(np.maximum(variance, (room + 1 / wells) / wells))
    near = np.abs(np.clip(step, -chances, 1 - chances)) <= 3 * error + 0.6 * np.sqrt(error * room)
    return SimulatedMoments(rates, gap, covariance, third, extras, slopes), bool(near[1:].all())


def parameters_of(panels: list[ChipData], points: Points) -> Floats:
    """(rates, panels, parameters), as the simulator takes them."""
    parts = [points.chances, points.rates[:, None, None].repeat(len(panels), axis=1)]
    if panels[0].extras:
        parts.insert(1, points.extras[:, [[0, *(1 + data.spill_slots)] for data in panels]])
    return np.concatenate(parts, axis=2)


class _Runs(NamedTuple):
    means: Floats  # (rates, panels, moments)
    blocks: Floats  # (blocks, full rates, panels, runs, moments)
    slopes: Floats  # (full rates, panels, free parameters, moments)


def _simulate(
    panels: list[ChipData],
    moments: list[Moments],
    points: Points,
    full: list[int],
    runs: int,
    seed: int,
    work: Work,
) -> _Runs:
    """At the `full` points, every run and a nudge each way for each free parameter. At the others,
    a few runs on the same random numbers, which show how the means differ."""
    first, count, at = panels[0], len(panels), parameters_of(panels, points).swapaxes(0, 1)
    species = len(first.species)
    free = [*range(species), *[species] * first.bubbles]
    free += range(species + 1, at.shape[2] - 1) if first.spill else []
    spare = runs / (2 if first.telling_wells > 50_000 else 1)  # a large chip shows slopes sooner
    pairs = math.ceil(spare / tuning.RUNS_PER_SLOPE / (2 if len(free) > 4 else 1))
    few = math.ceil(spare / tuning.RUNS_PER_SIDE)
    # With the extras there are many slopes, and those of one rate serve the others well enough.
    sloped = [2] if first.extras and count == 1 else full
    ends = _nudged(panels, at[:, sloped][..., free], pairs)
    nudged = np.empty((count, len(sloped), 2, len(free), pairs, at.shape[2]))
    nudged[:] = at[:, sloped, None, None, None]
    for place, parameter in enumerate(free):
        nudged[:, :, :, place, :, parameter] = ends[..., place, None]
    sides = [point for point in range(len(points.rates)) if point not in full]
    batches = [  # the parameters of each run, and how many streams they take in turn
        (at[:, full].repeat(runs, axis=1), runs),
        (nudged.reshape(count, -1, at.shape[2]), pairs),
        (at[:, sides].repeat(few, axis=1), few),
    ]
    parameters = np.hstack([rows for rows, _ in batches])
    streams = np.concatenate([np.arange(rows.shape[1]) % turns for rows, turns in batches])
    start, last = len(full) * runs, len(streams) - len(sides) * few
    sown, bands = NOT_SOWN, len(moments[0].weights)
    if count == 1 and sown_counts_help(first, runs * bands):
        sown = np.empty((start, bands, 3 * species))

    def one(index: int) -> Floats:
        own = work if count == 1 else ALONE
        return simulate_moments(
            panels[index], moments[index], parameters[index], streams, seed, own, sown
        )

    found = np.array((ALONE if count == 1 else work).map(one, range(count)))
    blocks = found[:, :, :start].reshape(*found.shape[:2], len(full), runs, -1)
    totals = found.sum(axis=1)
    at_ends = totals[:, start:last].reshape(*nudged.shape[:5], -1).sum(axis=4) / pairs
    means = totals[:, :start].reshape(count, len(full), runs, -1).sum(axis=2) / runs
    for place, counted in enumerate(sown.reshape(-1, runs, *sown.shape[1:]) if len(sown) else []):
        simulated = blocks[0, :, place].swapaxes(0, 1)
        means[0, place] -= noise_of_sowing(first, at[0, full[place]], counted, simulated)
    if sides:
        differences = totals[:, last:].reshape(count, len(sides), few, -1) - totals[:, None, :few]
        means = means.repeat(len(points.rates), axis=1)
        means[:, sides] += differences.sum(axis=2) / few
    slopes = (at_ends[:, :, 1] - at_ends[:, :, 0]) / (ends[:, :, 1] - ends[:, :, 0])[..., None]
    slopes = slopes.repeat(len(full) // len(sloped), axis=1)
    return _Runs(means.swapaxes(0, 1), blocks.transpose(1, 2, 0, 3, 4), slopes.swapaxes(0, 1))


def _nudged(panels: list[ChipData], values: Floats, pairs: int) -> Floats:
    """(panels, rates, 2, free parameters): steps down and up that change about 150 wells."""
    first, species = panels[0], len(panels[0].species)
    wells = np.array([data.grid.wells for data in panels])[:, None]
    changed, longest = [wells] * species, [0.15] * species
    if first.bubbles:  # the slopes of the extras are summed over the panels
        changed, longest = [*changed, wells * len(panels)], [*longest, tuning.LONGEST_BUBBLE_STEP]
    if first.spill:
        changed.append(np.array([data.positives for data in panels]) * len(panels))
        longest += [tuning.LONGEST_SPILL_STEP] * len(first.channels)
    step = np.maximum(
        150 / pairs / np.hstack(changed)[:, None], 0.2 * np.minimum(values, 1 - values)
    )
    step = np.minimum(step, longest)
    return np.stack([np.maximum(values - step, 0), np.minimum(values + step, 1)], axis=2)


def _projection(data: ChipData, chances: Floats, slopes: Floats) -> Floats:
    """The linear map from a miss in the moments to the columns of `SimulatedMoments`, by way of
    the chances that close it. `slopes` is (rates, panels, species, moments)."""
    *axes, species, moments = slopes.shape
    # A nudge changes no well of a saturated simulation; the added slope keeps that invertible.
    to_chances = np.linalg.inv(slopes[..., :species] + 1e-3 * np.eye(species))
    rest = moments - species
    to_channels = data.carriers * (1 - data.seeding(chances))[..., None, :]
    to_channels /= np.maximum(1 - chances, 1e-12)[..., None]
    to_columns = np.zeros((*axes, moments, moments + len(data.channels)))
    to_columns[..., :species, :rest] = -to_chances @ slopes[..., species:]
    to_columns[..., :species, rest:moments] = to_chances
    to_columns[..., :species, moments:] = to_chances @ to_channels
    to_columns[..., species:, :rest] = np.eye(rest)
    return to_columns


def _cumulants(found: Floats) -> tuple[Floats, Floats]:
    """A panel's covariance and third cumulants, from (blocks, rates, panels, runs, columns)."""
    blocks, nodes, count, runs, columns = found.shape
    noise = (found - found.sum(axis=3, keepdims=True) / runs).transpose(1, 2, 0, 3, 4)
    noise = noise.reshape(nodes, count, -1, columns)
    covariance = within = noise.mT @ noise
    if blocks > 1:
        # Clusters cross from a block into the next, so their covariance counts too.
        across = noise[:, :, runs:].mT @ noise[:, :, :-runs]
        covariance = within + across + across.mT
        # With few runs, chance alone could make it cancel a variance.
        covariance += np.maximum(within / 4 - covariance, 0) * np.eye(columns)
    # The mean and the variance are themselves simulated, which widens the interval a little.
    widening = 1 + 1 / runs + 2.4 / (runs * _freedom_per_run(blocks))
    third = np.einsum("nprc,nprc->npc", noise * noise, noise) / runs
    return covariance * widening / (runs - 1), third
