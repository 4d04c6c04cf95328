"""Taking in request bodies: within limits, and without holding the large ones in memory.

Every route reads its body here. Left to FastAPI, a large or slow one would hold up other callers.
"""

import asyncio
import io
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

from anyio import to_thread
from fastapi import Request

from wellstat.json_input import has_few_values, parse_json
from wellstat.schema import Model
from wellstat_api.offload import offload
from wellstat_api.problems import RETRY_SOON, ProblemError, refusing_invalid
from wellstat_api.scratch import append, scratch_file
from wellstat_worker.settings import Settings

JSON, FORM = "application/json", "multipart/form-data"
IN_MEMORY_BYTES = 2**19
ALL_IN_MEMORY_BYTES = 2**28
LARGE_BODY_BYTES = 2**24
MAX_FILES, MIN_FILES_EACH = 8, 2  # scratch files; an owner's further senders wait, unread
PACE_BYTES, PACE_SECONDS = 2**19, 30  # a slower sender would keep a scratch file from others

Outcome = TypeVar("Outcome")
Parsed = TypeVar("Parsed", bound=Model)


@dataclass(frozen=True)
class Body:
    """A whole body, in a form that is cheap to hand to a helper process."""

    content: bytes | Path
    content_type: str
    size: int

    def open(self) -> BinaryIO:
        if isinstance(self.content, Path):
            return self.content.open("rb")
        return io.BytesIO(self.content)

    def read(self) -> bytes:
        return self.content.read_bytes() if isinstance(self.content, Path) else self.content

    def parsed(self, model: type[Parsed]) -> Parsed:
        return model.model_validate(parse_json(self.read()))


class Allowance:
    """One owner's share of the room for bodies that are arriving."""

    def __init__(self, settings: Settings) -> None:
        self.free_bytes = settings.owners_share(ALL_IN_MEMORY_BYTES)
        self.files = asyncio.Semaphore(max(MIN_FILES_EACH, settings.owners_share(MAX_FILES)))


async def with_body(
    request: Request,
    media_type: str,
    use: Callable[[Body], Outcome],
    *,
    is_quick: Callable[[bytes], bool] | None = None,
    large: bool = False,
) -> Outcome:
    """Call a module-level function on the body, in a helper.

    `is_quick` tells the small bodies that take it a few milliseconds, which are saved the trip.
    `large` says that even a small body may be much work.
    """
    async with _received(request, media_type) as body:
        if is_quick and isinstance(body.content, bytes) and is_quick(body.content):
            return _use(use, body)
        return await offload(_use, use, body, large=large or body.size > LARGE_BODY_BYTES)


async def small_body(request: Request, model: type[Parsed]) -> Parsed:
    """For a call that takes only a few settings."""
    async with _received(request, JSON, IN_MEMORY_BYTES) as body:
        if not has_few_values(body.read()):
            raise ProblemError(413, "too_large", "This call takes a few settings. Send less.")
        with refusing_invalid():
            return body.parsed(model)


def _use(use: Callable[[Body], Outcome], body: Body) -> Outcome:
    with refusing_invalid():
        return use(body)


@asynccontextmanager
async def _received(
    request: Request, media_type: str, most: float = math.inf
) -> AsyncIterator[Body]:
    content_type = request.headers.get("content-type", "")
    if content_type.partition(";")[0].strip().lower() != media_type:
        detail = f"Send the header Content-Type: {media_type}. Only the /upload calls take forms."
        raise ProblemError(415, "wrong_content_type", detail)
    allowance: Allowance = request.app.state.allowances[request.state.owner]
    chunks, head = _chunks(request, most), b""
    try:
        while len(head) <= IN_MEMORY_BYTES and (chunk := await anext(chunks, b"")):
            head += chunk
            allowance.free_bytes -= len(chunk)
            if allowance.free_bytes < 0:
                detail = "Too many bodies are arriving at once. Try again shortly."
                raise ProblemError(429, "busy", detail, RETRY_SOON)
        if len(head) <= IN_MEMORY_BYTES:
            yield Body(head, content_type, len(head))
            return
        async with allowance.files, scratch_file() as path:
            size, unwritten = 0, bytearray(head)
            async for chunk in chunks:
                if len(unwritten) > IN_MEMORY_BYTES:  # a trip to a thread costs more than a chunk
                    size += await to_thread.run_sync(append, path, unwritten)
                    unwritten.clear()
                unwritten += chunk
            size += await to_thread.run_sync(append, path, unwritten)
            yield Body(path, content_type, size)
    finally:
        allowance.free_bytes += len(head)


async def _chunks(request: Request, most: float) -> AsyncIterator[bytes]:
    """Refuses a body that is too long, unread if it states its length, and one that crawls."""
    limit = min(most, request.app.state.settings.max_body_bytes)
    stated, received = int(request.headers.get("content-length", 0)), 0
    stream, waited = request.stream(), 0.0  # only time spent waiting for the sender counts
    while max(stated, received) <= limit:
        asked = time.monotonic()
        try:
            async with asyncio.timeout(PACE_SECONDS - waited):
                chunk = await anext(stream, b"")
        except TimeoutError:
            detail = "The body came too slowly. Send it again, compressed or over a faster link."
            raise ProblemError(408, "timeout", detail) from None
        if not chunk:
            return
        kept_pace = received % PACE_BYTES + len(chunk) >= PACE_BYTES
        waited = 0 if kept_pace else waited + time.monotonic() - asked
        received += len(chunk)
        yield chunk
    raise ProblemError(
        413,
        "too_large",
        f"The body is over the limit of {limit:,} bytes. Send less at once: "
        "a file can be compressed, and a row of wells written as a string.",
    )
