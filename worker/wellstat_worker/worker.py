"""A worker: a process for each core, further processes for long jobs, and a sweeper."""

import asyncio
import gc
import mmap
from functools import partial

from wellstat_worker.check_in import CheckIn
from wellstat_worker.job_input import Lane
from wellstat_worker.job_process import JobProcess
from wellstat_worker.kernels import load_kernels
from wellstat_worker.processes import ChildProcesses
from wellstat_worker.script import blocking_script, check_permissions
from wellstat_worker.settings import Settings
from wellstat_worker.sweeper import run_sweeper


def run_worker(settings: Settings) -> None:
    check_permissions(settings)
    load_kernels()  # before forking: the children share the code, and restart in a moment
    gc.freeze()
    gc.set_threshold(500_000)  # a plate makes many objects; each job ends with a collection
    lanes: list[Lane] = ["quick" for _ in range(settings.cores)]
    lanes += ["long"] * (max(1, settings.cores // 2) + 1)  # so that one job cannot fill the lane
    busy = mmap.mmap(-1, len(lanes))

    def run_jobs(place: int) -> None:
        JobProcess(settings, lanes[place], busy, place).run()

    with ChildProcesses() as children:
        children.start("sweeper", lambda: asyncio.run(run_sweeper(settings)))
        for place, lane in enumerate(lanes):
            children.start(f"{lane}-{lanes[:place].count(lane)}", partial(run_jobs, place))
        check_in = CheckIn(blocking_script(settings), settings, "main")
        children.keep_running(settings.lease_seconds, each_tick=check_in.renew)
        children.stop(settings.drain_seconds + 3)
