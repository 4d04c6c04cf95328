"""`wellstat api` and `wellstat worker` as separate programs on one Redis."""

import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import redis

from tests.faults.caller import ENDLESS, SLOW, SMALL, Caller
from tests.processes import environment, start_api, start_redis, start_worker, until, wellstat
from wellstat_worker.script import ACL_RULES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with start_redis(folder) as server, start_api(folder, server.url) as api:
        yield SimpleNamespace(redis=server, caller=Caller(api.url))


def check(site):
    env = environment(redis_url=site.redis.url)
    return subprocess.run(wellstat("worker", "--check"), env=env, capture_output=True).returncode


def test_a_worker_is_ready_only_while_it_runs_and_enforces_the_time_limit(site, tmp_path):
    assert (site.caller.get("/readyz").status_code, check(site)) == (503, 1)
    endless, small = site.caller.submit(ENDLESS), site.caller.submit(SMALL)
    with start_worker(tmp_path, site.redis.url, time_limit_seconds=2) as worker:
        assert (site.caller.get("/readyz").status_code, check(site)) == (200, 0)
        assert site.caller.ended(endless)["error"]["code"] == "time_limit"
        assert site.caller.ended(small)["status"] == "succeeded"
        until(lambda: worker.events("job stopped"))
        worker.process.terminate()
        assert worker.process.wait(60) == 0
    assert site.caller.get("/readyz").status_code == 503


def test_apis_and_workers_share_the_jobs(site, tmp_path, undisturbed):
    with (
        start_api(tmp_path, site.redis.url) as second_api,
        start_worker(tmp_path, site.redis.url, cores=1) as one,
        start_worker(tmp_path, site.redis.url, cores=1) as other,
    ):
        jobs = [site.caller.submit(SMALL) for _ in range(20)]
        reader = Caller(second_api.url)
        assert all(reader.ended(job)["result"] == undisturbed[SMALL[0]] for job in jobs)
        until(lambda: len(one.events("job ended") + other.events("job ended")) == len(jobs))
        assert one.events("job ended")
        assert other.events("job ended")


def test_work_goes_on_after_redis_was_down_and_while_it_is_full(site, tmp_path, undisturbed):
    caller, job_id = site.caller, site.caller.submit(SLOW)
    client = redis.Redis.from_url(site.redis.url)
    client.config_set("maxmemory", 1)
    assert "full" in caller.post(SMALL[0], json=SMALL[1]).json()["detail"]
    with start_worker(tmp_path, site.redis.url) as worker:
        until(lambda: worker.events("new jobs are refused"))
        assert "wellstat_store_full 1" in caller.get("/metrics").text
        assert caller.ended(job_id)["result"] == undisturbed[SLOW[0]]

        site.redis.kill()
        refused = caller.post(SMALL[0], json=SMALL[1])
        assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
        assert caller.post("/v1/richness", json={"draws": 90, "distinct": 88}).is_success
        site.redis.start()
        assert caller.result(SMALL) == undisturbed[SMALL[0]]


def test_the_manuals_acl_user_is_enough_and_one_without_channels_is_refused(tmp_path, undisturbed):
    assert ACL_RULES in Path(__file__).parents[2].joinpath("docs", "operations.md").read_text()
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as short,
        start_redis(tmp_path, "--unixsocket", f"{short}/s") as server,
    ):
        client = redis.Redis.from_url(server.url)
        client.execute_command("ACL SETUSER", "lab", "on", ">p@ss", *ACL_RULES.split())
        client.execute_command("ACL SETUSER", "mute", "on", ">p@ss", "~*", "+@all", "resetchannels")
        url = f"unix://{short}/s?db=3&health_check_interval=30&password=p%40ss&username="

        env = environment(redis_url=url + "mute", port=0)
        for role in ("api", "worker"):
            ended = subprocess.run(wellstat(role), env=env, capture_output=True, timeout=120)
            assert (ended.returncode, ACL_RULES.encode() in ended.stderr) == (2, True)
        client.acl_log_reset()

        with start_api(tmp_path, url + "lab") as api, start_worker(tmp_path, url + "lab"):
            caller = Caller(api.url)
            job = caller.ended(caller.submit(SMALL))
            assert job["result"] == undisturbed[SMALL[0]]
            assert caller.delete(f"/v1/jobs/{job['id']}").status_code == 204
        denied = {entry["object"].partition("|")[0] for entry in client.acl_log()}
        assert denied <= {"config", "client"}  # asked only for warnings, and to name the library
