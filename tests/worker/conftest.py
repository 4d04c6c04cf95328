import pytest

from tests.processes import start_redis
from wellstat_worker.script import Script, blocking_script
from wellstat_worker.settings import Settings
from wellstat_worker.store import Store


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def server(tmp_path):
    with start_redis(tmp_path / "redis") as running:
        yield running


@pytest.fixture
def settings(server):
    return Settings(redis_url=server.url)


@pytest.fixture
async def store(settings):
    async with Store(settings) as opened:
        yield opened


@pytest.fixture
def script(settings):
    """For tests that play the worker's part."""
    return blocking_script(settings)


@pytest.fixture
async def async_script(settings):
    script = Script(settings)
    yield script
    await script.redis.aclose()
