"""One stream of structured logs on stderr: readable on a terminal, JSON lines anywhere else."""

import logging
import os
import sys
import traceback
from contextlib import suppress

import structlog
from structlog.typing import Processor

from wellstat_worker.settings import Settings

# At `info` these log every message or every URL called, and a callback's URL may hold a secret.
CHATTY = ("celery", "kombu", "httpx", "httpcore", "numba", "filelock", "matplotlib", "PIL", "redis")


class _Stderr:
    """A line that a full disk or a closed pipe refuses must not stop the service."""

    def msg(self, line: str) -> None:
        with suppress(OSError):
            os.write(2, f"{line}\n".encode(errors="replace"))

    debug = info = warning = error = critical = msg


def fault_fields(error: Exception) -> dict[str, object]:
    """What to log of an exception: not its message, which may quote the input."""
    frames = traceback.format_tb(error.__traceback__) + getattr(error, "__notes__", [])
    return {"error": type(error).__name__, "frames": frames}


def configure_logging(settings: Settings) -> None:
    stamp: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,  # no local variables, which hold keys and samples
    ]
    render: Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        plain = structlog.dev.plain_traceback
        render = structlog.dev.ConsoleRenderer(repr_native_str=True, exception_formatter=plain)
    structlog.configure(
        processors=[*stamp, render],
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=lambda *name: _Stderr(),
        cache_logger_on_first_use=True,
    )

    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=stamp)
    )
    logging.basicConfig(handlers=[libraries], level=settings.log_level.upper(), force=True)
    logging.captureWarnings(True)
    for name in CHATTY:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))
