"""A job's input travels to and from Redis in parts, since Redis serves one call at a time.

The record holds the first part. Any others lie under a name of their own, and expire unless a
record adopts them.
"""

from collections.abc import Callable, Iterator, Sequence
from mmap import mmap
from typing import Any

from wellstat_worker.script import Argument

PART_BYTES = 2**20
READINGS = 3  # while it is read, an input may be replaced once, and then erased


def further_parts(name: str, packed: bytes | mmap) -> Iterator[tuple[str, int, bytes]]:
    """The arguments of `put_part` for each part after the first."""
    for number, start in enumerate(range(PART_BYTES, len(packed), PART_BYTES)):
        yield name, number, packed[start : start + PART_BYTES]


def read_input(script: Callable[..., Any], stored: Sequence[Any]) -> bytes | None:
    """The reverse of `input_fields`. None if the input was replaced or erased meanwhile."""
    first, name, count = stored
    rest = [script("get_part", name, number)[0] for number in range(int(count or 0))]
    return b"".join([first or b"", *rest]) if all(rest) else None


def input_fields(name: str, packed: bytes | mmap) -> tuple[Argument, ...]:
    """The first part, and the name and number of the others."""
    return packed[:PART_BYTES], name, max(0, len(packed) - 1) // PART_BYTES
