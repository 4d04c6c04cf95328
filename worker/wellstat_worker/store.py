"""The jobs as the API sees them. Every call names the owner, and sees only that owner's jobs."""

import asyncio
import hashlib
import json
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import structlog

from wellstat.schema import InputError
from wellstat_worker import format_1
from wellstat_worker.endings import Endings
from wellstat_worker.input_parts import PART_BYTES, READINGS, further_parts, input_fields
from wellstat_worker.job_input import JobInput
from wellstat_worker.jobs import JobFilter, JobPage, JobSummary, MetadataValue, StoredJob
from wellstat_worker.records import labels, microseconds, name_fields, read_summary, searchable
from wellstat_worker.script import Argument, Script, UnavailableError
from wellstat_worker.settings import Settings
from wellstat_worker.stats import Stats, free_disk_bytes, read_stats
from wellstat_worker.webhooks import check_callback

REREAD_SECONDS = 0.25  # after a failed read, which may have been of the job's end

log = structlog.get_logger()


class UnknownJobError(Exception):
    """No such job, or another owner's."""


class QueueFullError(Exception):
    """Too many jobs wait already."""


class KeyReusedError(InputError):
    """An idempotency key belongs to another request."""


REFUSALS = {
    b"unknown": (UnknownJobError, "There is no such job. Check the id; it may have been deleted."),
    b"deep": (QueueFullError, "Too many jobs are waiting. Try again shortly."),
    b"closed": (UnavailableError, "The disk is nearly full. Delete old jobs, or free some space."),
    b"expired": (UnavailableError, "The job store was away for too long. Send the job again."),
    b"reused": (KeyReusedError, "This Idempotency-Key came with another request. Use a new key."),
}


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
        job_id, metadata, key = str(uuid.uuid4()), metadata or {}, idempotency_key or ""
        request = json.dumps([job.kind, job.sha256, metadata, callback_url], sort_keys=True)
        fields: list[Argument] = ["kind", job.kind, "transient", int(job.transient)]
        fields += ["metadata", json.dumps(metadata), "labels", json.dumps(labels(metadata))]
        fields += name_fields(job.name, metadata)
        if key:
            fields += ["idempotency_key", key]
        if callback_url:
            fields += ["callback_url", callback_url, "callback_status", "pending"]
            fields += ["callback_attempts", 0]
        if self._settings.count_owners() == 1:  # so no process need be kept for another
            fields += ["sole_owner", 1]
        depth = self._settings.max_queued
        with self._endings.watch(job_id) as ended:
            try:
                for part in further_parts(job_id, job.packed):
                    await self._call("put_part", *part, self._disk_room())
                accepted = await self._job(
                    *("submit", owner, job_id, key, hashlib.sha256(request.encode()).digest()),
                    *(job.lane, depth, self._settings.owners_share(depth), self._disk_room()),
                    *input_fields(job_id, job.packed),
                    *fields,
                )
            except KeyReusedError:
                (first,) = await self._call("find_key", owner, key)
                if not await self._repeats_format_1(first or b"", job, metadata, callback_url):
                    raise
                accepted = await self._job("get", owner, first)
            finally:
                if len(job.packed) > PART_BYTES:
                    with suppress(UnavailableError):
                        await self._call("drop_unadopted", job_id)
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
        """What `job_input.unpack` reads."""
        for _ in range(READINGS):
            first, name, count = await self._call("input", owner, job_id)
            rest = [(await self._call("get_part", name, n))[0] for n in range(int(count or 0))]
            if all(rest):
                return b"".join([first or b"", *rest])
        raise LookupError("Redis has lost a part of the input.")

    async def cancel(self, owner: str, job_id: str) -> StoredJob:
        """A job that has ended stays as it is."""
        return await self._job("cancel", owner, job_id)

    async def delete(self, owner: str, job_id: str) -> None:
        await self._call("delete", owner, job_id)

    async def page(self, owner: str, wanted: JobFilter) -> JobPage:
        indexes = labels(wanted.metadata)
        indexes += [f"status={wanted.status}"] if wanted.status else []
        indexes += [f"kind={wanted.kind}"] if wanted.kind else []
        search = (wanted.verdict or "", searchable(wanted.name or ""))
        start = microseconds(wanted.created_after) if wanted.created_after else 0
        before = int(wanted.cursor or 2**62)
        if wanted.created_before:
            before = min(before, microseconds(wanted.created_before))

        jobs: list[JobSummary] = []
        while True:  # in stretches, so that a long search does not hold up Redis
            missing = wanted.limit + 1 - len(jobs)
            found, rest, outdated = await self._call(
                "list", owner, start, before, missing, *search, *indexes or ["all"]
            )
            if outdated:
                for job_id in outdated:
                    await self._update(job_id)
                continue
            jobs += map(read_summary, found)
            if not rest:
                break
            before = int(rest)
        shown = jobs[: wanted.limit]
        cursor = str(microseconds(shown[-1].created_at)) if len(jobs) > len(shown) else None
        return JobPage(jobs=shown, next_cursor=cursor)

    async def stats(self) -> Stats:
        return await read_stats(self._script, self._settings)

    def stop_waiting(self) -> None:
        """Answer every waiting caller now, and hold no more: the process is about to stop."""
        self._endings.close()

    def _disk_room(self) -> Argument:
        """A Redis that cannot write to its disk exits, so new work stops short of that."""
        free = free_disk_bytes(self._settings)
        return "" if free is None else free - self._settings.min_free_disk_mb * 2**20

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
            try:
                job = await self._job("get", owner, job.summary.id)
            except UnavailableError:  # the job is safe, so an outage is no refusal
                asyncio.get_running_loop().call_later(REREAD_SECONDS, ended.set)
        return job

    async def _job(self, *arguments: Argument) -> StoredJob:
        record, result, outdated = await self._call(*arguments)
        if outdated:
            await self._update(record[0])
            return await self._job("get", arguments[1], record[0])
        return StoredJob(read_summary(record), result)

    async def _update(self, job_id: bytes) -> None:
        packed, metadata, result = await self._call("fields", job_id, "input", "metadata", "result")
        if metadata:
            await self._call("update", job_id, *format_1.listed_fields(packed, metadata, result))

    async def _repeats_format_1(
        self, job_id: bytes, job: JobInput, metadata: object, callback_url: str | None
    ) -> bool:
        names = ("format", "kind", "callback_url", "metadata", "input")
        *first, its_metadata, packed = await self._call("fields", job_id, *names)
        return bool(
            first == [b"1", job.kind.encode(), callback_url and callback_url.encode()]
            and json.loads(its_metadata) == metadata
            and await asyncio.to_thread(format_1.is_same_input, job, packed)
        )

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
