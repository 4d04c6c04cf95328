"""The jobs as the API sees them. Every call names the owner, and sees only that owner's jobs."""

import asyncio
import hashlib
import json
import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import structlog

from wellstat.schema import InputError
from wellstat_worker.endings import Endings
from wellstat_worker.figures import Figures, read_figures
from wellstat_worker.jobs import JobFilter, JobPage, JobSummary, MetadataValue, StoredJob
from wellstat_worker.kinds import JobInput
from wellstat_worker.records import Argument, Script, UnavailableError, microseconds, read_summary
from wellstat_worker.settings import Settings
from wellstat_worker.webhooks import check_callback

log = structlog.get_logger()


class UnknownJobError(Exception):
    """No such job, or another owner's."""


class QueueFullError(Exception):
    """Too many jobs wait already."""


REFUSALS = {
    b"unknown": (UnknownJobError, "There is no such job. Check the id; it may have been deleted."),
    b"deep": (QueueFullError, "Too many jobs are waiting. Try again shortly."),
    b"closed": (UnavailableError, "The disk is nearly full. Ask the operator to free some space."),
    b"reused": (InputError, "This Idempotency-Key came with another request. Use a new key."),
}


def _labels(metadata: Mapping[str, MetadataValue]) -> list[str]:
    """Values are compared as text, since a query string has no types."""
    return [
        json.dumps([key, value if isinstance(value, str) else json.dumps(value)])
        for key, value in metadata.items()
    ]


class Store:
    """Use it as `async with Store(settings) as store`. Redis need not be up yet."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._script = Script(settings)
        self._endings = Endings(self._script.redis)

    async def __aenter__(self) -> Self:
        self._listener = asyncio.create_task(self._endings.listen())
        return self

    async def __aexit__(self, *error: object) -> None:
        self._listener.cancel()
        await asyncio.wait([self._listener])
        await self._script.redis.aclose()

    async def submit(
        self,
        owner: str,
        job: JobInput,
        *,
        metadata: Mapping[str, MetadataValue] | None = None,
        callback_url: str | None = None,
        idempotency_key: str | None = None,
        wait: float = 0,
    ) -> StoredJob:
        """Once this returns, the job is on disk."""
        if callback_url is not None:
            check_callback(callback_url, self._settings)
        job_id, metadata = str(uuid.uuid4()), metadata or {}
        request = json.dumps([job.kind, job.sha256, metadata, callback_url], sort_keys=True)
        with self._endings.watch(job_id) as ended:
            accepted = await self._job(
                *("submit", owner, job_id, idempotency_key or ""),
                hashlib.sha256(request.encode()).digest(),
                *(job.lane, self._depth(), callback_url or ""),
                *("kind", job.kind, "input", job.packed),
                *("metadata", json.dumps(metadata), "labels", json.dumps(_labels(metadata))),
            )
            if accepted.summary.id == job_id:
                return await self._wait(owner, accepted, ended, wait)
        if wait and not accepted.summary.ended:  # a retry, which waits for the first job
            with suppress(UnavailableError):
                return await self.get(owner, accepted.summary.id, wait)
        return accepted

    async def get(self, owner: str, job_id: str, wait: float = 0) -> StoredJob:
        """The job once it has ended, or as it stands after `wait` seconds."""
        with self._endings.watch(job_id) as ended:
            return await self._wait(owner, await self._job("get", owner, job_id), ended, wait)

    async def input(self, owner: str, job_id: str) -> bytes:
        """What `kinds.unpack` reads."""
        packed: bytes = (await self._call("input", owner, job_id))[0]
        return packed

    async def cancel(self, owner: str, job_id: str) -> StoredJob:
        """A job that has ended stays as it is."""
        return await self._job("cancel", owner, job_id)

    async def delete(self, owner: str, job_id: str) -> None:
        await self._call("delete", owner, job_id)

    async def page(self, owner: str, wanted: JobFilter) -> JobPage:
        labels = _labels(wanted.metadata)
        labels += [f"status={wanted.status}"] if wanted.status else []
        labels += [f"kind={wanted.kind}"] if wanted.kind else []
        start = microseconds(wanted.created_after) if wanted.created_after else 0
        before = int(wanted.cursor or 2**62)
        if wanted.created_before:
            before = min(before, microseconds(wanted.created_before))

        jobs: list[JobSummary] = []
        while True:  # in stretches, so that a long search does not hold up Redis
            missing = wanted.limit + 1 - len(jobs)
            found, rest = await self._call(
                "list", owner, start, before, missing, *labels or ["all"]
            )
            jobs += map(read_summary, found)
            if not rest:
                break
            before = int(rest)
        shown = jobs[: wanted.limit]
        cursor = str(microseconds(shown[-1].created_at)) if len(jobs) > len(shown) else None
        return JobPage(jobs=shown, next_cursor=cursor)

    async def figures(self) -> Figures:
        return read_figures(*await self._call("figures", self._settings.lease_seconds))

    def stop_waiting(self) -> None:
        """Answer every waiting caller now, and hold no more: the process is about to stop."""
        self._endings.close()

    def _depth(self) -> int:
        """A Redis that cannot write to its disk exits, so new work stops short of that."""
        folder, reserve = self._settings.data_dir, self._settings.min_free_disk_mb * 2**20
        full = folder and folder.is_dir() and shutil.disk_usage(folder).free < reserve
        return 0 if full else self._settings.max_queued

    async def _wait(
        self, owner: str, job: StoredJob, ended: asyncio.Event, seconds: float
    ) -> StoredJob:
        clock = asyncio.get_running_loop().time
        deadline = clock() + min(seconds, self._settings.max_wait_seconds)
        while not (job.summary.ended or self._endings.closed) and clock() < deadline:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await ended.wait()
            ended.clear()
            with suppress(UnavailableError):  # the job is safe, so an outage is no refusal
                job = await self._job("get", owner, job.summary.id)
        return job

    async def _job(self, *arguments: Argument) -> StoredJob:
        record, result = await self._call(*arguments)
        return StoredJob(read_summary(record), result)

    async def _call(self, *arguments: Argument) -> Any:
        try:
            reply = await self._script(*arguments)
        except UnavailableError as error:
            log.warning("Redis failed a call", cause=error.cause)
            raise
        if isinstance(reply, bytes):
            refusal, message = REFUSALS[reply]
            raise refusal(message)
        return reply
