"""How many kinds a pool holds. These calls need no Redis, but for the simulations."""

import json
import pickle
from collections.abc import Callable, Mapping
from typing import Any, Self

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict, Field, model_validator

from wellstat.json_input import has_few_values
from wellstat.richness.estimate import estimate_richness
from wellstat.richness.plan import plan_richness
from wellstat.richness.plan_schema import PlanRequest, PlanResult
from wellstat.richness.schema import (
    MAX_BATCH_CURVE_POINTS,
    BatchRequest,
    BatchResult,
    RichnessRequest,
    RichnessResult,
    Sample,
    TableOptions,
)
from wellstat.richness.simulation_schema import SimulationRequest
from wellstat.richness.summary import FileResult, Questions
from wellstat.schema import InputError, Model, TooLargeError
from wellstat_api.bodies import FORM, JSON, Body, small_body, with_body
from wellstat_api.form_body import as_form, parse_form
from wellstat_api.offload import offload
from wellstat_api.openapi import body_of, refusals
from wellstat_api.problems import refusing_invalid
from wellstat_api.submission import JOB_ROUTE, Submission, Submitter
from wellstat_worker.job_input import pack

# So many samples with counts take a helper about a tenth of a second. Other callers go between.
ESTIMATES_IN_A_TURN, PLANS_IN_A_TURN = 40, 4
USUAL_COMPLETENESS = 0.95

router = APIRouter(tags=["richness"], responses=refusals(413, 422))


class SimulationBody(SimulationRequest, Submission):
    pass


def _without_a_sample(schema: dict[str, Any]) -> None:
    for name in ("draws", "distinct", "counts", "frequency_counts"):
        del schema["properties"][name]
    as_form(schema)


class RichnessUpload(Questions, TableOptions):
    """Send the prior as JSON text, or as a field for each member: `prior.max`."""

    model_config = ConfigDict(json_schema_extra=_without_a_sample)

    file: bytes = Field(description="Labels, counts with a column for each sample, or a histogram.")
    saturation: bool = Field(default=True, description="Whether each plan has its curve.")

    @model_validator(mode="after")
    def _sample_is_the_file(self) -> Self:
        if self.draws or self.distinct or self.counts or self.frequency_counts:
            raise InputError("The file is the sample. Send numbers to /v1/richness instead.")
        return self


@router.post(
    "/v1/richness", response_model=RichnessResult, openapi_extra=body_of(RichnessRequest, JSON)
)
async def richness(request: Request) -> Response:
    """The posterior of the number of kinds, from one sample."""
    return Response(
        await with_body(request, JSON, _estimate, is_quick=has_few_values), media_type=JSON
    )


@router.post(
    "/v1/richness/batch", response_model=BatchResult, openapi_extra=body_of(BatchRequest, JSON)
)
async def richness_batch(request: Request) -> Response:
    """The same for each of many named samples."""
    samples = await _in_turns(estimate_richness, await with_body(request, JSON, _parse_batch))
    return Response(f'{{"samples":{samples}}}', media_type=JSON)


@router.post(
    "/v1/richness/upload", response_model=FileResult, openapi_extra=body_of(RichnessUpload, FORM)
)
async def richness_upload(request: Request) -> Response:
    """The estimate and a plan for each sample of a file. By default it plans to see 95%."""
    source, turns = await with_body(request, FORM, _parse_upload)
    samples = await _in_turns(Questions.summary, turns)
    return Response(f'{{"source":{source},"samples":{samples}}}', media_type=JSON)


@router.post(
    "/v1/richness/plan", response_model=PlanResult, openapi_extra=body_of(PlanRequest, JSON)
)
async def richness_plan(request: Request) -> Response:
    """What more draws would bring, or how many a target needs."""
    return Response(await with_body(request, JSON, _plan), media_type=JSON)


@router.post(
    "/v1/richness/simulations",
    openapi_extra=body_of(SimulationBody, JSON),
    responses=refusals(429),
    **JOB_ROUTE,
)
async def richness_simulation(request: Request, submit: Submitter) -> Response:
    """A Monte Carlo estimate of the likelihood over a grid of sizes, beside the exact one."""
    body = await small_body(request, SimulationBody)
    return await submit(pack("richness_simulation", body.only(SimulationRequest)), body)


def _estimate(body: Body) -> str:
    return estimate_richness(body.parsed(RichnessRequest)).model_dump_json()


def _plan(body: Body) -> str:
    return plan_richness(body.parsed(PlanRequest)).model_dump_json()


def _parse_batch(body: Body) -> list[bytes]:
    samples = body.parsed(BatchRequest).samples
    if all(sample.draws for sample in samples.values()):
        return _as_turns(samples, len(samples))
    for name, sample in samples.items():
        if sample.counts:  # the API's own process holds the turns, so keep them small
            shorter = {"counts": None, "frequency_counts": sample.frequencies}
            samples[name] = sample.model_copy(update=shorter)
    return _as_turns(samples, ESTIMATES_IN_A_TURN)


def _parse_upload(body: Body) -> tuple[str, list[bytes]]:
    from wellstat.files.richness import read_samples  # only helpers load the table library

    name, fields = parse_form(body)
    form = RichnessUpload.model_validate(fields)
    tables, source = read_samples(form.file, name, form)
    if len(tables) * form.curve_points > MAX_BATCH_CURVE_POINTS:
        raise TooLargeError(f"Ask for at most {MAX_BATCH_CURVE_POINTS:,} curve_points in all.")
    asked = form.model_dump(include={*Questions.model_fields})
    if not form.has_target:
        asked["completeness"] = USUAL_COMPLETENESS
    samples = {name: Questions(**asked | {"frequency_counts": t}) for name, t in tables.items()}
    return source.model_dump_json(), _as_turns(samples, PLANS_IN_A_TURN)


def _as_turns(samples: Mapping[str, Sample], size: int) -> list[bytes]:
    """Pickled, so that the event loop passes them on without building their objects."""
    named = list(samples.items())
    return [pickle.dumps(named[first : first + size]) for first in range(0, len(named), size)]


async def _in_turns(answer: Callable[[Any], Model], turns: list[bytes]) -> str:
    """The answers by name, as a JSON object."""
    return "{" + ",".join([await offload(_take_turn, answer, turn) for turn in turns]) + "}"


def _take_turn(answer: Callable[[Any], Model], turn: bytes) -> str:
    with refusing_invalid():
        return ",".join(
            f"{json.dumps(name)}:{answer(sample).model_dump_json()}"
            for name, sample in pickle.loads(turn)
        )
