"""Compile before the first request, so that none waits for it."""

import os
import tempfile
import time
from pathlib import Path

import structlog
from filelock import FileLock

from wellstat.contamination import fit
from wellstat.richness import simulation


def load_kernels() -> None:
    """Of processes that start together, one compiles and the others then read its cache."""
    started = time.monotonic()
    with FileLock(Path(tempfile.gettempdir(), f"wellstat-{os.getuid()}.lock"), mode=0o600):
        fit.warm_up()
        simulation.warm_up()
    structlog.get_logger().debug("kernels loaded", seconds=round(time.monotonic() - started, 1))
