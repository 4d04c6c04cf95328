"""What reaches Celery's queue, read with Celery's own library."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import pytest
import redis
from kombu import Connection

from tests.worker.jobs import FIT, PLATE, finish, submit
from wellstat_worker.celery_app import QUEUES, celery_app
from wellstat_worker.settings import Settings
from wellstat_worker.store import QueueFullError, Store
from wellstat_worker.sweeper import sweep

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture
def take(server):
    """The quick lane's next message, once there is one."""
    with Connection(server.url, transport_options={"ack_emulation": False}) as connection:
        channel = connection.channel()

        async def next_message(seconds=30):
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not (message := channel.basic_get(QUEUES["quick"], no_ack=True)):
                        await asyncio.sleep(0.01)
                return message

        yield next_message


def run(script, message):
    job_id = message.headers["id"]
    assert script("claim", job_id, "lease", 60)
    assert finish(script, job_id)
    return job_id


async def test_each_job_is_one_task_with_its_kind_and_id(store, script, take):
    jobs = {await submit(store, job): f"wellstat.{job.kind}" for job in (FIT, PLATE, FIT)}
    for job_id, name in jobs.items():
        message = await take()
        assert message.decode() == [[], {}, {}]  # no arguments: the record has the input
        assert (message.headers["task"], run(script, message)) == (name, job_id)
    assert not await take(0.1)


async def test_owners_take_turns_even_while_redis_is_full(store, script, take, server):
    many = [await submit(store, owner="ann") for _ in range(5)]
    few = [await submit(store, owner="bob") for _ in range(2)]
    redis.Redis.from_url(server.url).config_set("maxmemory", 1)
    await asyncio.sleep(0.2)
    order = [run(script, await take()) for _ in many + few]
    assert order == [many[0], few[0], many[1], few[1], *many[2:]]


async def test_only_a_lost_message_is_sent_again_and_goes_first(
    store, async_script, settings, take
):
    lost = await submit(store, owner="ann")
    await take()
    waiting = await submit(store, owner="bob")
    await asyncio.sleep(1.1)
    for _ in range(3):
        await sweep(async_script, settings)
    await asyncio.sleep(0.2)
    first, second = await take(), await take()
    assert (first.headers["id"], first.properties["priority"]) == (lost, 0)
    assert second.headers["id"] == waiting
    assert not await take(0.1)


@pytest.mark.parametrize(("names", "started"), [("", 2), ("ann ann", 2), ("ann bob", 1)])
async def test_a_long_process_is_kept_only_if_another_owner_could_come(
    server, script, names, started
):
    keys = [f"{name}:{n:016}" for n, name in enumerate(names.split())]
    for process in ("long-0", "long-1"):
        script("check_in", "long", process, 60)
    async with Store(Settings(redis_url=server.url, api_keys=keys)) as store:
        jobs = [await submit(store, replace(PLATE, lane="long"), "ann") for _ in range(3)]
    published = [job for job in jobs if script("fields", job, "published_at")[0]]
    assert published == jobs[:started]


async def test_a_full_queue_still_has_a_share_for_each_owner(server):
    keys = f"ann:{'a' * 16},ann:{'A' * 16},bob:{'b' * 16}"
    async with Store(Settings(redis_url=server.url, max_queued=4, api_keys=keys)) as store:
        for owner, room in (("ann", 4), ("bob", 2)):
            for _ in range(room):
                await submit(store, owner=owner)
            with pytest.raises(QueueFullError):
                await submit(store, owner=owner)


@pytest.mark.parametrize(
    "ending", ["/3", "?db=3", "/3?health_check_interval=30&decode_responses=1&max_connections=1"]
)
async def test_celery_reads_the_url_as_the_store_does(server, ending):
    settings = Settings(redis_url=server.url.removesuffix("/0") + ending)
    async with Store(settings) as store:
        job_id = await submit(store)
        with celery_app(settings).connection_for_read() as connection:
            channel = connection.channel()
            async with asyncio.timeout(30):
                while not (message := channel.basic_get(QUEUES["quick"], no_ack=True)):
                    await asyncio.sleep(0.01)
    assert message.headers["id"] == job_id
    assert list(redis.Redis.from_url(server.url).info("keyspace")) == ["db3"]
