import random
from dataclasses import replace

import pytest
import redis

from tests.worker.jobs import FIT, run_next, submit
from wellstat.schema import InputError
from wellstat_worker.compute import Computed
from wellstat_worker.input_parts import PART_BYTES

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


def upload(size, seed=0):
    return replace(FIT, packed=random.Random(seed).randbytes(size), transient=True)


def parts(server):
    """The seconds that each set of parts has to live, or -1."""
    client = redis.Redis.from_url(server.url)
    return [client.ttl(key) for key in client.keys("wellstat:parts:*")]


@pytest.mark.parametrize("size", [1, PART_BYTES, PART_BYTES + 1, 3 * PART_BYTES])
async def test_what_a_job_keeps_takes_the_place_of_its_upload(
    store, script, settings, server, monkeypatch, size
):
    job, kept, seen = upload(size + 2 * PART_BYTES), upload(size, seed=1).packed, []

    def compute(kind, packed, work):
        seen.append(packed)
        return Computed(b"{}", kept=kept)

    monkeypatch.setattr("wellstat_worker.attempt.compute", compute)
    job_id = await submit(store, job)
    assert await store.input("lab", job_id) == job.packed
    redis.Redis.from_url(server.url).config_set("maxmemory", 1)  # an accepted job still ends
    run_next(script, settings)
    assert seen == [job.packed]
    assert await store.input("lab", job_id) == kept
    assert parts(server) == [-1] * (size > PART_BYTES)
    await store.delete("lab", job_id)
    assert parts(server) == []


async def test_a_job_that_fails_or_is_canceled_drops_its_upload(store, script, settings, server):
    failed, canceled = [await submit(store, upload(2 * PART_BYTES)) for _ in range(2)]
    usual = await submit(store)
    run_next(script, settings)
    for job_id in (canceled, usual):
        await store.cancel("lab", job_id)
    inputs = [await store.input("lab", job_id) for job_id in (failed, canceled, usual)]
    assert (inputs, parts(server)) == ([b"", b"", FIT.packed], [])


async def test_a_repeated_or_refused_upload_leaves_no_parts(store, server):
    job = upload(2 * PART_BYTES)
    assert len({await submit(store, job, idempotency_key="k") for _ in range(2)}) == 1
    with pytest.raises(InputError):
        await submit(store, job, idempotency_key="k", metadata={"other": 1})
    assert parts(server) == [-1]


async def test_a_late_repeat_of_a_part_does_not_make_it_expire(store, script, server):
    job_id = await submit(store, upload(2 * PART_BYTES))
    script("put_part", job_id, 0, b"late")
    assert parts(server) == [-1]


async def test_a_lost_part_is_a_fault_and_not_a_shorter_input(store, server):
    job_id = await submit(store, upload(3 * PART_BYTES))
    redis.Redis.from_url(server.url).hdel(f"wellstat:parts:{job_id}", 1)
    with pytest.raises(LookupError):
        await store.input("lab", job_id)
