"""Finding, following, stopping and erasing jobs."""

from fastapi import APIRouter, Request, Response

from wellstat_api.form_body import nested
from wellstat_api.openapi import query_of
from wellstat_api.problems import refusing_invalid
from wellstat_api.submission import PRIVATE, Wait, job_answer, store_of
from wellstat_worker.jobs import Job, JobFilter, JobPage

router = APIRouter(tags=["jobs"])


@router.get("/v1/jobs", openapi_extra=query_of(JobFilter))
async def list_jobs(request: Request, response: Response) -> JobPage:
    """Jobs without their results, newest first. Filter by metadata as `metadata.sample=S-17`."""
    with refusing_invalid():
        wanted = JobFilter.model_validate(nested(request.query_params.multi_items()))
    response.headers.update(PRIVATE)
    return await store_of(request).page(request.state.owner, wanted)


@router.get("/v1/jobs/{job_id}", response_model=Job)
async def get_job(request: Request, job_id: str, wait: Wait) -> Response:
    """The job, with its result once it has succeeded."""
    return job_answer(request, await store_of(request).get(request.state.owner, job_id, wait))


@router.post("/v1/jobs/{job_id}/cancel", response_model=Job)
async def cancel_job(request: Request, job_id: str) -> Response:
    """Stop the job and keep its record. A job that has ended stays as it is."""
    return job_answer(request, await store_of(request).cancel(request.state.owner, job_id))


@router.delete("/v1/jobs/{job_id}", status_code=204)
async def delete_job(request: Request, job_id: str) -> None:
    """Stop the job, and erase its input, its result and its idempotency key."""
    await store_of(request).delete(request.state.owner, job_id)
    request.state.job_id = job_id
