import pytest

from tests.api.calls import KEYS, connect, grid, problem_of
from wellstat.schema import InputError
from wellstat_api.access import check_binding
from wellstat_worker.settings import Settings


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "lab.example", ""])
def test_only_keys_open_the_service_to_a_network(host):
    with pytest.raises(InputError, match="WELLSTAT_API_KEYS"):
        check_binding(Settings(host=host, api_keys=[]))
    check_binding(Settings(host=host, api_keys=[KEYS["ann"]]))


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "127.0.0.1:8000", "[::1]:8000"])
def test_loopback_names_are_answered(client, host):
    assert client.get("/v1/jobs", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("host", ["lab.example", "localhost.example:80", "127.0.0.1.example", "["])
def test_a_foreign_host_is_refused(client, host):
    problem_of(client.get("/v1/jobs", headers={"Host": host}), 403, "foreign_host")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://lab.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_a_foreign_page_is_refused(client, headers):
    answer = client.post("/v1/fits", json={"chip": grid()}, headers=headers)
    problem_of(answer, 403, "foreign_origin")


def test_the_own_page_and_links_from_others_work(client, service):
    assert client.get("/v1/jobs", headers={"Origin": service.url}).status_code == 200
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("/", headers=link).status_code == 200


def test_every_call_but_the_probes_needs_a_key(keyed_api):
    with connect(keyed_api) as nobody:
        paths = nobody.get("/openapi.json").json()["paths"]
        assert len(paths) > 15
        for path in set(paths) - {"/healthz", "/readyz"}:
            for method in paths[path]:
                answer = nobody.request(method, path)
                problem_of(answer, 401, "unauthorized")
                assert answer.headers["www-authenticate"] == "Bearer"
        for path in ("/", "/web/page.css", "/docs", "/healthz"):
            assert nobody.get(path, headers={"Host": "lab.example"}).status_code == 200


@pytest.mark.parametrize("header", [b"Bearer", b"Bearer " + b"a" * 23, b"a" * 24, b"Bearer \xff"])
def test_a_wrong_key_is_refused(ann, header):
    problem_of(ann.get("/v1/jobs", headers={b"Authorization": header}), 401, "unauthorized")


def test_each_key_sees_only_its_own_jobs_and_idempotency_keys(keyed_api, ann):
    def submit(client):
        answer = client.post("/v1/fits", json={"chip": grid()}, headers={"Idempotency-Key": "1"})
        return answer.headers["location"]

    anns = submit(ann)
    with connect(keyed_api, KEYS["bob"]) as bob:
        assert bob.get("/v1/jobs").json()["jobs"] == []
        for answer in (
            bob.get(anns),
            bob.get(f"{anns}/result.csv"),
            bob.post(f"{anns}/cancel"),
            bob.delete(anns),
        ):
            problem_of(answer, 404, "unknown_job")
        bobs = submit(bob)
        bob.delete(bobs)
    assert bobs != anns
    assert ann.get(anns).json()["status"] == "queued"
