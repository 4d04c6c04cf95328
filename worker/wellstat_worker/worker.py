"""A worker: a slot for each core, further slots for long jobs, and a keeper."""

import asyncio
import gc
import mmap
from functools import partial

from wellstat_worker.keeper import keep
from wellstat_worker.kernels import load_kernels
from wellstat_worker.kinds import Lane
from wellstat_worker.processes import Family
from wellstat_worker.settings import Settings
from wellstat_worker.slot import Slot


def run_worker(settings: Settings) -> None:
    load_kernels()  # before forking: the slots share the code, and restart in a moment
    gc.freeze()
    lanes: list[Lane] = ["quick" for _ in range(settings.cores)]
    lanes += ["long"] * max(1, settings.cores // 2)
    busy = mmap.mmap(-1, len(lanes))

    def run_slot(place: int) -> None:
        Slot(settings, lanes[place], busy, place).run()

    with Family() as family:
        family.start("keeper", lambda: asyncio.run(keep(settings)))
        for place, lane in enumerate(lanes):
            family.start(f"{lane}-{lanes[:place].count(lane)}", partial(run_slot, place))
        family.keep_running(frozen_seconds=settings.lease_seconds)
        family.stop(settings.drain_seconds + 3)
