"""The stated limits hold when the system lets each of the API's processes grow only so far."""

import gzip

import psutil
import pytest

from tests.api.calls import JSON, connect, problem_of
from tests.processes import alive, start_api

pytestmark = pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux")

ROOM = 2**30
FILES = {
    "a gigabyte of zeros": lambda: gzip.compress(bytes(2**24)) * 64,
    "two far-apart wells": lambda: b"row,column,FAM\n0,0,1\n2000000000,2000000000,0\n",
    "blank lines under a wide header": lambda: b"row,column,FAM" + b"," * 100 + b"\n" * 10**6,
    "an endless grid of words": lambda: gzip.compress((b"no," * 999 + b"no\n") * 20_500),
    "an endless list of calls": lambda: gzip.compress(b"FAM\n" + b"1\n" * 30_000_000),
}
BODIES = {
    "a long text with an emoji": lambda: b'{"chip": "%b"}' % (b"0" * 130_000_000 + "😀".encode()),
    "countless arrays": lambda: b"[%b0]" % (b"[]," * 40_000_000),
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory, redis_url):
    with start_api(tmp_path_factory.mktemp("capped"), redis_url) as api, connect(api) as client:
        family = api.family()
        for process in family:
            process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + ROOM,) * 2)
        yield client
        assert all(map(alive, family))  # a helper that died would be replaced by one with no cap


@pytest.mark.parametrize("name", FILES)
def test_a_small_file_that_would_grow_is_refused(capped, name):
    form = {"files": {"file": FILES[name]()}, "data": {"lattice": "square"}}
    problem_of(capped.post("/v1/fits/upload", **form), 413, "too_large")


@pytest.mark.parametrize("name", BODIES)
def test_json_that_would_grow_is_refused(capped, name):
    problem_of(capped.post("/v1/fits", content=BODIES[name](), headers=JSON), 413, "too_large")


def test_the_largest_chip_is_accepted_beside_an_emoji(capped):
    channels = dict.fromkeys("abcdefgh", ["01" * 5000] * 1000)
    body = {"chip": {"lattice": "square", "channels": channels}, "metadata": {"sample": "😀"}}
    answer = capped.post("/v1/fits", json=body)
    assert (answer.status_code, answer.json()["metadata"]) == (202, {"sample": "😀"})
    capped.delete(answer.headers["location"])
