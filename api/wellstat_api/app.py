"""The HTTP application. `python -m wellstat_api.app > docs/openapi.json` renews its description."""

import gc
import json
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPMethod

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.middleware import Middleware
from starlette.routing import Match

from wellstat import __version__
from wellstat.richness.simulation import warm_up
from wellstat_api.access import AccessCheck
from wellstat_api.bodies import Allowance
from wellstat_api.offload import warm_helpers
from wellstat_api.openapi import complete_openapi, refusals
from wellstat_api.problems import ANSWERED_ERRORS, answer_error
from wellstat_api.request_log import RequestLog
from wellstat_api.routes import chips, fits, health, jobs, reports, richness
from wellstat_api.scratch import remove_stale_files
from wellstat_api.web import routes as web
from wellstat_worker.settings import Settings
from wellstat_worker.store import Store


def create_app(settings: Settings) -> FastAPI:
    app = FastAPIOffline(
        title="wellstat",
        version=__version__,
        summary="Pool richness and leak-corrected concentrations for microwell plates and chips.",
        responses=refusals("4XX", "5XX"),
        lifespan=_lifespan,
        middleware=[Middleware(RequestLog), Middleware(AccessCheck, settings)],
        exception_handlers={**dict.fromkeys(ANSWERED_ERRORS, answer_error), 405: _wrong_method},
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        redirect_slashes=False,
        static_url="/docs/static",
        redoc_url=None,  # it fetches its logo from the internet
        swagger_ui_parameters={
            "validatorUrl": None,
            "syntaxHighlight": False,  # it takes seconds over a plate's result
            "defaultModelsExpandDepth": 0,
        },
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.settings = settings
    app.state.allowances = defaultdict(lambda: Allowance(settings))  # by owner
    for module in (richness, fits, chips, jobs, reports, health, web):
        app.include_router(module.router)
    complete_openapi(app)
    return app


async def _wrong_method(request: Request, error: Exception) -> Response:
    """Starlette's `Allow` has the methods of only the first route at the path."""

    def is_allowed(method: str) -> bool:
        scope = {**request.scope, "method": method}
        return any(route.matches(scope)[0] == Match.FULL for route in request.app.routes)

    answer = await answer_error(request, error)
    answer.headers["Allow"] = ", ".join(filter(is_allowed, HTTPMethod)) or "GET, HEAD"  # a file
    return answer


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    remove_stale_files()
    async with warm_helpers(), Store(app.state.settings) as app.state.store:
        warm_up()
        gc.freeze()  # else each full collection walks every loaded library, and stalls the loop
        yield


if __name__ == "__main__":
    print(json.dumps(create_app(Settings()).openapi(), indent=1))
