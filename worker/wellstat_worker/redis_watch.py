"""Watching over Redis: warn before it is full, and have erased jobs leave its file."""

import asyncio
import math
from contextlib import suppress

import redis
import structlog

from wellstat_worker.script import Script, UnavailableError
from wellstat_worker.settings import TIMEOUT_SECONDS, Settings
from wellstat_worker.stats import Stats, read_stats

WARN_AT_MEMORY_SHARE = 0.8
WARN_AT_DISK_RESERVES = 3
# A rewrite copies the whole store, so the pause between two grows with its size.
REWRITE_BYTES_PER_SECOND = 500_000
MIN_REWRITE_PAUSE_SECONDS = 5

log = structlog.get_logger()


async def watch_storage(script: Script, settings: Settings) -> None:
    warned: dict[str, str] = {}
    refusals: dict[str, str] = {}
    in_doubt = True  # whatever stopped the last worker or Redis may have cut a rewrite short
    while True:
        try:
            stats = await read_stats(script, settings)
            troubles = _shortages(stats) | refusals
            for trouble in troubles.keys() - warned:
                log.warning(trouble, detail=troubles[trouble])
            warned = troubles
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await _rewrite_if_due(script, stats, in_doubt)
            in_doubt = False
        except (UnavailableError, redis.RedisError, OSError) as error:
            in_doubt = True
            if isinstance(error, redis.ResponseError) and "in progress" not in str(error):
                refusals = {"deleted jobs stay on disk": f"Redis refuses a rewrite: {error}"}
        await asyncio.sleep(1)


async def warn_of_unsafe_redis(script: Script) -> None:
    with suppress(redis.RedisError):  # a hosted Redis may hide its configuration
        config = await script.redis.config_get("append*") | await script.redis.config_get("maxm*")
        safe = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
        for name, value in safe.items():
            if config.get(name, value) != value:
                log.warning("Redis may lose jobs", mend=f"set its {name} to {value}")
        if config.get("maxmemory") == "0":
            log.warning("Redis may grow until it is killed", mend="set its maxmemory")


def _shortages(stats: Stats) -> dict[str, str]:
    found = {}
    if stats.memory_over(WARN_AT_MEMORY_SHARE):
        found["job store nearly full"] = (
            f"Redis uses {stats.memory_bytes >> 20} of its {stats.memory_limit_bytes >> 20} MiB. "
            "Delete old jobs, or give it more memory."
        )
    if stats.disk_under(WARN_AT_DISK_RESERVES):
        found["disk nearly full"] = (
            f"{(stats.disk_free_bytes or 0) >> 20} MiB are free, and new jobs need "
            f"{stats.disk_reserve_bytes >> 20}. Delete old jobs, or free some space."
        )
    if stats.full:
        found["new jobs are refused"] = " ".join(found.values())
    return found


async def _rewrite_if_due(script: Script, stats: Stats, in_doubt: bool) -> None:
    file = await script.redis.info("persistence")
    pause = 0 if stats.disk_under(1) else stats.memory_bytes / REWRITE_BYTES_PER_SECOND
    pause = max(pause, MIN_REWRITE_PAUSE_SECONDS)
    # A rewrite that fills the disk would stop Redis.
    no_room = stats.disk_free_bytes is not None and stats.disk_free_bytes < stats.memory_bytes
    if no_room or file.get("aof_rewrite_in_progress") or not file.get("aof_enabled"):
        pause = math.inf
    in_doubt |= file.get("aof_last_bgrewrite_status") == "err"
    if await script("claim_rewrite", pause, int(in_doubt)):
        await script.redis.bgrewriteaof()
