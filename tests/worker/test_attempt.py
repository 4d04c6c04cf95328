from dataclasses import replace
from unittest.mock import Mock

import pytest
from structlog.testing import capture_logs

from tests.worker.jobs import FIT, claim, run_next, submit
from wellstat.contamination.options import FitOptions
from wellstat_worker.attempt import MAX_RESULT_BYTES, Attempt
from wellstat_worker.compute import Computed
from wellstat_worker.job_input import pack
from wellstat_worker.job_process import share_of_cores

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.mark.parametrize(
    ("job", "code", "message"),
    [
        (pack("plate", FitOptions()), "invalid_input", "A plate needs 1 to"),
        (replace(FIT, packed=b"damaged"), "internal_error", "operator's log"),
    ],
)
async def test_a_job_that_raises_fails_at_once_with_a_reason(
    store, script, settings, job, code, message
):
    job_id = await submit(store, job)
    run_next(script, settings)
    failed = (await store.get("lab", job_id)).summary
    assert (failed.status, failed.attempts, failed.error.code) == ("failed", 1, code)
    assert message in failed.error.message


@pytest.mark.parametrize(
    ("outcome", "code"),
    [
        (lambda *_: Computed(bytes(MAX_RESULT_BYTES + 1)), "invalid_input"),
        (MemoryError, "out_of_memory"),
        (KeyError("a patient's name"), "internal_error"),
    ],
)
async def test_a_job_ends_whatever_comes_of_it_and_its_data_stay_out_of_the_log(
    store, script, settings, monkeypatch, outcome, code
):
    monkeypatch.setattr("wellstat_worker.attempt.compute", Mock(side_effect=outcome))
    job_id = await submit(store)
    with capture_logs() as logged:
        run_next(script, settings)
    assert (await store.get("lab", job_id)).summary.error.code == code
    assert job_id in str(logged)
    assert "patient" not in str(logged)
    assert "exc_info" not in str(logged)


async def test_work_stops_at_its_first_report_after_a_cancel(store, script, settings):
    job_id = await submit(store)
    attempt = Attempt(script, settings, claim(script), "lease")
    await store.cancel("lab", job_id)
    attempt.tend()
    attempt.run(FIT.kind, (FIT.packed, None, None), lambda: 1)
    assert (attempt.progress, attempt.computing) == (0, True)
    assert (await store.get("lab", job_id)).result is None


def test_a_lone_job_gets_every_core_and_many_jobs_get_one_each():
    busy = [bytes([1] * jobs + [0] * (12 - jobs)) for jobs in (1, 2, 3, 8, 12)]
    assert [share_of_cores(8, runners) for runners in busy] == [8, 4, 2, 1, 1]
