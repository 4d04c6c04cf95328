"""What FastAPI cannot see for itself: large bodies, forms, refusals and keys."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from wellstat.schema import Model
from wellstat_api.access import is_open
from wellstat_api.problems import MEDIA_TYPE, Problem

REFERENCE = "#/components/schemas/{model}"

_REFUSALS: dict[int | str, str] = {
    401: "`unauthorized`: send one of the service's keys.",
    404: "`unknown_job`: check the id and the key. `no_report`: this job has no such file.",
    409: "`not_finished`: ask again. `no_result`: the job failed or was canceled.",
    413: "`too_large`: the request is past the limit that `detail` names.",
    422: "`invalid_input`: `errors` names the fields at fault. "
    "`several_panels`: send the file as a plate.",
    429: "`queue_full` or `busy`: try again after `Retry-After`.",
    "4XX": "`code` names the fault, and `detail` says what to change.",
    "5XX": "`unavailable` or `interrupted`: try again after `Retry-After`. "
    "`internal_error`: report it, with the `request_id`.",
}

# Models that routes parse themselves, off the event loop.
_MODELS: set[type[Model]] = {Problem}


def refusals(*statuses: int | str) -> dict[int | str, dict[str, Any]]:
    """A route's `responses` for the problems that it may answer with."""
    content = _content(Problem, MEDIA_TYPE)
    return {str(one): {"description": _REFUSALS[one], "content": content} for one in statuses}


def body_of(model: type[Model], media_type: str) -> dict[str, Any]:
    """A route's `openapi_extra` for a body that it parses itself."""
    _MODELS.add(model)
    return {"requestBody": {"required": True, "content": _content(model, media_type)}}


def complete_openapi(app: FastAPI) -> None:
    """Add the models above, and keys. FastAPI keeps the document that it made."""
    document = app.openapi()
    models = sorted(_MODELS, key=lambda model: model.__name__)
    _, added = models_json_schema([(m, "validation") for m in models], ref_template=REFERENCE)
    document["components"] = {
        "schemas": dict(sorted((added["$defs"] | document["components"]["schemas"]).items())),
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    for path, operations in document["paths"].items():
        for operation in () if is_open(path) else operations.values():
            operation["security"] = [{"key": []}, {}]  # a service without keys needs none
            operation["responses"] = dict(sorted((operation["responses"] | refusals(401)).items()))


def _content(model: type[Model], media_type: str) -> dict[str, Any]:
    return {media_type: {"schema": {"$ref": REFERENCE.format(model=model.__name__)}}}
