"""Workers check in with Redis, which is how `/readyz` and the supervisor know that they are up."""

import os
import socket
import time
from contextlib import suppress
from typing import get_args

from wellstat_worker.job_input import Lane
from wellstat_worker.script import BlockingScript, UnavailableError, blocking_script
from wellstat_worker.settings import Settings

CHECK_IN_SECONDS = 2


class CheckIn:
    """A process's sign of life. Its role is a lane, or `main` for the parent of those."""

    def __init__(self, script: BlockingScript, settings: Settings, role: str) -> None:
        self._script, self._lease, self._due = script, settings.lease_seconds, 0.0
        self._entry = (role, process_name(os.getpid()))

    def renew(self) -> None:
        if time.monotonic() > self._due:
            with suppress(UnavailableError):
                self._script("check_in", *self._entry, self._lease)
            self._due = time.monotonic() + min(CHECK_IN_SECONDS, self._lease / 5)

    def leave(self) -> None:
        self._script("check_out", *self._entry)


def process_name(pid: int) -> bytes:
    return f"{socket.gethostname()} {pid}".encode()


def worker_is_up(settings: Settings) -> bool:
    """Whether processes on this machine have lately checked in for every lane."""
    script, here = blocking_script(settings), f"{socket.gethostname()} ".encode()
    try:
        lanes = [script("workers", lane, settings.lease_seconds) for lane in get_args(Lane)]
    except UnavailableError:
        return False
    return all(any(name.startswith(here) for name in names) for names in lanes)
