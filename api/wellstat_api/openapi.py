"""The OpenAPI document. `python -m wellstat_api.openapi > docs/openapi.json` renews the copy."""

import json
from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from wellstat.schema import Model
from wellstat_api.guards import is_open
from wellstat_api.problems import MEDIA_TYPE, Problem

REFERENCE = "#/components/schemas/{model}"

# Models that routes parse themselves, off the event loop, and that FastAPI therefore does not see.
_MODELS: set[type[Model]] = {Problem}


def body_of(model: type[Model], media_type: str) -> dict[str, Any]:
    """A route's `openapi_extra` for a body that it parses itself."""
    _MODELS.add(model)
    return {"requestBody": {"required": True, "content": _content(model, media_type)}}


def query_of(model: type[Model]) -> dict[str, Any]:
    """A route's `openapi_extra` for a query that it parses itself; an object is sent as JSON."""
    parameters = []
    for name, schema in model.model_json_schema()["properties"].items():
        typed: dict[str, Any] = {"schema": schema}
        if schema.get("type") == "object":
            typed = {"content": {"application/json": typed}}
        parameters.append({"name": name, "in": "query", **typed})
    return {"parameters": parameters}


def complete_openapi(app: FastAPI) -> None:
    """Add the models above, problems and keys. FastAPI keeps the document that it made."""
    document = app.openapi()
    models = sorted(_MODELS, key=lambda model: model.__name__)
    _, added = models_json_schema([(m, "validation") for m in models], ref_template=REFERENCE)
    schemas = added["$defs"] | document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    document["components"] = {
        "schemas": dict(sorted(schemas.items())),
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    problem = _content(Problem, MEDIA_TYPE)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {
                "4XX": {
                    "description": "`detail` says what to change.",
                    "content": problem,
                },
                "5XX": {"description": "Try again after `Retry-After`.", "content": problem},
            }
            if not is_open(path):
                operation["security"] = [{"key": []}, {}]  # a service without keys needs none


def _content(model: type[Model], media_type: str) -> dict[str, Any]:
    return {media_type: {"schema": {"$ref": REFERENCE.format(model=model.__name__)}}}


if __name__ == "__main__":
    from wellstat_api.app import create_app
    from wellstat_worker.settings import Settings

    print(json.dumps(create_app(Settings()).openapi(), indent=1))
