"""`wellstat fit --url`: the service reads the file, fits it and draws the report."""

import json
import os
import time
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any
from uuid import uuid4

import click
import httpx

from wellstat.assay.results import ChipAssay, PlateAssay
from wellstat.reports.run import Run
from wellstat.schema import printable
from wellstat.work import Work
from wellstat_api.cli.errors import BadInput
from wellstat_api.cli.local import FileToFit, Fitted

_OUTAGE_SECONDS = 60  # an accepted job outlives a restart of the service, so wait for one
_WAIT = {"Prefer": "wait=1"}


class SeveralPanelsError(BadInput):
    """The file is a plate."""


def fit_through(url: str, file: FileToFit, work: Work) -> Fitted:
    given = file.reading.model_dump(exclude_unset=True)
    given |= file.options.model_dump(exclude_unset=True)
    files = {"file": (file.name, file.content)}
    if layout := given.pop("layout", None):  # it may be too long for a field
        files["layout"] = ("layout.json", json.dumps(layout).encode())
    form = {
        field: value if isinstance(value, str) else json.dumps(value)
        for field, value in (given | {"metadata": file.metadata}).items()
    }

    def submit(path: str) -> httpx.Response:
        once = {"Idempotency-Key": uuid4().hex}  # the call may be repeated
        return _call(url, "POST", path, data=form, files=files, headers=once)

    model: type[ChipAssay | PlateAssay]
    try:
        model, job = ChipAssay, _job(submit("v1/fits/upload"))
    except SeveralPanelsError:
        model, job = PlateAssay, _job(submit("v1/plates/upload"))

    path = f"v1/jobs/{job['id']}"
    try:
        while job["status"] in ("queued", "running"):
            work.report(job["progress"])
            job = _job(_call(url, "GET", path, patient=True, headers=_WAIT))
    except KeyboardInterrupt:
        with suppress(click.ClickException):
            _call(url, "POST", f"{path}/cancel")
        raise
    if job["status"] != "succeeded":
        error = job.get("error") or {"code": None, "message": ""}
        if error["code"] == "invalid_input":
            raise BadInput(printable(error["message"]))
        message = f"Job {job['id']} ended as {job['status']}. {error['message']}"
        raise click.ClickException(printable(message))
    date = datetime.fromisoformat(job["created_at"])
    return Fitted(
        Run(model.model_validate(job["result"]), {}, file.metadata, date, job["id"]),
        lambda view: _call(url, "GET", f"{path}/{view}", patient=True).content,
    )


def _job(answer: httpx.Response) -> dict[str, Any]:
    with suppress(ValueError):
        job = answer.json()
        if isinstance(job, dict) and job.keys() >= {"id", "status", "progress", "result"}:
            return job
    raise click.ClickException(
        "What answers at --url is not a wellstat service. Check the address."
    )


@cache
def _client(url: str, key: str) -> httpx.Client:
    if not (key.isascii() and key.isprintable()):
        raise BadInput("WELLSTAT_API_KEY must be one line of ASCII.")
    if not url.startswith(("http://", "https://")):
        raise BadInput("--url must start with http:// or https://.")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=url, headers=headers, timeout=httpx.Timeout(300, connect=10))


def _call(
    url: str, method: str, path: str, patient: bool = False, **request: Any
) -> httpx.Response:
    """Try again while the service is busy and, if `patient`, while it is out of reach."""
    key = os.environ.get("WELLSTAT_API_KEY", "").strip()
    deadline = time.monotonic() + _OUTAGE_SECONDS
    while True:
        try:
            answer = _client(url, key).request(method, path, **request)
        except httpx.InvalidURL as error:
            raise BadInput(printable(f"--url cannot be used: {error}")) from error
        except httpx.TransportError as error:
            if not patient or time.monotonic() > deadline:
                message = f"No answer from {error.request.url.copy_with(userinfo=b'')}: {error}"
                raise click.ClickException(printable(message)) from error
        else:
            if answer.is_success:
                return answer
            if answer.status_code not in (429, 502, 503, 504) or time.monotonic() > deadline:
                raise _refusal(answer)
        time.sleep(1)


def _refusal(answer: httpx.Response) -> click.ClickException:
    is_problem = answer.headers.get("content-type", "").startswith("application/problem+json")
    problem = answer.json() if is_problem else {}
    detail = printable(problem.get("detail", f"The service answered {answer.status_code}."))
    if problem.get("code") == "several_panels":
        return SeveralPanelsError(detail)
    if answer.status_code in (413, 422) or problem.get("code") == "no_report":
        return BadInput(detail)
    if answer.status_code == 401:
        detail += " Set WELLSTAT_API_KEY to a key of this service."
    return click.ClickException(detail)
