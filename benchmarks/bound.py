"""How far an estimator is from the Cramér–Rao bound, through the model's exact score.

The score of a chip is the mean score of the hidden walls, which are Gibbs-sampled. An unbiased
estimator meets the bound exactly when its error is a linear function of the score, and its variance
is the bound divided by the R² of that regression. This is far less noisy than comparing variances.
"""

import numba
import numpy as np

SWEEPS = 24


def score_twice(chip, walls, seeding, rate, seed):
    """Two nearly independent estimates of the score: the seeding probabilities, then the rate."""
    colours, wells = (chip.calls == 1).reshape(len(seeding), -1), (chip.calls[0] >= 0).sum()
    pattern = (colours.T @ (1 << np.arange(len(colours)))).astype(np.int64)
    agree = pattern[walls[0]] == pattern[walls[1]]
    blank = agree & (pattern[walls[0]] == 0)  # such a wall is open with the prior's chance
    unsure = np.ascontiguousarray(walls[:, agree & ~blank].T)
    seeds, opened = _sample(pattern, unsure, np.array(seeding), rate, seed)
    expected = [*(wells * np.array(seeding)), rate * (~blank).sum()]
    return np.column_stack([seeds, opened]) - expected


def error_over_bound(errors, scores):
    """For each parameter, from (chips, parameters) errors and (chips, 2, parameters) scores."""
    first, second = (scores - scores.mean(axis=0)).transpose(1, 0, 2)
    information = (first.T @ second + second.T @ first) / 2
    explained = np.diag(errors.T @ first @ np.linalg.solve(information, second.T @ errors))
    total, chips = np.square(errors).sum(axis=0), len(errors)
    explained = explained - (total - explained) * len(information) / chips  # what noise would fit
    return np.sqrt(total / explained)


@numba.njit(cache=True)
def _cluster(start, ends, walls_at, is_open, members):
    members[0], size, done = start, 1, 0
    while done < size:
        for wall in walls_at[members[done]]:
            if wall >= 0 and is_open[wall]:
                other = ends[wall, 0] + ends[wall, 1] - members[done]
                if other not in members[:size]:
                    members[size], size = other, size + 1
        done += 1
    return size


@numba.njit(cache=True)
def _sample(pattern, ends, seeding, rate, seed):
    np.random.seed(seed)  # noqa: NPY002 (numba's own generator)
    walls_at = np.full((len(pattern), 6), -1)
    for wall in range(len(ends)):
        for well in ends[wall]:
            walls_at[well, walls_at[well].argmin()] = wall
    is_open, members = np.zeros(len(ends), np.bool_), np.empty(len(pattern), np.int64)
    seeded = 1 - (1 - seeding).reshape(-1, 1) ** np.arange(500)  # a cluster of each size
    seeds, opened = np.zeros((2, len(seeding))), np.zeros(2)
    for sweep in range(2 * SWEEPS + 8):
        for wall in range(len(ends)):
            is_open[wall], odds = False, rate / (1 - rate)
            one = _cluster(ends[wall, 0], ends, walls_at, is_open, members)
            if ends[wall, 1] not in members[:one]:
                other = _cluster(ends[wall, 1], ends, walls_at, is_open, members)
                for c in range(len(seeding)):
                    if pattern[ends[wall, 0]] >> c & 1:
                        odds *= seeded[c, one + other] / seeded[c, one] / seeded[c, other]
            is_open[wall] = np.random.random() < odds / (1 + odds)  # noqa: NPY002
        half, step = divmod(sweep, SWEEPS + 4)
        if step >= 4:
            opened[half] += is_open.sum() / SWEEPS
            for well in np.flatnonzero(pattern):
                size = _cluster(well, ends, walls_at, is_open, members)
                for c in range(len(seeding)):
                    seeds[half, c] += (
                        (pattern[well] >> c & 1) * seeding[c] / seeded[c, size] / SWEEPS
                    )
    return seeds, opened
