"""Warm helper processes for work that would stall the event loop.

Threads would not do: parsing JSON holds the GIL. A helper ends when the API does, however that
dies; and one that dies is replaced at the next call.
"""

import asyncio
import gc
import importlib
import os
import threading
import time
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import cache
from typing import TypeVar, TypeVarTuple

import anyio
from anyio import to_process

from wellstat_api.problems import RETRY_SOON, ProblemError

HELPERS = 2
ATTEMPTS = HELPERS + 1  # each may have died, unnoticed, for reasons of its own
TIME_LIMIT_SECONDS = 300
REWARM_SECONDS = 60  # anyio ends a helper that has been idle for five minutes
PRELOADED = (
    "wellstat.library",
    "wellstat.reports.well_table",
    "wellstat.files.spreadsheet",
    "wellstat.files.pages",
    "wellstat_api.app",
    "wellstat.reports.page",
)
_GAVE_UP = "The work ran out of time or memory. Try again; if it recurs, send less at once."

Arguments = TypeVarTuple("Arguments")
Outcome = TypeVar("Outcome")

_large_work = asyncio.Lock()


class HelperCrashError(ProblemError):
    """One call ended every helper that tried it."""


async def offload(
    function: Callable[[*Arguments], Outcome], *arguments: *Arguments, large: bool = False
) -> Outcome:
    """Call a module-level function in a helper.

    `large` calls take turns, which caps their memory and keeps a helper free for the rest.
    """
    async with _large_work if large else nullcontext():
        with anyio.move_on_after(TIME_LIMIT_SECONDS):
            for attempt in range(1, ATTEMPTS + 1):
                try:
                    return await to_process.run_sync(_call, function, arguments, cancellable=True)
                except (anyio.BrokenWorkerProcess, MemoryError) as error:
                    if attempt == ATTEMPTS and not isinstance(error, MemoryError):
                        raise HelperCrashError(503, "interrupted", _GAVE_UP, RETRY_SOON) from error
    raise ProblemError(503, "interrupted", _GAVE_UP, RETRY_SOON)


@asynccontextmanager
async def warm_helpers() -> AsyncIterator[None]:
    to_process.current_default_process_limiter().total_tokens = HELPERS
    await _warm_all()
    keeper = asyncio.create_task(_keep_warm())
    try:
        yield
    finally:
        keeper.cancel()


def _call(function: Callable[[*Arguments], Outcome], arguments: tuple[*Arguments]) -> Outcome:
    _end_with_the_api()
    try:
        return function(*arguments)
    except Exception as error:
        error.add_note("".join(traceback.format_tb(error.__traceback__)))  # frames do not pickle
        raise


@cache
def _end_with_the_api() -> None:
    """An idle helper sees its pipe close. This is for a busy one."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()


async def _warm_all() -> None:
    await asyncio.gather(*(to_process.run_sync(_warm, cancellable=True) for _ in range(HELPERS)))


async def _keep_warm() -> None:
    while True:
        await asyncio.sleep(REWARM_SECONDS)
        with suppress(anyio.BrokenWorkerProcess, OSError):
            await _warm_all()


@cache
def _warm() -> None:
    _end_with_the_api()
    from wellstat_worker.kernels import load_kernels  # not in the API's own process

    load_kernels(with_pictures=False)
    for module in PRELOADED:
        importlib.import_module(module)
    gc.freeze()  # else each full collection walks every loaded library
