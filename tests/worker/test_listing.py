import asyncio
import itertools
import json
import random
from datetime import timedelta, timezone

import pytest

from tests.worker.jobs import FIT, PLATE, chip, run_next, submit
from wellstat.contamination.options import FitOptions
from wellstat.schema import Source
from wellstat_worker.job_input import pack
from wellstat_worker.jobs import JobFilter

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def listed(store, **wanted):
    jobs, cursor = [], None
    while True:
        page = await store.page("lab", JobFilter(**wanted, cursor=cursor))
        jobs += page.jobs
        if not (cursor := page.next_cursor):
            return jobs
        assert len(page.jobs) == wanted["limit"]


async def test_every_filter_agrees_with_a_plain_scan(store):
    choose, ids = random.Random(0).choice, []
    for _ in range(60):
        metadata = {"run": choose([1, 2, "2"]), "by": choose(["a=b", "é"])}
        ids.append(await submit(store, choose([FIT, PLATE]), metadata=metadata))
        if choose([True, False]):
            await store.cancel("lab", ids[-1])
    every = await listed(store, limit=7)
    assert [job.id for job in every] == ids[::-1]

    early = every[45].created_at.astimezone(timezone(timedelta(hours=9)))
    late = every[10].created_at
    for status, kind, metadata, after, before in itertools.product(
        [None, "queued", "canceled", "failed"],
        [None, "plate"],
        [{}, {"run": "2"}, {"run": "1", "by": "a=b"}, {"by=a": "b"}],
        [None, early],
        [None, late.replace(tzinfo=None)],
    ):
        expected = [
            job
            for job in every
            if status in (None, job.status) and kind in (None, job.kind)
            if all(str(job.metadata.get(key)) == value for key, value in metadata.items())
            if (not after or job.created_at >= early) and (not before or job.created_at < late)
        ]
        times = {"created_after": after, "created_before": before}
        found = await listed(store, status=status, kind=kind, metadata=metadata, limit=4, **times)
        assert found == expected


async def test_a_match_is_found_behind_a_long_stretch_without_one(store):
    oldest = await submit(store, PLATE, metadata={"a": 1})
    for _ in range(22):
        pairs = [(submit(store, PLATE), submit(store, metadata={"a": 1})) for _ in range(50)]
        await asyncio.gather(*itertools.chain(*pairs))
    assert [job.id for job in await listed(store, kind="plate", metadata={"a": 1})] == [oldest]


@pytest.mark.parametrize("version", [1, 2])
async def test_jobs_show_and_filter_by_name_and_verdict(
    store, script, async_script, settings, version
):
    source = Source(name="Kjøring [7].csv", format="table", notes=[])
    upload = pack("fit", FitOptions(max_rate=0.2), {"chip": chip(60)}, source)
    ids = [
        await submit(store, upload, metadata={"sample": "unused"}),
        await submit(store, PLATE, metadata={"sample": 17, "name": ""}),
        await submit(store, metadata={"sample": "S", "name": "ØST"}),
        await submit(store),
    ]
    for _ in range(2):
        run_next(script, settings)
    for job_id in ids if version == 1 else []:
        await async_script.redis.hset(f"wellstat:job:{job_id}", "format", 1)
        await async_script.redis.hdel(f"wellstat:job:{job_id}", "name", "search", "verdict", "rate")

    async def found(**wanted):
        return [ids.index(job.id) for job in await listed(store, limit=1, **wanted)]

    assert (await store.get("lab", ids[1])).summary.name == "17"
    assert await found(verdict="pass") == [0]
    assert await found(name="ø") == [2, 0]
    assert await found(name="G [7].", verdict="pass") == [0]
    assert await found(name="unused") == await found(verdict="fail") == []
    jobs = (await listed(store))[::-1]
    assert [job.name for job in jobs] == [source.name, "17", "ØST", None]
    for job in jobs[:2]:
        result = json.loads((await store.get("lab", job.id)).result)
        shown = job.model_dump()
        assert shown["verdict"] == result["verdict"]
        assert shown["rate"] == result["contamination"]["rate"]
    assert jobs[0].rate
