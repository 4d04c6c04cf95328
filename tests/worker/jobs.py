"""Inputs, and a worker's moves, for tests of the store."""

import numpy as np

from wellstat.chip import Chip
from wellstat.contamination.options import FitOptions
from wellstat_worker.attempt import Attempt
from wellstat_worker.job_input import pack


def chip(side=20, channels=2, seed=0):
    calls = np.random.default_rng(seed).random((channels, side, side)) < 0.1
    return Chip("square", tuple("abcdefgh"[:channels]), calls.view(np.int8))


FIT = pack("fit", FitOptions(), {"chip": chip()})
PLATE = pack("plate", FitOptions(), {"A1": chip(), "A2": chip(seed=1)})


async def submit(store, job=FIT, owner="lab", **extras):
    return (await store.submit(owner, job, **extras)).summary.id


def oldest_queued(script):
    found = script("list", "lab", 0, 2**62, 10**4, "", "", "status=queued")[0]
    return found[-1][0].decode() if found else None


def claim(script, lease="lease", seconds=60):
    job_id = oldest_queued(script)
    return job_id and script("claim", job_id, lease, seconds) and job_id


def run_next(script, settings, lease="lease"):
    job_id = oldest_queued(script)
    kind, stored = script("claim", job_id, lease, 60)
    Attempt(script, settings, job_id, lease).run(kind.decode(), stored, lambda: 1)


def finish(script, job_id, lease="lease", result=b"{}"):
    return bool(script("finish", job_id, lease, "succeeded", "result", result))
