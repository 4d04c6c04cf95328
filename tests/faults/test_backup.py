import asyncio
import random
import stat
import subprocess
from dataclasses import replace

import pytest
import redis

from tests.faults.caller import SLOW, SMALL, Caller
from tests.faults.format_1.make import HERE
from tests.processes import environment, start_api, start_redis, start_worker, wellstat
from tests.worker.jobs import FIT, claim, finish, submit
from tests.worker.receiver import WEBHOOKS
from wellstat.schema import InputError
from wellstat_api.backup import back_up, restore_from
from wellstat_worker.jobs import JobFilter
from wellstat_worker.script import blocking_script
from wellstat_worker.settings import Settings
from wellstat_worker.store import Store

pytestmark = pytest.mark.slow


def run(*arguments, given=None, code=0, **settings):
    env = environment(**settings)
    done = subprocess.run(wellstat(*arguments), env=env, input=given, capture_output=True)
    assert done.returncode == code, done.stderr
    return done


def test_jobs_move_from_a_running_service_to_a_stopped_one_and_on_through_pipes(
    service, undisturbed, tmp_path
):
    file, folder, key = tmp_path / "jobs.zip", tmp_path / "data", {"Idempotency-Key": "backup"}
    with Caller(service.url) as caller:
        done = caller.ended(caller.post(SMALL[0], json=SMALL[1], headers=key).json()["id"])
        unfinished = caller.submit(SLOW)
        run("backup", file, "--data-dir", service.command[-1])
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    assert b"Added 7 jobs" in run("restore", HERE / "appendonly.aof", "--data-dir", folder).stderr
    run("restore", file, "--data-dir", folder)
    both = run("backup", "-", data_dir=folder).stdout
    with start_redis(tmp_path / "own") as server, start_api(tmp_path, server.url) as api:
        run("restore", "-", given=both, redis_url=server.url)
        with start_worker(tmp_path, server.url, cores=1), Caller(api.url) as caller:
            assert caller.job(done["id"]) == done
            assert caller.post(SMALL[0], json=SMALL[1], headers=key).json() == done
            assert caller.ended(unfinished)["result"] == undisturbed[SLOW[0]]
            assert len(caller.get("/v1/jobs", params={"name": "run 1.csv"}).json()["jobs"]) == 1


def test_a_backup_holds_jobs_in_every_state_and_only_a_whole_one_is_restored(tmp_path):
    large = replace(FIT, packed=random.Random(0).randbytes(3_000_000))
    file = tmp_path / "jobs.zip"

    async def fill(settings):
        async with Store(settings) as store:
            await submit(store, callback_url="http://127.0.0.1/never-called", metadata={"a": "é"})
            await submit(store, large)
            await store.cancel("lab", await submit(store))
            finish(script := blocking_script(settings), claim(script))
            claim(script)

    async def content(settings):
        async with Store(settings) as store:
            jobs, stats = (await store.page("lab", JobFilter())).jobs, await store.stats()
            labelled = await store.page("lab", JobFilter(metadata={"a": "é"}))
            inputs = [await store.input("lab", job.id) for job in jobs]
            return jobs, inputs, labelled, stats.webhooks_pending

    with start_redis(tmp_path / "old") as one, start_redis(tmp_path / "new") as other:
        old, new = (Settings(redis_url=server.url, **WEBHOOKS) for server in (one, other))
        asyncio.run(fill(old))
        back_up(file, None, old)
        whole = file.read_bytes()
        for damaged in (b"", whole[:-40], whole[:2_000_000] + b"damage" + whole[2_000_006:]):
            file.write_bytes(damaged)
            with pytest.raises(InputError, match="not a whole file"), file.open("rb") as stream:
                restore_from(stream, None, new)
        assert redis.Redis.from_url(other.url).dbsize() == 0

        file.write_bytes(whole)
        for answer in ("Added 3 jobs", "3 were there already"):
            with file.open("rb") as stream:
                assert answer in restore_from(stream, None, new)
        expected = asyncio.run(content(old))
        expected[0][1] = expected[0][1].model_copy(update={"status": "queued", "attempts": 0})
        assert asyncio.run(content(new)) == expected


def test_a_folder_without_a_service_is_not_backed_up_as_empty(tmp_path):
    with pytest.raises(InputError, match="No service"):
        back_up(tmp_path / "jobs.zip", tmp_path / "mistyped", Settings())
    assert not any(tmp_path.iterdir())
