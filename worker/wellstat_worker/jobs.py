"""What callers see of a job, and what they may ask about jobs."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, field_validator

from wellstat.assay.results import ChipAssay, PlateAssay
from wellstat.contamination.results import Verdict
from wellstat.richness.simulation_schema import SimulationResult
from wellstat.schema import Estimate, InputError, Model
from wellstat_worker.job_input import Kind

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]
ErrorCode = Literal["invalid_input", "time_limit", "out_of_memory", "worker_lost", "internal_error"]
MetadataKey = Annotated[str, StringConstraints(min_length=1, max_length=100)]
MetadataValue = Annotated[str, StringConstraints(max_length=1000)] | bool | int | float | None
Metadata = Annotated[
    dict[MetadataKey, MetadataValue],
    Field(max_length=32, description="Your own labels. They come back, and filter the list."),
]


class JobError(Model):
    code: ErrorCode
    message: str


class Callback(Model):
    """How the webhook has fared."""

    status: Literal["pending", "delivered", "failed"]
    attempts: int


class JobSummary(Model):
    """A job without its result."""

    id: str
    kind: Kind
    name: str | None = Field(
        None, description="The file's name, else `name` or `sample` in the metadata."
    )
    status: Status
    verdict: Verdict | None = Field(None, description="Of a fit or a plate that has succeeded.")
    control_failed: bool = Field(
        False, description="The verdict is about leaks, and leaves this out."
    )
    rate: Estimate | None = Field(None, description="Its leak rate; a plate's is pooled.")
    progress: float = Field(description="The share done, from 0 to 1.")
    attempts: int = Field(description="Above 1 if a worker was lost on the way.")
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    metadata: Metadata
    callback: Callback | None = None
    error: JobError | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class Job(JobSummary):
    result: ChipAssay | PlateAssay | SimulationResult | None = None


@dataclass(frozen=True)
class StoredJob:
    """A job whose result stays the JSON that the worker wrote, which can run to megabytes."""

    summary: JobSummary
    result: bytes | None

    def json(self) -> bytes:
        """The JSON of a `Job`."""
        summary = self.summary.model_dump_json().encode()
        return b'%s,"result":%s}' % (summary.removesuffix(b"}"), self.result or b"null")


class JobFilter(Model):
    """Jobs must match every field given. A time without an offset is in UTC."""

    status: Status | None = None
    kind: Kind | None = None
    verdict: Verdict | None = None
    name: str | None = Field(None, max_length=1000, description="Part of the name, in any case.")
    created_after: datetime | None = Field(None, description="At this time or later.")
    created_before: datetime | None = Field(None, description="Earlier than this time.")
    metadata: Metadata = Field(default_factory=dict)
    limit: int = Field(50, ge=1, le=500)
    cursor: str | None = Field(
        None, pattern=r"^[0-9]{1,18}$", description="`next_cursor` of the page before."
    )

    @field_validator("created_after", "created_before", mode="before")
    @classmethod
    def _not_a_number(cls, time: object) -> object:
        """pydantic would take 20270103 for seconds since 1970."""
        if isinstance(time, str) and re.fullmatch(r"\s*[-+]?[\d.]+\s*", time):
            raise InputError("Write a time as 2027-01-03 or 2027-01-03T09:30:00Z.")
        return time


class JobPage(Model):
    jobs: list[JobSummary] = Field(description="Newest first.")
    next_cursor: str | None = Field(description="Null on the last page.")
