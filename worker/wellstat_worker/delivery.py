"""The Celery app. Celery only wakes a worker: the job's record is the truth, so nothing here
needs to be reliable, and every setting favours coming back quickly after a fault."""

from collections.abc import Callable
from urllib.parse import parse_qs, urlsplit

from celery import Celery
from kombu import Queue

from wellstat_worker.kinds import Lane
from wellstat_worker.records import TIMEOUT_SECONDS
from wellstat_worker.settings import Settings


def broker_url(redis_url: str) -> str:
    """Celery spells a Unix socket's address in its own way, and by default trusts any TLS peer."""
    url = urlsplit(redis_url)
    query = parse_qs(url.query)
    if url.scheme == "unix":
        return f"redis+socket://{url.netloc}{url.path}?virtual_host={query.get('db', ['0'])[0]}"
    if url.scheme == "rediss" and "ssl_cert_reqs" not in query:
        return f"{redis_url}{'&' if query else '?'}ssl_cert_reqs=required"
    return redis_url


def consume(
    settings: Settings, lane: Lane, run_next: Callable[[], None], ready: Callable[[], None]
) -> None:
    """Call `run_next` for each message that jobs.lua sends to this lane."""
    queue, url = f"wellstat:celery:{lane}", broker_url(settings.redis_url.get_secret_value())
    app = Celery("wellstat", fixups=[])
    app.conf.update(
        broker_read_url=url,
        broker_write_url=url,
        accept_content=["json"],
        task_ignore_result=True,
        task_queues=[Queue(queue, no_declare=True)],  # declaring writes, which a full Redis refuses
        task_default_queue=queue,
        worker_enable_remote_control=False,
        broker_connection_max_retries=1,  # then it starts over, so the pauses never grow
        broker_transport_options={
            "ack_emulation": False,
            "priority_steps": [0],
            "socket_timeout": TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "socket_keepalive": True,
            "max_retries": 0,
        },
    )

    @app.task(name="wellstat.run_next")
    def _run_next() -> None:
        run_next()

    # A solo pool asks for a message only when it is free, and adds no hop between processes.
    app.WorkController(
        pool_cls="solo",
        concurrency=1,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        ready_callback=lambda consumer: ready(),
    ).start()
