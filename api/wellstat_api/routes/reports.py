"""A fit or a plate for people and spreadsheets."""

import re
from functools import partial
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from wellstat.assay.results import ChipAssay, PlateAssay
from wellstat.reports.run import Run
from wellstat.reports.views import LINES, NoViewError, View, render
from wellstat_api.openapi import refusals
from wellstat_api.problems import ProblemError
from wellstat_api.scratch import offloaded_answer
from wellstat_api.submission import PRIVATE, Wait, store_of
from wellstat_worker.job_input import inflates_past, unpack
from wellstat_worker.jobs import StoredJob

router = APIRouter(tags=["reports"], responses=refusals(404, 409, 429))

DOWNLOADS: dict[View, tuple[str, str]] = {  # with each call's name and description
    "report.html": ("get_report", "One self-contained, printable page."),
    "map.png": ("get_map", "The chip in its true geometry."),
    "result.csv": ("get_table", "A line for each panel and channel."),
    "samples.csv": ("get_samples", "For a plate with samples: a line for each sample and target."),
    "wells.csv": ("get_wells", "A line for each well, with its place and its calls."),
    "overlay.png": ("get_overlay", "For a picture: the wells and their calls, drawn on it."),
}
MEDIA_TYPES = {"html": "text/html", "png": "image/png", "csv": "text/csv"}
NO_SCRIPTS = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
LARGE_INPUT_BYTES = 2**20  # at two bits a well and channel


async def _download(view: View, request: Request, job_id: str, wait: Wait) -> Response:
    store, owner = store_of(request), request.state.owner
    job = await store.get(owner, job_id, wait)
    request.state.job_id = job.summary.id
    if job.summary.kind not in ("fit", "plate"):
        raise ProblemError(404, "no_report", f"Only fits and plates have a {view}. Get the job.")
    if not job.summary.ended:
        detail = "The job has not ended. Ask again, or send the header `Prefer: wait=30`."
        raise ProblemError(409, "not_finished", detail, {"Retry-After": "1"})
    if job.result is None:
        detail = f"A `{job.summary.status}` job has no result. Submit it again."
        raise ProblemError(409, "no_result", detail)

    packed = b"" if view in LINES else await store.input(owner, job_id)
    media_type = MEDIA_TYPES[view.rpartition(".")[2]]
    disposition = "attachment" if media_type == "text/csv" else "inline"
    stem = re.sub(r"(?i)(\.[a-z]{2,4}){1,2}$", "", job.summary.name or job.summary.id)
    named = quote(f"{stem}-{view}", safe="")
    headers = PRIVATE | {
        "Content-Type": media_type if media_type == "image/png" else f"{media_type}; charset=utf-8",
        "Content-Disposition": f'{disposition}; filename="{job.summary.id}-{view}"; '
        f"filename*=UTF-8''{named}",
        "Content-Security-Policy": NO_SCRIPTS,
    }
    large = inflates_past(packed, LARGE_INPUT_BYTES)
    return await offloaded_answer(_render, view, job, packed, headers=headers, large=large)


def _render(view: View, job: StoredJob, packed: bytes) -> bytes:
    summary = job.summary
    model = ChipAssay if summary.kind == "fit" else PlateAssay
    result = model.model_validate_json(job.result or b"")
    panels = unpack(packed)[1] if packed else {}
    try:
        return render(view, Run(result, panels, summary.metadata, summary.created_at, summary.id))
    except NoViewError as error:
        raise ProblemError(404, "no_report", str(error)) from None


def _documented(view: View) -> dict[str, Any]:
    if view.endswith(".png"):  # some generators of clients know bytes only as an octet stream
        binary = {"schema": {"type": "string", "format": "binary"}}
        return {"image/png": binary, "application/octet-stream": binary}
    return {MEDIA_TYPES[view.rpartition(".")[2]]: {"schema": {"type": "string"}}}


for _view, (_name, _description) in DOWNLOADS.items():
    router.add_api_route(
        f"/v1/jobs/{{job_id}}/{_view}",
        partial(_download, _view),
        name=_name,
        description=_description,
        response_class=Response,
        responses={200: {"content": _documented(_view)}},
    )
