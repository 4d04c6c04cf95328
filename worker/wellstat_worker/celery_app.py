"""Celery carries each job to a worker, as a task named for its kind and with its id.

lua/records.lua sends the tasks. The job's record is the truth, and the sweeper sends again what was
not delivered. So nothing here needs to be reliable, and every setting favours coming back quickly
after a fault.
"""

from typing import Any, get_args

from celery import Celery
from kombu import Queue
from kombu.transport import redis as kombu_redis

from wellstat_worker.job_input import Lane
from wellstat_worker.settings import Settings

QUEUES = {lane: f"wellstat:tasks:{lane}" for lane in get_args(Lane)}


class _Channel(kombu_redis.Channel):
    connection: Any

    def _connparams(self, asynchronous: bool = False) -> Any:
        """Celery would read the URL in a way of its own, so it gets the parsed options."""
        options = self.connection.client.transport_options["redis"]
        self.connection_class = options["connection_class"]
        watched = super()._connparams(asynchronous)["connection_class"]  # type: ignore[misc]
        return options | {"connection_class": watched}


class Transport(kombu_redis.Transport):
    Channel = _Channel


def celery_app(settings: Settings) -> Celery:
    app = Celery("wellstat", fixups=[], set_as_current=False)
    app.conf.update(
        broker_read_url="WELLSTAT_REDIS_URL",  # only a name for the logs
        broker_write_url="WELLSTAT_REDIS_URL",
        broker_transport=f"{__name__}:Transport",
        broker_transport_options={
            "redis": settings.redis_options(),
            "ack_emulation": False,
            "max_retries": 0,
        },
        broker_connection_max_retries=1,  # then it starts over, so the pauses never grow
        accept_content=["json"],
        task_ignore_result=True,
        # Declaring a queue writes, which a full Redis refuses.
        task_queues=[Queue(name, routing_key=name, no_declare=True) for name in QUEUES.values()],
        task_default_queue=QUEUES["quick"],
        worker_enable_remote_control=False,
        worker_send_task_events=True,
    )
    return app
