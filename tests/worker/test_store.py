import asyncio
import json
import signal
import threading
import time
from collections import Counter

import pytest
import redis

from tests.worker.jobs import FIT, PLATE, chip, claim, finish, submit
from wellstat.contamination.options import FitOptions
from wellstat.schema import InputError
from wellstat_worker.job_input import pack
from wellstat_worker.jobs import Job, JobFilter
from wellstat_worker.script import UnavailableError
from wellstat_worker.settings import TIMEOUT_SECONDS
from wellstat_worker.store import QueueFullError, Store, UnknownJobError
from wellstat_worker.sweeper import sweep

pytestmark = [pytest.mark.anyio, pytest.mark.slow]
BOOKKEEPING = (b"counts", b"newest", b"swept", b"erased", b"owners:", b"tasks:")


async def summary(store, job_id):
    return (await store.get("lab", job_id)).summary


async def test_a_job_comes_back_as_it_was_sent(store):
    metadata = {"sample": '=Prøve "7"\n', "run": 2**70, "ratio": 0.1, "blank": None, "ok": True}
    job_id = await submit(store, metadata=metadata)
    job = Job.model_validate_json((await store.get("lab", job_id)).json())
    assert (job.kind, job.status, job.metadata, job.result) == ("fit", "queued", metadata, None)
    assert await store.input("lab", job_id) == FIT.packed


async def test_an_owner_sees_only_its_own_jobs_and_keys(store):
    mine = await submit(store, idempotency_key="k")
    for call in (store.get, store.input, store.cancel, store.delete):
        with pytest.raises(UnknownJobError):
            await call("other", mine)
    assert (await store.page("other", JobFilter())).jobs == []
    assert await submit(store, PLATE, owner="other", idempotency_key="k") != mine
    assert (await summary(store, mine)).status == "queued"


async def test_retries_at_once_make_one_job(store):
    ids = await asyncio.gather(*(submit(store, idempotency_key="k") for _ in range(50)))
    assert len(set(ids)) == len((await store.page("lab", JobFilter())).jobs) == 1


@pytest.mark.parametrize("change", [{"job": PLATE}, {"metadata": {"a": "b"}}])
async def test_a_key_is_refused_with_another_request(store, change):
    await submit(store, idempotency_key="k")
    with pytest.raises(InputError, match="Idempotency-Key"):
        await submit(store, idempotency_key="k", **change)


async def test_only_the_holder_of_the_lease_ends_a_job(store, script, async_script, settings):
    job_id = await submit(store)
    await sweep(async_script, settings)
    claim(script, "late", seconds=0)
    await sweep(async_script, settings)
    assert claim(script, "second") == job_id
    assert not finish(script, job_id, "late", b"1")
    assert finish(script, job_id, "second", b"2")
    assert not finish(script, job_id, "second", b"3")
    job = await store.cancel("lab", job_id)
    assert (job.summary.status, job.summary.attempts, job.result) == ("succeeded", 2, b"2")
    assert +Counter((await store.stats()).ended) == {("fit", "succeeded"): 1}


async def test_a_claim_whose_answer_was_lost_can_be_repeated(store, script):
    first = await submit(store)
    assert [bool(script("claim", first, lease, 60)) for lease in "aab"] == [True, True, False]
    assert (await summary(store, first)).attempts == 1


async def test_leases_outlast_a_gap_in_the_sweeps(store, script, async_script, settings):
    job_id = await submit(store)
    claim(script, seconds=0)
    await sweep(async_script, settings)
    assert finish(script, job_id)


async def test_a_canceled_job_neither_starts_nor_finishes(store, script):
    running, queued = await submit(store), await submit(store)
    assert claim(script) == running
    for job_id in (running, queued):
        assert (await store.cancel("lab", job_id)).summary.status == "canceled"
    assert not claim(script)
    assert not script("renew", running, "lease", 10, 0.5)
    assert not finish(script, running)


async def test_deleting_leaves_nothing_in_any_state(store, script, async_script):
    ids = [await submit(store, metadata={"n": n}, idempotency_key=f"k{n}") for n in range(3)]
    finish(script, claim(script))
    running = claim(script)
    for job_id in ids:
        await store.delete("lab", job_id)
    assert not finish(script, running)
    keys = [key.removeprefix(b"wellstat:") for key in await async_script.redis.keys()]
    assert [key for key in keys if not key.startswith(BOOKKEEPING)] == []
    assert not any((await store.stats()).jobs.values())


async def test_retention_erases_only_ended_jobs_and_only_if_set(store, async_script, settings):
    ended, waiting = await submit(store), await submit(store)
    await store.cancel("lab", ended)
    for days, kept in ((None, [waiting, ended]), (1, [waiting, ended]), (1e-12, [waiting])):
        await sweep(async_script, settings.model_copy(update={"retention_days": days}))
        assert [job.id for job in (await store.page("lab", JobFilter())).jobs] == kept


async def test_a_deep_lane_refuses_new_jobs_but_not_retries_or_the_other_lane(settings):
    async with Store(settings.model_copy(update={"max_queued": 1})) as store:
        first = await submit(store, idempotency_key="k")
        with pytest.raises(QueueFullError):
            await submit(store)
        assert await submit(store, idempotency_key="k") == first
        await submit(store, pack("fit", FitOptions(method="abc"), {"chip": chip(500)}))


async def test_a_full_redis_refuses_new_jobs_and_finishes_the_rest(store, script, server):
    job_id = await submit(store)
    redis.Redis.from_url(server.url).config_set("maxmemory", 1)
    with pytest.raises(UnavailableError, match="full"):
        await submit(store)
    assert finish(script, claim(script), result=b"7")
    assert (await store.get("lab", job_id)).result == b"7"
    assert len((await store.page("lab", JobFilter())).jobs) == 1
    await store.delete("lab", job_id)


async def test_a_nearly_full_disk_refuses_new_jobs(settings, tmp_path):
    full = settings.model_copy(update={"data_dir": tmp_path, "min_free_disk_mb": 2**40})
    async with Store(full) as store:
        with pytest.raises(UnavailableError, match="disk"):
            await submit(store)


async def test_a_newer_format_is_neither_run_nor_misread(store, script, async_script):
    job_id = await submit(store)
    await async_script.redis.hset(f"wellstat:job:{job_id}", "format", 3)
    assert not claim(script)
    with pytest.raises(UnavailableError, match="Upgrade"):
        await store.get("lab", job_id)


async def test_many_callers_wait_without_a_thread_each(store, script):
    job_id, threads = await submit(store), threading.active_count()
    waiting = asyncio.gather(*(store.get("lab", job_id, wait=60) for _ in range(300)))
    assert (await store.get("lab", job_id, wait=0.3)).summary.status == "queued"
    assert threading.active_count() <= threads
    finish(script, claim(script), result=b"[1]")
    for job in await asyncio.wait_for(waiting, 30):
        assert json.loads(job.json())["result"] == [1]


async def test_waiting_survives_a_restart_of_redis(store, script, server):
    job_id = await submit(store)
    waiting = asyncio.ensure_future(store.get("lab", job_id, wait=60))
    await store.get("lab", job_id, wait=0.2)
    server.kill()
    server.start()
    finish(script, claim(script))  # before the store has subscribed again
    assert (await asyncio.wait_for(waiting, 30)).summary.status == "succeeded"


async def test_an_accepted_job_is_not_refused_by_an_outage_while_waiting(store, script, server):
    submitting = asyncio.ensure_future(store.submit("lab", FIT, wait=60))
    while not (await store.page("lab", JobFilter())).jobs:
        await asyncio.sleep(0.01)
    server.signal_all(signal.SIGSTOP)
    store.stop_waiting()
    assert (await asyncio.wait_for(submitting, 30)).summary.status == "queued"


async def test_a_busy_event_loop_is_not_taken_for_a_silent_redis(store):
    burst = asyncio.gather(*(submit(store) for _ in range(200)))
    await asyncio.sleep(0)
    time.sleep(TIMEOUT_SECONDS + 0.2)
    assert len(set(await burst)) == 200


async def test_a_frozen_redis_refuses_a_whole_burst_after_one_timeout(store, server):
    server.signal_all(signal.SIGSTOP)
    burst = asyncio.gather(*(submit(store) for _ in range(2000)), return_exceptions=True)
    assert {type(error) for error in await asyncio.wait_for(burst, 60)} == {UnavailableError}


async def test_a_waiter_sees_the_end_though_its_first_read_fails(store, script, server):
    job_id, client = await submit(store), redis.Redis.from_url(server.url)
    waiting = asyncio.ensure_future(store.get("lab", job_id, wait=60))
    await store.get("lab", job_id, wait=0.2)
    finish(script, claim(script))
    client.execute_command("ACL", "SETUSER", "default", "-evalsha")
    await asyncio.sleep(0.2)
    assert not waiting.done()
    client.execute_command("ACL", "SETUSER", "default", "+evalsha")
    assert (await asyncio.wait_for(waiting, 30)).summary.status == "succeeded"
