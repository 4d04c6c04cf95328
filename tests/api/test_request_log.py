import asyncio

import httpx
from structlog.testing import capture_logs

from tests.api.calls import KEYS, grid, problem_of
from tests.processes import until
from wellstat_api.request_log import RequestLog


def test_the_log_links_request_and_job_and_holds_no_keys_or_samples(keyed_api, ann):
    body = {"chip": grid(), "metadata": {"sample": "patient-17"}}
    ann.post("/v1/fits", json=body | {"method": "patient-17"})
    ann.get("/v1/jobs", params={"metadata.sample": "patient-17"})
    ann.get("/patient-17")
    job = ann.post("/v1/fits", json=body, headers={"X-Request-ID": "lims-42"}).json()

    [line] = until(lambda: [e for e in keyed_api.events("request") if e["request_id"] == "lims-42"])
    assert (line["route"], line["status"], line["job_id"]) == ("/v1/fits", 202, job["id"])
    for private in ("patient-17", KEYS["ann"], grid()["channels"]["FAM"][0]):
        assert private not in keyed_api.output()


def test_an_unfit_request_id_is_replaced(client):
    answer = client.get("/healthz", headers={"X-Request-ID": '"} forged'})
    assert answer.headers["x-request-id"].isalnum()


def test_a_fault_is_a_problem_and_its_message_stays_out_of_the_log():
    async def faulty(scope, receive, send):
        raise KeyError(scope["path"])

    async def call():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(RequestLog(faulty))) as client:
            return await client.get("http://localhost/patient-17")

    with capture_logs() as logged:
        answer = asyncio.run(call())
    problem_of(answer, 500, "internal_error")
    assert logged[0]["error"] == "KeyError"
    assert "faulty" in logged[0]["frames"][-1]
    assert "patient-17" not in str(logged) + answer.text
