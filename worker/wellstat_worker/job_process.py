"""A Celery worker process that runs one lane's jobs, one at a time."""

import gc
import mmap
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from typing import Any, get_args

import structlog
from celery import Task

from wellstat_worker.attempt import Attempt
from wellstat_worker.celery_app import QUEUES, celery_app
from wellstat_worker.check_in import CheckIn
from wellstat_worker.job_input import Kind, Lane
from wellstat_worker.processes import StopSignal
from wellstat_worker.script import UnavailableError, blocking_script, retry_until_answered
from wellstat_worker.settings import Settings

TICK_SECONDS = 0.25
STUCK_SECONDS = 30  # for work that was told to stop

log = structlog.get_logger()


class JobFailedError(Exception):
    """Marks the task as failed for Celery's monitors. The job's record has the reason."""


def share_of_cores(cores: int, busy: bytes) -> int:
    """The threads for each running job, given a byte for each process that is 1 while it works."""
    return max(1, cores // max(1, busy.count(1)))


class JobProcess:
    """`busy` is memory that a worker's processes share; this one's byte is at `place`."""

    def __init__(self, settings: Settings, lane: Lane, busy: mmap.mmap, place: int) -> None:
        self._settings, self._lane, self._busy, self._place = settings, lane, busy, place
        self._script = blocking_script(settings)
        self._check_in = CheckIn(self._script, settings, lane)
        self._stop_signal = StopSignal()
        self._working = threading.Lock()
        self._attempt: Attempt | None = None
        self._consumer: Any = None  # once Celery listens
        busy[place] = 0

    def run(self) -> None:
        """Jobs run on another thread, so this one can keep their leases whatever they do."""
        celery = threading.Thread(target=self._consume, daemon=True)
        celery.start()
        while celery.is_alive() and not self._stop_signal.received:
            if self._consumer:
                self._check_in.renew()
            self._tend()
            time.sleep(TICK_SECONDS)
        self._drain()
        os._exit(0)  # without waiting for threads that may be inside compiled code

    def _consume(self) -> None:
        def run_job(task: "Task[Any, Any]") -> str:
            assert task.request.id
            if (status := self._run_job(task.request.id)) == "failed":
                raise JobFailedError
            return status

        app = celery_app(self._settings)
        for kind in get_args(Kind):
            app.task(name=f"wellstat.{kind}", bind=True, throws=(JobFailedError,))(run_job)
        # A solo pool asks for a message only when it is free, and adds no hop between processes.
        app.WorkController(
            hostname=f"{self._lane}-{os.getpid()}@{socket.gethostname()}",
            queues=[QUEUES[self._lane]],
            pool_cls="solo",
            concurrency=1,
            without_gossip=True,
            without_mingle=True,
            ready_callback=lambda consumer: setattr(self, "_consumer", consumer),
        ).start()

    def _run_job(self, job_id: str) -> str:
        with self._working:
            lease, seconds = uuid.uuid4().hex, self._settings.lease_seconds
            claimed = not self._stop_signal.received and retry_until_answered(
                self._script, "claim", job_id, lease, seconds
            )
            if not claimed:
                return "skipped"
            if self._lane == "long":
                log.info("job started", job_id=job_id, pid=os.getpid())
            kind, stored = claimed
            attempt = self._attempt = Attempt(self._script, self._settings, job_id, lease)
            self._busy[self._place] = 1
            try:
                attempt.run(kind.decode(), stored, self._threads)
            finally:
                self._attempt, self._busy[self._place] = None, 0
                gc.collect(1)
            return attempt.outcome

    def _threads(self) -> int:
        return share_of_cores(self._settings.cores, self._busy[:])

    def _tend(self) -> None:
        attempt, now = self._attempt, time.monotonic()
        if not attempt or now < attempt.started + TICK_SECONDS:  # a quick job costs no more writes
            return
        if not attempt.stopped:
            with suppress(UnavailableError):
                attempt.tend()
                if events := self._consumer.event_dispatcher:
                    events.flush()  # Celery would tell of the start only after the end
        elif now > attempt.stopped + STUCK_SECONDS:
            log.error("job does not stop", job_id=attempt.job_id)
            os._exit(1)

    def _drain(self) -> None:
        deadline = time.monotonic() + self._settings.drain_seconds
        while not self._working.acquire(timeout=TICK_SECONDS) and time.monotonic() < deadline:
            self._tend()
        with suppress(UnavailableError):
            if attempt := self._attempt:
                attempt.hand_back()
            self._check_in.leave()
