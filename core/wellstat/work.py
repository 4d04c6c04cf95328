"""How a long computation shares the cores, reports progress and gets stopped."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(cores(), thread_name_prefix="wellstat")


@dataclass(frozen=True)
class Work:
    """The caller's hold on a computation. Results never depend on it.

    `report` gets the share done, often and from any thread, and may raise to stop the work.
    `threads` is asked again before each piece, so a long job gives up cores when others arrive.
    """

    report: Callable[[float], None] = lambda done: None
    threads: Callable[[], int] = cores

    def part(self, start: float, end: float) -> "Work":
        """The stretch of this work from the share `start` to the share `end`."""
        return Work(lambda done: self.report(start + done * (end - start)), self.threads)

    def map(self, run: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """Run every item, in parallel where cores are free, and keep the order."""
        outcomes: dict[int, Outcome] = {}
        waiting = list(range(len(items)))[::-1]

        def drain(lane: int) -> None:
            try:
                while lane == 0 or lane < self.threads():
                    try:
                        index = waiting.pop()
                    except IndexError:
                        return
                    outcomes[index] = run(items[index])
                    self.report(len(outcomes) / len(items))
            except BaseException:
                waiting.clear()
                raise

        lanes = range(1, min(self.threads(), len(items)))
        helpers = [_pool(os.getpid()).submit(drain, lane) for lane in lanes]
        drain(0)
        for helper in helpers:
            if not helper.cancel():  # one that never started may be queued behind its own caller
                helper.result()
        return [outcomes[index] for index in range(len(items))]


UNWATCHED = Work()
ALONE = Work(threads=lambda: 1)
