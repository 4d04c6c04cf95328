"""Calls to the Redis script in lua/, through which every job is read and changed."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

import redis
import redis.asyncio
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import NoBackoff

from wellstat.schema import InputError
from wellstat_worker.settings import TIMEOUT_SECONDS, Settings

SCRIPT = "".join(
    files("wellstat_worker").joinpath("lua", f"{name}.lua").read_text()
    for name in ("records", "for_callers", "for_workers")
)
ENDED_CHANNEL = "wellstat:ended"
ACL_RULES = (
    "~wellstat:* resetchannels &wellstat:* &/*.celeryev* +@all -@dangerous +info +bgrewriteaof"
)
CALLS_AT_ONCE = 32
TIMEOUT_STEPS = 40

Argument = str | bytes | float
BlockingScript = Callable[..., Any]


class UnavailableError(Exception):
    """The store is down, frozen or full; the same call may work later."""

    @property
    def cause(self) -> str:
        """For the operator's log; the message is for callers."""
        return f"{type(self.__cause__).__name__}: {self.__cause__}"


def _unavailable(error: Exception) -> UnavailableError:
    if "used memory > 'maxmemory'" in str(error):  # Redis 6 gives a script's error no type
        return UnavailableError(
            "The job store is full. Delete old jobs, or give Redis more memory."
        )
    if isinstance(error, redis.AuthenticationError | redis.ResponseError):
        return UnavailableError("The job store refuses the call. The operator's log says why.")
    return UnavailableError("The job store does not answer. Try again shortly.")


class Script:
    """Call it as `await script(operation, *arguments)`."""

    def __init__(self, settings: Settings) -> None:
        options = settings.redis_options()
        options["connection_class"] = getattr(redis.asyncio, options["connection_class"].__name__)
        options["socket_timeout"] = options["socket_connect_timeout"] = None  # see `_answer`
        options["retry"] = AsyncRetry(NoBackoff(), 1, (redis.ConnectionError,))
        self.redis = redis.asyncio.Redis.from_pool(redis.asyncio.ConnectionPool(**options))
        self._script = self.redis.register_script(SCRIPT)
        self._turns, self._timeouts = asyncio.Semaphore(CALLS_AT_ONCE), 0

    async def __call__(self, *arguments: Argument) -> Any:
        """A call waits for its turn for as long as Redis answers those ahead of it."""
        timeouts = self._timeouts
        try:
            async with self._turns:
                if self._timeouts != timeouts:
                    raise TimeoutError
                return await self._answer(arguments)
        except (redis.RedisError, OSError) as error:
            raise _unavailable(error) from error

    async def _answer(self, arguments: Sequence[Argument]) -> Any:
        """The timeout is counted in steps, so that a busy event loop is not blamed on Redis."""
        call_later, timers = asyncio.get_running_loop().call_later, []

        def count_down(steps: int) -> None:
            if steps:
                timers.append(call_later(TIMEOUT_SECONDS / TIMEOUT_STEPS, count_down, steps - 1))
            else:
                self._timeouts += 1
                deadline.reschedule(0)

        async with asyncio.timeout(None) as deadline:
            count_down(TIMEOUT_STEPS)
            try:
                return await self._script(args=arguments)
            finally:
                timers[-1].cancel()


def blocking_client(settings: Settings) -> redis.Redis:
    return redis.Redis.from_pool(redis.ConnectionPool(**settings.redis_options()))


def blocking_script(settings: Settings) -> BlockingScript:
    """The same as `Script`, for code without an event loop."""
    script = blocking_client(settings).register_script(SCRIPT)

    def call(*arguments: Argument) -> Any:
        try:
            return script(args=arguments)
        except (redis.RedisError, OSError) as error:
            raise _unavailable(error) from error

    return call


def retry_until_answered(script: BlockingScript, *arguments: Argument) -> Any:
    while True:
        try:
            return script(*arguments)
        except UnavailableError:
            time.sleep(0.25)


def check_permissions(settings: Settings) -> None:
    """Refuse to start as a Redis user that could do only half the work. Redis need not be up."""
    with suppress(redis.ConnectionError, redis.TimeoutError), blocking_client(settings) as client:
        try:
            client.eval("redis.call('DEL', KEYS[1])", 1, "wellstat:nothing")
            for channel in (ENDED_CHANNEL, f"/{settings.redis_options()['db']}.celeryev/check"):
                client.publish(channel, "[]")
        except redis.exceptions.NoPermissionError as refusal:
            raise InputError(f"Redis says: {refusal}. Give its user `{ACL_RULES}`.") from None
