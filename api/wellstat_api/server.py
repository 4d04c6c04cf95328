"""Runs the application on uvicorn."""

import asyncio
import math
import os
import resource
import socket
import sys
from contextlib import suppress
from functools import partial

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from wellstat_api.access import check_binding
from wellstat_api.app import create_app
from wellstat_api.problems import ProblemError
from wellstat_worker.script import check_permissions
from wellstat_worker.settings import Settings

MAX_HEADER_BYTES = 2**16
PATIENCE_SECONDS = 30
# Clients reuse a connection for 5 s. A server that closed it just then would reset their request.
KEEP_ALIVE_SECONDS = 10
MOST_OPEN_FILES = 10_240 if sys.platform == "darwin" else 2**20  # what the system would grant
# Shares of the open files. The last tenth is for Redis, helpers and scratch files.
NO_WAITING_SHARE, NO_ACCEPTING_SHARE = 0.75, 0.9
BACKLOG = 4096


class _Http(HttpToolsProtocol):
    """uvicorn gathers headers without limit, before any key is checked, and waits for ever on a
    caller who does not finish them, or does not read the answer."""

    header_bytes = drains = 0
    open_files = math.inf

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._drop_if_stuck(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.next_look.cancel()
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        self.drains += 1
        super().resume_writing()

    def _drop_if_stuck(self, before: object) -> None:
        unsent = self.transport.get_write_buffer_size()
        is_callers_turn = unsent or not self.cycle or self.cycle.response_complete
        now = is_callers_turn and (self.cycle, self.drains, unsent)
        if now and now == before:
            self.transport.abort()
        else:
            self.next_look: asyncio.TimerHandle = self.loop.call_later(
                PATIENCE_SECONDS, self._drop_if_stuck, now
            )

    def data_received(self, data: bytes) -> None:
        self.header_bytes += len(data)
        super().data_received(data)
        if self.header_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over {MAX_HEADER_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self.header_bytes = 0
        crowded = len(self.connections) > NO_WAITING_SHARE * self.open_files
        self.scope["state"]["crowded"] = crowded
        super().on_headers_complete()
        if crowded and self.cycle:
            self.cycle.keep_alive = False

    def on_body(self, body: bytes) -> None:
        self.header_bytes = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        problem = ProblemError(
            400, "bad_request", f"{msg} Send plain HTTP/1.1, with short headers."
        )
        answer = problem.response({"state": {"request_id": ""}})
        headers = b"".join(b"%b: %b\r\n" % header for header in answer.raw_headers)
        start = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n"
        self.transport.write(b"%b%b\r\n%b" % (start, headers, bytes(answer.body)))
        self.transport.close()


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Out of files, uvloop drops new connections. Accepted here, they wait their turn."""
        await super().startup(sockets)
        (server,) = self.servers
        listeners = [socket.socket(fileno=os.dup(bound.fileno())) for bound in server.sockets]
        server.close()
        self._accepting = [asyncio.create_task(self._accept(listener)) for listener in listeners]

    async def _accept(self, listener: socket.socket) -> None:
        loop, connections = asyncio.get_running_loop(), self.server_state.connections
        protocol = partial(_Http, self.config, self.server_state, self.lifespan.state)
        with listener:
            listener.setblocking(False)
            while True:
                with suppress(OSError):
                    while len(connections) < NO_ACCEPTING_SHARE * _Http.open_files:
                        connection, _ = await loop.sock_accept(listener)
                        await loop.connect_accepted_socket(protocol, connection)
                await asyncio.sleep(0.01)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn waits for open requests, so those held by `Prefer: wait` are answered first."""
        assert isinstance(self.config.app, FastAPI)
        self.config.app.state.store.stop_waiting()
        for task in self._accepting:
            task.cancel()
        await super().shutdown(sockets)


def _raise_open_file_limit() -> int:
    """Each caller takes a file, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = max(soft, min(hard, MOST_OPEN_FILES))
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    return soft


def run_api(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM. The port opens once everything is warm."""
    check_binding(settings)
    check_permissions(settings)
    _Http.open_files = _raise_open_file_limit()
    config = uvicorn.Config(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        backlog=BACKLOG,
        lifespan="on",
        http=_Http,
        ws="none",
        log_config=None,
        access_log=False,  # it would log queries, which hold metadata
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=math.ceil(settings.drain_seconds),
    )
    _Server(config).run()
