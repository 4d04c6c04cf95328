"""Take out of the simulated means the noise that shows in counts whose own means are known."""

import numpy as np

from wellstat.contamination import tuning
from wellstat.contamination.estimators.data import ChipData
from wellstat.contamination.estimators.moments import LEAK
from wellstat.contamination.lattice.bitgrid import Floats


def sown_counts_help(data: ChipData, samples: int) -> bool:
    """`samples` is the blocks of all runs together."""
    is_even = data.unevenness is None and len(data.species) == len(data.channels)
    return is_even and samples >= tuning.SAMPLES_PER_CONTROL * 3 * len(data.channels)


def noise_of_sowing(data: ChipData, parameters: Floats, sown: Floats, moments: Floats) -> Floats:
    """How far chance in the seeds and the walls has moved the moments' means, by regression.

    `sown` and `moments` are (runs, blocks, columns), all at these `parameters`.
    """
    grid, seeding, rate = data.live or data.grid, parameters[: len(data.channels)], parameters[-1]
    pairs, leaks = seeding**2, 2 * rate * seeding * (1 - seeding)
    expected = np.concatenate([grid.wells * seeding, grid.wall_count * np.append(pairs, leaks)])
    means = sown.mean(axis=0)
    controls = (sown - means).reshape(-1, len(expected))
    # The added 1 keeps a count that hardly varies from taking any weight.
    slopes = np.linalg.solve(
        controls.T @ controls + np.eye(len(expected)),
        controls.T @ moments.reshape(len(controls), -1),
    )
    return np.asarray((means.sum(axis=0) - expected) @ slopes)


def noise_without_leaks(panels: list[ChipData], means: Floats, chances: Floats) -> Floats:
    """With no leak the moments' own means are known, and all rates share their seeds."""
    noise, channels = np.zeros_like(means), len(panels[0].channels)
    for index, data in enumerate(panels):
        if data.unevenness is None and not data.extras and len(data.species) == channels:
            noise[index, :channels] = means[index, :channels] - data.grid.wells * chances[index]
            noise[index, channels + LEAK] = means[index, channels + LEAK]
    return noise
