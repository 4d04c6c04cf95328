"""Scratch files, which carry large bodies to helpers, and large inputs and answers back.

Copying a hundred megabytes through a pipe would stall the event loop.
"""

import asyncio
import mmap
import os
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TypeVarTuple

from anyio import to_thread
from fastapi import Response
from fastapi.responses import StreamingResponse

from wellstat_api.offload import offload
from wellstat_api.problems import RETRY_SOON, ProblemError

PREFIX = "wellstat-scratch-"
STALE_SECONDS = 3600
PIPED_BYTES, CHUNK_BYTES = 2**20, 2**18

Arguments = TypeVarTuple("Arguments")


def remove_stale_files() -> None:
    """A killed API leaves its callers' data behind. The files of running ones are younger."""
    asyncio.get_running_loop().call_later(STALE_SECONDS, remove_stale_files)
    for path in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - STALE_SECONDS:
                path.unlink()


@asynccontextmanager
async def scratch_file() -> AsyncIterator[Path]:
    path = _create()
    try:
        yield path
    finally:
        await to_thread.run_sync(path.unlink, True)  # freeing its pages takes a while


def append(path: Path, content: bytes | bytearray) -> int:
    with _needing_room(), path.open("ab") as file:
        return file.write(content)


def filed_if_large(content: bytes) -> bytes | Path:
    """For a helper to return. `mapped` takes it over."""
    if len(content) <= PIPED_BYTES:
        return content
    path = _create()
    try:
        append(path, content)
    except ProblemError:
        path.unlink()
        raise
    return path


def mapped(filed: bytes | Path) -> bytes | mmap.mmap:
    if isinstance(filed, bytes):
        return filed
    with filed.open("rb") as file:
        filed.unlink()  # it lasts while it is mapped, so a caller who leaves early leaves nothing
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


async def offloaded_answer(
    render: Callable[[*Arguments], bytes],
    *arguments: *Arguments,
    headers: Mapping[str, str],
    large: bool,
) -> Response:
    """An answer of any size, rendered in a helper."""
    content = mapped(await offload(_rendered, render, arguments, large=large))
    if isinstance(content, bytes):
        return Response(content, headers=headers)
    chunks = iter(lambda: content.read(CHUNK_BYTES), b"")
    return StreamingResponse(chunks, headers={**headers, "Content-Length": str(len(content))})


def _rendered(render: Callable[[*Arguments], bytes], arguments: tuple[*Arguments]) -> bytes | Path:
    return filed_if_large(render(*arguments))


def _create() -> Path:
    with _needing_room():
        descriptor, name = tempfile.mkstemp(prefix=PREFIX)  # private to this user
    os.close(descriptor)
    return Path(name)


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        detail = "The service cannot write to its temporary directory. Try again once it has room."
        raise ProblemError(503, "unavailable", detail, RETRY_SOON) from error
