"""Chips that have not been run: synthetic ones, and plans."""

from fastapi import APIRouter, Request, Response

from wellstat.contamination import planning
from wellstat.contamination.planning_schema import ChipPlan, ChipPlanRequest
from wellstat.contamination.recipe import ChipRecipe, SyntheticChip
from wellstat_api.bodies import JSON, small_body
from wellstat_api.offload import offload
from wellstat_api.openapi import body_of, refusals
from wellstat_api.scratch import offloaded_answer

router = APIRouter(tags=["contamination"], responses=refusals(413, 422))

LARGE_WELLS = 1_000_000


@router.post(
    "/v1/chips/simulate", response_model=SyntheticChip, openapi_extra=body_of(ChipRecipe, JSON)
)
async def simulate_chip(request: Request) -> Response:
    """A synthetic chip with a known leak rate. Post the answer to `/v1/fits` as it is."""
    recipe = await small_body(request, ChipRecipe)
    large = recipe.rows * recipe.columns > LARGE_WELLS
    return await offloaded_answer(_simulated, recipe, headers={"Content-Type": JSON}, large=large)


def _simulated(recipe: ChipRecipe) -> bytes:
    from wellstat.contamination import synthetic  # only helpers load the simulator

    return synthetic.simulate_chip(recipe).model_dump_json(exclude_none=True).encode()


@router.post("/v1/chips/plan", openapi_extra=body_of(ChipPlanRequest, JSON))
async def plan_chip(request: Request) -> ChipPlan:
    """The chance of each verdict for such a chip, the wells that it needs, and its best loading."""
    asked = await small_body(request, ChipPlanRequest)
    return await offload(planning.plan_chip, asked)
