"""Runs the application on uvicorn."""

import math
import socket

import uvicorn
from fastapi import FastAPI

from wellstat_api.app import create_app
from wellstat_api.guards import check_binding
from wellstat_worker.settings import Settings


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn waits for open requests, so those held by `Prefer: wait` are answered first."""
        assert isinstance(self.config.app, FastAPI)
        self.config.app.state.store.stop_waiting()
        await super().shutdown(sockets)


def run_api(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM. The port opens once everything is warm."""
    check_binding(settings)
    config = uvicorn.Config(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,  # it would log queries, which hold metadata
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=math.ceil(settings.drain_seconds),
    )
    _Server(config).run()
