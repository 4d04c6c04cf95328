"""For supervisors, load balancers and Prometheus."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from wellstat.schema import Model
from wellstat_api.metrics import exposition
from wellstat_api.submission import store_of
from wellstat_worker.script import UnavailableError

router = APIRouter(tags=["service"])


class Health(Model):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def check_alive() -> Health:
    """The process is up. Nothing else is asked."""
    return Health()


@router.get("/readyz")
async def check_ready(request: Request) -> Health:
    """Redis answers, and a worker has checked in; else 503."""
    if not all((await store_of(request).stats()).workers.values()):
        raise UnavailableError("No worker has checked in. Start one with `wellstat worker`.")
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(request: Request) -> Response:
    """Prometheus metrics: this process's requests, and the whole service's jobs."""
    try:
        stats = await store_of(request).stats()
    except UnavailableError:
        stats = None
    return Response(exposition(stats), media_type=CONTENT_TYPE_PLAIN_0_0_4)
