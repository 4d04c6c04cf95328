"""One attempt at one job, made under a lease."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import structlog

from wellstat.schema import InputError, TooLargeError
from wellstat.work import Work
from wellstat_worker.compute import compute
from wellstat_worker.input_parts import further_parts, input_fields, read_input
from wellstat_worker.job_input import Kind
from wellstat_worker.jobs import ErrorCode, JobError
from wellstat_worker.logs import fault_fields
from wellstat_worker.script import Argument, BlockingScript, retry_until_answered
from wellstat_worker.settings import Settings

# Redis refuses a value of 512 MiB, and a caller must get one within the store's timeout.
MAX_RESULT_BYTES = 2**27

log = structlog.get_logger()


class StoppedError(Exception):
    """The job is no longer this worker's: canceled, deleted, out of time or handed on."""


@dataclass
class Attempt:
    """One thread calls `run`, and another calls `tend` until it returns."""

    script: BlockingScript
    settings: Settings
    job_id: str
    lease: str
    started: float = field(default_factory=time.monotonic)
    stopped: float | None = None  # when the work was told to stop
    progress: float = 0
    computing: bool = True
    outcome: str = "stopped"  # or the status that this attempt gave the job

    def run(self, kind: Kind, stored: Sequence[Any], threads: Callable[[], int]) -> None:
        try:
            packed = read_input(partial(retry_until_answered, self.script), stored)
            if packed is None:
                raise StoppedError
            computed = compute(kind, packed, Work(self._report, threads))
            if len(computed.result) > MAX_RESULT_BYTES:
                raise TooLargeError(
                    f"The result is over {MAX_RESULT_BYTES // 2**20} MiB, which is too large to "
                    "keep. Ask for fewer `abc.draws`, or split the plate."
                )
        except StoppedError:
            log.info("job stopped", job_id=self.job_id)
        except InputError as error:
            self._fail("invalid_input", str(error))
        except MemoryError:
            message = "The job ran out of memory. Send less at once, or ask the operator for more."
            self._fail("out_of_memory", message)
        except Exception as error:
            log.error("job raised", job_id=self.job_id, **fault_fields(error))
            message = "The job met a fault in wellstat. The operator's log has it under this id."
            self._fail("internal_error", message)
        else:
            fields = ("progress", 1, "result", computed.result, *computed.listed)
            self._end("succeeded", *fields, kept=computed.kept)

    def tend(self) -> None:
        """Renew the lease, pass on the progress, and stop work that is no longer wanted."""
        limit = self.settings.time_limit_seconds
        if self.computing and time.monotonic() > self.started + limit:
            message = (
                f"The job passed the time limit of {limit:g} s. Ask for fewer simulations or "
                "panels, or ask the operator to raise WELLSTAT_TIME_LIMIT_SECONDS."
            )
            self.stopped = time.monotonic()
            self._fail("time_limit", message)
        elif not self._call("renew", self.settings.lease_seconds, round(self.progress, 4)):
            self.stopped = time.monotonic()

    def hand_back(self) -> None:
        """Let another worker start afresh, without counting this attempt."""
        if self._call("hand_back"):
            log.info("job handed back", job_id=self.job_id)

    def _report(self, done: float) -> None:
        if self.stopped:
            raise StoppedError
        self.progress = max(self.progress, float(done))

    def _fail(self, code: ErrorCode, message: str) -> None:
        self._end("failed", "error", JobError(code=code, message=message).model_dump_json())

    def _end(self, status: str, *fields: Argument, kept: bytes | None = None) -> None:
        self.computing = False
        ending: tuple[Argument, ...] = ("finish", self.job_id, self.lease)
        if kept is not None:
            for part in further_parts(self.lease, kept):
                retry_until_answered(self.script, "put_kept_part", *part)
            ending = ("finish_keeping", self.job_id, self.lease, *input_fields(self.lease, kept))
        if retry_until_answered(self.script, *ending, status, *fields):
            self.outcome, seconds = status, round(time.monotonic() - self.started, 4)
            log.info("job ended", job_id=self.job_id, status=status, seconds=seconds)
        else:
            log.info("job stopped", job_id=self.job_id)

    def _call(self, operation: str, *arguments: Argument) -> bool:
        return bool(self.script(operation, self.job_id, self.lease, *arguments))
