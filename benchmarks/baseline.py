"""The model and the published estimator in plain NumPy and SciPy.

It shares no code with wellstat, so it serves both as the yardstick for speed and as the reference
that the tests trust. Colours are (channels, wells) with the wells in row order.
"""

import numpy as np
from scipy import optimize, sparse

from wellstat.chip import Chip


def walls_of(lattice, valid):
    """(2, walls): the flat indices of valid neighbours."""
    index = np.arange(valid.size).reshape(valid.shape)
    if lattice.endswith("columns"):
        index = index.T
    sides = [(index[:, :-1], index[:, 1:]), (index[:-1], index[1:])]
    if lattice != "square":
        upper, lower, shifted = index[:-1], index[1:], int("odd" in lattice)
        # A shifted row also touches the next well of the row below; any other, the one before.
        sides.append((upper[shifted::2, :-1], lower[shifted::2, 1:]))
        sides.append((upper[1 - shifted :: 2, 1:], lower[1 - shifted :: 2, :-1]))
    walls = np.hstack([(one.ravel(), other.ravel()) for one, other in sides])
    walls = walls[:, valid.ravel()[walls].all(axis=0)]
    return np.ascontiguousarray(walls[:, np.argsort(walls[0], kind="stable")])


def leak(seeds, open_walls):
    """The colours once every cluster has shared its seeds."""
    wells = seeds.shape[1]
    links = sparse.csr_array(
        (np.ones(open_walls.shape[1], bool), tuple(open_walls)), (wells, wells)
    )
    clusters, label = sparse.csgraph.connected_components(links, directed=False)
    colours = np.empty_like(seeds)
    for colour, seeded in zip(colours, seeds, strict=True):
        lit = np.zeros(clusters, bool)
        lit[label[seeded]] = True
        colour[:] = lit[label]
    return colours


def random_colours(rng, wells, walls, seeding, rate):
    """`seeding` has a row for each channel, with one chance or one for each well."""
    seeds = rng.random((len(seeding), wells)) < np.reshape(seeding, (len(seeding), -1))
    return leak(seeds, walls[:, rng.random(walls.shape[1]) < rate])


def as_chip(lattice, valid, colours):
    calls = np.where(valid, colours.reshape(-1, *valid.shape), -1).astype(np.int8)
    return Chip(lattice, tuple("ABCDEFGH"[: len(calls)]), calls)


def paper_moments(colours, walls):
    both = [np.count_nonzero(colour[walls[0]] & colour[walls[1]]) for colour in colours]
    return np.concatenate([np.count_nonzero(colours, axis=1), both])


def paper_fit(chip, simulations=10):
    """Nelder–Mead from one start, without intervals: the seeding probabilities, then the rate."""
    valid = chip.calls.min(axis=0) >= 0
    walls, rng = walls_of(chip.lattice, valid), np.random.default_rng(0)
    colours = ((chip.calls == 1) & valid).reshape(len(chip.calls), -1)
    target = paper_moments(colours, walls)
    fixed = [
        (rng.random(colours.shape) + ~valid.ravel(), rng.random(walls.shape[1]))
        for _ in range(simulations)
    ]

    def loss(parameters):
        total = sum(
            paper_moments(
                leak(seeds < parameters[:-1, None], walls[:, gaps < parameters[-1]]), walls
            )
            for seeds, gaps in fixed
        )
        return np.sum(np.square(total / simulations / target - 1))

    start = [*(0.9 * colours.sum(axis=1) / valid.sum()), 0.01]
    limits = [(0, 1)] * len(colours) + [(0, 0.3)]
    precision = {"xatol": 1e-5, "fatol": 1e-7}
    return optimize.minimize(loss, start, method="Nelder-Mead", bounds=limits, options=precision).x
