"""Webhooks, signed to the Standard Webhooks specification and delivered at least once."""

import asyncio
import json
import random
import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache

import httpx
import structlog
from standardwebhooks import Webhook

from wellstat.schema import InputError
from wellstat_worker.jobs import StoredJob
from wellstat_worker.records import read_summary
from wellstat_worker.script import Script, UnavailableError
from wellstat_worker.settings import Settings

RETRY_SECONDS = (1, 5, 30, 120, 600, 1800, 3600, 2 * 3600, 5 * 3600, 10 * 3600, 20 * 3600, 86400)
JITTER = 0.2  # of each pause, so that retries after an outage do not arrive together
TIMEOUT_SECONDS = 30
AT_ONCE = 32
LOOK_SECONDS = 0.25

log = structlog.get_logger()


def check_callback(callback_url: str, settings: Settings) -> httpx.URL:
    """The URL as it will be called, if the operator allows its host."""
    try:
        url = httpx.URL(callback_url)
        host, port = url.host, url.port or {"http": 80, "https": 443}.get(url.scheme, 0)
    except (httpx.InvalidURL, ValueError) as error:
        raise InputError("callback_url is not a valid URL. Check its host and port.") from error
    if url.scheme not in ("http", "https") or not host or not 0 < port < 2**16:
        raise InputError("callback_url must have the form https://HOST/PATH or http://HOST/PATH.")
    host = f"[{host}]" if ":" in host else host
    if {host, f"{host}:{port}"}.isdisjoint(map(str.lower, settings.webhook_hosts)):
        raise InputError(
            f"callback_url names {host}:{port}, which this service may not call. "
            "Ask its operator to add the host to WELLSTAT_WEBHOOK_HOSTS."
        )
    return url


async def deliver_webhooks(script: Script, settings: Settings) -> None:
    """Send whatever is due, for ever. A claim lapses, so a delivery cut short is made again."""
    places = asyncio.Semaphore(AT_ONCE)
    async with asyncio.TaskGroup() as deliveries:
        while True:
            await places.acquire()
            with suppress(UnavailableError):
                if claimed := await script("claim_webhook", TIMEOUT_SECONDS + 2):
                    record, result, url = claimed
                    job = StoredJob(read_summary(record), result)
                    delivery = _deliver(job, url.decode(), script, settings)
                    deliveries.create_task(delivery).add_done_callback(lambda _: places.release())
                    continue
            places.release()
            await asyncio.sleep(LOOK_SECONDS)


async def _deliver(job: StoredJob, url: str, script: Script, settings: Settings) -> None:
    assert job.summary.callback
    attempt = job.summary.callback.attempts + 1
    answer: int | str
    retry_after = ""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            answer, retry_after = await _post(job, check_callback(url, settings), settings)
    except InputError:
        answer = "host not in this worker's WELLSTAT_WEBHOOK_HOSTS"
    except Exception as error:  # whatever one receiver provokes must not stop the others
        answer = type(error).__name__

    if answer in range(200, 300):
        status, delay = "delivered", 0.0
    elif answer == httpx.codes.GONE or attempt > len(RETRY_SECONDS):
        status, delay = "failed", 0
    else:
        status, delay = "pending", pause_after(attempt, retry_after)
    log.info("webhook", job_id=job.summary.id, attempt=attempt, answer=answer, status=status)
    with suppress(UnavailableError):
        await script("settle_webhook", job.summary.id, attempt, status, delay)


def pause_after(attempt: int, retry_after: str) -> float:
    """The receiver's `Retry-After`, in seconds or as a date, can lengthen the pause to a day."""
    asked = 0.0
    with suppress(ValueError, OverflowError):
        if retry_after.isdecimal():
            asked = int(retry_after)
        else:
            asked = parsedate_to_datetime(retry_after).timestamp() - time.time()
    pause = max(RETRY_SECONDS[attempt - 1], min(asked, max(RETRY_SECONDS)))
    return pause * random.uniform(1, 1 + JITTER)


@cache
def _system_trust() -> ssl.SSLContext:
    return ssl.create_default_context()


async def _post(job: StoredJob, url: httpx.URL, settings: Settings) -> tuple[int, str]:
    summary, now = job.summary, datetime.now(UTC)
    event = {"type": f"job.{summary.status}", "timestamp": (summary.finished_at or now).isoformat()}
    body = b'%s,"data":%s}' % (json.dumps(event).encode().removesuffix(b"}"), job.json())
    signers = map(Webhook, settings.signing_keys())
    headers = {
        "content-type": "application/json",
        "webhook-id": summary.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(by.sign(summary.id, now, body.decode()) for by in signers),
    }
    # A client of its own shares no cookies, and streaming leaves the answer's body unread.
    async with (
        httpx.AsyncClient(verify=_system_trust(), trust_env=False, timeout=None) as client,
        client.stream("POST", url, content=body, headers=headers, follow_redirects=False) as answer,
    ):
        return answer.status_code, answer.headers.get("retry-after", "")
