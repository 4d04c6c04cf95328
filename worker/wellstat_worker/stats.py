"""The state of the queue and its storage, for the metrics, for readiness and for warnings."""

import shutil
from dataclasses import dataclass
from typing import get_args

from wellstat_worker.job_input import Kind
from wellstat_worker.jobs import Status
from wellstat_worker.script import Script
from wellstat_worker.settings import Settings

ENDINGS = ("succeeded", "failed", "canceled")


@dataclass(frozen=True)
class Stats:
    """The whole service's state. `ended`, `seconds`, `lost` and `webhooks` only ever grow."""

    queued: dict[str, int]  # by lane, as are the next two
    oldest_seconds: dict[str, float]
    workers: dict[str, int]
    jobs: dict[str, int]  # stored, by status
    ended: dict[tuple[str, str], int]  # by kind and status
    seconds: dict[str, float]  # of running, by kind
    lost: int  # attempts whose worker was lost
    webhooks: dict[str, int]  # delivered, failed
    webhooks_pending: int
    memory_bytes: int
    memory_limit_bytes: int  # 0 for none
    disk_free_bytes: int | None  # None where Redis's disk is out of sight
    disk_reserve_bytes: int

    def memory_over(self, share: float) -> bool:
        return 0 < share * self.memory_limit_bytes < self.memory_bytes

    def disk_under(self, reserves: float) -> bool:
        free = self.disk_free_bytes
        return free is not None and free < reserves * self.disk_reserve_bytes

    @property
    def full(self) -> bool:
        return self.memory_over(1) or self.disk_under(1)


def free_disk_bytes(settings: Settings) -> int | None:
    folder = settings.data_dir
    return shutil.disk_usage(folder).free if folder and folder.is_dir() else None


async def read_stats(script: Script, settings: Settings) -> Stats:
    lanes, flat, pending, memory, limit = await script("stats", settings.lease_seconds)
    counts = dict(zip(flat[::2], flat[1::2], strict=True))

    def count(*words: str) -> int:
        return int(counts.get(" ".join(words).encode(), 0))

    kinds = get_args(Kind)
    return Stats(
        queued={lane.decode(): queued for lane, queued, _, _ in lanes},
        oldest_seconds={lane.decode(): age / 1e6 for lane, _, age, _ in lanes},
        workers={lane.decode(): workers for lane, _, _, workers in lanes},
        jobs={status: count("jobs", status) for status in get_args(Status)},
        ended={(kind, end): count("ended", kind, end) for kind in kinds for end in ENDINGS},
        seconds={kind: count("microseconds", kind) / 1e6 for kind in kinds},
        lost=count("lost"),
        webhooks={status: count("webhooks", status) for status in ("delivered", "failed")},
        webhooks_pending=pending,
        memory_bytes=memory,
        memory_limit_bytes=limit,
        disk_free_bytes=free_disk_bytes(settings),
        disk_reserve_bytes=settings.min_free_disk_mb * 2**20 + memory,
    )
