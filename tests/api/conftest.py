import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.api.calls import KEYS, connect
from tests.processes import start_api, start_redis


@pytest.fixture(scope="session")
def client(service):
    """A caller of the shared service, which has no keys."""
    with connect(service) as client:
        yield client


@pytest.fixture(scope="session")
def keyed_redis(tmp_path_factory):
    with start_redis(tmp_path_factory.mktemp("keyed-redis")) as redis:
        yield redis


@pytest.fixture(scope="session")
def keyed_scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("keyed-scratch")


@pytest.fixture(scope="session")
def keyed_api(tmp_path_factory, keyed_redis, keyed_scratch):
    """An API with keys, low limits and no worker, so that its jobs stay queued."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", str(keyed_scratch))
        api = start_api(
            tmp_path_factory.mktemp("keyed-api"),
            keyed_redis.url,
            api_keys=",".join(KEYS.values()),
            max_body_bytes=2**23,
            max_queued=3,
        )
    with api:
        yield api


@pytest.fixture
def ann(keyed_api):
    """A caller of `keyed_api`, whose jobs are erased after each test."""
    with connect(keyed_api, KEYS["ann"]) as client:
        yield client
        for job in client.get("/v1/jobs").json()["jobs"]:
            client.delete(f"/v1/jobs/{job['id']}")


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    program = next(found, None)
    assert program, "The tests need Chromium on PATH; `python3 run.py test` installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
