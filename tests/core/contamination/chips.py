"""Synthetic chips from the independent reference simulator."""

import numpy as np

from benchmarks.calibration import USUAL, Case, make_chip


def chip_of(seeding=USUAL, rate=0.02, seed=0, **kind):
    return make_chip(Case("test", seeding, rate, **kind), np.random.default_rng(seed))[0]


def codes(result):
    return {flag.code for flag in result.flags}


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high
