"""Compile before the first request, so that none waits for it."""

import fcntl
import os
from pathlib import Path

from wellstat.calling import plate as calling
from wellstat.contamination import fit
from wellstat.geometry import placement
from wellstat.richness import simulation


def load_kernels(with_pictures: bool = True) -> None:
    """Of processes that start together, one compiles and the others then read its cache."""
    sources = os.open(Path(fit.__file__).parent, os.O_RDONLY)  # a lock that needs no write access
    try:
        fcntl.flock(sources, fcntl.LOCK_EX)
        fit.warm_up()
        simulation.warm_up()
        placement.warm_up()
        calling.warm_up()
        if with_pictures:
            from wellstat.files import pictures

            pictures.warm_up()
    finally:
        os.close(sources)
