"""Gives each request an id, a line in the log and a place in the metrics.

The line names the route, never the path, the query or the headers, which hold samples and keys.
"""

import re
import secrets
import time

import structlog
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wellstat_api.metrics import REQUEST_SECONDS
from wellstat_api.problems import ProblemError
from wellstat_worker.logs import fault_fields

PROBES = ("/healthz", "/readyz", "/metrics")  # asked every few seconds, so logged at `debug`
CALLER_LEFT = 499  # as nginx logs it

_CALLERS_ID = re.compile(rb"[\w.-]{1,64}")

log = structlog.get_logger()


class RequestLog:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status = time.perf_counter(), CALLER_LEFT
        given = dict(scope["headers"]).get(b"x-request-id", b"")
        request_id = given.decode() if _CALLERS_ID.fullmatch(given) else secrets.token_hex(8)
        scope.setdefault("state", {})["request_id"] = request_id

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self.app(scope, receive, stamped)
        except ClientDisconnect:
            pass
        except Exception as error:
            log.error("fault", request_id=request_id, **fault_fields(error))
            if status == CALLER_LEFT:
                detail = "A fault in wellstat, not in your request. Report it with the request_id."
                fault = ProblemError(500, "internal_error", detail)
                await fault.response(scope)(scope, receive, stamped)
        finally:
            _record(scope, status, time.perf_counter() - start)


def _record(scope: Scope, status: int, seconds: float) -> None:
    route, state = getattr(scope.get("route"), "path", "other"), scope["state"]
    REQUEST_SECONDS.labels(scope["method"], route, status).observe(seconds)
    write = log.debug if route in PROBES and status == 200 else log.info
    write(
        "request",
        method=scope["method"],
        route=route,
        status=status,
        ms=round(seconds * 1000, 1),
        **{name: state[name] for name in ("request_id", "job_id", "problem") if name in state},
    )
