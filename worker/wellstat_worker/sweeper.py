"""A worker's housekeeping: recover lost jobs and messages, erase expired ones and send webhooks."""

import asyncio

import structlog

from wellstat_worker.jobs import JobError
from wellstat_worker.redis_watch import warn_of_unsafe_redis, watch_storage
from wellstat_worker.script import Script, UnavailableError
from wellstat_worker.settings import Settings
from wellstat_worker.webhooks import deliver_webhooks

LOST = JobError(
    code="worker_lost",
    message="The process running this job died three times, most likely for lack of memory. "
    "Send a smaller job, or ask the operator to give the workers more memory.",
)

log = structlog.get_logger()


async def run_sweeper(settings: Settings) -> None:
    script = Script(settings)
    await asyncio.gather(
        _sweep_for_ever(script, settings),
        deliver_webhooks(script, settings),
        watch_storage(script, settings),
    )


async def sweep(script: Script, settings: Settings) -> None:
    retention = settings.retention_days * 86400 if settings.retention_days else ""
    more = True
    while more:
        lost, more = await script(
            "sweep", settings.lease_seconds, retention, LOST.model_dump_json()
        )
        for job_id in lost:
            log.warning("job lost its worker", job_id=job_id.decode())


async def _sweep_for_ever(script: Script, settings: Settings) -> None:
    answering = None
    while True:
        try:
            await sweep(script, settings)
            if not answering:
                await warn_of_unsafe_redis(script)
            answering = True
        except UnavailableError as error:
            if answering is not False:
                log.error("Redis does not answer", cause=error.cause)
            answering = False
        await asyncio.sleep(min(1, settings.lease_seconds / 5))
