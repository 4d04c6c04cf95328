"""One subscription for each process wakes every caller that waits for a job to end."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import redis.asyncio

from wellstat_worker.script import ENDED_CHANNEL

QUIET_SECONDS = 5


class Endings:
    def __init__(self, client: redis.asyncio.Redis) -> None:
        self._client = client
        self._waiting: dict[str, set[asyncio.Event]] = {}
        self.closed = False

    @contextmanager
    def watch(self, job_id: str) -> Iterator[asyncio.Event]:
        """An event that is set whenever the job may have ended."""
        event = asyncio.Event()
        self._waiting.setdefault(job_id, set()).add(event)
        try:
            yield event
        finally:
            self._waiting[job_id].remove(event)
            if not self._waiting[job_id]:
                del self._waiting[job_id]

    def close(self) -> None:
        self.closed = True
        self._wake(*self._waiting)

    async def listen(self) -> None:
        while True:
            with suppress(redis.RedisError, OSError):
                await self._listen_until_cut_off()
            await asyncio.sleep(0.2)

    async def _listen_until_cut_off(self) -> None:
        async with self._client.pubsub() as news:
            await news.subscribe(ENDED_CHANNEL)
            pinged = False
            while (message := await news.get_message(timeout=QUIET_SECONDS)) or not pinged:
                pinged = message is None
                if message is None:  # a connection that a network dropped is quiet too
                    await news.ping()
                elif message["type"] == "message":
                    self._wake(message["data"].decode())
                elif message["type"] == "subscribe":  # endings may have been missed until now
                    self._wake(*self._waiting)

    def _wake(self, *job_ids: str) -> None:
        for job_id in job_ids:
            for event in self._waiting.get(job_id, ()):
                event.set()
