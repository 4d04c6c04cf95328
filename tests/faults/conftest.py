import pytest

from tests.faults.caller import SLOW, SMALL, Caller


@pytest.fixture(scope="session")
def undisturbed(service):
    """The results that every disturbed run must match, by the job's path."""
    with Caller(service.url) as caller:
        return {job[0]: caller.result(job) for job in (SMALL, SLOW)}
