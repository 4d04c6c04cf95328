from prometheus_client.parser import text_string_to_metric_families

from tests.api.calls import WAIT, grid, problem_of


def test_ready_needs_a_worker(client, ann):
    assert client.get("/readyz").json() == {"status": "ok"}
    assert "wellstat worker" in problem_of(ann.get("/readyz"), 503, "unavailable")["detail"]


def test_metrics_count_jobs_and_requests_by_route(client):
    def total(name, **labels):
        families = text_string_to_metric_families(client.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def counts():
        return (
            total("wellstat_jobs_ended_total", kind="fit", status="succeeded"),
            total("wellstat_http_request_duration_seconds_count", route="/v1/jobs/{job_id}"),
        )

    jobs, requests = counts()
    client.get(client.post("/v1/fits", json={"chip": grid()}).headers["location"], headers=WAIT)
    jobs_after, requests_after = counts()
    assert jobs_after > jobs  # another test's job may end meanwhile
    assert requests_after == requests + 1
    assert total("wellstat_workers") > 0
