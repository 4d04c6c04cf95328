"""Taking in request bodies: within limits, and without holding the large ones in memory."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

from anyio import to_thread
from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wellstat.json_input import has_few_values, parse_json
from wellstat.schema import Model
from wellstat_api.offload import offload
from wellstat_api.problems import RETRY_SOON, ProblemError, refusing_invalid
from wellstat_api.scratch import append, scratch_file

JSON, FORM = "application/json", "multipart/form-data"
IN_MEMORY_BYTES = 2**19  # also the limit of any body that `with_body` does not read
ALL_IN_MEMORY_BYTES = 2**28
LARGE_BODY_BYTES = 2**24
SILENCE_SECONDS = 30

Outcome = TypeVar("Outcome")
Small = TypeVar("Small", bound=Model)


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


async def with_body(
    request: Request, media_type: str, use: Callable[[Body], Outcome], *, quick: bool = False
) -> Outcome:
    """Call a module-level function on the body, in a helper.

    `quick` promises that a small body takes it a few milliseconds, and saves the trip for those.
    """
    async with _received(request, media_type) as body:
        if quick and isinstance(body.content, bytes) and has_few_values(body.content):
            return _use(use, body)
        return await offload(_use, use, body, large=body.size > LARGE_BODY_BYTES)


async def read_small(request: Request, model: type[Small]) -> Small:
    """A JSON body that holds no chip, parsed on the event loop."""
    _check_type(request, JSON)
    with refusing_invalid():
        return model.model_validate(parse_json(await request.body()))


class LimitBodies:
    """Caps each body, by its stated length where it has one, and the memory of all together."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.in_memory = app, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = held = 0

        async def limited() -> Message:
            nonlocal received, held
            if not received:
                _check_length(scope, int(dict(scope["headers"]).get(b"content-length", 0)))
            message = await receive()
            if chunk := message.get("body"):
                received += len(chunk)
                _check_length(scope, received)
                if held <= IN_MEMORY_BYTES:  # the rest goes to a scratch file
                    self.in_memory += received - held
                    held = received
                    if self.in_memory > ALL_IN_MEMORY_BYTES:
                        detail = "Too many bodies are arriving at once. Try again shortly."
                        raise ProblemError(503, "busy", detail, RETRY_SOON)
            return message

        try:
            await self.app(scope, limited if scope["type"] == "http" else receive, send)
        finally:
            self.in_memory -= held


def _check_length(scope: Scope, length: int) -> None:
    limit = scope["app"].state.settings.max_body_bytes
    if not scope["state"].get("may_use_scratch"):
        limit = min(limit, IN_MEMORY_BYTES)
    if length > limit:
        raise ProblemError(
            413,
            "too_large",
            f"The body is over this call's limit of {limit:,} bytes. Send less at once: "
            "a file can be compressed, and a row of wells written as a string.",
        )


def _check_type(request: Request, media_type: str) -> str:
    content_type = request.headers.get("content-type", "")
    if content_type.partition(";")[0].strip().lower() != media_type:
        detail = f"Send the header Content-Type: {media_type}. Only the /upload calls take forms."
        raise ProblemError(415, "wrong_content_type", detail)
    return content_type


def _use(use: Callable[[Body], Outcome], body: Body) -> Outcome:
    with refusing_invalid():
        return use(body)


@asynccontextmanager
async def _received(request: Request, media_type: str) -> AsyncIterator[Body]:
    content_type = _check_type(request, media_type)
    request.state.may_use_scratch = True
    chunks, head = request.stream(), bytearray()
    async for chunk in chunks:
        head += chunk
        if len(head) > IN_MEMORY_BYTES:
            break
    else:
        yield Body(bytes(head), content_type, len(head))
        return
    async with scratch_file() as path:
        size, chunk = 0, bytes(head)
        while chunk:
            size += await to_thread.run_sync(append, path, chunk)
            chunk = await _next_chunk(chunks)
        yield Body(path, content_type, size)


async def _next_chunk(chunks: AsyncIterator[bytes]) -> bytes:
    """A sender who falls silent must not keep a scratch file from others."""
    try:
        async with asyncio.timeout(SILENCE_SECONDS):
            return await anext(chunks, b"")
    except TimeoutError:
        raise ProblemError(408, "timeout", "The body stopped arriving. Send it again.") from None
