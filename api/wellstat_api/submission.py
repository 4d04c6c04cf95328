"""What every call that makes or shows a job has in common."""

import re
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar, cast

from fastapi import Depends, Header, Request, Response
from pydantic import Field

from wellstat.schema import Model
from wellstat_api.problems import ProblemError
from wellstat_worker.job_input import JobInput
from wellstat_worker.jobs import Job, Metadata, StoredJob
from wellstat_worker.store import Store

Part = TypeVar("Part", bound=Model)

JOB_ROUTE: dict[str, Any] = {
    "status_code": 202,
    "response_model": Job,
    "response_description": "The job is stored. `Location` is its address.",
}
PRIVATE = {"Cache-Control": "no-store"}

_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)


class Submission(Model):
    """The fields that any job takes beside its own."""

    metadata: Metadata = Field(default_factory=dict)
    callback_url: str | None = Field(
        None,
        max_length=2000,
        description="Gets a signed webhook when the job ends. The operator must allow its host.",
    )

    def only(self, model: type[Part]) -> Part:
        """The fields of one of this body's base models, which were checked with the body."""
        values = {name: getattr(self, name) for name in model.model_fields}
        return cast(Part, model.model_construct(self.model_fields_set & set(values), **values))


def store_of(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


def job_answer(request: Request, job: StoredJob, status: int = 200) -> Response:
    request.state.job_id, headers = job.summary.id, dict(PRIVATE)
    if status == 202:
        headers["Location"] = f"/v1/jobs/{job.summary.id}"
    if status == 202 or not job.summary.ended:
        headers["Retry-After"] = "1"
    return Response(job.json(), status, headers, "application/json")


async def _wait_seconds(
    request: Request,
    prefer: Annotated[
        str | None,
        Header(
            description="`wait=N` holds the answer until the job ends or N seconds pass.",
            openapi_examples={"Wait for the result": {"value": "wait=30"}},
        ),
    ] = None,
) -> float:
    # The header may be repeated, but generated clients cannot send one that is declared a list.
    asked = prefer and _WAIT.search(",".join(request.headers.getlist("prefer")))
    seconds = float(asked[1]) if asked else 0
    if seconds and getattr(request.state, "crowded", False):  # waiting would keep others out
        if request.method == "GET":
            detail = "Too many callers are waiting. Ask again shortly, or without `Prefer: wait`."
            raise ProblemError(429, "busy", detail, {"Retry-After": "1"})
        return 0
    return seconds


def _unquoted(key: str | None) -> str | None:
    """The header's specification puts a key in quotes, and most callers leave them out."""
    quoted = re.fullmatch(r'"(.+)"', key or "")
    return re.sub(r'\\(["\\])', r"\1", quoted[1]) if quoted else key


Wait = Annotated[float, Depends(_wait_seconds)]
Submit = Callable[[JobInput, Submission], Awaitable[Response]]


async def _submitter(
    request: Request,
    wait: Wait,
    idempotency_key: Annotated[
        str | None,
        Header(max_length=255, description="A retry with the same key returns the first job."),
    ] = None,
) -> Submit:
    async def submit(job: JobInput, submission: Submission) -> Response:
        stored = await store_of(request).submit(
            request.state.owner,
            job,
            metadata=submission.metadata,
            callback_url=submission.callback_url,
            idempotency_key=_unquoted(idempotency_key),
            wait=wait,
        )
        return job_answer(request, stored, 202)

    return submit


Submitter = Annotated[Submit, Depends(_submitter)]
